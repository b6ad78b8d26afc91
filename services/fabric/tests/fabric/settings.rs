//! Settings, and the variables of fabric-mcp.

use flotilla_fabric::Settings;
use flotilla_runtime::Limits;
use serde_json::{Value, json};

use crate::fake::Fake;
use crate::{Rig, node};

fn settings(table: Value) -> Settings {
    serde_json::from_value(table).unwrap()
}

fn filled(table: Value, values: [&str; 4]) -> Result<Value, String> {
    let mut settings = settings(table);
    let variable =
        |name: &str| Some(values[Settings::VARIABLES.iter().position(|it| *it == name)?].into());
    settings.fill_from(variable).map_err(|error| error.to_string())?;
    assert!(!format!("{settings:?}").contains("secret"));
    let shown = json!(settings);
    Ok(json!(["url", "api_key", "default_model", "default_vendor"].map(|key| &shown[key])))
}

#[test]
fn the_variables_fill_only_what_is_unset() {
    let variables = ["http://me:secret@a.invalid/", "secret", "m", "V"];
    assert_eq!(filled(json!({}), variables), Ok(json!(["http://a.invalid", "***", "m", "V"])));
    let table = json!({"url": "http://b.invalid", "default_model": "n"});
    assert_eq!(filled(table, variables), Ok(json!(["http://b.invalid", "***", "n", null])));
    assert_eq!(filled(json!({}), [""; 4]), Ok(json!([null, null, null, null])));
    assert!(
        filled(json!({}), ["a.invalid:1", "", "", ""]).unwrap_err().starts_with("FABRIC_BASE_URL")
    );
}

#[tokio::test]
async fn a_setting_that_cannot_work_is_named() {
    let table = json!({"timeout": "0s", "attachment_origins": ["http://a.invalid/docs"]});
    assert_eq!(
        settings(table).problems(),
        [
            "fabric.attachment_origins: http://a.invalid/docs must not have a path",
            "fabric.timeout must be more than zero"
        ]
    );
    let (fake, file) = (Fake::start().await, tempfile::NamedTempFile::new().unwrap());
    for (key, value) in [("attachment_roots", json!([file.path()])), ("api_key", json!("a\nb"))] {
        let settings = settings(json!({"url": fake.url, key: value}));
        let error = flotilla_fabric::host(&node(Limits::default()), &settings).unwrap_err();
        assert!(error.to_string().starts_with(&format!("fabric.{key}")), "{error}");
    }
}

#[tokio::test]
async fn the_url_may_have_a_path() {
    let proxy = Fake::start().await;
    proxy.json("/fabric/patterns/names", 200, json!(["a"]));
    let rig = Rig::with(json!({"url": format!("{}/fabric/", proxy.url)})).await;
    assert_eq!(
        rig.call("fabric_list_patterns", json!({})).await.unwrap()["patterns"],
        json!(["a"])
    );
}
