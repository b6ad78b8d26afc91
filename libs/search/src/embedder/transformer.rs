//! A BERT sentence encoder on rten.

use std::fs;
use std::sync::Arc;

use rten::{Model, ModelOptions, RunOptions, ThreadPool, Value, op_registry};

use super::EmbedError;
use super::folder::ModelFiles;
use super::wordpiece::WordPiece;
use crate::Embedding;

pub struct Transformer {
    tokenizer: WordPiece,
    model: Model,
}

impl Transformer {
    pub fn read(ModelFiles { tokenizer, weights }: &ModelFiles) -> Result<Self, EmbedError> {
        // What ONNX exports of BERT use. The linker drops the operators not named here.
        #[rustfmt::skip]
        let operators = op_registry!(
            Add, Cast, Concat, ConstantOfShape, DequantizeLinear, Div, DynamicQuantizeLinear, Equal,
            Erf, Expand, Gather, Gelu, Identity, LayerNormalization, MatMul, MatMulInteger, Mul,
            Pow, ReduceMean, Reshape, Shape, Slice, Softmax, Sqrt, Sub, Transpose, Unsqueeze, Where
        );
        let json = fs::read(tokenizer).map_err(|cause| EmbedError::file(tokenizer, cause))?;
        Ok(Self {
            tokenizer: WordPiece::from_json(&json)
                .map_err(|reason| EmbedError::unusable(tokenizer, reason))?,
            model: ModelOptions::with_ops(operators)
                .prepack_weights(true)
                .load_file(weights)
                .map_err(|reason| EmbedError::unusable(weights, reason))?,
        })
    }

    /// The mean of the vectors of the text's first tokens.
    pub fn embed(
        &self,
        text: &str,
        max_tokens: usize,
        threads: Arc<ThreadPool>,
    ) -> Result<Embedding, EmbedError> {
        let tokens = self.tokenizer.encode(text, max_tokens);
        let ([_, _, dimensions], vectors) =
            self.run(tokens, threads)?.into_shape_vec::<f32, 3>().map_err(EmbedError::inference)?;

        // Scaling to length one makes a sum as good as a mean.
        let mut sum = vec![0.0; dimensions];
        for vector in vectors.chunks_exact(dimensions) {
            for (sum, value) in sum.iter_mut().zip(vector) {
                *sum += value;
            }
        }
        Embedding::new(&sum).ok_or_else(|| EmbedError::inference("its output has no direction"))
    }

    fn run(&self, tokens: Vec<i32>, threads: Arc<ThreadPool>) -> Result<Value, EmbedError> {
        let length = tokens.len();
        let mut inputs = Vec::new();
        for (name, values) in [
            ("input_ids", tokens),
            ("attention_mask", vec![1; length]),
            ("token_type_ids", vec![0; length]),
        ] {
            // Not every export takes all three.
            if let Some(node) = self.model.find_node(name) {
                let tensor =
                    Value::from_shape([1, length], values).map_err(EmbedError::inference)?;
                inputs.push((node, tensor.into()));
            }
        }
        let options = RunOptions::default().with_thread_pool(Some(threads));
        let [vectors] = self
            .model
            .node_id("last_hidden_state")
            .and_then(|output| self.model.run_n(inputs, [output], Some(options)))
            .map_err(EmbedError::inference)?;
        Ok(vectors)
    }
}
