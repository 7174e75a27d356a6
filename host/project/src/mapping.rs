//! A mapping's file: a TOML header in a comment, then one SELECT.

use std::sync::Arc;

use crate::section::{self, Literal, Section};
use crate::{Diagnostic, Faults, Located, SourceFile, Span};

pub const DEFAULT_LKM: &str = "load";

pub struct Mapping {
    pub name: String,
    pub target: Located<String>,
    pub ikm: Located<String>,
    pub lkm: Located<String>,
    /// Whether the target must change wholly or not at all.
    pub atomic: bool,
    /// The knowledge modules say which there are.
    pub options: Vec<Setting>,
    pub select: Span,
}

pub struct Setting {
    pub name: Located<String>,
    pub value: Located<Literal>,
}

impl Mapping {
    pub(crate) fn parse(name: &str, file: Arc<SourceFile>) -> Result<Self, Faults> {
        let (header, select) = split(&Span::whole(file))?;
        let mut faults = Faults::default();
        let mut section = Section::new("a mapping's header", section::parse(&header)?, &mut faults);
        let target = section.required_text("target");
        let mut module = |key, default: &str| {
            section.text(key).unwrap_or(Located { value: default.into(), span: header.part(0..0) })
        };
        let (ikm, lkm) = (module("ikm", "append"), module("lkm", DEFAULT_LKM));
        let atomic = section.switch("atomic").unwrap_or(true);
        let options = section.named("options").into_iter().map(|(name, value)| Setting { name, value }).collect();
        section.text("description");
        section.take("tags").map(|tags| section.faults.keep(tags.texts("tags")));
        section.finish();
        for unknown in faults.0.iter_mut().filter(|fault| fault.code == "unknown-key") {
            *unknown = unknown.clone().with_note("a module's options go under a line `[options]`");
        }
        match target {
            Some(target) => faults.or(Self { name: name.into(), target, ikm, lkm, atomic, options, select }),
            None => Err(faults),
        }
    }
}

/// The header's TOML, and what follows it.
fn split(file: &Span) -> Result<(Span, Span), Diagnostic> {
    let text = file.text();
    let lines = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((line.trim(), *end - line.len()..*end))
    });
    let mut lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with("--"));
    let opening = lines.next();
    match (&opening, lines.find(|(line, _)| *line == "*/")) {
        (Some(("/*", open)), Some((_, close))) => {
            Ok((file.part(open.end..close.start), file.part(close.end..text.len())))
        }
        _ => Err(Diagnostic::invalid("no-header", "a mapping starts with a header that names its target")
            .at(&file.part(opening.map_or(0..0, |(_, line)| line)))
            .with_fix("put a line `/*`, a line such as `target = \"dw.customer\"` and a line `*/` above the SELECT")),
    }
}
