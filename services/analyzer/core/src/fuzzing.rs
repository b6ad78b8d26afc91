//! Each parser behind one function that takes any text, for fuzzers and property tests.
//! None of them touches the disk.

use std::collections::HashSet;
use std::path::Path;

use crate::Roots;
use crate::csharp::{Catches, Outline, Pragmas};
use crate::job::Job;
use crate::logging::{is_telltale, template};
use crate::msbuild::solution::Solution;
use crate::msbuild::{Element, Project};

/// Evaluates a project file, and returns the symbols that it defines.
pub fn project_file(xml: &str) -> Option<HashSet<String>> {
    let nothing = Roots::within(&[]).ok()?;
    let job = Job::new(&nothing, &());
    Some(Project::of(Path::new("/src/App/App.csproj"), &Element::parse(xml).ok()?, &job).symbols)
}

/// Reads a solution in both formats.
pub fn solution(text: &str) {
    _ = (Solution::from_sln(text), Solution::from_slnx(text));
}

/// Follows the directives of a source file, in every pass over its tokens.
pub fn directives(text: &str) {
    let symbols = HashSet::from(["DEBUG".to_owned()]);
    Outline::scan(text, &symbols, &is_telltale);
    Pragmas::scan(text, &symbols).is_disabled("CA2254", text.len() / 2);
    Catches::scan(text, &symbols).around(text.len() / 2);
}

/// Reads a message template.
pub fn message_template(text: &str) {
    let names = template::placeholders(text).unwrap_or_default();
    assert!(names.iter().all(|name| text.contains(name)));
    assert!(template::value_count(text).is_none_or(|count| count == names.len()));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{formulas, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_project_defines_the_symbols_whose_conditions_hold(
            conditions in prop::collection::vec(formulas("'$(On)' == 'YES'", "'$(Off)' != ''", "and", "Or"), 0..5)
        ) {
            let group = |(n, (condition, _)): (usize, &(String, bool))| format!(
                "<PropertyGroup Condition=\"{condition}\"><DefineConstants>$(defineconstants);S{n}</DefineConstants></PropertyGroup>"
            );
            let groups: String = conditions.iter().enumerate().map(group).collect();
            let symbols = project_file(&format!("<Project><PropertyGroup><On>yes</On></PropertyGroup>{groups}</Project>")).unwrap();
            for (n, (_, holds)) in conditions.iter().enumerate() {
                prop_assert_eq!(symbols.contains(&format!("S{n}")), *holds);
            }
        }

        #[test]
        fn any_property_or_item_evaluates(text in r"([$@%]\(|[)'`,;.*/\\é1 ]|A|\[MSBuild\]::|MakeRelative\(|Substring\(|%[23]){0,16}") {
            let xml = format!(
                "<Project><PropertyGroup><A>é</A><A>{text}</A></PropertyGroup><Import Project=\"{text}\"/>\
                 <ItemGroup><Compile Include=\"{text}\" Exclude=\"$(A)\"/></ItemGroup></Project>"
            );
            prop_assert!(project_file(&xml).is_some());
        }

        #[test]
        fn no_solution_panics(text in r#"(Microsoft Visual Studio Solution File\n|Project\(|["\r\n,=é]|a\.csproj|</?Solution>|<Project Path=){0,24}"#) {
            solution(&text);
        }

        #[test]
        fn no_directives_panic(text in r#"(#(if |elif |else|endif|define |pragma warning disable )?|catch|throw|[(){};.!"\né e]|&&|DEBUG){0,32}"#) {
            directives(&text);
        }

        #[test]
        fn no_template_panics(text in "[{}:,@$é0 -]{0,24}") {
            message_template(&text);
        }
    }
}
