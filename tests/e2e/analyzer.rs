//! The analyzer through the real binary.

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    ANALYZE, Fleet, Home, Topology, eventually, generated_project, in_repository, project, shop,
};

in_both_topologies!(
    the_result_is_the_compilers,
    progress_counts_files,
    a_bad_path_names_its_rule_and_sends_no_progress,
    a_broken_file_is_a_warning,
    nothing_outside_the_roots_is_read,
    a_disconnect_stops_the_analysis_without_an_error,
);

async fn the_result_is_the_compilers(topology: Topology) {
    let fleet = Fleet::start(topology, "").await;
    let schema = &fleet.mcp().tool(ANALYZE).await["outputSchema"];
    for name in ["Bakery", "Legacy"] {
        let folder = in_repository("tests/fixtures/csharp").join(name);
        let mut expected: Value =
            fs::read_to_string(folder.join("expected.json")).unwrap().parse().unwrap();
        for usage in expected["Usages"].as_array_mut().unwrap() {
            let path = &mut usage["Location"]["FilePath"];
            *path = json!(folder.join(path.as_str().unwrap()).canonicalize().unwrap());
        }
        let average = &mut expected["Summary"]["AverageParametersPerUsage"];
        *average = json!(average.as_f64());

        let answer =
            fleet.mcp().call(ANALYZE, project(folder.join(format!("{name}.csproj")))).await;
        let mut actual = answer.structured().clone();
        jsonschema::validate(schema, &actual).unwrap();
        for usage in actual["Usages"].as_array_mut().unwrap() {
            let path = &mut usage["Location"]["FilePath"];
            *path = json!(fs::canonicalize(path.as_str().unwrap()).unwrap());
        }
        assert_eq!(actual, json!({"Usages": expected["Usages"], "Summary": expected["Summary"]}));
    }
}

async fn progress_counts_files(topology: Topology) {
    let fleet = Fleet::start(topology, "").await;
    for (files, notifications) in [(0, 0), (1, 2), (10, 11), (100, 101), (250, 101)] {
        let arguments = generated_project(&fleet.home.join(files.to_string()), files, 1);
        let answer = fleet.mcp().call_with_token(ANALYZE, arguments.clone(), json!(7)).await;
        assert_eq!(answer.structured()["Summary"]["TotalUsages"], files);
        assert_eq!(answer.result(), fleet.mcp().call(ANALYZE, arguments).await.result());
        assert_eq!(answer.progress.len(), notifications);

        let [first, between @ .., last] = &answer.progress[..] else { continue };
        let total = files as f64;
        assert_eq!(
            first,
            &json!({"progressToken": 7, "progress": 0.0, "total": total, "message": "Starting analysis"})
        );
        assert_eq!(last, &json!({"progressToken": 7, "progress": total, "total": total}));
        for message in between.iter().map(|step| step["message"].as_str().unwrap()) {
            assert!(message.starts_with("Analyzing C") && message.ends_with(".cs"), "{message}");
        }
    }
}

async fn a_bad_path_names_its_rule_and_sends_no_progress(topology: Topology) {
    let fleet = Fleet::start(topology, "").await;
    fs::create_dir(fleet.home.join("Folder.csproj")).unwrap();
    fs::write(fleet.home.join("Torn.csproj"), "<Project").unwrap();
    for (arguments, reason, rule) in [
        (json!({}), "INVALID_ARGUMENT", "is required"),
        (project(""), "INVALID_ARGUMENT", "must not be empty"),
        (project("Shop.csproj"), "PATH_NOT_ABSOLUTE", "must be absolute"),
        (project(fleet.home.join("flotilla.toml")), "NOT_A_CSPROJ", ".csproj"),
        (project(fleet.home.join("Gone.csproj")), "PROJECT_NOT_FOUND", "not found"),
        (project(fleet.home.join("Folder.csproj")), "NOT_A_FILE", "not a file"),
        (project(fleet.home.join("Torn.csproj")), "INVALID_PROJECT", "cannot read"),
    ] {
        let answer = fleet.mcp().call_with_token(ANALYZE, arguments, json!(1)).await;
        assert_eq!(answer.reason(), reason);
        assert!(answer.text().contains(rule), "{}", answer.text());
        assert_eq!(answer.result()["_meta"]["flotilla/error"]["field"], "fullPathToCsproj");
        assert!(answer.progress.is_empty());
    }
}

async fn a_broken_file_is_a_warning(topology: Topology) {
    let fleet = Fleet::start(topology, "").await;
    let arguments = generated_project(&fleet.home.join("app"), 2, 1);
    let csproj = r#"<Project Sdk="Microsoft.NET.Sdk"><ItemGroup><Compile Include="../Gone.cs" /></ItemGroup></Project>"#;
    fs::write(fleet.home.join("app/App.csproj"), csproj).unwrap();

    let answer = fleet.mcp().call(ANALYZE, arguments).await;
    assert_eq!(answer.structured()["Summary"]["TotalUsages"], 2);
    assert!(answer.structured()["Warnings"][0].as_str().unwrap().contains("Gone.cs"));
}

async fn nothing_outside_the_roots_is_read(topology: Topology) {
    let home = Home::new("analyzer.roots = ['src']");
    let inside = generated_project(&home.join("src"), 1, 1);
    let sibling = generated_project(&home.join("src-private"), 1, 1);
    let by_dots = project(home.join("src/../src-private/App.csproj"));
    let fleet = Fleet::in_home(topology, home).await;

    assert_eq!(fleet.mcp().call(ANALYZE, inside).await.structured()["Summary"]["TotalUsages"], 1);
    for outside in [sibling, by_dots, shop()] {
        assert_eq!(fleet.mcp().call(ANALYZE, outside).await.reason(), "OUTSIDE_ROOTS");
    }
}

/// An adapter that listens beyond loopback marks its calls in the same way.
#[tokio::test]
async fn without_roots_a_call_from_an_exposed_process_reads_nothing() {
    let fleet = Fleet::start(Topology::Split, "").await;
    let post = fleet.mcp().post("tools/call", json!({"name": ANALYZE, "arguments": shop()}));
    let response = post.header("flotilla-exposed", "true").send().await.unwrap();
    assert_eq!(crate::support::Http::read(response).await.reason(), "ROOTS_NOT_SET");
}

async fn a_disconnect_stops_the_analysis_without_an_error(topology: Topology) {
    let fleet = Fleet::start(topology, "").await;
    let arguments = generated_project(&fleet.home.join("large"), 400, 1000);
    drop(fleet.mcp().begin_call(ANALYZE, arguments).await);

    eventually("it stops", async || fleet.host().log().contains("an analysis was stopped")).await;
    let is_counted = async || fleet.host().metrics().await.contains(r#"code="Cancelled"} 1"#);
    eventually("it counts as cancelled", is_counted).await;
    for log in [fleet.host().log(), fleet.adapter.log()] {
        assert!(!log.contains("ERROR"), "{log}");
    }
}
