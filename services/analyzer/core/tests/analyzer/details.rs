//! What a survey tells of each usage.

use flotilla_analyzer_core::{DetailedUsage, Origin, Parameter};

use crate::support::{Folder, method, project, survey_of};

/// `name:type` for each parameter of each usage.
fn typed_names(source: &str) -> Vec<String> {
    let typed = |it: &Parameter| format!("{}:{}", it.name, it.ty.as_deref().unwrap_or("?"));
    let listed =
        |usage: &DetailedUsage| Vec::from_iter(usage.parameters.iter().map(typed)).join(" ");
    survey_of(source).projects[0].usages.iter().map(listed).collect()
}

#[test]
fn arguments_have_the_types_that_the_source_shows() {
    let source = method(
        r#"var count = 0L; double rate = 1; Guid? id = null; List<Worker> all = null; byte[] raw = null;
        logger.LogDebug("{A} {B} {C} {D} {E}", count, id, all, raw, all[0]);
        logger.LogDebug("{A} {B} {C} {D}", count / rate, Package.Value, $"{id}", count > 1);
        logger.LogDebug("{A} {B}", count);
        LoggerMessage.Define<decimal, string>(LogLevel.Debug, 1, "{A} {B}");"#,
    );
    let expected = [
        "A:long B:Guid C:List<Worker> D:byte[] E:Worker",
        "A:? B:? C:string D:bool",
        "A:? B:?",
        "A:decimal B:string",
    ];
    assert_eq!(typed_names(&source), expected);
}

#[test]
fn states_have_keys() {
    let source = method(
        r#"const string Key = "K"; var id = 1;
        var made = new Dictionary<string, object> { [Key] = id, ["L"] = "x", [$"{id}"] = 0 };
        logger.BeginScope(made);
        logger.BeginScope(new Dictionary<string, object>() { { "K", id } });
        logger.BeginScope(new { K = id, id, Package.Name });
        logger.BeginScope(new[] { new KeyValuePair<string, object>("K", id), KeyValuePair.Create("L", "x") });
        logger.BeginScope<List<KeyValuePair<string, object>>>([new("K", id)]);
        logger.BeginScope(new KeyValuePair<string, object>("K", id));
        logger.Log(LogLevel.Debug, 0, new List<KeyValuePair<string, object>> { new("K", id), new("{OriginalFormat}", "") }, null, (_, _) => "");
        logger.BeginScope(new Order("K", id) { Total = 1 });"#,
    );
    let one = "K:int";
    let expected =
        ["K:int L:string", one, "K:int id:int Name:?", "K:int L:string", one, one, one, ""];
    assert_eq!(typed_names(&source), expected);
}

#[test]
fn telemetry_attributes_are_read() {
    let survey = survey_of(
        r#"class PersonalAttribute : DataClassificationAttribute { }
        class Entity { public int Id { get; } }
        record Address(string City, User Owner);
        class User : Entity {
            [Personal, TagName("mail")] public string Email { get; set; }
            [LogPropertyIgnore] public string Password { get; }
            public Address Home { get; }
            public static int Count { get; }
            int Hidden { get; }
        }
        static partial class Log {
            [LoggerMessage(1, LogLevel.Debug, "{Secret}")]
            static partial void A(ILogger logger, Exception error, [PrivateData] string secret,
                [LogProperties(Transitive = true, OmitReferenceName = false)] User user,
                [TagProvider(typeof(Tags), nameof(Tags.Record))] Address place);
            [LoggerMessage(2, LogLevel.Debug, "")]
            static partial void B(ILogger logger, [LogProperties] Address place);
        }"#,
    );
    assert_eq!(survey.findings, []);
    let [a, b] = &survey.projects[0].usages[..] else { panic!() };
    let names =
        |it: &DetailedUsage| Vec::from_iter(it.parameters.iter().map(|it| &*it.name)).join(" ");
    assert_eq!(
        names(a),
        "Secret user user.Email user.Home user.Home.City user.Home.Owner user.Id place"
    );
    assert_eq!(names(b), "place place.City place.Owner");

    let [secret, user, email, .., place] = &a.parameters[..] else { panic!() };
    assert_eq!((secret.origin, &*secret.classifications[0]), (Origin::Placeholder, "PrivateData"));
    assert_eq!(
        (user.origin, user.log_properties.clone()),
        (Origin::MethodParameter, Some(vec!["Transitive".into()]))
    );
    assert_eq!((email.origin, email.tag_name.as_deref()), (Origin::Property, Some("mail")));
    assert_eq!(email.classifications, ["Personal"]);
    assert_eq!(place.tag_provider.as_deref(), Some("Tags.Record"));
}

#[test]
fn a_generated_method_knows_its_callers_in_every_project() {
    let folder = Folder::with_project(
        r#"<ItemGroup><ProjectReference Include="../lib/Lib.csproj" /></ItemGroup>"#,
    );
    folder.write("lib/Lib.csproj", project(""));
    folder.write(
        "lib/Log.cs",
        r#"public static partial class Log {
            [LoggerMessage(LogLevel.Debug, "{Id}")] public static partial void Started(this ILogger logger, int id);
            [LoggerMessage(LogLevel.Debug, "{Name}")] public static partial void Started(this ILogger logger, string name);
        }"#,
    );
    let calls = "logger.Started(1);\nif (true) { Log.Started(logger, 2); }\nlogger?.Started(\"a\");\nnew Timer().Started(3);";
    folder.write("app/A.cs", method(calls) + "class Timer { public void Started(int n) { } }");

    let survey = folder.survey("");
    let lines = |usage: &DetailedUsage| Vec::from_iter(usage.call_sites.iter().map(|it| it.line));
    assert_eq!(Vec::from_iter(survey.projects[1].usages.iter().map(lines)), [vec![2, 3], vec![4]]);
    assert_eq!(survey.projects[1].usages[0].call_sites[0].file_path, folder.path("app/A.cs"));
}
