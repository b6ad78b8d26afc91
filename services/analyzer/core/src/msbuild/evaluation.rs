//! MSBuild's first pass: properties and imports in document order. Item groups wait for the second.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::condition;
use super::document::Element;
use super::expand::{Expander, UNKNOWN, escape, unescape};
use super::files::Files;
use super::pattern::Pattern;
use crate::limits::{self, Budget};

const COMMON_PROPS: &str = include_str!("sdk/Common.props");
const COMMON_TARGETS: &str = include_str!("sdk/Common.targets");
const SDK_PROPS: &str = include_str!("sdk/Sdk.props");
const SDK_TARGETS: &str = include_str!("sdk/Sdk.targets");

/// A doubt about one of these deserves a warning. Most properties have no bearing on the result.
const DECISIVE_PROPERTIES: [&str; 4] =
    ["defineconstants", "implicitusings", "targetframework", "targetframeworks"];

pub struct Evaluation<'a> {
    pub project: &'a Path,
    pub files: &'a Files<'a>,
    /// Each with the file that holds it.
    pub item_groups: Vec<(Rc<Path>, Rc<Element>)>,
    /// Held back, because an evaluation that only finds the target frameworks is thrown away.
    pub problems: Vec<(Rc<Path>, String)>,
    /// By lower-case name. Values are still escaped.
    properties: HashMap<String, String>,
    is_framework_fixed: bool,
    expanded_bytes: Budget,
    /// Real paths. MSBuild imports each file once.
    imported: HashSet<PathBuf>,
    import_stack: Vec<PathBuf>,
    stand_ins_used: Vec<&'static str>,
}

impl<'a> Evaluation<'a> {
    pub fn run(
        project: &'a Path,
        root: &Element,
        files: &'a Files<'a>,
        framework: Option<&str>,
    ) -> Self {
        let mut evaluation = Self {
            project,
            files,
            item_groups: Vec::new(),
            problems: Vec::new(),
            properties: HashMap::from_iter(
                framework.map(|name| ("targetframework".to_owned(), escape(name))),
            ),
            is_framework_fixed: framework.is_some(),
            expanded_bytes: Budget::new(limits::EXPANDED_BYTES),
            imported: HashSet::new(),
            import_stack: Vec::from_iter(files.job.roots.real_path(project)),
            stand_ins_used: Vec::new(),
        };
        evaluation.visit_project(root, &Rc::from(project));
        evaluation
    }

    pub fn property(&self, name: &str) -> String {
        self.properties
            .get(&name.to_ascii_lowercase())
            .map(|value| unescape(value))
            .unwrap_or_default()
    }

    pub fn first_of_several_frameworks(&self) -> Option<String> {
        if !self.property("TargetFramework").is_empty() {
            return None;
        }
        let frameworks = self.property("TargetFrameworks");
        frameworks.split(';').map(str::trim).find(|name| !name.is_empty()).map(str::to_owned)
    }

    /// Expands text that stands in `file`.
    pub fn expander<'e>(&'e self, file: &'e Path) -> Expander<'e> {
        Expander {
            properties: &self.properties,
            project: self.project,
            file,
            files: self.files,
            budget: &self.expanded_bytes,
        }
    }

    /// Whether the element's condition holds. `None` if that cannot be told.
    pub fn applies(&self, element: &Element, file: &Path) -> Option<bool> {
        let is_relative_to_file =
            matches!(&*element.name, "import" | "importgroup" | "propertygroup");
        let base = if is_relative_to_file { file } else { self.project };
        let expander = self.expander(file);
        let exists = |path: &str| {
            !path.is_empty() && self.files.locate(&super::files::beside(base, path)).is_ok()
        };
        condition::evaluate(element.attribute("Condition"), &|text| expander.expand(text), &exists)
    }

    fn visit_project(&mut self, root: &Element, file: &Rc<Path>) {
        let sdk_elements = root.children.iter().filter(|child| child.name == "sdk");
        let sdks: Vec<_> = (root.attribute("Sdk").split(';'))
            .chain(sdk_elements.map(|sdk| sdk.attribute("Name")))
            .filter(|sdk| !sdk.trim().is_empty())
            .collect();
        // An SDK from a package cannot be read, but nearly all of them wrap Microsoft.NET.Sdk.
        for sdk in &sdks {
            self.mark_sdk(sdk);
        }
        if !sdks.is_empty() {
            self.visit_stand_in(SDK_PROPS);
        }
        self.visit_children(root, file);
        if !sdks.is_empty() {
            self.visit_stand_in(SDK_TARGETS);
        }
    }

    /// `Microsoft.NET.Sdk.Web` sets `UsingMicrosoftNETSdkWeb`, and so on.
    fn mark_sdk(&mut self, sdk: &str) {
        let name = sdk.split('/').next().unwrap_or(sdk).trim().replace('.', "");
        self.properties.insert(format!("using{}", name.to_ascii_lowercase()), "true".to_owned());
    }

