//! Words rmcp's errors for an operator, without URLs, and tells which requests never left.

use std::io;

use flotilla_outbound::describe;
use flotilla_runtime::Limits;
use http::StatusCode;
use rmcp::model::ErrorCode;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rmcp::{ErrorData, ServiceError};
use tonic::Code;

use crate::upstream::{Fault, unauthorized, upstream_error};

pub(super) const CLOSED: &str = "it closed the connection";
const QUOTED_BYTES: usize = 300;

pub(super) fn of_opening(error: ClientInitializeError) -> Fault {
    Fault::NotSent(match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => {
            return of_opening(*fallback);
        }
        ClientInitializeError::TransportError { error, .. } => {
            of_transport(error, None).cause().into()
        }
        ClientInitializeError::ConnectionClosed(_) => CLOSED.into(),
        ClientInitializeError::JsonRpcError(error) => format!("it refused: {}", error.message),
        other => other.to_string(),
    })
}

pub(super) fn of_request(error: ServiceError, limits: &Limits) -> Fault {
    match error {
        ServiceError::McpError(error) => of_refusal(error),
        ServiceError::ResponseTooLarge { .. } => Fault::Refused(limits.result_too_large()),
        ServiceError::TransportSend(error) => of_transport(error, Some(limits)),
        ServiceError::TransportClosed => Fault::Lost(CLOSED.into()),
        other => Fault::Lost(other.to_string()),
    }
}

pub(super) fn of_refusal(error: ErrorData) -> Fault {
    let code = match error.code {
        ErrorCode::INVALID_PARAMS => Code::InvalidArgument,
        ErrorCode::METHOD_NOT_FOUND => Code::Unimplemented,
        _ => Code::Aborted,
    };
    upstream_error(code, error.message)
}

pub(super) fn of_http(error: reqwest::Error) -> Fault {
    if error.is_connect() { Fault::NotSent(describe(error)) } else { Fault::Lost(describe(error)) }
}

/// For a failure whose body is no JSON-RPC error, as rmcp's transport would report it.
pub(super) fn of_complaint(status: StatusCode, body: &str) -> Fault {
    match status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
        true => of_status(status.as_u16()),
        false => Fault::Lost(format!("HTTP {status}: {}", crate::clipped(body, QUOTED_BYTES))),
    }
}

fn of_status(status: u16) -> Fault {
    upstream_error(Code::Aborted, format!("The upstream answered HTTP {status}."))
}

pub(super) fn forbidden() -> Fault {
    Fault::NotSent("HTTP 403 Forbidden; check its credentials".into())
}

fn of_transport(error: DynamicTransportError, limits: Option<&Limits>) -> Fault {
    use StreamableHttpError::*;
    let error = match error.error.downcast::<StreamableHttpError<reqwest::Error>>() {
        Ok(error) => *error,
        // A message is acted on only once its whole line has been written.
        Err(other) if other.is::<io::Error>() => return Fault::NotSent(CLOSED.into()),
        Err(other) => return Fault::Lost(other.to_string()),
    };
    match (error, limits) {
        (Client(error), _) => of_http(error),
        (SessionExpired, _) => Fault::NotSent("it does not know its session".into()),
        (Io(no_token), _) => Fault::NotSent(no_token.to_string()),
        (error, _) if super::http::is_unauthorized(&error) => unauthorized(),
        (InsufficientScope(_), _) => forbidden(),
        (ResponseBodyTooLarge { .. }, Some(limits)) => Fault::Refused(limits.result_too_large()),
        (HttpStatus(error), _) => of_status(error.status),
        (UnexpectedServerResponse(answer), _) => Fault::Lost(crate::clipped(&answer, QUOTED_BYTES)),
        (other, _) => Fault::Lost(other.to_string()),
    }
}
