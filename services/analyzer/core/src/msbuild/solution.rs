//! The C# projects that a solution file lists, as their paths are written there.

use super::document::{Element, LoadError};

pub const HEADER: &str = "Microsoft Visual Studio Solution File";

/// The project type of a solution folder, whose path is only its name.
const FOLDER_TYPE: &str = "2150E333-8FDC-42A3-9474-1A3956D46DE8";

#[derive(Debug, Default, PartialEq)]
pub struct Solution {
    pub projects: Vec<String>,
    /// The numbers of the lines that begin a project and cannot be read.
    pub malformed_lines: Vec<usize>,
}

impl Solution {
    /// Reads lines such as `Project("{type}") = "Name", "path\Name.csproj", "{id}"`.
    pub fn from_sln(text: &str) -> Result<Self, LoadError> {
        let text = text.replace("\r\n", "\n");
        let lines = text.split(['\r', '\n']).map(str::trim);
        if !lines.clone().any(|line| line.starts_with(HEADER)) {
            return Err(LoadError::NoHeader);
        }
        let mut solution = Self::default();
        for (number, line) in (1..).zip(lines) {
            if line.split_once('(').is_none_or(|(word, _)| word.trim_end() != "Project") {
                continue;
            }
            let mut quoted = line.split('"').skip(1).step_by(2);
            match (quoted.next(), quoted.nth(1), quoted.next()) {
                (Some(kind), ..) if kind.to_ascii_uppercase().contains(FOLDER_TYPE) => {}
                (_, Some(path), Some(_id)) => solution.add(path),
                _ => solution.malformed_lines.push(number),
            }
        }
        Ok(solution)
    }

    pub fn from_slnx(xml: &str) -> Result<Self, LoadError> {
        let mut solution = Self::default();
        solution.add_all_in(&Element::parse_as("Solution", xml)?);
        Ok(solution)
    }

    fn add_all_in(&mut self, parent: &Element) {
        for element in &parent.children {
            match &*element.name {
                "project" => self.add(element.attribute("Path")),
                "folder" => self.add_all_in(element),
                _ => {}
            }
        }
    }

    fn add(&mut self, path: &str) {
        if super::is_csproj(path.trim().as_ref()) {
            self.projects.push(path.trim().to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_folder_is_no_project_and_a_torn_line_is_named() {
        let text = format!(
            "\r\n{HEADER}\r\nProject(\"{{{FOLDER_TYPE}}}\") = \"a.csproj\", \"a.csproj\", \"{{1}}\"\r\n\
             \tProjectSection(SolutionItems) = preProject\r\nProject(\"{{2}}\") = \"B\", \"B.csproj"
        );
        let expected = Solution { projects: Vec::new(), malformed_lines: vec![5] };
        assert_eq!(Solution::from_sln(&text).unwrap(), expected);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn both_formats_give_the_csharp_projects_that_were_put_in(
            paths in prop::collection::vec(r"([a-zé(][a-z ,=.)]{0,5}[\\/]){0,3}[A-Z]{1,5}\.(csproj|CsProj|fsproj|vcxproj)", 0..8),
            line_end in "\r|\n|\r\n",
        ) {
            let entry = |path| format!("Project(\"{{9}}\") = \"A, (b)\", \"{path}\", \"{{1}}\"{line_end}EndProject{line_end}");
            let sln = format!("{HEADER}{line_end}{}", String::from_iter(paths.iter().map(entry)));
            let element = |path| format!("<Folder Name='/a/'><File Path='x.csproj'/><Project Path='{path}'/></Folder>{line_end}");
            let slnx = format!("<Solution>{}</Solution>", String::from_iter(paths.iter().map(element)));

            let projects = paths.iter().filter(|path| path.to_lowercase().ends_with(".csproj")).cloned().collect();
            let expected = Solution { projects, malformed_lines: Vec::new() };
            prop_assert_eq!(&Solution::from_sln(&sln).unwrap(), &expected);
            prop_assert_eq!(&Solution::from_slnx(&slnx).unwrap(), &expected);
        }
    }
}
