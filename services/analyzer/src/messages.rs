//! An analysis as protobuf messages.

use flotilla_analyzer_core::{Analysis, LogLevel, MethodType, Summary, Usage};
use flotilla_proto::analyzer::v1 as proto;

pub(crate) fn usages(analysis: Analysis) -> proto::LoggerUsages {
    proto::LoggerUsages {
        summary: Some(summary(analysis.summary())),
        usages: analysis.usages.into_iter().map(usage).collect(),
        warnings: analysis.warnings,
    }
}

fn usage(usage: Usage) -> proto::LoggerUsage {
    proto::LoggerUsage {
        method_type: method_type(usage.method_type).into(),
        method_name: usage.method_name,
        message_template: usage.message_template,
        location: Some(proto::Location {
            file_path: usage.location.file_path.to_string_lossy().into_owned(),
            line_number: usage.location.line,
            character_position: usage.location.column,
        }),
        event_id: usage.event_id,
        log_level: log_level(usage.log_level).into(),
        message_parameters: usage.message_parameters,
    }
}

fn summary(summary: Summary) -> proto::Summary {
    let count = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
    let by_type = summary.method_type_counts.into_iter();
    let by_level = summary.log_level_counts.into_iter();
    proto::Summary {
        total_usages: count(summary.total_usages),
        file_count: count(summary.file_count),
        method_type_counts: by_type.map(|(kind, n)| (kind.name().into(), count(n))).collect(),
        log_level_counts: by_level.map(|(level, n)| (level.name().into(), count(n))).collect(),
        most_common_log_level: log_level(summary.most_common_log_level).into(),
        unique_event_ids: count(summary.unique_event_ids),
        average_parameters_per_usage: summary.average_parameters_per_usage,
    }
}

fn method_type(method_type: MethodType) -> proto::MethodType {
    match method_type {
        MethodType::BeginScope => proto::MethodType::BeginScope,
        MethodType::LoggerExtensions => proto::MethodType::LoggerExtensions,
        MethodType::LoggerMessageAttribute => proto::MethodType::LoggerMessageAttribute,
        MethodType::LoggerMessageDefine => proto::MethodType::LoggerMessageDefine,
        MethodType::LoggerMethod => proto::MethodType::LoggerMethod,
    }
}

fn log_level(level: Option<LogLevel>) -> proto::LogLevel {
    match level {
        None => proto::LogLevel::Unspecified,
        Some(LogLevel::Trace) => proto::LogLevel::Trace,
        Some(LogLevel::Debug) => proto::LogLevel::Debug,
        Some(LogLevel::Information) => proto::LogLevel::Information,
        Some(LogLevel::Warning) => proto::LogLevel::Warning,
        Some(LogLevel::Error) => proto::LogLevel::Error,
        Some(LogLevel::Critical) => proto::LogLevel::Critical,
        Some(LogLevel::None) => proto::LogLevel::None,
    }
}
