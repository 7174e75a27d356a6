//! A variable of `eltra.toml`, or an option of a procedure.

use eltra_sql::{Name, Value};

use super::kind::KINDS;
use super::{Kind, Role, Variable, Variables, mistyped};
use crate::section::{Literal, Section};
use crate::{Diagnostic, Environment, Faults, Located, Settings, SourceQuery};

/// Which of a variable's values the repository keeps.
#[derive(Clone, Copy, PartialEq)]
pub enum History {
    Latest,
    All,
}

#[derive(Clone)]
pub struct Declaration {
    pub name: String,
    kind: Kind,
    secret: bool,
    pub refresh: Option<SourceQuery>,
    pub history: Option<History>,
    /// By context, or for all.
    defaults: Vec<(Option<String>, Located<String>)>,
}

impl Declaration {
    pub(crate) fn of_variable(
        name: Located<String>,
        table: Located<Literal>,
        settings: &Settings,
        faults: &mut Faults,
    ) -> Option<Self> {
        let (span, mut section) =
            (name.span.clone(), Section::new(format!("variable `{}`", name.value), table, faults));
        let refresh = (section.has("on") || section.has("refresh")).then(|| SourceQuery::of(&mut section, "refresh"));
        section.text("refresh");
        let choices = [("none", None), ("latest", Some(History::Latest)), ("all", Some(History::All))];
        let history = section.choice("history", &choices).flatten();
        let declaration = Self { refresh: refresh.flatten(), history, ..Self::parse(name, section, settings)? };
        if declaration.secret && history.is_some() {
            let message = format!("`{}` is secret, so the repository cannot keep its `history`", declaration.name);
            faults.push(Diagnostic::invalid("invalid-variable", message).at(&span));
        }
        Some(declaration)
    }

    pub(crate) fn parse(name: Located<String>, mut section: Section<'_>, settings: &Settings) -> Option<Self> {
        let (kind, default, secret) =
            (section.required_text("type"), section.take("default"), section.switch("secret"));
        section.text("description");
        let faults = section.finish();
        let invalid =
            |why: &str| Diagnostic::invalid("invalid-variable", format!("`{}` {why}", name.value)).at(&name.span);
        if !Name::is_plain(&name) || Variables::is_built_in(&name) {
            faults.push(invalid("cannot name a variable: it must be letters, digits and `_`, and not be built in"));
        }
        let (kind, secret) = (kind?, secret.unwrap_or(false));
        let unknown = || {
            invalid(&format!("has the unknown type `{}`", kind.value)).suggesting(&kind, KINDS.map(|(word, _)| word))
        };
        let kind = faults.keep(Kind::from_word(&kind).ok_or_else(unknown))?;
        if secret && matches!(kind, Kind::Identifier | Kind::Sql) {
            faults.push(invalid("cannot be secret, since it becomes a part of the SQL that is logged"));
        }

        let mut declaration =
            Self { name: name.value, kind, secret, refresh: None, history: None, defaults: Vec::new() };
        let defaults = match default {
            Some(Located { value: Literal::Table(entries), .. }) => {
                entries.into_iter().map(|(key, value)| (Some(key), value)).collect()
            }
            default => Vec::from_iter(default.map(|value| (None, value))),
        };
        for (context, default) in defaults {
            faults.keep(declaration.add_default(context, default, settings));
        }
        Some(declaration)
    }

    fn add_default(
        &mut self,
        context: Option<Located<String>>,
        default: Located<Literal>,
        settings: &Settings,
    ) -> Result<(), Diagnostic> {
        let context =
            context.map(|name| settings.named_context(&name).map_err(|unknown| unknown.at(&name.span))).transpose()?;
        let Literal::Value(value) = &default.value else { return Err(default.mistyped("default", "one value")) };
        let text = Located { value: value.to_string(), span: default.span };
        if !self.secret {
            self.value(&text)?;
        }
        self.defaults.push((context.map(|context| context.name.clone()), text));
        Ok(())
    }

    /// Whether a default is the secret itself, and does not only say where that is.
    pub fn spells_secret(&self) -> bool {
        self.defaults.iter().any(|(_, text)| self.secret && !is_reference(text))
    }

    /// As eltra.toml would have it, less any secret.
    pub(crate) fn frozen(&self) -> toml::Table {
        let defaults = self.defaults.iter().filter(|(_, text)| !self.secret || is_reference(text));
        let default = match defaults.clone().next() {
            Some((None, text)) => Some(text.as_str().into()),
            Some(_) => Some(toml::Value::Table(
                defaults.filter_map(|(context, text)| Some((context.clone()?, text.as_str().into()))).collect(),
            )),
            None => None,
        };
        let keys = [
            ("type", Some(self.kind.word().into())),
            ("default", default),
            ("secret", self.secret.then_some(true.into())),
            ("on", self.refresh.as_ref().map(|query| query.on.as_str().into())),
            ("refresh", self.refresh.as_ref().map(|query| query.sql.as_str().into())),
            ("dialect", self.refresh.as_ref().and_then(|query| query.dialect).map(|_| "oracle".into())),
            ("history", self.history.map(|history| if history == History::All { "all" } else { "latest" }.into())),
        ];
        keys.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
    }

    /// A scenario's, given the site's own of that name. A secret is the site's to give, and any other default only if the
    /// scenario has none.
    pub(crate) fn over(mut self, site: Option<Self>) -> Self {
        match site {
            Some(site) if site.secret => site,
            Some(mut site) if self.secret => {
                site.defaults.append(&mut self.defaults);
                Self { defaults: site.defaults, ..self }
            }
            site => {
                self.defaults.extend(site.into_iter().flat_map(|site| site.defaults));
                self
            }
        }
    }

    /// With its default in `context`.
    pub(super) fn variable(&self, context: &str, environment: &Environment) -> Result<Variable, Diagnostic> {
        let default = self.defaults.iter().find(|(only, _)| only.as_ref().is_none_or(|only| only == context));
        // A secret comes from the environment. Where that lacks it, only what uses it fails.
        let text = default.and_then(|(_, text)| match self.secret {
            true => environment.expand(text).ok().map(|value| Located { value, span: text.span.clone() }),
            false => Some(text.clone()),
        });
        let value = text.map(|text| self.value(&text)).transpose()?;
        Ok(Variable { kind: self.kind, secret: self.secret, value, role: Role::Declared })
    }

    fn value(&self, text: &Located<String>) -> Result<Value, Diagnostic> {
        self.kind.parse(text).map_err(|expected| mistyped(&self.name, expected).at(&text.span))
    }
}

/// To the environment, and nothing else.
fn is_reference(text: &str) -> bool {
    text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).is_some_and(Name::is_plain)
}
