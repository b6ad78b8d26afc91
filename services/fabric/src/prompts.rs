//! `PromptProviderService`: each pattern as an MCP prompt.

use flotilla_proto::mcp::v1::prompt_provider_service_server::PromptProviderService;
use flotilla_proto::mcp::v1::{
    DescribePromptProviderRequest, DescribePromptProviderResponse, GetProvidedPromptRequest,
    GetProvidedPromptResponse, ListProvidedPromptsRequest, ListProvidedPromptsResponse, Prompt,
    PromptArgument, PromptMessage,
};
use flotilla_runtime::{Context, status};
use tonic::{Code, Request, Response, Status};

use crate::{Fabric, diagnosis, guards};

/// A prompt shows what this tool shows, so the same callers may have it.
const TOOL: &str = "fabric_get_pattern_details";
const INPUT: &str = "input_text";

#[tonic::async_trait]
impl PromptProviderService for Fabric {
    async fn describe_prompt_provider(
        &self,
        _: Request<DescribePromptProviderRequest>,
    ) -> Result<Response<DescribePromptProviderResponse>, Status> {
        Ok(Response::new(DescribePromptProviderResponse { offers_prompts: self.offers_prompts() }))
    }

    async fn list_provided_prompts(
        &self,
        request: Request<ListProvidedPromptsRequest>,
    ) -> Result<Response<ListProvidedPromptsResponse>, Status> {
        if !self.offers_prompts() || Context::of(&request)?.may_use(TOOL).is_err() {
            return Ok(Response::new(ListProvidedPromptsResponse::default()));
        }
        let names = self.api.names("patterns").await.map_err(|error| self.api.explain(error))?;
        let prompts = names.into_iter().map(prompt).collect();
        Ok(Response::new(ListProvidedPromptsResponse { prompts }))
    }

    async fn get_provided_prompt(
        &self,
        request: Request<GetProvidedPromptRequest>,
    ) -> Result<Response<GetProvidedPromptResponse>, Status> {
        Context::of(&request)?.may_use(TOOL)?;
        if !self.offers_prompts() {
            let message = "There are no prompts until fabric.url is set.";
            return Err(status::failure(Code::NotFound, "PATTERN_NOT_FOUND", message));
        }
        let GetProvidedPromptRequest { name, mut arguments } = request.into_inner();
        let input = arguments.remove(INPUT).unwrap_or_default();
        if let Some(unknown) = arguments.keys().min() {
            return Err(status::bad_argument(unknown, format!("is unknown. Allowed: {INPUT}.")));
        }
        let name = guards::pattern_name("name", &name)?;
        let found = diagnosis::pattern(&self.api, "name", &name).await?;
        let message = PromptMessage { text: filled(found.pattern, &input), from_assistant: false };
        let description = found.description;
        Ok(Response::new(GetProvidedPromptResponse { description, messages: vec![message] }))
    }
}

impl Fabric {
    /// Clients list prompts unasked, which must not send requests to whatever has a common port.
    fn offers_prompts(&self) -> bool {
        self.settings.url.is_some()
    }
}

fn prompt(name: String) -> Prompt {
    let input = PromptArgument {
        name: INPUT.to_owned(),
        description: "The text to apply the pattern to.".to_owned(),
        required: false,
    };
    let description = "A Fabric pattern.".to_owned();
    Prompt { title: title(&name), name, description, arguments: vec![input] }
}

/// `Extract Wisdom` for `extract_wisdom`.
fn title(name: &str) -> String {
    let capitalized = |word: &str| {
        let (first, rest) = word.split_at(word.ceil_char_boundary(1));
        first.to_uppercase() + rest
    };
    name.split(['_', '-']).map(capitalized).collect::<Vec<_>>().join(" ")
}

/// As in Fabric, the input fills its placeholder, or else follows the pattern.
fn filled(pattern: String, input: &str) -> String {
    const PLACEHOLDER: &str = "{{input}}";
    match input {
        "" => pattern,
        _ if pattern.contains(PLACEHOLDER) => pattern.replace(PLACEHOLDER, input),
        _ => format!("{pattern}\n\n{input}"),
    }
}
