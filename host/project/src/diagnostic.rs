//! What went wrong, where in the user's own files, and the likely fix: as data, so that every way in shows the same.

use std::collections::HashSet;
use std::fmt;
use std::ops::{Deref, Range};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::Serialize;

use crate::Span;

/// Names that a fix lists when none is near.
const LISTED: usize = 12;
/// Bytes. A shorter piece of a secret is as likely a piece of some word.
const SHORTEST_PIECE: usize = 6;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Details {
    pub code: &'static str,
    pub message: String,
    #[serde(flatten)]
    location: Option<Location>,
    pub notes: Vec<String>,
    pub fix: Option<String>,
    #[serde(skip)]
    pub origin: Origin,
}

/// Decides the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The call or the project is wrong, and would be on any day.
    Invalid,
    /// Something failed on a server, in a file's data, or in Eltra.
    Failed,
    /// As that, but the work may have been committed, and must not be tried again unseen.
    InDoubt,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Location {
    file: String,
    line: usize,
    column: usize,
    /// The line's text, and the part of it at fault.
    #[serde(skip)]
    excerpt: Option<(String, Range<usize>)>,
}

impl Diagnostic {
    pub fn invalid(code: &'static str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { code, message, location: None, notes: Vec::new(), fix: None, origin: Origin::Invalid }))
    }

    pub fn failed(code: &'static str, message: impl Into<String>) -> Self {
        Self::invalid(code, message).with_origin(Origin::Failed)
    }

    pub fn with_origin(mut self, origin: Origin) -> Self {
        self.0.origin = origin;
        self
    }

    pub fn at(mut self, span: &Span) -> Self {
        let (text, start) = (&span.file.text, span.bytes.start);
        let line_start = text[..start].rfind('\n').map_or(0, |end| end + 1);
        let line = text[line_start..].lines().next().unwrap_or_default();
        let within = |offset: usize| (offset - line_start).min(line.len());
        let is_sensitive = span.file.holds_secrets && might_hold_secret(line);
        self.0.location = Some(Location {
            file: span.file.path.clone(),
            line: text[..line_start].matches('\n').count() + 1,
            column: text[line_start..start].chars().count() + 1,
            excerpt: (!is_sensitive).then(|| (line.into(), within(start)..within(span.bytes.end))),
        });
        self
    }

    /// For a fault in a file that the user never saw.
    pub fn unplaced(mut self) -> Self {
        self.0.location = None;
        self
    }

    /// From the project's folder.
    pub fn file(&self) -> Option<&str> {
        self.location.as_ref().map(|location| location.file.as_str())
    }

    pub fn is_at(&self, span: &Span) -> bool {
        self.location == self.clone().at(span).location
    }

    /// Points at `span`, unless it already points somewhere.
    pub fn or_at(self, span: &Span) -> Self {
        if self.location.is_some() { self } else { self.at(span) }
    }

    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    pub fn with_fix(mut self, fix: impl Into<String>) -> Self {
        self.0.fix = Some(fix.into());
        self
    }

    /// Offers the name that `written` is a slip for, or else says which there are.
    pub fn suggesting(self, written: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let known: Vec<String> = known.into_iter().map(|name| name.as_ref().into()).collect();
        let distance = |name: &String| strsim::damerau_levenshtein(&name.to_lowercase(), &written.to_lowercase());
        match known.iter().min_by_key(|name| distance(name)) {
            None => self,
            Some(near) if distance(near) <= written.len().div_ceil(3) => {
                self.with_fix(format!("did you mean `{near}`?"))
            }
            Some(_) => {
                let more = if known.len() > LISTED { ", …" } else { "" };
                self.with_fix(format!("use one of: {}{more}", known[..known.len().min(LISTED)].join(", ")))
            }
        }
    }

    pub fn redacted(mut self, secrets: &[String]) -> Self {
        let Details { message, notes, fix, .. } = &mut *self.0;
        for text in [message].into_iter().chain(notes).chain(fix) {
            *text = redact(text, secrets);
        }
        self
    }

