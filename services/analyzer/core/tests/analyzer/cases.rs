//! The projects in `tests/fixtures/csharp`, against the C# compiler's own answers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use flotilla_analyzer_core::{LogLevel, Roots, Summary, Usage, analyze_project};
use serde_json::{Value, json};

use crate::support::Recorder;

#[test]
fn bakery() {
    assert_agrees_with_compiler("Bakery");
}

#[test]
fn harbor() {
    assert_agrees_with_compiler("Harbor");
}

#[test]
fn legacy() {
    assert_agrees_with_compiler("Legacy");
}

fn assert_agrees_with_compiler(name: &str) {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(3).unwrap();
    let cases = repository.join("tests/fixtures/csharp");
    let folder = cases.join(name);
    let expected: Value =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();

    let recorder = Recorder::default();
    let roots = Roots::within(std::slice::from_ref(&cases)).unwrap();
    let analysis =
        analyze_project(&folder.join(format!("{name}.csproj")), &roots, &recorder).unwrap();

    assert_eq!(analysis.warnings, [""; 0]);
    let rows = expected["Usages"].as_array().unwrap();
    for (usage, row) in analysis.usages.iter().zip(rows) {
        assert_eq!(&usage_json(usage, &folder), row);
    }
    assert_eq!(summary_json(&analysis.summary()), expected["Summary"]);
    assert_eq!(recorder.steps()[0].total, expected["Files"].as_array().unwrap().len());
}

fn usage_json(usage: &Usage, folder: &Path) -> Value {
    let path = &usage.location.file_path;
    let relative = match path.strip_prefix(folder) {
        Ok(inside) => inside.to_owned(),
        Err(_) => PathBuf::from("..").join(path.strip_prefix(folder.parent().unwrap()).unwrap()),
    };
    json!({
        "MethodType": usage.method_type.name(),
        "MethodName": usage.method_name,
        "MessageTemplate": usage.message_template,
        "Location": {
            "FilePath": relative.to_string_lossy().replace('\\', "/"),
            "LineNumber": usage.location.line,
            "CharacterPosition": usage.location.column,
        },
        "EventId": usage.event_id,
        "LogLevel": usage.log_level.map(LogLevel::name),
        "MessageParameters": usage.message_parameters,
    })
}

fn summary_json(summary: &Summary) -> Value {
    let methods: BTreeMap<_, _> =
        summary.method_type_counts.iter().map(|(key, count)| (key.name(), count)).collect();
    let levels: BTreeMap<_, _> =
        summary.log_level_counts.iter().map(|(key, count)| (key.name(), count)).collect();
    // Read back from text like the expected value, so that both are rounded alike.
    let average: Value =
        serde_json::from_str(&summary.average_parameters_per_usage.to_string()).unwrap();
    json!({
        "TotalUsages": summary.total_usages,
        "FileCount": summary.file_count,
        "MethodTypeCounts": methods,
        "LogLevelCounts": levels,
        "MostCommonLogLevel": summary.most_common_log_level.map(LogLevel::name),
        "UniqueEventIds": summary.unique_event_ids,
        "AverageParametersPerUsage": average,
    })
}
