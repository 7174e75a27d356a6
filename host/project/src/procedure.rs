//! A procedure's file: statements to run in order.

use crate::section::{Literal, Section};
use crate::{Declaration, Dialect, Faults, Located, Settings, Span};

pub struct Procedure {
    pub name: String,
    /// Variables of its own.
    pub options: Vec<Declaration>,
    pub tasks: Vec<Task>,
    /// These three place it in plans, as a mapping's SELECT, target and tags do.
    pub reads: Vec<Located<String>>,
    pub writes: Vec<Located<String>>,
    pub tags: Vec<String>,
}

pub struct Task {
    pub name: String,
    /// The logical schema whose server runs it. Only a tool can do without.
    pub on: Option<Located<String>>,
    /// SQL, or a tool's command line.
    pub command: Located<String>,
    pub is_tool: bool,
    pub dialect: Option<Dialect>,
    /// The logical schema of its source.
    pub source_on: Option<Located<String>>,
    /// It runs once for each row of this.
    pub source: Option<SourceQuery>,
    pub when: Option<Located<String>>,
    pub count: Option<Count>,
    pub ignore_errors: bool,
    pub commit: bool,
    pub transaction: bool,
}

/// The session's counter that a task's rows are added to.
#[derive(Clone, Copy)]
pub enum Count {
    Inserts,
    Updates,
    Deletes,
    Errors,
}

const COUNTS: [(&str, Count); 4] =
    [("inserts", Count::Inserts), ("updates", Count::Updates), ("deletes", Count::Deletes), ("errors", Count::Errors)];

/// A query whose rows give variables their values.
#[derive(Clone)]
pub struct SourceQuery {
    pub on: Located<String>,
    pub sql: Located<String>,
    pub dialect: Option<Dialect>,
}

impl SourceQuery {
    /// `key` is that of the query's text.
    pub(crate) fn of(section: &mut Section<'_>, key: &'static str) -> Option<Self> {
        let (on, sql, dialect) = (section.required_text("on"), section.required_text(key), section.dialect());
        Some(Self { on: on?, sql: sql?, dialect })
    }

    pub(crate) fn parse(table: Located<Literal>, faults: &mut Faults) -> Option<Self> {
        let mut section = Section::new("`source`", table, faults);
        let source = Self::of(&mut section, "sql");
        section.finish();
        source
    }
}

impl Procedure {
    pub(crate) fn parse(name: &str, file: &Span, settings: &Settings) -> Result<Self, Faults> {
        let mut faults = Faults::default();
        let mut top = Section::of_file("a procedure", file, &mut faults)?;
        top.text("description");
        let (options, tasks) = (top.named("options"), top.tables("task"));
        let [reads, writes, tags] = ["reads", "writes", "tags"].map(|key| top.texts(key));
        top.finish();
        let options = options.into_iter().filter_map(|(name, table)| {
            let section = Section::new(format!("option `{}`", name.value), table, &mut faults);
            Declaration::parse(name, section, settings)
        });
        let options = options.collect();
        let tasks = tasks.into_iter().zip(1..).filter_map(|(table, number)| Task::parse(number, table, &mut faults));
        let procedure = Self {
            name: name.into(),
            options,
            tasks: tasks.collect(),
            reads,
            writes,
            tags: tags.into_iter().map(|tag| tag.value).collect(),
        };
        faults.or(procedure)
    }
}

impl Task {
    fn parse(number: usize, table: Located<Literal>, faults: &mut Faults) -> Option<Self> {
        let mut section = Section::new("a task", table, faults);
        let name = section.text("name").map_or(format!("Task {number}"), |name| name.value);
        if section.refuse_unconverted(&name) {
            return None;
        }
        let (key, dialect) = (section.one_of(&["sql", "tool"])?, section.dialect());
        let (is_tool, command, when) = (key == "tool", section.text(key), section.text("when"));
        let on = if is_tool { section.text("on") } else { section.required_text("on") };
        let (source_on, query, source_dialect) = section.take("source").map_or((None, None, None), |source| {
            let mut source = Section::new("`source`", source, section.faults);
            let keys = (source.required_text("on"), source.text("sql"), source.dialect());
            source.finish();
            keys
        });
        let source = source_on.clone().zip(query).map(|(on, sql)| SourceQuery { on, sql, dialect: source_dialect });
        let count = section.choice("count", &COUNTS);
        let [ignore_errors, commit] = ["ignore_errors", "commit"].map(|key| section.switch(key).unwrap_or(false));
        let transaction = section.switch("transaction").unwrap_or(true);
        section.finish();
        Some(Self {
            name,
            on,
            command: command?,
            is_tool,
            dialect,
            source_on,
            source,
            when,
            count,
            ignore_errors,
            commit,
            transaction,
        })
    }
}
