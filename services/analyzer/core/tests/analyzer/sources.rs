//! C# that the compiler's own answers cannot cover, because it needs packages or is broken.

use flotilla_analyzer_core::Analysis;

use crate::support::{APP, Folder, assert_clean, assert_warns, method, project, templates};

fn analyze_source(source: impl AsRef<[u8]>) -> Analysis {
    let folder = Folder::with_project("");
    folder.write("app/A.cs", source);
    folder.analyze()
}

#[test]
fn other_libraries_do_not_count() {
    let analysis = analyze_source(
        r#"using ILogger = Serilog.ILogger;
           class A(ILogger serilog, NLog.Logger nlog) {
               void Run() {
                   serilog.LogError("no");
                   nlog.Log(NLog.LogLevel.Info, "no");
                   NLog.LogManager.GetCurrentClassLogger().Log(NLog.LogLevel.Info, "no");
                   UnityEngine.Debug.LogError("no");
                   Math.Log(2);
               }
           }"#,
    );
    assert_clean(&analysis, &[]);
}

#[test]
fn a_receiver_from_a_package_counts_if_it_is_named_like_a_logger() {
    let analysis = analyze_source(
        r#"class A : Package.Service {
               void Run(Package.Context context) {
                   Logger.LogError(context.Failure, "inherited");
                   var sink = context.GetLogger();
                   sink.Log(LogLevel.Error, "through a variable");
                   context.Dialog.LogError("no");
               }
           }"#,
    );
    assert_clean(&analysis, &["inherited", "through a variable"]);
}

#[test]
fn valid_code_that_the_grammar_rejects_is_no_error() {
    let analysis = analyze_source(method(
        r#"var async = Open(async: true); *next++ = *last--; *next++ = (byte)'$';
           Run(async, async () => logger.LogDebug(nameof(async)));"#,
    ));
    assert_clean(&analysis, &["async"]);
}

#[test]
fn a_file_local_type_belongs_to_its_file() {
    let folder = Folder::with_project("");
    for name in ["A", "B"] {
        let text = format!(r#"file class Text {{ public const string Own = "{name}"; }}"#);
        folder.write(&format!("app/{name}.cs"), method("logger.LogDebug(Text.Own);") + &text);
    }
    assert_clean(&folder.analyze(), &["A", "B"]);
}

#[test]
fn utf16_of_either_byte_order_is_read_in_sources_and_projects() {
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let encode = |text: String| {
            format!("\u{FEFF}{text}").encode_utf16().flat_map(to_bytes).collect::<Vec<_>>()
        };
        let folder = Folder::new();
        folder.write(
            APP,
            encode(format!(r#"<?xml version="1.0" encoding="utf-16"?>{}"#, project(""))),
        );
        folder.write("app/A.cs", encode(method(r#"logger.LogDebug("Grüße");"#)));
        assert_clean(&folder.analyze(), &["Grüße"]);
    }
}

#[test]
fn undecodable_bytes_matter_only_in_a_message() {
    let in_comment =
        analyze_source(b"// \xA9\nclass A { void Run(ILogger l) => l.LogDebug(\"plain\"); }");
    assert_clean(&in_comment, &["plain"]);
    let in_message = analyze_source(b"class A { void Run(ILogger l) => l.LogDebug(\"caf\xE9\"); }");
    assert_warns(&in_message, "could not be decoded");
}

#[test]
fn a_syntax_error_costs_only_what_is_near_it() {
    let analysis = analyze_source(method(
        "logger.LogDebug(\"before\");\nint x = ;\nlogger.LogDebug(\"after\");",
    ));
    assert_eq!(templates(&analysis), ["before", "after"]);
    assert_warns(&analysis, "A.cs: syntax error on line 3");
}

#[test]
fn a_file_that_was_cut_short_keeps_its_usages() {
    let analysis =
        analyze_source(r#"class A { void Run(ILogger logger) { logger.LogDebug("kept");"#);
    assert_eq!(templates(&analysis), ["kept"]);
    assert_warns(&analysis, "unmatched");
}

#[test]
fn a_file_of_junk_harms_no_other() {
    let folder = Folder::with_project("");
    folder.write_logging("app/A.cs");
    folder.write("app/Junk.cs", (0..=255).collect::<Vec<u8>>());
    let analysis = folder.analyze();
    assert_eq!(templates(&analysis), ["app/A.cs"]);
    assert_warns(&analysis, "Junk.cs");
}
