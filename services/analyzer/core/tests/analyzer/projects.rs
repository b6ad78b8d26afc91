//! Which files, symbols and references a project file yields.

use flotilla_analyzer_core::Roots;

use crate::support::{Folder, analyze, assert_clean, assert_warns, method, project, templates};

/// Logs the name of each of these symbols that is defined.
fn probe(symbols: &[&str]) -> String {
    let branch = |symbol| format!("#if {symbol}\nlogger.LogDebug(\"{symbol}\");\n#endif\n");
    method(&symbols.iter().map(branch).collect::<String>())
}

#[test]
fn default_items_skip_output_and_hidden_folders() {
    let folder = Folder::with_project("");
    for path in [
        "app/A.cs",
        "app/bin/B.cs",
        "app/obj/C.cs",
        "app/.git/D.cs",
        "app/sub/bin/E.CS",
        "app/F.csx",
    ] {
        folder.write_logging(path);
    }
    assert_clean(&folder.analyze(), &["app/A.cs", "app/sub/bin/E.CS"]);
}

#[test]
fn items_are_included_excluded_and_removed_in_order() {
    let folder = Folder::with_project(
        r#"<ItemGroup>
             <Extra Include="../shared/**/*.cs" Exclude="../shared/No*.cs" />
             <Compile Remove="old/**" />
             <Compile Include="old/Kept.cs;@(Extra);old/Kept.cs" />
           </ItemGroup>"#,
    );
    for path in ["app/old/Gone.cs", "app/old/Kept.cs", "shared/deep/Yes.cs", "shared/No.cs"] {
        folder.write_logging(path);
    }
    assert_clean(&folder.analyze(), &["app/old/Kept.cs", "shared/deep/Yes.cs"]);
}

#[test]
fn names_and_paths_ignore_letter_case() {
    let folder = Folder::with_project(
        r#"<PropertyGroup><SHARED>..\SHARED</SHARED><enabledefaultcompileitems>False</enabledefaultcompileitems></PropertyGroup>
           <ItemGroup><compile Include="$(shared)\one.CS;$(Shared)\MORE\*.cs" /></ItemGroup>"#,
    );
    for path in ["app/Unlisted.cs", "shared/One.cs", "shared/more/Two.cs"] {
        folder.write_logging(path);
    }
    let analysis = folder.analyze();
    let mut found = templates(&analysis);
    found.sort_unstable();
    assert_eq!(found, ["shared/One.cs", "shared/more/Two.cs"]);
}

#[test]
fn symbols_come_from_props_project_and_targets() {
    let define = |symbol| {
        format!(
            "<PropertyGroup><DefineConstants>$(DefineConstants);{symbol}</DefineConstants></PropertyGroup>"
        )
    };
    let folder = Folder::with_project(&format!(
        r#"<Choose>
             <When Condition="$(TargetFramework.StartsWith('net4'))">{}</When>
             <Otherwise>{}</Otherwise>
           </Choose>"#,
        define("OLD"),
        define("NEW"),
    ));
    let parent = r#"<Import Project="$([MSBuild]::GetPathOfFileAbove($(MSBuildThisFile), '$(MSBuildThisFileDirectory)../'))" />"#;
    folder.write("Directory.Build.props", format!("<Project>{}</Project>", define("OUTER")));
    folder.write("app/Directory.Build.props", format!("<Project>{parent}</Project>"));
    folder.write("Directory.Build.targets", format!("<Project>{}</Project>", define("LATE")));
    folder.write(
        "app/A.cs",
        probe(&["OUTER", "OLD", "NEW", "LATE", "DEBUG", "RELEASE", "NET8_0", "NET9_0_OR_GREATER"]),
    );
    assert_clean(&folder.analyze(), &["OUTER", "NEW", "LATE", "DEBUG", "NET8_0"]);
}

#[test]
fn folders_may_have_characters_that_msbuild_reads_as_syntax() {
    let folder = Folder::new();
    let (root, csproj) = ("a;b %41 (x86) 'q'", "a;b %41 (x86) 'q'/app/App.csproj");
    folder.write(csproj, project(""));
    folder.write(
        &format!("{root}/Directory.Build.props"),
        r#"<Project><ItemGroup><Compile Include="$(MSBuildThisFileDirectory)*.cs" /></ItemGroup></Project>"#,
    );
    folder.write(&format!("{root}/A.cs"), method(r#"logger.LogDebug("found");"#));
    assert_clean(&analyze(&folder.path(csproj), &Roots::anywhere()).unwrap(), &["found"]);
}

#[test]
fn absent_packages_and_toolsets_are_no_cause_for_a_warning() {
    let folder = Folder::with_project(
        r#"<Import Project="Sdk.props" Sdk="Some.Package.Sdk" />
           <Import Project="$(MSBuildExtensionsPath)\Vendor\Vendor.targets" />
           <Import Project="local.props" Condition="Exists('local.props')" />
           <PropertyGroup><Year>$([System.DateTime]::Now.Year)</Year></PropertyGroup>
           <ItemGroup Condition="$(Year) > 2000"><PackageReference Include="Serilog" /></ItemGroup>"#,
    );
    folder.write_logging("app/A.cs");
    assert_clean(&folder.analyze(), &["app/A.cs"]);
}

#[test]
fn what_is_missing_or_not_understood_is_named() {
    let folder = Folder::with_project(
        r#"<Import Project="gone.props" />
           <ItemGroup>
             <Compile Include="Gone.cs;$([System.Guid]::NewGuid()).cs" />
             <Compile Remove="A.cs" Condition="$([Some.Class]::Test())" />
             <ProjectReference Include="../gone/Gone.csproj;../Cut.csproj" />
           </ItemGroup>"#,
    );
    folder.write("Cut.csproj", "<Project");
    folder.write_logging("app/A.cs");
    let analysis = folder.analyze();
    assert_eq!(templates(&analysis), ["app/A.cs"]);
    for text in ["gone.props", "Gone.cs:", "NewGuid", "Some.Class", "Gone.csproj", "Cut.csproj"] {
        assert_warns(&analysis, text);
    }
}

#[test]
fn references_lend_declarations_under_their_own_symbols_and_usings() {
    let refer = |name| {
        format!(r#"<ItemGroup><ProjectReference Include="..\{name}\{name}.csproj" /></ItemGroup>"#)
    };
    let folder = Folder::with_project(&refer("middle"));
    folder.write("middle/middle.csproj", project(&refer("core")));
    folder.write(
        "core/core.csproj",
        project(
            r#"<PropertyGroup><DefineConstants>CORE</DefineConstants></PropertyGroup>
               <ItemGroup><Using Include="Microsoft.Extensions.Logging.ILogger" Alias="Sink" /></ItemGroup>"#,
        ),
    );
    folder.write("core/Base.cs", "public class Base { protected Sink sink;\n#if CORE\npublic const string Text = \"lent\";\n#endif\n}");
    folder.write_logging("core/NotOurs.cs");
    folder.write("app/A.cs", "class A : Base { void Run() => sink.LogDebug(Text); }");
    assert_clean(&folder.analyze(), &["lent"]);
}
