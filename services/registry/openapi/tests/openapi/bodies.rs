//! Arguments in the body of a request.

use serde_json::json;

use crate::server::Recorder;
use crate::support::{input_schema, tool, with_body};

#[tokio::test]
async fn json_is_preferred_and_keeps_nulls_and_large_integers() {
    let mut api = Recorder::start().await;
    let content = json!({"schema": {"properties": {"big": {}, "note": {}, "unused": {}}}});
    let content = json!({"application/xml": content, "application/merge-patch+json": content});
    let operation =
        json!({"requestBody": {"content": content}, "responses": {"200": {"content": content}}});
    let tool = tool("/{id}", operation, &api.url);

    let seen = api.sent(&tool, json!({"id": 1, "big": i64::MIN, "note": null})).await;
    assert_eq!(seen.body, r#"{"big":-9223372036854775808,"note":null}"#);
    assert_eq!(seen.headers["content-type"], "application/merge-patch+json");
    assert_eq!(seen.headers["accept"], "application/merge-patch+json");

    let seen = api.sent(&tool, json!({"id": 1})).await;
    assert_eq!(seen.headers["content-length"], "0");
    assert!(!seen.headers.contains_key("content-type"));
}

#[tokio::test]
async fn a_body_is_written_as_its_media_type_says() {
    let mut api = Recorder::start().await;
    let flat = json!({"properties": {"a": {}}});
    for (declared, schema, arguments, media_type, body) in [
        ("application/json", &flat, json!({}), "application/json", "{}"),
        ("*/*", &flat, json!({"a": 1}), "application/json", r#"{"a":1}"#),
        ("application/*+json", &json!({}), json!({"body": ["a"]}), "application/json", r#"["a"]"#),
        ("application/json", &json!({}), json!({"body": "a"}), "application/json", r#""a""#),
        ("text/csv", &json!({}), json!({"body": "a,\"b\"\n"}), "text/csv", "a,\"b\"\n"),
        ("application/xml", &flat, json!({"body": "<a/>"}), "application/xml", "<a/>"),
        ("image/*", &json!({}), json!({"body": "AA\nE"}), "application/octet-stream", "\0\x01"),
    ] {
        let tool = tool("/", with_body(declared, schema.clone()), &api.url);
        let seen = api.sent(&tool, arguments).await;
        assert_eq!(seen.headers["content-type"], media_type);
        assert_eq!(seen.body, body);
    }
}

#[tokio::test]
async fn a_form_follows_its_encodings() {
    let mut api = Recorder::start().await;
    let content = json!({"application/x-www-form-urlencoded": {
        "schema": {"properties": {"name": {}, "tags": {}, "address": {}, "items": {}}},
        "encoding": {"items": {"style": "deepObject", "explode": true}},
    }});
    let tool = tool("/", json!({"requestBody": {"content": content}}), &api.url);
    let arguments =
        json!({"name": "a&b c", "tags": [1, 2], "address": {"a": 1}, "items": [{"id": 7}]});
    assert_eq!(
        api.sent(&tool, arguments).await.body,
        "name=a%26b%20c&tags=1&tags=2&address=%7B%22a%22%3A1%7D&items%5B0%5D%5Bid%5D=7"
    );
}

#[tokio::test]
async fn multipart_carries_text_json_and_files() {
    let mut api = Recorder::start().await;
    let files = json!({"type": "array", "items": {"type": "string", "format": "binary"}});
    let content = json!({"multipart/form-data": {
        "schema": {"properties": {"title": {}, "meta": {}, "photos": files}},
        "encoding": {"photos": {"contentType": "image/png, image/jpeg"}},
    }});
    let tool = tool("/", json!({"requestBody": {"content": content}}), &api.url);
    assert_eq!(input_schema(&tool)["properties"]["photos"]["items"]["contentEncoding"], "base64");

    let seen = api.sent(&tool, json!({"title": "Rex", "meta": {"a": 1}, "photos": ["UE5H"]})).await;
    let media_type = seen.headers["content-type"].to_str().unwrap();
    let boundary = media_type.strip_prefix("multipart/form-data; boundary=").unwrap();
    let field = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
    let expected = format!(
        "{field}\"title\"\r\n\r\nRex\r\n\
         {field}\"meta\"\r\nContent-Type: application/json\r\n\r\n{{\"a\":1}}\r\n\
         {field}\"photos\"; filename=\"photos\"\r\nContent-Type: image/png\r\n\r\nPNG\r\n\
         --{boundary}--\r\n"
    );
    assert_eq!(seen.body, expected);
    assert_eq!(api.refused(&tool, json!({"photos": ["not base64!"]})).await, "photos");
}
