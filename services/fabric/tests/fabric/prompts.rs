//! Patterns as prompts.

use flotilla_proto::mcp::v1::prompt_provider_service_client::PromptProviderServiceClient;
use flotilla_proto::mcp::v1::{
    DescribePromptProviderRequest, GetProvidedPromptRequest, ListProvidedPromptsRequest,
};
use serde_json::json;
use tonic::{Code, Status};

use crate::Rig;

async fn get(rig: &Rig, name: &str, argument: &str, value: &str) -> Result<String, Status> {
    let arguments = [(argument.to_owned(), value.to_owned())].into();
    let request = GetProvidedPromptRequest { name: name.to_owned(), arguments };
    let mut client = PromptProviderServiceClient::new(rig.node.channel("fabric"));
    let filled = client.get_provided_prompt(rig.node.context().request(request)).await?;
    Ok(filled.into_inner().messages.remove(0).text)
}

#[tokio::test]
async fn each_pattern_is_a_prompt_with_a_title() {
    let rig = Rig::new().await;
    rig.fake.json("/patterns/names", 200, json!(["extract_wisdom", "été-_2"]));
    let mut client = PromptProviderServiceClient::new(rig.node.channel("fabric"));
    let context = rig.node.context();
    let described =
        client.describe_prompt_provider(context.request(DescribePromptProviderRequest {}));
    assert!(described.await.unwrap().get_ref().offers_prompts);
    let listed = client.list_provided_prompts(context.request(ListProvidedPromptsRequest {})).await;
    let titles: Vec<_> =
        listed.unwrap().into_inner().prompts.into_iter().map(|it| it.title).collect();
    assert_eq!(titles, ["Extract Wisdom", "Été  2"]);
}

#[tokio::test]
async fn the_input_fills_its_placeholder_or_follows() {
    let rig = Rig::new().await;
    for (pattern, input, filled) in [
        ("Sum up.", "", "Sum up."),
        ("Sum up.", "text", "Sum up.\n\ntext"),
        ("<{{input}}> {{who}}", "{{input}}", "<{{input}}> {{who}}"),
        ("<{{input}}>", "text", "<text>"),
    ] {
        rig.fake.pattern("p", pattern);
        assert_eq!(get(&rig, "p", "input_text", input).await.unwrap(), filled);
    }
}

#[tokio::test]
async fn a_path_or_an_unknown_argument_is_refused() {
    let rig = Rig::new().await;
    for (name, argument) in [("../p", "input_text"), ("p", "input")] {
        assert_eq!(get(&rig, name, argument, "").await.unwrap_err().code(), Code::InvalidArgument);
    }
    assert!(rig.fake.seen().is_empty());
}
