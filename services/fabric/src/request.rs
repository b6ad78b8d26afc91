//! Turns a caller's arguments into what Fabric is sent.

use flotilla_proto::fabric::v1::RunPatternRequest;
use flotilla_runtime::status::bad_argument;
use tonic::Status;

use crate::api::{ChatRequest, Prompt};
use crate::{Settings, guards};

/// Fabric's documented defaults, which its server does not apply.
const TEMPERATURE: f64 = 0.7;
const TOP_P: f64 = 0.9;

pub fn checked(run: RunPatternRequest, settings: &Settings) -> Result<ChatRequest, Status> {
    let config = run.config.unwrap_or_default();
    let pattern_name = guards::pattern_name("pattern_name", &run.pattern_name)?;
    guards::not_blocked(&pattern_name, &settings.blocked_patterns)?;
    let variables = run.variables.or(config.variables).map(|it| it.values.into_iter().collect());
    variables.as_ref().map(guards::inert_values).transpose()?;
    let (vendor, model) = vendor_and_model(
        either(&run.vendor_name, &config.vendor_name),
        either(&run.model_name, &config.model_name),
        settings,
    )?;
    let context = either(&run.context_name, &config.context_name);
    let strategy = either(&run.strategy_name, &config.strategy_name);
    Ok(ChatRequest {
        prompts: [Prompt {
            user_input: run.input_text,
            pattern_name,
            model: model.to_owned(),
            vendor: vendor.to_owned(),
            context_name: guards::plain_name("context_name", context)?,
            strategy_name: guards::plain_name("strategy_name", strategy)?,
            variables,
            attachments: run.attachments.or(config.attachments).map(|it| it.values),
        }],
        // For any other, Fabric adds an order to answer in it.
        language: "en",
        temperature: run.temperature.or(config.temperature).unwrap_or(TEMPERATURE),
        top_p: run.top_p.or(config.top_p).unwrap_or(TOP_P),
        presence_penalty: run.presence_penalty.or(config.presence_penalty).unwrap_or(0.0),
        frequency_penalty: run.frequency_penalty.or(config.frequency_penalty).unwrap_or(0.0),
    })
}

fn either<'a>(given: &'a str, fallback: &'a str) -> &'a str {
    if given.trim().is_empty() { fallback.trim() } else { given.trim() }
}

/// The default vendor never goes with a caller's model, for which Fabric finds the right one.
fn vendor_and_model<'a>(
    vendor: &'a str,
    model: &'a str,
    settings: &'a Settings,
) -> Result<(&'a str, &'a str), Status> {
    let default_vendor = settings.default_vendor.as_deref().unwrap_or_default();
    let default_model = settings.default_model.as_deref().unwrap_or_default();
    let has_default_model =
        vendor.eq_ignore_ascii_case(default_vendor) && !default_model.is_empty();
    match (vendor, model) {
        ("", "") => Ok((default_vendor, default_model)),
        (_, "") if has_default_model => Ok((vendor, default_model)),
        (_, "") => Err(bad_argument(
            "model_name",
            "is required with vendor_name. fabric_list_models names each vendor's models.",
        )),
        given => Ok(given),
    }
}
