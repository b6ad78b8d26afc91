//! Arguments in paths, queries, headers and cookies.

use serde_json::{Value, json};

use crate::server::Recorder;
use crate::support::tool;

/// The examples of the specification's section "Style Examples".
#[tokio::test]
async fn styles_are_written_as_specified() {
    let mut api = Recorder::start().await;
    let (list, map) = (json!(["blue", "black"]), json!({"R": 100, "G": 200}));
    for (place, style, explode, of_list, of_map) in [
        ("path", "simple", false, "/blue,black", "/R,100,G,200"),
        ("path", "simple", true, "/blue,black", "/R=100,G=200"),
        ("path", "label", false, "/.blue,black", "/.R,100,G,200"),
        ("path", "label", true, "/.blue.black", "/.R=100.G=200"),
        ("path", "matrix", false, "/;c=blue,black", "/;c=R,100,G,200"),
        ("path", "matrix", true, "/;c=blue;c=black", "/;R=100;G=200"),
        ("query", "form", false, "/?c=blue,black", "/?c=R,100,G,200"),
        ("query", "form", true, "/?c=blue&c=black", "/?R=100&G=200"),
        ("query", "spaceDelimited", false, "/?c=blue%20black", "/?c=R%20100%20G%20200"),
        ("query", "pipeDelimited", false, "/?c=blue%7Cblack", "/?c=R%7C100%7CG%7C200"),
        (
            "query",
            "deepObject",
            true,
            "/?c%5B0%5D=blue&c%5B1%5D=black",
            "/?c%5BR%5D=100&c%5BG%5D=200",
        ),
    ] {
        let parameter = json!({"name": "c", "in": place, "style": style, "explode": explode});
        let path = if place == "path" { "/{c}" } else { "/" };
        let tool = tool(path, json!({"parameters": [parameter]}), &api.url);
        assert_eq!(api.sent(&tool, json!({"c": list})).await.target, of_list);
        assert_eq!(api.sent(&tool, json!({"c": map})).await.target, of_map);
    }
}

#[tokio::test]
async fn a_path_value_cannot_change_the_route() {
    let mut api = Recorder::start().await;
    let tool = tool("/files/{name}/meta", json!({}), &format!("{}/v1/", api.url));
    for (name, segment) in [
        (json!("a/b?c#d é"), "a%2Fb%3Fc%23d%20%C3%A9"),
        (json!("%2e%2e"), "%252e%252e"),
        (json!("{name}..txt"), "%7Bname%7D..txt"),
        (json!(u64::MAX), "18446744073709551615"),
        (json!(5.0), "5"),
    ] {
        let target = api.sent(&tool, json!({"name": name})).await.target;
        assert_eq!(target, format!("/v1/files/{segment}/meta"));
    }
    let refused = json!(["", ".", "..", "../admin", "a\\..", [], [".."], null]);
    for name in refused.as_array().unwrap() {
        assert_eq!(api.refused(&tool, json!({"name": name})).await, "name");
    }
}

#[tokio::test]
async fn a_query_value_stays_one_value() {
    let mut api = Recorder::start().await;
    let parameters = json!([
        {"name": "$filter", "in": "query"},
        {"name": "absent", "in": "query"},
        {"name": "where", "in": "query", "content": {"application/json": {}}},
        {"name": "extra", "in": "query", "schema": {"type": "object"}},
    ]);
    let base_url = format!("{}?key=secret", api.url);
    let tool = tool("/search?kind=pet#list", json!({"parameters": parameters}), &base_url);
    let arguments = json!({
        "filter": "a&b=c+d#", "absent": null, "where": {"a": 1}, "extra": {"key": "mine", "b": true},
    });
    assert_eq!(
        api.sent(&tool, arguments).await.target,
        "/search?key=secret&kind=pet&%24filter=a%26b%3Dc%2Bd%23&where=%7B%22a%22%3A1%7D&b=true"
    );
}

fn in_place(place: &str, names: [&str; 2]) -> Value {
    json!({"parameters": names.map(|name| json!({"name": name, "in": place}))})
}

#[tokio::test]
async fn headers_stay_text_and_the_operators_win() {
    let mut api = Recorder::start().await;
    api.headers.insert("x-tenant", "ours".parse().unwrap());
    let tool = tool("/", in_place("header", ["X-Tenant", "X-Ids"]), &api.url);

    let seen = api.sent(&tool, json!({"X-Tenant": "theirs", "X-Ids": ["a b", 2]})).await;
    assert_eq!(Vec::from_iter(seen.headers.get_all("x-tenant")), ["ours"]);
    assert_eq!(seen.headers["x-ids"], "a b,2");
    for value in ["a\r\nX-Admin: 1", "a\0", "a\tb"] {
        assert_eq!(api.refused(&tool, json!({"X-Ids": value})).await, "X-Ids");
    }
}

#[tokio::test]
async fn cookies_join_the_operators() {
    let mut api = Recorder::start().await;
    api.headers.insert("cookie", "session=ours".parse().unwrap());
    let tool = tool("/", in_place("cookie", ["session", "theme"]), &api.url);
    let seen = api.sent(&tool, json!({"session": "theirs", "theme": "a==; admin=1\n"})).await;
    assert_eq!(seen.headers["cookie"], "session=ours; theme=a==%3B%20admin=1%0A");
}
