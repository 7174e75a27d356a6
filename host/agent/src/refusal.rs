//! Why a request was not carried out, and how each protocol says that.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use eltra_project::{Diagnostic, Faults, Origin};
use eltra_proto::agent::CODE;
use serde_json::json;
use tonic::Code;
use tonic::metadata::MetadataValue;

#[derive(Debug)]
pub struct Refusal(pub Diagnostic);

impl Refusal {
    pub fn invalid(code: &'static str, message: impl Into<String>) -> Self {
        Self(Diagnostic::invalid(code, message))
    }

    pub fn failed(code: &'static str, message: impl Into<String>) -> Self {
        Self(Diagnostic::failed(code, message))
    }

    pub fn status(&self) -> StatusCode {
        self.kind().0
    }

    fn kind(&self) -> (StatusCode, Code) {
        match (self.0.code, self.0.origin) {
            ("unauthenticated", _) => (StatusCode::UNAUTHORIZED, Code::Unauthenticated),
            ("forbidden", _) => (StatusCode::FORBIDDEN, Code::PermissionDenied),
            ("unknown-scenario" | "unknown-session" | "unknown-object" | "not-found", _) => {
                (StatusCode::NOT_FOUND, Code::NotFound)
            }
            ("not-restartable" | "not-running", _) => (StatusCode::CONFLICT, Code::FailedPrecondition),
            ("wrong-method", _) => (StatusCode::METHOD_NOT_ALLOWED, Code::InvalidArgument),
            ("too-large", _) => (StatusCode::PAYLOAD_TOO_LARGE, Code::InvalidArgument),
            ("too-many", _) => (StatusCode::TOO_MANY_REQUESTS, Code::ResourceExhausted),
            (_, Origin::Invalid) => (StatusCode::BAD_REQUEST, Code::InvalidArgument),
            _ => (StatusCode::SERVICE_UNAVAILABLE, Code::Unavailable),
        }
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(out)
    }
}

impl From<Diagnostic> for Refusal {
    fn from(fault: Diagnostic) -> Self {
        Self(fault)
    }
}

impl From<Faults> for Refusal {
    fn from(Faults(all): Faults) -> Self {
        let joined = all.into_iter().reduce(|first, other| first.with_note(format!("also {other}")));
        joined.map_or_else(|| Self::failed("agent", "it failed, and gave no reason"), Self)
    }
}

impl From<eltra_repository::Error> for Refusal {
    fn from(error: eltra_repository::Error) -> Self {
        Self::failed("repository", format!("cannot use the repository: {error}"))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let challenge = (self.status() == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status(), challenge, Json(json!({ "code": self.0.code, "message": self.to_string() }))).into_response()
    }
}

impl From<Refusal> for tonic::Status {
    fn from(refusal: Refusal) -> Self {
        let mut status = Self::new(refusal.kind().1, refusal.to_string());
        status.metadata_mut().insert(CODE, MetadataValue::from_static(refusal.0.code));
        status
    }
}
