//! One place where a project logs, or declares a message.

use std::path::PathBuf;

/// A call of the logging library, or a `[LoggerMessage]` declaration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage {
    /// Which part of the library is used.
    pub method_type: MethodType,
    /// The called or declared name, without type arguments.
    pub method_name: String,
    /// The message, if it is a compile-time constant.
    pub message_template: Option<String>,
    /// Where the method's name starts.
    pub location: Location,
    /// The event id, if the source fixes it.
    pub event_id: Option<i32>,
    /// The level, if the method's name or a constant gives it.
    pub log_level: Option<LogLevel>,
    /// The template's placeholder names, in order and with repeats.
    pub message_parameters: Vec<String>,
}

/// A position in a source file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// An absolute path, unless the [roots](crate::Roots::replica) say otherwise.
    pub file_path: PathBuf,
    /// Starts at 1.
    pub line: u32,
    /// Starts at 1 and counts UTF-16 units, as the C# compiler does.
    pub column: u32,
}

/// The ways to use the logging library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MethodType {
    /// `BeginScope`, on the interface or as an extension.
    BeginScope,
    /// The extension methods `Log` and `LogTrace` to `LogCritical`.
    LoggerExtensions,
    /// A partial method marked `[LoggerMessage]`.
    LoggerMessageAttribute,
    /// `LoggerMessage.Define`.
    LoggerMessageDefine,
    /// `ILogger.Log<TState>`.
    LoggerMethod,
}

impl MethodType {
    /// The name used in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::BeginScope => "BeginScope",
            Self::LoggerExtensions => "LoggerExtensions",
            Self::LoggerMessageAttribute => "LoggerMessageAttribute",
            Self::LoggerMessageDefine => "LoggerMessageDefine",
            Self::LoggerMethod => "LoggerMethod",
        }
    }
}

/// `Microsoft.Extensions.Logging.LogLevel`, with the same numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LogLevel {
    /// The most detailed messages.
    Trace,
    /// For investigation during development.
    Debug,
    /// The application's general flow.
    Information,
    /// Something unexpected that stops nothing.
    Warning,
    /// The current activity failed.
    Error,
    /// The application is failing.
    Critical,
    /// Not written at all.
    None,
}

impl LogLevel {
    const ALL: [Self; 7] = [
        Self::Trace,
        Self::Debug,
        Self::Information,
        Self::Warning,
        Self::Error,
        Self::Critical,
        Self::None,
    ];

    /// The enum member's name in C#.
    pub fn name(self) -> &'static str {
        match self {
            Self::Trace => "Trace",
            Self::Debug => "Debug",
            Self::Information => "Information",
            Self::Warning => "Warning",
            Self::Error => "Error",
            Self::Critical => "Critical",
            Self::None => "None",
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|level| level.name() == name)
    }

    pub(crate) fn from_number(number: i64) -> Option<Self> {
        Self::ALL.get(usize::try_from(number).ok()?).copied()
    }
}
