//! Summarizes and pages for gRPC callers.

use std::sync::Arc;

use flotilla_proto::summarizer::v1::summarizer_service_server::SummarizerService;
use flotilla_proto::summarizer::v1::{
    ReadOutputRequest, ReadOutputResponse, SummarizeOutputRequest, SummarizeOutputResponse,
    SummarizeTextRequest, SummarizeTextResponse,
};
use flotilla_runtime::{Context, status};
use flotilla_summarizer_core::{first_page, summarize};
use flotilla_tokens::count;
use tonic::{Request, Response, Status};

use crate::llm::Llm;
use crate::store::Store;
use crate::workers::Workers;

/// Only padding has more bytes to a token, and its pages may be short.
const PAGE_BYTES_PER_TOKEN: usize = 16;

pub struct Summarizer {
    pub store: Store,
    pub llm: Option<Llm>,
    pub workers: Workers,
}

impl Summarizer {
    async fn shrink(
        &self,
        context: &Context,
        text: Arc<String>,
        max_tokens: u32,
        question: String,
    ) -> Result<SummarizeTextResponse, Status> {
        let original_tokens = saturated(self.workers.run(&text, count).await?);
        if original_tokens <= max_tokens {
            return Ok(SummarizeTextResponse {
                summary: Arc::unwrap_or_clone(text),
                original_tokens,
                summarized_tokens: original_tokens,
                ..SummarizeTextResponse::default()
            });
        }

        let extract = |budget: usize| {
            let question = question.clone();
            self.workers.run(&text, move |text| summarize(text, budget, &question).text)
        };
        let budget = max_tokens as usize;
        let reply = match &self.llm {
            // The other half of the caller's time is for doing without.
            Some(llm) => {
                Some(llm.summarize(extract, budget, &question, context.remaining() / 2).await)
            }
            None => None,
        };
        let (summary, method) = match reply {
            Some(Ok(summary)) => (summary, "llm".to_owned()),
            Some(Err(failure)) => {
                (extract(budget).await?, format!("embedded (the LLM failed: {failure})"))
            }
            None => (extract(budget).await?, "embedded".to_owned()),
        };
        let summary = Arc::new(summary);
        Ok(SummarizeTextResponse {
            summarized_tokens: saturated(self.workers.run(&summary, count).await?),
            summary: Arc::unwrap_or_clone(summary),
            was_summarized: true,
            original_tokens,
            method,
        })
    }

    /// The tool has run, so its summary must get through even if the database does not answer.
    async fn keep(&self, context: &Context, text: &str) -> String {
        let keeping = self.store.keep(context.caller.name(), text);
        let cause = match tokio::time::timeout(context.remaining() / 2, keeping).await {
            Ok(Ok(id)) => return id,
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
        tracing::warn!(?cause, "an output was summarized, but could not be kept");
        String::new()
    }

    async fn page(
        &self,
        context: &Context,
        request: &ReadOutputRequest,
    ) -> Result<ReadOutputResponse, Status> {
        let (start, max_tokens) = (request.offset as usize, request.max_tokens() as usize);
        let window = start..start.saturating_add(max_tokens * PAGE_BYTES_PER_TOKEN);
        let stored = self.store.read(context.caller.name(), &request.output_id, window).await?;
        let page = move |text: &str| first_page(text, max_tokens).to_owned();
        let text = self.workers.run(&Arc::new(stored.text), page).await?;
        let end = start + text.len();
        Ok(ReadOutputResponse {
            text,
            next_offset: (end < stored.total_bytes).then_some(saturated(end)),
            total_bytes: saturated(stored.total_bytes),
            method: String::new(),
        })
    }
}

#[tonic::async_trait]
impl SummarizerService for Summarizer {
    async fn summarize_text(
        &self,
        request: Request<SummarizeTextRequest>,
    ) -> Result<Response<SummarizeTextResponse>, Status> {
        let context = Context::of(&request)?;
        let request = request.into_inner();
        let max_tokens = request.max_tokens();
        let summary =
            self.shrink(&context, request.text.into(), max_tokens, request.summarization_context);
        summary.await.map(Response::new)
    }

    async fn summarize_output(
        &self,
        request: Request<SummarizeOutputRequest>,
    ) -> Result<Response<SummarizeOutputResponse>, Status> {
        let context = Context::of(&request)?;
        let SummarizeOutputRequest { text, max_tokens, summarization_context } =
            request.into_inner();
        let text = Arc::new(text);
        let (output_id, summary) = tokio::join!(
            self.keep(&context, &text),
            self.shrink(&context, Arc::clone(&text), max_tokens, summarization_context),
        );
        let SummarizeTextResponse { summary, original_tokens, summarized_tokens, method, .. } =
            summary?;
        Ok(Response::new(SummarizeOutputResponse {
            summary,
            original_tokens,
            summarized_tokens,
            method,
            output_id,
        }))
    }

    async fn read_output(
        &self,
        request: Request<ReadOutputRequest>,
    ) -> Result<Response<ReadOutputResponse>, Status> {
        let context = Context::of(&request)?;
        let request = request.into_inner();
        if request.query.trim().is_empty() {
            return self.page(&context, &request).await.map(Response::new);
        }
        if request.offset > 0 {
            let problem = "cannot go with 'query', which searches the whole output. Leave one out.";
            return Err(status::bad_argument("offset", problem));
        }
        let stored =
            self.store.read(context.caller.name(), &request.output_id, 0..usize::MAX).await?;
        let answer =
            self.shrink(&context, stored.text.into(), request.max_tokens(), request.query).await?;
        Ok(Response::new(ReadOutputResponse {
            text: answer.summary,
            next_offset: None,
            total_bytes: saturated(stored.total_bytes),
            method: answer.method,
        }))
    }
}

fn saturated(number: usize) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}
