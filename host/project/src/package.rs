//! A package's file: steps, and where each leads.

use std::time::Duration;

use crate::section::{Literal, Section};
use crate::{Diagnostic, Faults, Located, Setting, SourceQuery, Span};

const END: &str = "end";
const FAIL: &str = "fail";
const ACTIONS: [&str; 9] = ["run", "tool", "refresh", "set", "increment", "if", "audit", "reverse", "journal"];

#[derive(Clone)]
pub struct Package {
    pub name: String,
    pub steps: Vec<Step>,
}

#[derive(Clone)]
pub struct Step {
    pub name: Located<String>,
    pub action: Action,
    /// Under `if`, where the condition holds.
    pub ok: Next,
    pub ko: Next,
    pub retries: u32,
    pub retry_delay: Duration,
    /// Of each attempt.
    pub timeout: Option<Duration>,
    /// Whether its failure is the session's, even where `ko` leads on.
    pub fail_parent: bool,
}

#[derive(Clone)]
pub enum Action {
    Run { object: Located<String>, with: Vec<Setting>, source: Option<SourceQuery>, agent: Option<Located<String>> },
    Tool(Located<String>),
    Refresh(Located<String>),
    Set(Vec<Setting>),
    Increment(Vec<(Located<String>, i64)>),
    If { condition: Located<String>, on: Option<Located<String>>, otherwise: Next },
    Audit(Located<String>),
    Reverse(Located<String>),
    Journal(JournalChange),
}

#[derive(Clone)]
pub struct JournalChange {
    /// A table, or a pattern.
    pub tables: Located<String>,
    pub event: JournalEvent,
    pub jkm: Option<String>,
    /// With one, only its subscription stops.
    pub subscriber: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum JournalEvent {
    Start,
    Stop,
}

impl JournalEvent {
    pub fn word(self) -> &'static str {
        if self == Self::Start { "start" } else { "stop" }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Next {
    /// By its position. Past the last is the end.
    Step(usize),
    Fail,
}

impl Package {
    pub(crate) fn parse(name: &str, file: &Span) -> Result<Self, Faults> {
        let mut faults = Faults::default();
        let mut top = Section::of_file("a package", file, &mut faults)?;
        top.text("description");
        let tables = top.tables("step");
        top.finish();
        let names: Vec<Located<String>> = tables.iter().zip(1..).map(step_name).collect();
        for (position, name) in names.iter().enumerate() {
            let taken = names[..position].iter().map(|name| name.as_str()).chain([END, FAIL]);
            if taken.into_iter().any(|other| other == name.value) {
                let message = format!("the name `{}` is taken, so a link to this step would be unclear", name.value);
                faults.push(Diagnostic::invalid("duplicate-name", message).at(&name.span));
            }
        }
        let steps = tables.into_iter().enumerate().filter_map(|(position, table)| {
            StepReader { section: Section::new("a step", table, &mut faults), names: &names, position }.read()
        });
        let package = Self { name: name.into(), steps: steps.collect() };
        faults.or(package)
    }
}

impl Step {
    /// Named after its object, and with no links.
    pub fn running(object: Located<String>) -> Self {
        let (name, action) = (object.clone(), Action::Run { object, with: Vec::new(), source: None, agent: None });
        Self {
            name,
            action,
            ok: Next::Step(0),
            ko: Next::Fail,
            retries: 0,
            retry_delay: Duration::ZERO,
            timeout: None,
            fail_parent: true,
        }
    }

    /// It has no links, and by default the name of what it runs.
    pub(crate) fn of_plan(mut section: Section<'_>, number: usize) -> Option<Self> {
        let name = section.text("name");
        if section.refuse_unconverted(name.as_ref().map_or("a step", |name| name.as_str())) {
            return None;
        }
        let chosen = section.one_of(&["run", "tool", "refresh", "audit"])?;
        let mut reader = StepReader { section, names: &[], position: 0 };
        let action = reader.action(chosen);
        let usual = match action.as_ref()? {
            Action::Run { object: text, .. } | Action::Refresh(text) => text.clone(),
            Action::Tool(text) | Action::Audit(text) => {
                Located { value: format!("Step {number}"), span: text.span.clone() }
            }
            _ => return None,
        };
        let fail_parent = reader.section.switch("fail_parent").unwrap_or(true);
        let step = Self {
            action: action?,
            fail_parent,
            ko: if fail_parent { Next::Fail } else { Next::Step(0) },
            ..Self::running(name.unwrap_or(usual))
        };
        Some(reader.finish(step))
    }

