//! A mapping's file: a TOML header in a comment, then one SELECT.

use std::sync::Arc;

use eltra_sql::Name;

use crate::section::{Literal, Section};
use crate::{Diagnostic, Dialect, Faults, Located, SourceFile, Span};

pub const DEFAULT_LKM: &str = "load";
pub const DEFAULT_CKM: &str = "check";
pub const DEFAULT_JKM: &str = "triggers";
pub const DEFAULT_RKM: &str = "catalog";

#[derive(Clone)]
pub struct Mapping {
    pub name: String,
    /// With any, it runs only in plans that name one.
    pub tags: Vec<String>,
    /// Without one, the SELECT is only there for others to read.
    pub target: Option<Located<String>>,
    pub ikm: Located<String>,
    pub lkm: Located<String>,
    pub ckm: Located<String>,
    /// The logical schema whose server runs the SELECT, if not the target's.
    pub staging: Option<Located<String>>,
    /// A logical schema and a pattern: the mapping stands for one mapping for each table that matches.
    pub for_each: Option<Located<String>>,
    pub watermark: Option<Located<String>>,
    /// The table whose files are each loaded once.
    pub consume: Option<Located<String>>,
    /// The table of which only the changed rows are read, and the name that its journal knows the mapping by.
    pub journal: Option<Located<String>>,
    pub subscriber: Option<String>,
    pub lookback: Option<Located<Literal>>,
    /// Whether the target must change wholly or not at all.
    pub atomic: bool,
    pub push_filters: bool,
    /// The knowledge modules say which there are.
    pub options: Vec<Setting>,
    pub full_options: Vec<Setting>,
    pub select: Span,
    pub dialect: Option<Dialect>,
    /// The logical schema of a table that is named without one. No header sets it.
    pub home: Option<Name>,
}

#[derive(Clone)]
pub struct Setting {
    pub name: Located<String>,
    pub value: Located<Literal>,
}

impl Mapping {
    /// The header key under which it reads only what is new, with its value.
    pub fn increment(&self) -> Option<(&'static str, &Located<String>)> {
        [("watermark", &self.watermark), ("consume", &self.consume), ("journal", &self.journal)]
            .into_iter()
            .find_map(|(key, value)| Some((key, value.as_ref()?)))
    }

    pub(crate) fn parse(name: &str, file: Arc<SourceFile>) -> Result<Self, Faults> {
        let (header, select) = split(&Span::whole(file))?;
        let mut faults = Faults::default();
        let mut section = Section::of_file("a mapping's header", &header, &mut faults)?;
        section.text("description");
        section.refuse_unconverted(name);
        let dialect = section.dialect();
        let tags = section.texts("tags").into_iter().map(|tag| tag.value).collect();
        let target = if section.is_empty() { None } else { section.required_text("target") };
        let mut module = |key, default: &str| {
            section.text(key).unwrap_or(Located { value: default.into(), span: header.part(0..0) })
        };
        let (ikm, lkm, ckm) = (module("ikm", "append"), module("lkm", DEFAULT_LKM), module("ckm", DEFAULT_CKM));
        let [staging, for_each, watermark, consume, journal, subscriber] =
            ["staging", "for_each", "watermark", "consume", "journal", "subscriber"].map(|key| section.text(key));
        if let (None, Some(subscriber)) = (&journal, &subscriber) {
            section
                .faults
                .push(Diagnostic::invalid("missing-key", "`subscriber` needs a `journal`").at(&subscriber.span));
        }
        let [atomic, push_filters] = ["atomic", "push_filters"].map(|key| section.switch(key).unwrap_or(true));
        let [mut options, full_options] = ["options", "full_options"].map(|key| section.settings(key));
        let among_options = options.extract_if(.., |option| option.name.value == "lookback").last();
        let lookback = section.take("lookback").or(among_options.map(|option| option.value));
        section.finish();
        for unknown in faults.0.iter_mut().filter(|fault| fault.code == "unknown-key") {
            *unknown = unknown.clone().with_note("a module's options go under a line `[options]`");
        }
        let name = name.into();
        faults.or(Self {
            name,
            tags,
            target,
            ikm,
            lkm,
            ckm,
            staging,
            for_each,
            watermark,
            consume,
            journal,
            subscriber: subscriber.map(|name| name.value),
            lookback,
            atomic,
            push_filters,
            options,
            full_options,
            select,
            dialect,
            home: None,
        })
    }
}

/// The header's TOML, and what follows it. A SELECT with no target needs no header.
fn split(file: &Span) -> Result<(Span, Span), Diagnostic> {
    let text = file.text();
    let lines = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((line.trim(), *end - line.len()..*end))
    });
    let mut lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with("--"));
    let opening = lines.next();
    let starts_select = |line: &str| ["select", "with", "("].iter().any(|start| line.to_lowercase().starts_with(start));
    match (&opening, lines.find(|(line, _)| *line == "*/")) {
        (Some(("/*", open)), Some((_, close))) => {
            Ok((file.part(open.end..close.start), file.part(close.end..text.len())))
        }
        (Some((line, _)), _) if starts_select(line) => Ok((file.part(0..0), file.clone())),
        _ => Err(Diagnostic::invalid("no-header", "a mapping starts with a header that names its target")
            .at(&file.part(opening.map_or(0..0, |(_, line)| line)))
            .with_fix("put a line `/*`, a line such as `target = \"dw.customer\"` and a line `*/` above the SELECT")),
    }
}