    pub fn render(&self, colour: bool) -> String {
        self.render_as(Level::ERROR, colour)
    }

    pub fn render_warning(&self, colour: bool) -> String {
        self.render_as(Level::WARNING, colour)
    }

    fn render_as(&self, level: Level<'_>, colour: bool) -> String {
        let mut report = Group::with_title(level.primary_title(&self.message).id(self.code));
        match &self.location {
            Some(Location { file, line, excerpt: Some((text, fault)), .. }) => {
                let annotation = AnnotationKind::Primary.span(fault.clone());
                report = report.element(Snippet::source(text).path(file).line_start(*line).annotation(annotation));
            }
            Some(Location { file, line, column, .. }) => {
                report = report.element(annotate_snippets::Origin::path(file).line(*line).char_column(*column));
            }
            None => {}
        }
        report = report.elements(self.notes.iter().map(|note| Level::NOTE.message(note)));
        report = report.elements(self.fix.iter().map(|fix| Level::HELP.with_name("fix").message(fix)));
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[report])
    }
}

/// Blots out pieces of the secret too, since a message may cut, wrap or escape what it quotes, in either case.
pub fn redact(text: &str, secrets: &[String]) -> String {
    let (folded, mut hidden) = (text.to_ascii_lowercase(), vec![false; text.len()]);
    for secret in secrets.iter().filter(|secret| !secret.is_empty()).map(|secret| secret.to_ascii_lowercase()) {
        let length = secret.len().min(SHORTEST_PIECE);
        let pieces: HashSet<&[u8]> = secret.as_bytes().windows(length).collect();
        for (start, _) in folded.as_bytes().windows(length).enumerate().filter(|(_, piece)| pieces.contains(piece)) {
            hidden[start..start + length].fill(true);
        }
    }
    let letters: Vec<(usize, char)> = text.char_indices().collect();
    let runs = letters.chunk_by(|one, next| hidden[one.0] == hidden[next.0]);
    runs.map(|run| if hidden[run[0].0] { "***".to_owned() } else { run.iter().map(|(_, letter)| letter).collect() })
        .collect()
}

/// Only a line with no value at all is sure not to, since the key itself may be misspelt.
fn might_hold_secret(line: &str) -> bool {
    let is_heading = line.trim_start().starts_with('[') && !line.contains('=');
    let is_plain_word =
        |value: &str| line.trim_start().starts_with("default_context") || matches!(value.trim(), "true" | "false");
    !is_heading && !line.split_once('=').is_some_and(|(_, value)| is_plain_word(value))
}

impl Deref for Diagnostic {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

/// One line, as a session's log keeps it.
impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Location { file, line, .. }) = &self.location {
            write!(out, "{file}:{line}: ")?;
        }
        out.write_str(&self.message)?;
        self.notes.iter().chain(&self.fix).try_for_each(|more| write!(out, "; {more}"))
    }
}

/// All the faults found in one pass.
#[derive(Debug, Default)]
pub struct Faults(pub Vec<Diagnostic>);

impl Faults {
    pub fn push(&mut self, fault: Diagnostic) {
        if !self.0.contains(&fault) {
            self.0.push(fault);
        }
    }

    /// Notes a failure and goes on.
    pub fn keep<T>(&mut self, result: Result<T, impl Into<Self>>) -> Option<T> {
        result.map_err(|faults| faults.into().0.into_iter().for_each(|fault| self.push(fault))).ok()
    }

    pub fn or_at(self, span: &Span) -> Self {
        Self(self.0.into_iter().map(|fault| fault.or_at(span)).collect())
    }

    /// The value, if there was no fault.
    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.0.is_empty() { Ok(value) } else { Err(self) }
    }
}

impl From<Diagnostic> for Faults {
    fn from(fault: Diagnostic) -> Self {
        Self(vec![fault])
    }
}