    fn visit_stand_in(&mut self, xml: &'static str) {
        if self.stand_ins_used.contains(&xml) {
            return;
        }
        self.stand_ins_used.push(xml);
        let root = Element::parse(xml).expect("the SDK's stand-ins are well-formed");
        self.visit_children(&root, &Rc::from(self.project));
    }

    fn visit_children(&mut self, parent: &Element, file: &Rc<Path>) {
        for element in &parent.children {
            if self.files.job.is_cancelled() {
                return;
            }
            match &*element.name {
                "itemgroup" => self.item_groups.push((file.clone(), element.clone())),
                "propertygroup" if self.holds(element, file) => self.set_properties(element, file),
                "importgroup" if self.holds(element, file) => self.visit_children(element, file),
                "import" if self.holds(element, file) => self.import(element, file),
                "choose" => {
                    if let Some(branch) =
                        element.children.iter().find(|branch| self.holds(branch, file))
                    {
                        self.visit_children(branch, file);
                    }
                }
                _ => {}
            }
        }
    }

    fn holds(&mut self, element: &Element, file: &Rc<Path>) -> bool {
        self.applies(element, file).unwrap_or_else(|| {
            if is_decisive(element) {
                self.problems.push((file.clone(), undecided(element)));
            }
            false
        })
    }

    fn set_properties(&mut self, group: &Element, file: &Rc<Path>) {
        for property in &group.children {
            let is_fixed = self.is_framework_fixed && property.name == "targetframework";
            if is_fixed || !self.holds(property, file) {
                continue;
            }
            let value = self.expander(file).expand(&property.text);
            if value.contains(UNKNOWN) && is_decisive(property) {
                self.problems.push((file.clone(), not_understood(&property.text)));
            }
            self.properties.insert(property.name.clone(), value);
        }
    }

    fn import(&mut self, import: &Element, file: &Rc<Path>) {
        let (sdk, written) = (import.attribute("Sdk"), import.attribute("Project"));
        let name = written.rsplit(['/', '\\', ')']).next().unwrap_or(written).to_ascii_lowercase();
        let is_dotnet_sdk = sdk.to_ascii_lowercase().starts_with("microsoft.net.sdk");
        match &*name {
            "microsoft.common.props" => self.visit_stand_in(COMMON_PROPS),
            "microsoft.csharp.targets" => self.visit_stand_in(COMMON_TARGETS),
            "sdk.props" if is_dotnet_sdk => {
                self.mark_sdk(sdk);
                self.visit_stand_in(SDK_PROPS);
            }
            "sdk.targets" if is_dotnet_sdk => self.visit_stand_in(SDK_TARGETS),
            _ if sdk.is_empty() => self.import_paths(written, file),
            _ => {}
        }
    }

    fn import_paths(&mut self, written: &str, file: &Rc<Path>) {
        let expander = self.expander(file);
        if expander.starts_in_toolset(written) {
            return;
        }
        let expanded = expander.expand(written);
        if expanded.contains(UNKNOWN) {
            return self.problems.push((file.clone(), not_understood(written)));
        }
        for spec in expanded.split(';').map(str::trim).filter(|spec| !spec.is_empty()) {
            for path in self.files.matching(&Pattern::new(spec, file), &[]) {
                if let Err(reason) = self.import_file(&path) {
                    let shown = self.files.job.roots.shown(&path);
                    self.problems.push((
                        file.clone(),
                        format!("cannot import `{}`: {reason}", shown.display()),
                    ));
                }
            }
        }
    }

    fn import_file(&mut self, path: &Path) -> Result<(), Box<dyn std::error::Error>> {
        let roots = self.files.job.roots;
        let path = self.files.locate(path)?;
        let real = roots.real_path(&path)?;
        if self.import_stack.contains(&real) {
            return Err("the imports form a cycle".into());
        }
        if self.import_stack.len() > limits::MSBUILD_DEPTH {
            return Err(
                format!("imports are nested more than {} deep", limits::MSBUILD_DEPTH).into()
            );
        }
        if self.imported.insert(real.clone()) {
            let root = Element::load(&path, roots)?;
            self.import_stack.push(real);
            self.visit_project(&root, &Rc::from(path));
            self.import_stack.pop();
        }
        Ok(())
    }
}

fn is_decisive(element: &Element) -> bool {
    matches!(&*element.name, "import" | "compile" | "projectreference")
        || DECISIVE_PROPERTIES.contains(&&*element.name)
        || element.children.iter().any(|child| is_decisive(child))
}

pub fn undecided(element: &Element) -> String {
    format!(
        "the condition `{:.200}` is not understood and counts as false",
        element.attribute("Condition").trim()
    )
}

pub fn not_understood(text: &str) -> String {
    format!("cannot evaluate `{text:.200}`")
}
