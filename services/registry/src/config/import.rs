//! Reads the server lists of Claude, Cursor and VS Code.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use jsonc_parser::ParseOptions;
use serde_json::{Map, Value};

use super::{Allowance, UpstreamSettings};

/// A file that is no list of MCP servers.
#[derive(Debug, thiserror::Error)]
#[error("cannot import {file}: {problem}")]
pub struct ImportError {
    file: PathBuf,
    problem: String,
}

/// An entry that cannot be used.
#[derive(Clone, Debug)]
pub(crate) struct Skipped {
    pub name: String,
    pub reason: String,
}

/// Adds the servers in `file` to `upstreams`, and returns those that it left out.
pub(crate) fn import(
    file: &Path,
    upstreams: &mut BTreeMap<String, UpstreamSettings>,
) -> Result<Vec<Skipped>, ImportError> {
    let failed = |problem| ImportError { file: file.to_owned(), problem };
    let file = std::path::absolute(file).map_err(|error| failed(error.to_string()))?;
    let mut skipped = Vec::new();
    for (name, entry) in servers(&file).map_err(failed)? {
        let name = name.replace(':', "_");
        let upstream = match upstreams.contains_key(&name) {
            true => Err("an earlier upstream has this name".to_owned()),
            false => upstream(&name, &entry, workspace_of(&file)),
        };
        match upstream {
            Ok(upstream) => drop(upstreams.insert(name, upstream)),
            Err(reason) => skipped.push(Skipped { name, reason }),
        }
    }
    Ok(skipped)
}

fn servers(file: &Path) -> Result<Map<String, Value>, String> {
    let bytes = std::fs::read(file).map_err(|error| error.to_string())?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err("it is not UTF-8; save it as that".into());
    }
    let root = jsonc_parser::parse_to_serde_value(&text, &ParseOptions::default());
    let root: Value = root.map_err(|error| error.to_string())?;
    let lists = [&root["mcpServers"], &root["servers"], &root["mcp"]["servers"]];
    let lists: Vec<_> = lists.into_iter().filter_map(Value::as_object).collect();
    if lists.is_empty() {
        return Err(r#"it has no object under "mcpServers" or "servers""#.into());
    }
    Ok(lists.into_iter().flat_map(Map::clone).collect())
}

/// Editors keep the file in a hidden folder of the workspace.
fn workspace_of(file: &Path) -> &Path {
    let folder = file.parent().unwrap_or(file);
    let is_editors = folder.ends_with(".vscode") || folder.ends_with(".cursor");
    folder.parent().filter(|_| is_editors).unwrap_or(folder)
}

fn upstream(name: &str, entry: &Value, workspace: &Path) -> Result<UpstreamSettings, String> {
    if entry["disabled"] == true || entry["enabled"] == false {
        return Err("it is disabled".into());
    }
    let transport = text(entry, "type")?.unwrap_or_default().to_lowercase();
    if !(transport.is_empty() || transport == "stdio" || transport.ends_with("http")) {
        return Err(format!("its type is {transport:?}; only stdio and http are spoken"));
    }
    if !entry["envFile"].is_null() {
        return Err("envFile is not read; set its variables under env".into());
    }
    let mut upstream = UpstreamSettings { folder: workspace.to_owned(), ..Default::default() };
    if let Some(command) = text(entry, "command")? {
        upstream.command = Some(command);
        upstream.args = list(entry, "args")?;
        upstream.env = table(entry, "env")?;
        upstream.cwd = text(entry, "cwd")?;
    } else {
        let url = text(entry, "url")?.or(text(entry, "serverUrl")?);
        upstream.url = Some(url.ok_or("it has neither command nor url")?);
        upstream.headers = table(entry, "headers")?;
    }
    if starts_flotilla(&upstream) {
        return Err("it is Flotilla itself".into());
    }
    for text in upstream.expandable() {
        *text = with_editor_variables(text, workspace)?;
    }
    upstream.check(name)?;
    Allowance::default().reveal(&upstream)?;
    Ok(upstream)
}

/// A Flotilla with settings of its own is a server like any other.
fn starts_flotilla(upstream: &UpstreamSettings) -> bool {
    let program = upstream.command.as_deref().and_then(|path| path.rsplit(['/', '\\']).next());
    let has = |flag| upstream.args.iter().any(|argument| argument.starts_with(flag));
    matches!(program, Some("flotilla" | "flotilla.exe"))
        && (has("--mcp-config") || !has("--config"))
}

