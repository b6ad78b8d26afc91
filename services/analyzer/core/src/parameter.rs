//! A value that a usage records.

/// A named value in a log entry or a scope.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parameter {
    /// The placeholder, the key, the method's parameter, or `parameter.Property`.
    pub name: String,
    /// Where the name comes from.
    pub origin: Origin,
    /// As C# writes it, without namespaces or `?`, if the source shows it.
    pub ty: Option<String>,
    /// The start of the expression that gives the value.
    pub value: Option<String>,
    /// The name that `[TagName]` gives it instead.
    pub tag_name: Option<String>,
    /// The `Type.Method` of its `[TagProvider]`.
    pub tag_provider: Option<String>,
    /// With `[LogProperties]`, the options that are switched on.
    pub log_properties: Option<Vec<String>>,
    /// Its data classification attributes, as they are written.
    pub classifications: Vec<String>,
}

/// What names a [`Parameter`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// The template.
    #[default]
    Placeholder,
    /// A dictionary, a list of pairs or an anonymous object that is passed as the state.
    Key,
    /// A parameter of a `[LoggerMessage]` method that the template does not mention.
    MethodParameter,
    /// A property of a `[LogProperties]` parameter.
    Property,
}

impl Parameter {
    /// The name under which it is stored.
    pub(crate) fn key(&self) -> &str {
        self.tag_name.as_deref().unwrap_or(&self.name)
    }

    /// False for `{0}`, and for an object that only its properties or a provider's tags stand for.
    pub(crate) fn is_named_value(&self) -> bool {
        let is_expanded = self.log_properties.is_some() || self.tag_provider.is_some();
        self.key().contains(char::is_alphabetic)
            && (self.origin == Origin::Placeholder || !is_expanded)
    }
}
