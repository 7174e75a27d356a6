//! One thing for the host to do.

use eltra_sql::{Sql, Table};

use crate::module::words;
use crate::{Attributes, Check, Failure};

#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub name: String,
    pub phase: Phase,
    pub action: Action,
    /// The task runs only if this query gives a row.
    pub guard: Option<Sql>,
    /// The session's counter that the task's result is added to.
    pub counter: Option<Counter>,
    /// The variable under which later tasks find the result. Make its name with [`Task::result`].
    pub bind: Option<String>,
    /// Whether a result above zero is a finding, which the session reports under the task's name.
    pub reports: bool,
    /// The logical schema whose server runs it, if not the staging engine.
    pub on: Option<String>,
    /// Whether it is undone if the server refuses it, and the plan goes on.
    pub ignores_errors: bool,
    /// If set, the code in its SQL is read as a procedure's is: it may hold several statements, `#VARIABLES` and logical
    /// schemas. These pieces are spared that, and go where [`Task::verbatim`] stands for them.
    pub authored: Option<Vec<Sql>>,
}

/// See `wit/plugin.wit` for what each promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Prepare,
    Check,
    Apply,
    AfterCommit,
    CleanUp,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// One statement. Its result is the count of rows that it changed.
    Execute(Sql),
    /// Its result is the first value of the first row.
    Query(Sql),
    /// Fails the mapping if the query gives a row. In the failure's message, `{row}` stands for that row's values.
    Assert(Sql, Failure),
    /// Streams the flow's rows into these columns of a table. Its result is their count.
    Transfer(Table),
    /// Has the mapping's CKM plan a check. Its tasks run here, except for those of a later phase.
    Check(Check),
    /// Empties a target where no SQL runs. Its result is the count of rows that go.
    Clear,
    /// From an RKM: the model to write.
    Model(Table),
    /// The same, as a statement of a model's file.
    ModelText(Sql),
    /// A tool's command line, which runs under the plugin's grants. All but its code stays a value.
    Tool(Sql),
}

words!(Counter { Inserts = "inserts", Updates = "updates", Deletes = "deletes", Errors = "errors" });

impl Action {
    pub fn sql_mut(&mut self) -> Option<&mut Sql> {
        match self {
            Self::Execute(sql) | Self::Query(sql) | Self::Assert(sql, _) | Self::ModelText(sql) | Self::Tool(sql) => {
                Some(sql)
            }
            Self::Transfer(_) | Self::Check(_) | Self::Clear | Self::Model(_) => None,
        }
    }
}

impl Task {
    #[doc(hidden)]
    pub const VERBATIM: &str = "verbatim.";

    /// The [`Plan`](crate::Plan) that takes the task gives it its phase.
    pub fn new(name: &str, action: Action) -> Self {
        let (guard, counter, bind, reports, on, ignores_errors, authored) = Default::default();
        Self {
            name: name.into(),
            phase: Phase::Apply,
            action,
            guard,
            counter,
            bind,
            reports,
            on,
            ignores_errors,
            authored,
        }
    }

    pub fn execute(name: &str, statement: Sql) -> Self {
        Self::new(name, Action::Execute(statement))
    }

    pub fn query(name: &str, query: Sql) -> Self {
        Self::new(name, Action::Query(query))
    }

    pub fn assert_none(name: &str, offenders: Sql, failure: Failure) -> Self {
        Self::new(name, Action::Assert(offenders, failure))
    }

    pub fn tool(name: &str, line: Sql) -> Self {
        Self::new(name, Action::Tool(line))
    }

    pub fn on(self, logical_schema: &str) -> Self {
        Self { on: Some(logical_schema.into()), ..self }
    }

    pub fn when(self, guard: Sql) -> Self {
        Self { guard: Some(guard), ..self }
    }

    pub fn count(self, counter: Counter) -> Self {
        Self { counter: Some(counter), ..self }
    }

    pub fn report(self) -> Self {
        Self { reports: true, ..self }
    }

    /// Keeps the task's result for [`Task::result`].
    pub fn bind(self, name: &str) -> Self {
        Self { bind: Some(format!("task.{name}")), ..self }
    }

    /// The result that an earlier task bound to `name`. The prefix keeps it apart from the project's variables.
    pub fn result(name: &str) -> Sql {
        Sql::variable(format!("task.{name}"))
    }

    /// Stands for a piece of [`Task::authored`].
    pub fn verbatim(position: usize) -> Sql {
        Sql::variable(format!("{}{position}", Self::VERBATIM))
    }

    /// The action's word, and everything else but the name and the phase.
    #[doc(hidden)]
    pub fn into_attributes(self) -> (&'static str, Attributes) {
        let with_sql = |attributes: Attributes, sql| attributes.with("sql", Some(sql));
        let (word, attributes) = match self.action {
            Action::Execute(statement) => ("execute", with_sql(Attributes::default(), statement)),
            Action::Query(query) => ("query", with_sql(Attributes::default(), query)),
            Action::Assert(query, failure) => {
                ("assert", with_sql(failure.attributes(), query).with("message", Some(failure.message)))
            }
            Action::Transfer(table) => ("transfer", Attributes::default().with("into", Some(table))),
            Action::Check(check) => ("check", check.add_to(Attributes::default())),
            Action::Clear => ("clear", Attributes::default()),
            Action::Model(table) => ("model", Attributes::default().with("table", Some(table))),
            Action::ModelText(text) => ("model", with_sql(Attributes::default(), text)),
            Action::Tool(line) => ("tool", with_sql(Attributes::default(), line)),
        };
        let attributes = attributes
            .with("guard", self.guard)
            .with("counter", self.counter.map(Counter::word))
            .with("bind", self.bind)
            .with("reports", self.reports.then_some(true))
            .with("on", self.on)
            .with("ignore-errors", self.ignores_errors.then_some(true))
            .with("authored", self.authored.as_ref().map(|_| true));
        (word, self.authored.into_iter().flatten().fold(attributes, |all, piece| all.with("verbatim", Some(piece))))
    }

    /// `None` if the action or the counter is unknown, or the action lacks what it needs.
    #[doc(hidden)]
    pub fn from_attributes(name: String, phase: Phase, action: &str, attributes: &Attributes) -> Option<Self> {
        let sql = || attributes.sql("sql").cloned();
        let action = match action {
            "execute" => Action::Execute(sql()?),
            "query" => Action::Query(sql()?),
            "assert" => {
                Action::Assert(sql()?, Failure::from_attributes(attributes.text("message")?.into(), attributes))
            }
            "transfer" => Action::Transfer(attributes.table("into")?.clone()),
            "check" => Action::Check(Check::from_attributes(attributes)),
            "clear" => Action::Clear,
            "model" => attributes.table("table").cloned().map(Action::Model).or(sql().map(Action::ModelText))?,
            "tool" => Action::Tool(sql()?),
            _ => return None,
        };
        let counter = attributes.text("counter").map_or(Some(None), |word| Counter::from_word(word).map(Some))?;
        let (guard, bind) = (attributes.sql("guard").cloned(), attributes.text("bind").map(Into::into));
        let (reports, ignores_errors) = (attributes.is_on("reports"), attributes.is_on("ignore-errors"));
        let authored = attributes.is_on("authored").then(|| attributes.sqls("verbatim").cloned().collect());
        let on = attributes.text("on").map(Into::into);
        Some(Self { name, phase, action, guard, counter, bind, reports, on, ignores_errors, authored })
    }
}