fn with_editor_variables(text: &str, workspace: &Path) -> Result<String, String> {
    if text.contains("${input:") {
        return Err("it asks the editor for an input; write ${NAME} for a variable instead".into());
    }
    let home = std::env::home_dir().unwrap_or_default();
    let variables = [
        ("${workspaceFolder}", workspace.as_os_str()),
        ("${workspaceFolderBasename}", workspace.file_name().unwrap_or_default()),
        ("${userHome}", home.as_os_str()),
        ("${pathSeparator}", MAIN_SEPARATOR_STR.as_ref()),
        ("${/}", MAIN_SEPARATOR_STR.as_ref()),
    ];
    let replace = |text: String, (name, value): &(&str, &std::ffi::OsStr)| {
        text.replace(name, &value.to_string_lossy())
    };
    Ok(variables.iter().fold(text.to_owned(), replace))
}

/// Clients accept numbers and booleans where they want text. Errors never quote the value.
fn scalar(value: &Value, key: &str) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("{key} must hold text")),
    }
}

fn text(entry: &Value, key: &str) -> Result<Option<String>, String> {
    Some(&entry[key]).filter(|value| !value.is_null()).map(|value| scalar(value, key)).transpose()
}

fn list(entry: &Value, key: &str) -> Result<Vec<String>, String> {
    match &entry[key] {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) => items.iter().map(|item| scalar(item, key)).collect(),
        _ => Err(format!("{key} must be an array")),
    }
}

fn table(entry: &Value, key: &str) -> Result<BTreeMap<String, String>, String> {
    match &entry[key] {
        Value::Null => Ok(BTreeMap::new()),
        Value::Object(entries) => {
            let set = entries.iter().filter(|(_, value)| !value.is_null());
            set.map(|(name, value)| Ok((name.clone(), scalar(value, key)?))).collect()
        }
        _ => Err(format!("{key} must be an object")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Imported = (BTreeMap<String, UpstreamSettings>, Vec<Skipped>, PathBuf);

    fn import_text(text: &str) -> Result<Imported, ImportError> {
        let workspace = tempfile::tempdir().unwrap();
        let file = workspace.path().join(".vscode/mcp.json");
        std::fs::create_dir(file.parent().unwrap()).unwrap();
        std::fs::write(&file, text).unwrap();
        let mut upstreams = BTreeMap::new();
        let skipped = import(&file, &mut upstreams)?;
        Ok((upstreams, skipped, workspace.path().to_owned()))
    }

    #[test]
    fn a_file_of_vs_code_is_read_as_it_is_saved() {
        let (upstreams, skipped, workspace) = import_text(
            "\u{feff}{ // mine\r\n\"servers\": {\r\n\
             \"a\": {\"command\": \"x\", \"args\": [\"${workspaceFolder}\", 1,], \"env\": {\"P\": 80}},\r\n\
             \"b\": {\"type\": \"HTTP\", \"url\": \"http://h\", \"headers\": {\"k\": \"${env:PATH}\"}},\r\n}}",
        )
        .unwrap();
        assert!(skipped.is_empty(), "{skipped:?}");
        assert_eq!(upstreams["a"].args, [workspace.to_str().unwrap(), "1"]);
        assert_eq!(upstreams["a"].env["P"], "80");
        assert_eq!(upstreams["b"].headers["k"], "${env:PATH}");
    }

    #[test]
    fn each_unusable_entry_is_skipped_with_its_reason() {
        for (entry, reason) in [
            (r#"{"command": "x", "disabled": true}"#, "disabled"),
            (r#"{"type": "sse", "url": "http://h"}"#, "\"sse\""),
            (r#"{"command": "x", "args": ["${input:key}"]}"#, "an input"),
            (r#"{"command": "x", "env": {"K": "${NEVER_SET_ANYWHERE}"}}"#, "NEVER_SET_ANYWHERE"),
            (r#"{"command": "/bin/flotilla", "args": ["up", "--stdio"]}"#, "itself"),
            (r#"{"command": "x", "args": "y"}"#, "args must be an array"),
            ("7", "neither"),
        ] {
            let file =
                format!(r#"{{"mcpServers": {{"bad": {entry}, "good": {{"command": "x"}}}}}}"#);
            let (upstreams, skipped, _) = import_text(&file).unwrap();
            assert_eq!(upstreams.keys().collect::<Vec<_>>(), ["good"]);
            assert!(skipped[0].reason.contains(reason), "{skipped:?}");
        }
    }

    #[test]
    fn a_file_that_is_no_list_names_the_cause() {
        assert!(import_text("{}").unwrap_err().to_string().contains("mcpServers"));
        assert!(import_text("{\n\"servers\": [").unwrap_err().to_string().contains("line 2"));
    }
}
