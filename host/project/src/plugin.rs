//! `plugin.toml`: what a plugin is built from.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::section::{Literal, Section};
use crate::{Diagnostic, Faults, Grant, Located, SourceFile, Span};

pub const PLUGIN_FILE: &str = "plugin.toml";

const KINDS: [&str; 5] = ["lkm", "ikm", "ckm", "jkm", "rkm"];
const TYPES: [&str; 8] = ["text", "number", "boolean", "date", "timestamp", "identifier", "columns", "sql"];
const ACTIONS: [&str; 6] = ["sql", "tool", "assert", "transfer", "check", "model"];
const LONGEST_NAME: usize = 64;

/// What a built plugin says of itself, whatever it is written in.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Label {
    pub name: String,
    pub version: String,
    pub description: String,
    /// Its README.
    pub documentation: String,
    pub asks: Vec<Grant>,
}

pub struct PluginSource {
    pub label: Label,
    pub body: Body,
}

pub enum Body {
    /// The path of a `Cargo.toml`, a Python module, or a component.
    File(Located<String>),
    Template(Recipe),
}

/// A template module, as its interpreter reads it.
#[derive(Serialize)]
pub struct Recipe {
    name: String,
    kind: &'static str,
    description: String,
    idempotent: bool,
    removes: Vec<String>,
    options: Vec<Choice>,
    pub tasks: Vec<Task>,
}

#[derive(Serialize)]
struct Choice {
    name: String,
    kind: &'static str,
    default: Option<Vec<String>>,
    description: String,
}

#[derive(Serialize)]
pub struct Task {
    name: String,
    pub action: &'static str,
    pub text: String,
    message: Option<String>,
    phase: Option<&'static str>,
    count: Option<&'static str>,
    when: Option<String>,
    pub on: Option<String>,
    option: Option<String>,
    each: Option<&'static str>,
    event: Option<&'static str>,
    ignore_errors: bool,
    #[serde(skip)]
    pub span: Span,
}

impl Label {
    /// It becomes that of a file.
    pub fn check_name(name: &str) -> Result<(), Diagnostic> {
        check_word("name", name, "-_")
    }

    /// It becomes a tag.
    pub fn check_version(version: &str) -> Result<(), Diagnostic> {
        check_word("version", version, "-_.+")
    }
}

fn check_word(what: &str, text: &str, signs: &str) -> Result<(), Diagnostic> {
    let is_fit = text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.len() <= LONGEST_NAME
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || signs.contains(letter));
    let message = || format!("a plugin's {what} must be up to {LONGEST_NAME} ASCII letters, digits and `{signs}`");
    if is_fit { Ok(()) } else { Err(Diagnostic::invalid("invalid-name", message())) }
}

impl PluginSource {
    pub fn read(folder: &Path) -> Result<Self, Faults> {
        let read = |name: &str| SourceFile::read(Path::new(""), &folder.join(name));
        let (file, mut faults) = (Span::whole(read(PLUGIN_FILE)?.into()), Faults::default());
        let mut top = Section::of_file(PLUGIN_FILE, &file, &mut faults)?;
        let [name, version] = ["name", "version"].map(|key| top.required_text(key));
        let asks = top.take("asks").and_then(|asks| top.faults.keep(asks.grants("asks"))).unwrap_or_default();
        let documentation = folder.join("README.md").exists().then(|| read("README.md")).transpose()?;
        let label = Label {
            name: name.as_ref().map(|name| name.value.clone()).unwrap_or_default(),
            version: version.as_ref().map(|version| version.value.clone()).unwrap_or_default(),
            description: plain(&mut top, "description").unwrap_or_default(),
            documentation: documentation.map(|file| file.text).unwrap_or_default(),
            asks,
        };
        let body = if top.has("source") {
            top.text("source").map(Body::File)
        } else {
            Recipe::parse(&label, &mut top).map(Body::Template)
        };
        top.finish();
        if let Some((name, version)) = name.zip(version) {
            faults.keep(Label::check_name(&name).map_err(|fault| fault.at(&name.span)));
            faults.keep(Label::check_version(&version).map_err(|fault| fault.at(&version.span)));
        }
        faults.or(body).map(|body| Self { label, body: body.expect("what is missing is a fault") })
    }
}

fn plain(section: &mut Section<'_>, key: &'static str) -> Option<String> {
    section.text(key).map(|text| text.value)
}

fn word<const N: usize>(
    section: &mut Section<'_>,
    key: &'static str,
    words: [&'static str; N],
) -> Option<&'static str> {
    section.choice(key, &words.map(|word| (word, word)))
}

