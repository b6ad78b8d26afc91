//! Nothing outside the roots is read, and nothing is told about it.

use flotilla_analyzer_core::{Analysis, Error, Roots};

use crate::support::{
    APP, Folder, analyze, assert_clean, assert_warns, method, project, templates,
};

fn analyze_within_app(folder: &Folder, csproj: &str) -> Result<Analysis, Error> {
    analyze(&folder.path(csproj), &Roots::within(&[folder.path("app")]).unwrap())
}

#[test]
fn a_root_must_be_an_existing_folder() {
    let folder = Folder::with_project("");
    for bad in ["gone", APP] {
        assert!(Roots::within(&[folder.path(bad)]).unwrap_err().to_string().contains(bad));
    }
}

#[test]
fn no_roots_allow_nothing() {
    let folder = Folder::with_project("");
    let result = analyze(&folder.path(APP), &Roots::within(&[]).unwrap());
    assert!(matches!(result, Err(Error::OutsideRoots(_))));
}

#[test]
fn a_project_outside_is_refused_whether_or_not_it_exists() {
    let folder = Folder::with_project("");
    folder.write("app-secret/There.csproj", project(""));
    for path in [
        "app-secret/There.csproj",
        "app-secret/Gone.csproj",
        "app/../app-secret/There.csproj",
        "gone/Gone.csproj",
    ] {
        assert!(matches!(analyze_within_app(&folder, path), Err(Error::OutsideRoots(_))), "{path}");
    }
    assert!(matches!(analyze_within_app(&folder, "app/gone/Gone.csproj"), Err(Error::NotFound(_))));
}

#[test]
fn the_result_is_the_same_whatever_lies_outside() {
    let folder = Folder::with_project(
        r#"<Import Project="../app-secret/Secret.props" />
           <ItemGroup>
             <Compile Include="../app-secret/A.cs;../app-secret/**/*.cs;../APP-SECRET/a.cs" />
             <Compile Remove="A.cs" Condition="Exists('../app-secret/A.cs')" />
             <ProjectReference Include="../app-secret/Secret.csproj" />
           </ItemGroup>"#,
    );
    folder.write("app/A.cs", method("logger.LogDebug(Secret.Text);"));
    let before = analyze_within_app(&folder, APP).unwrap();
    assert_eq!(templates(&before), ["?"]);
    assert_warns(&before, "outside the folders");

    let removal = r#"<Project><ItemGroup><Compile Remove="**" /></ItemGroup></Project>"#;
    folder.write("app-secret/Secret.props", removal);
    folder.write("Directory.Build.targets", removal);
    folder.write("app-secret/Secret.csproj", project(""));
    folder.write(
        "app-secret/A.cs",
        r#"public class Secret { public const string Text = "leaked"; }"#,
    );
    assert_eq!(analyze_within_app(&folder, APP).unwrap(), before);
}

#[test]
fn build_files_above_the_root_are_silently_absent() {
    let folder = Folder::with_project("");
    folder.write("Directory.Build.props", "not even XML");
    folder.write_logging("app/A.cs");
    assert_clean(&analyze_within_app(&folder, APP).unwrap(), &["app/A.cs"]);
}

#[cfg(unix)]
#[test]
fn links_lead_nowhere_outside_and_tell_nothing() {
    let folder = Folder::with_project("");
    folder.write_logging("app/A.cs");
    folder.link("app/B.cs", "secret/B.cs");
    folder.link("app/linked", "secret");
    folder.link("app/Linked.csproj", "secret/Secret.csproj");
    let observe = || {
        let refusal = |path| analyze_within_app(&folder, path).unwrap_err().to_string();
        (
            analyze_within_app(&folder, APP).unwrap(),
            refusal("app/Linked.csproj"),
            refusal("app/linked/Secret.csproj"),
        )
    };
    let while_dangling = observe();

    folder.write_logging("secret/B.cs");
    folder.write("secret/Secret.csproj", project(""));
    assert_eq!(observe(), while_dangling);
    assert_eq!(templates(&while_dangling.0), ["app/A.cs"]);
}

#[cfg(unix)]
#[test]
fn a_root_may_be_reached_through_a_link() {
    let folder = Folder::with_project("");
    folder.write_logging("app/A.cs");
    folder.link("alias", "app");
    let analysis = analyze_within_app(&folder, "alias/App.csproj").unwrap();
    assert_eq!(analysis.usages[0].location.file_path, folder.path("alias/A.cs"));
}
