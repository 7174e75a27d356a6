//! A connector's failure, as data that crosses the contract whole.

use std::fmt;
use std::ops::{Deref, DerefMut};

use eltra_proto::connector as wire;
pub use eltra_proto::connector::error::Class;
use eltra_sql::Column;

use crate::{Cell, Misfit};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Dereferences to the contract's message, which documents the fields.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(pub(crate) Box<wire::Error>);

/// Characters of a refused value that a message shows.
const SHOWN: usize = 80;

impl Error {
    pub fn new(class: Class, message: impl fmt::Display) -> Self {
        Self(Box::new(wire::Error { class: class.into(), message: message.to_string(), ..Default::default() }))
    }

    pub fn unsupported(what: &str) -> Self {
        Self::new(Class::Unsupported, format!("this connector cannot {what}"))
    }

    /// The error for a `value` that `column` cannot hold exactly.
    #[cold]
    pub fn refused(value: Cell<'_>, column: &Column, why: Misfit) -> Self {
        let text = (value != Cell::Null).then(|| value.to_string());
        let shown = text.as_deref().map_or("NULL".into(), Self::excerpt);
        let mut error = Self::new(Class::Value, format!("cannot store {shown} as {}: {why}", column.ty));
        error.value = text;
        error.in_column(&column.name)
    }

    /// The error for a value that the engine's [check](eltra_sql::fact::EXACT) has refused.
    pub fn would_change(column: &str, value: &str) -> Self {
        let message = format!("cannot store {}: the column's type would change it", Self::excerpt(value));
        Self::new(Class::Value, message).in_column(column)
    }

    /// A user's text as a message shows it: in backticks, on one line, and not too long.
    pub fn excerpt(text: &str) -> String {
        let visible =
            |letter: char| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() };
        let start: String = text.chars().take(SHOWN).map(visible).collect();
        format!("`{start}{}`", if text.chars().nth(SHOWN).is_some() { "…" } else { "" })
    }

    pub fn with_fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    pub fn in_column(mut self, column: &str) -> Self {
        self.column = Some(column.into());
        self
    }

    pub fn in_row(mut self, row: u64) -> Self {
        self.row = Some(row);
        self
    }

    pub fn at(mut self, place: impl Into<String>) -> Self {
        self.place = Some(place.into());
        self
    }
}

impl Deref for Error {
    type Target = wire::Error;

    fn deref(&self) -> &wire::Error {
        &self.0
    }
}

impl DerefMut for Error {
    fn deref_mut(&mut self) -> &mut wire::Error {
        &mut self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.place, &self.column) {
            (Some(place), Some(column)) => write!(out, "{place}, column `{column}`: ")?,
            (Some(place), None) => write!(out, "{place}: ")?,
            (None, Some(column)) => write!(out, "column `{column}`: ")?,
            (None, None) => {}
        }
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<eltra_sql::RenderError> for Error {
    fn from(error: eltra_sql::RenderError) -> Self {
        Self::new(Class::Statement, error)
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Self::new(Class::Other, format!("a batch of rows is malformed: {error}"))
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::new(Class::Other, format!("the connector failed: {error}"))
    }
}