    /// The name of the object that it runs.
    pub fn object(&self) -> Option<&Located<String>> {
        if let Action::Run { object, .. } = &self.action { Some(object) } else { None }
    }
}

fn step_name((table, number): (&Located<Literal>, usize)) -> Located<String> {
    let entries = if let Literal::Table(entries) = &table.value { entries.as_slice() } else { &[] };
    let name = entries.iter().find(|(key, _)| key.value == "name").and_then(|(key, name)| name.text(key).ok());
    name.unwrap_or_else(|| Located { value: format!("Step {number}"), span: table.span.clone() })
}

struct StepReader<'a> {
    section: Section<'a>,
    names: &'a [Located<String>],
    position: usize,
}

impl StepReader<'_> {
    fn read(mut self) -> Option<Step> {
        let (name, following) = (self.names[self.position].clone(), Next::Step(self.position + 1));
        self.section.text("name");
        if self.section.refuse_unconverted(&name) {
            return None;
        }
        let chosen = self.section.one_of(&ACTIONS)?;
        let action = self.action(chosen);
        let ok = self.link(if chosen == "if" { "then" } else { "ok" }).unwrap_or(following);
        let fail_parent = self.section.switch("fail_parent").unwrap_or(true);
        let ko = self.link("ko").unwrap_or(if fail_parent || chosen == "if" { Next::Fail } else { ok });
        let step = Step { action: action?, ok, ko, fail_parent, ..Step::running(name) };
        Some(self.finish(step))
    }

    /// Reads the keys that every step may have.
    fn finish(mut self, step: Step) -> Step {
        self.section.text("description");
        let retries = self.section.whole("retries").unwrap_or(0);
        let [retry_delay, timeout] = ["retry_delay", "timeout"].map(|key| self.section.duration(key));
        self.section.finish();
        Step { retries, retry_delay: retry_delay.unwrap_or_default(), timeout, ..step }
    }

    fn action(&mut self, key: &'static str) -> Option<Action> {
        let section = &mut self.section;
        Some(match key {
            "run" => {
                let source = section.take("source").and_then(|source| SourceQuery::parse(source, section.faults));
                let agent = section.text("agent");
                if let Some(agent) = agent.as_ref().filter(|_| source.is_some()) {
                    let fault = Diagnostic::invalid("unknown-key", "a step with a `source` cannot have an `agent`")
                        .at(&agent.span);
                    section.faults.push(fault.with_fix("put this step in a package, and run that on the agent"));
                }
                Action::Run { with: section.settings("with"), source, agent, object: section.text(key)? }
            }
            "set" => Action::Set(section.settings(key)),
            "increment" => {
                let amounts = section.settings(key);
                let amount = |Setting { name, value }| section.faults.keep(value.whole(&name)).map(|by| (name, by));
                Action::Increment(amounts.into_iter().filter_map(amount).collect())
            }
            "if" => {
                let (condition, on) = (section.text(key), section.text("on"));
                let otherwise = self.link("else").unwrap_or(Next::Step(self.position + 1));
                Action::If { condition: condition?, on, otherwise }
            }
            "tool" => Action::Tool(section.text(key)?),
            "refresh" => Action::Refresh(section.text(key)?),
            "audit" => Action::Audit(section.text(key)?),
            "journal" => {
                let event = if section.switch("stop") == Some(true) { JournalEvent::Stop } else { JournalEvent::Start };
                let jkm = section.text("jkm").map(|name| name.value);
                let subscriber = (event == JournalEvent::Stop).then(|| section.text("subscriber")).flatten();
                let subscriber = subscriber.map(|name| name.value);
                Action::Journal(JournalChange { tables: section.text(key)?, event, jkm, subscriber })
            }
            _ => Action::Reverse(section.text(key)?),
        })
    }

    fn link(&mut self, key: &'static str) -> Option<Next> {
        let (name, names) = (self.section.text(key)?, self.names.iter().map(|name| name.as_str()));
        let unknown = || {
            Diagnostic::invalid("unknown-step", format!("the package has no step `{}`", name.value))
                .at(&name.span)
                .suggesting(&name, names.clone().chain([END, FAIL]))
        };
        let position = names.clone().chain([END]).position(|step| step == name.value).map(Next::Step);
        self.section.faults.keep(position.or((name.value == FAIL).then_some(Next::Fail)).ok_or_else(unknown))
    }
}
