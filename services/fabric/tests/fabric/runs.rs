//! What Fabric receives for a run, and what the caller gets back.

use serde_json::{Value, json};

use crate::fake::content;
use crate::{RUN, Rig, assert_fails};

#[tokio::test]
async fn a_plain_run_sends_the_defaults_that_fabric_would_read_as_zero() {
    let rig = Rig::with(json!({"api_key": "sesame"})).await;
    let prompt = json!({"userInput": "Ahoy {{x}}", "patternName": "greet", "model": "", "vendor": "", "contextName": "", "strategyName": ""});
    assert_eq!(
        rig.sent_for(json!({"pattern_name": " greet ", "input_text": "Ahoy {{x}}"})).await,
        json!({"prompts": [prompt], "language": "en", "temperature": 0.7, "topP": 0.9, "presencePenalty": 0.0, "frequencyPenalty": 0.0})
    );
    assert_eq!(rig.fake.seen()[0].key.as_deref(), Some("sesame"));
}

#[tokio::test]
async fn variables_and_attachments_arrive_exactly_as_given() {
    let rig = Rig::new().await;
    let filled = json!({"who": "Zoë \"Z\"\n", "#role": "", "json": "{\"a\": {\"b\": 1}}"});
    for variables in [None, Some(Value::Null), Some(json!({})), Some(filled)] {
        let filled = json!(["b.txt", "/a.png", "b.txt", ""]);
        for attachments in [None, Some(Value::Null), Some(json!([])), Some(filled)] {
            let given = [("variables", &variables), ("attachments", &attachments)];
            let options: Value =
                given.iter().filter_map(|(key, value)| Some((*key, (*value).clone()?))).collect();
            for arguments in [json!({"config": options}), options] {
                let sent = rig.sent_for(arguments).await;
                for (key, value) in given {
                    assert_eq!(
                        sent["prompts"][0].get(key),
                        value.as_ref().filter(|it| !it.is_null())
                    );
                }
            }
        }
    }
}

#[tokio::test]
async fn an_argument_wins_over_config_even_when_it_is_zero_or_empty() {
    let config = json!({"temperature": 1.5, "top_p": 0.2, "presence_penalty": -1, "frequency_penalty": 2,
        "strategy_name": "cot", "context_name": "sea", "model_name": "big", "variables": {"a": "b"}});
    let arguments =
        json!({"temperature": 0, "model_name": "small", "variables": {}, "config": config});
    let sent = Rig::new().await.sent_for(arguments).await;
    let numbers =
        ["temperature", "topP", "presencePenalty", "frequencyPenalty"].map(|key| &sent[key]);
    assert_eq!(json!(numbers), json!([0.0, 0.2, -1.0, 2.0]));
    let rest =
        ["model", "strategyName", "contextName", "variables"].map(|key| &sent["prompts"][0][key]);
    assert_eq!(json!(rest), json!(["small", "cot", "sea", {}]));
}

#[tokio::test]
async fn the_default_vendor_goes_only_with_the_default_model() {
    let rig = Rig::with(json!({"default_model": "m", "default_vendor": "V"})).await;
    for (arguments, expected) in [
        (json!({}), ["V", "m"]),
        (json!({"model_name": "n"}), ["", "n"]),
        (json!({"vendor_name": "v"}), ["v", "m"]),
        (json!({"vendor_name": "W", "model_name": "n"}), ["W", "n"]),
    ] {
        let prompt = &rig.sent_for(arguments).await["prompts"][0];
        assert_eq!([&prompt["vendor"], &prompt["model"]], expected);
    }
    assert_fails(rig.run(json!({"vendor_name": "W"})).await, "INVALID_ARGUMENT", "'model_name'");
}

#[tokio::test]
async fn characters_survive_being_split_across_chunks() {
    let rig = Rig::new().await;
    let feed = rig.fake.feed("/chat");
    let frames = format!("data: {}\n\n: note\r\ndata:{}\r\n\r\n", content("é要"), content("🚢\n"));
    frames.bytes().for_each(|byte| feed.0.send(Ok(vec![byte])).unwrap());
    feed.complete(&[]);

    let mut chunks = Vec::new();
    let arguments = json!({"pattern_name": "greet", "stream": true});
    let result = rig.watch(RUN, arguments, |chunk| chunks.push(chunk)).await.unwrap();
    assert_eq!(chunks, ["é要", "🚢\n"]);
    let expected = json!({"output_format": "markdown", "output_text": "é要🚢\n", "usage": null, "warnings": []});
    assert_eq!(result, expected);
}

#[tokio::test]
async fn a_grpc_caller_gets_every_chunk_of_a_burst() {
    let rig = Rig::new().await;
    let sent: Vec<_> = (0..500).map(|n| format!("{n} ")).collect();
    rig.fake.chat(&sent.iter().map(|text| content(text)).collect::<Vec<_>>());
    let mut chunks = Vec::new();
    let arguments = json!({"pattern_name": "greet", "stream": true});
    let result = rig.watch(RUN, arguments, |chunk| chunks.push(chunk)).await.unwrap();
    assert_eq!(chunks, sent);
    assert_eq!(result["output_text"], sent.concat());
}

#[tokio::test]
async fn usage_may_come_in_parts_and_before_more_content() {
    let rig = Rig::new().await;
    rig.fake.chat(&[
        json!({"type": "usage", "usage": {"input_tokens": 7, "output_tokens": 1, "total_tokens": 8}}),
        json!({"type": "content", "content": "Hi"}),
        json!({"type": "content", "format": "markdown"}),
        json!({"type": "something new"}),
        json!({"type": "usage", "usage": {"output_tokens": 3, "total_tokens": 3}}),
        json!({"type": "content", "content": "\n"}),
    ]);
    let usage = json!({"input_tokens": 7, "output_tokens": 3, "total_tokens": 10});
    let expected =
        json!({"output_format": "markdown", "output_text": "Hi\n", "usage": usage, "warnings": []});
    assert_eq!(rig.run(json!({})).await.unwrap(), expected);
}

#[tokio::test]
async fn the_format_is_that_of_the_opening() {
    let rig = Rig::new().await;
    let mermaid = |text| json!({"type": "content", "format": "mermaid", "content": text});
    for (events, format) in [
        ([mermaid("graph TD"), content("\n A --> B")], "mermaid"),
        ([content("graph"), content(" TD")], "mermaid"),
        ([content("Draw a "), mermaid("flowchart")], "markdown"),
    ] {
        rig.fake.chat(&events);
        assert_eq!(rig.run(json!({})).await.unwrap()["output_format"], format);
    }
}