impl Recipe {
    fn parse(label: &Label, top: &mut Section<'_>) -> Option<Self> {
        top.require("kind");
        let (kind, idempotent) = (word(top, "kind", KINDS), top.switch("idempotent").unwrap_or(false));
        let removes = top.texts("removes");
        let (options, tasks) = (top.named("options"), top.tables("task"));
        let options: Vec<Choice> =
            options.into_iter().filter_map(|(name, table)| Choice::parse(name.value, table, top.faults)).collect();
        removes.iter().for_each(|name| _ = top.faults.keep(switch(name, &options)));
        let kind = kind?;
        let task = |(table, number)| Task::parse(number, Section::new("a task", table, top.faults), kind, &options);
        let tasks: Vec<Task> = tasks.into_iter().zip(1..).filter_map(task).collect();
        let needed = [("lkm", "transfer"), ("rkm", "model")].into_iter().find(|(own, _)| *own == kind);
        if let (Some((_, action)), Some(first)) = (needed, tasks.first())
            && tasks.iter().all(|task| task.action != action)
        {
            let message = format!("an {} needs a task with `{action}`", kind.to_uppercase());
            top.faults.push(Diagnostic::invalid("missing-key", message).at(&first.span));
        }
        let (name, description) = (label.name.clone(), label.description.clone());
        let removes = removes.into_iter().map(|name| name.value).collect();
        Some(Self { name, kind, description, idempotent, removes, options, tasks })
    }
}

fn switch(name: &Located<String>, options: &[Choice]) -> Result<String, Diagnostic> {
    let switches = options.iter().filter(|option| option.kind == "boolean").map(|option| &option.name);
    let unknown = || Diagnostic::invalid("unknown-key", format!("the module has no boolean option `{}`", name.value));
    switches
        .clone()
        .find(|own| **own == name.value)
        .cloned()
        .ok_or_else(|| unknown().at(&name.span).suggesting(name, switches))
}

impl Choice {
    fn parse(name: String, table: Located<Literal>, faults: &mut Faults) -> Option<Self> {
        let mut section = Section::new(format!("option `{name}`"), table, faults);
        section.require("type");
        let (kind, default) = (word(&mut section, "type", TYPES), section.take("default"));
        let description = plain(&mut section, "description").unwrap_or_default();
        let (faults, kind) = (section.finish(), kind?);
        let default = default.map(|written| match (kind, &written.value) {
            ("columns", _) => Ok(written.texts("default")?.into_iter().map(|name| name.value).collect()),
            (_, Literal::Value(value)) => {
                let typed = crate::Kind::from_word(kind).unwrap_or(crate::Kind::Text).parse(&value.to_string());
                typed.map(|value| vec![value.to_string()]).map_err(|expected| written.mistyped("default", expected))
            }
            _ => Err(written.mistyped("default", "one value")),
        });
        Some(Self { name, kind, default: faults.keep(default.transpose())?, description })
    }
}

impl Task {
    fn parse(number: usize, mut section: Section<'_>, kind: &str, options: &[Choice]) -> Option<Self> {
        let name = plain(&mut section, "name").unwrap_or(format!("Task {number}"));
        if section.refuse_unconverted(&name) {
            return None;
        }
        let action = section.one_of(&ACTIONS)?;
        let written = section.text(action)?;
        let targets: &[&str] = match (action, kind) {
            ("transfer", "lkm") => &["COLL_NAME"],
            ("transfer", "ikm") => &["TARG_NAME", "INT_NAME"],
            ("check", "ikm") => &["flow", "static"],
            ("model", "rkm") => &[],
            ("transfer" | "check" | "model", _) | (_, "rkm") => {
                let message = format!("a module of the kind `{kind}` has no task with `{action}`");
                section.faults.push(Diagnostic::invalid("unknown-key", message).at(&written.span));
                return None;
            }
            _ => &[],
        };
        if !targets.is_empty() && !targets.contains(&written.as_str()) {
            let unknown = Diagnostic::invalid("wrong-type", format!("this is not a choice for `{action}`"));
            section.faults.push(unknown.at(&written.span).suggesting(&written, targets));
        }
        let (is_own, section_of) = (targets.is_empty() && kind != "rkm", &mut section);
        let task = Self {
            name,
            action,
            message: if action == "assert" { plain(section_of, "message") } else { None },
            phase: if action == "check" {
                None
            } else {
                word(section_of, "phase", ["prepare", "check", "apply", "after-commit", "clean-up"])
            },
            count: word(section_of, "count", ["inserts", "updates", "deletes", "errors"]),
            when: if action == "check" || kind == "rkm" { None } else { plain(section_of, "when") },
            on: if is_own { plain(section_of, "on") } else { None },
            option: section_of.text("option").and_then(|name| section_of.faults.keep(switch(&name, options))),
            each: word(section_of, "each", ["pk", "ak", "fk", "ck", "nn"]),
            event: if kind == "jkm" {
                section_of.require("event");
                word(section_of, "event", ["start", "stop"])
            } else {
                None
            },
            ignore_errors: is_own && section_of.switch("ignore_errors").unwrap_or(false),
            text: written.value,
            span: written.span,
        };
        section.finish();
        Some(task)
    }
}
