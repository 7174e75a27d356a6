//! Variables and sequences: the values that come from a server or the repository, and those that go there.

use eltra_project::{
    Context, Diagnostic, Faults, History, Keeper, Located, Sequence, Settings, SourceQuery, Variables,
};
use eltra_repository::{Repository, SessionLog};
use eltra_sql::{Name, Number, Sql, TableName, Technology, Value, fact, sql};

use crate::restart::Done;
use crate::runner::{Mode, Runner, unrenderable, value_of};
use crate::servers::Access;
use crate::servers::Link;
use crate::session::{Home, NO_LOG, Step};
use crate::{Engine, Report, Result};

/// Gives each variable that has a history its latest value.
pub async fn restore_variables(
    settings: &Settings,
    context: &Context,
    variables: &mut Variables,
    repository: &Repository,
) -> Result<()> {
    for name in
        settings.declarations.iter().filter(|variable| variable.history.is_some()).map(|variable| &variable.name)
    {
        for stored in repository.values(&context.name, name, 1).await.map_err(unstored)? {
            let restored = variables.receive(name, &stored.value.map_or(Value::Null, Value::Text));
            restored.map_err(|fault| {
                fault.with_note("the stored one is not").with_fix(format!("run `eltra variable reset {name}`"))
            })?;
        }
    }
    Ok(())
}

/// Does nothing for a variable with no history.
pub async fn store_variable(
    settings: &Settings,
    context: &Context,
    (name, variables): (&str, &Variables),
    repository: &Repository,
) -> Result<()> {
    let Some(history) = settings.declaration(name)?.history else { return Ok(()) };
    let value = variables.get(name).and_then(|variable| variable.value.as_ref()).filter(|value| **value != Value::Null);
    let text = value.map(Value::to_string);
    repository.store_value(&context.name, name, text.as_deref(), history == History::All).await.map_err(unstored)
}

fn unstored(error: eltra_repository::Error) -> Diagnostic {
    Diagnostic::failed(NO_LOG, format!("cannot use the repository's variables and sequences: {error}"))
}

/// Sets one of `variables` to what its query gives.
pub(crate) struct Refresh<'r> {
    name: &'r str,
    pub(crate) query: &'r SourceQuery,
    variables: &'r mut Variables,
}

impl<'r> Refresh<'r> {
    pub(crate) fn new(settings: &'r Settings, name: &'r str, variables: &'r mut Variables) -> Result<Self> {
        let query = settings.declaration(name)?.refresh.as_ref().ok_or_else(|| {
            Diagnostic::invalid("invalid-variable", format!("`{name}` has no query to refresh it"))
                .with_fix("give it `on` and `refresh` in eltra.toml")
        })?;
        Ok(Self { name, query, variables })
    }
}

impl Step for Refresh<'_> {
    fn name(&self) -> &str {
        self.name
    }

    fn variables(&self) -> &Variables {
        self.variables
    }

    async fn run(&mut self, runner: &mut Runner<'_, '_>) -> Result<Option<Diagnostic>> {
        let (name, span, engine) = (self.name, &self.query.sql.span, runner.engine);
        let spool = runner.read_source(&format!("Refresh {name}"), self.query).await?;
        let (rows, columns) = (spool.count, spool.columns.len());
        let Some(row) = spool.into_rows()?.next().transpose()?.filter(|_| (rows, columns) == (1, 1)) else {
            let message =
                format!("the query of `{name}` must give one value, and gave rows: {rows}, columns: {columns}");
            return Err(Diagnostic::failed("refresh", message)
                .at(span)
                .with_fix("an aggregate such as max(…) always does"));
        };
        let failed = |fault: Diagnostic| fault.at(span).with_origin(eltra_project::Origin::Failed);
        self.variables.receive(name, &row[0]).map_err(failed)?;
        if let Some(repository) = runner.repository() {
            store_variable(&engine.project.settings, engine.context, (name, self.variables), repository).await?;
        }
        Ok(None)
    }
}

impl Engine<'_> {
    /// As a session. Also gives the variables as they then are.
    pub async fn refresh(&self, name: &str, repository: &Repository) -> Result<(Report, Variables), Faults> {
        let mut variables = self.variables.clone();
        let mut step = Refresh::new(&self.project.settings, name, &mut variables)?;
        let work = async |log: &mut SessionLog<'_>| self.run_logged(name, &mut step, log).await;
        Ok((self.as_session(Home::new(&format!("refresh {name}"), repository), work).await?, variables))
    }

    /// Gives a new value to each `#NAME_NEXTVAL` in the text, and returns those as text.
    pub(crate) async fn draw(
        &self,
        text: &str,
        variables: &mut Variables,
        repository: &Repository,
    ) -> Result<Vec<(String, Option<String>)>> {
        let mut drawn = Vec::new();
        for sequence in &self.project.settings.sequences {
            let name = sequence.variable();
            if variables.references(text).any(|(_, used)| used == name) {
                let number = self.draw_numbers(sequence, 1, repository).await?.next();
                variables.set(&name, number.clone().unwrap_or(Value::Null));
                drawn.push((name, number.map(|number| number.to_string())));
            }
        }
        Ok(drawn)
    }

    /// The same, but a restart gets the numbers that the running step had drawn for this `purpose`.
    pub(crate) async fn draw_once(
        &self,
        text: &str,
        variables: &mut Variables,
        log: &SessionLog<'_>,
        purpose: &str,
    ) -> Result<()> {
        if self.project.settings.sequences.is_empty() {
            return Ok(());
        }
        let key = format!("drawn for {purpose}\n{}\n{}", eltra_plugins::digest(text.as_bytes()), log.key);
        let Some(earlier) = Done::recall(log, &key)? else {
            let values = self.draw(text, variables, log.repository).await?;
            return if values.is_empty() { Ok(()) } else { Done { values, ..Done::default() }.save(log, &key).await };
        };
        for (name, text) in earlier.values {
            variables.set(&name, text.and_then(|text| Number::parse(&text)).map_or(Value::Null, Value::Number));
        }
        Ok(())
    }

    /// They are gone at once, whatever is rolled back later. A native sequence gives just one.
    pub(crate) async fn draw_numbers(
        &self,
        sequence: &Sequence,
        count: u64,
        repository: &Repository,
    ) -> Result<Box<dyn Iterator<Item = Value>>> {
        match &sequence.keeper {
            &Keeper::Repository { start, increment } => {
                let advance = |next: i64| next.checked_add(increment.checked_mul(count.cast_signed())?);
                let first = repository.change_sequence(&self.context.name, &sequence.name, start, advance).await;
                let spent = || Diagnostic::failed("sequence", format!("the sequence `{}` has run out", sequence.name));
                let first = first.map_err(unstored)?.ok_or_else(spent)?;
                let number = move |step: i64| Number::parse(&(first + step * increment).to_string()).map(Value::Number);
                Ok(Box::new((0..count.cast_signed()).filter_map(number)))
            }
            Keeper::Server { on, native } => {
                let draw = async |runner: &mut Runner<'_, '_>| {
                    let link = runner.servers.of(self.context.schema_at(on)?, Access::Autocommit).await?;
                    let query =
                        sql!("select {next} as drawn", next = next_value(on, native, self.context, link.technology())?);
                    Ok(runner.first_row(&link, &query).await?.map(|(_, rows)| value_of(rows.cell(0, 0))))
                };
                Ok(Box::new(Runner::new(self, Variables::default(), Mode::Amend).supervise(draw).await?.into_iter()))
            }
        }
    }
}

impl Engine<'_> {
    /// For each sequence of this server's own: what its `:NAME_NEXTVAL` refers to, and the expression that draws for each row.
    pub(crate) fn native_numbers(
        &self,
        context: &Context,
        link: &Link,
        is_used: impl Fn(&str) -> bool,
    ) -> Result<Vec<(String, Sql)>> {
        let mut numbers = Vec::new();
        for sequence in self.project.settings.sequences.iter().filter(|sequence| is_used(&sequence.variable())) {
            if let Keeper::Server { on, native } = &sequence.keeper
                && link.is_at(&context.schema_at(on)?.server.address(&self.environment)?)
            {
                let next = next_value(on, native, context, link.technology())?;
                numbers.push((Sequence::row_variable(&sequence.variable()), next));
            }
        }
        Ok(numbers)
    }
}

/// The expression by which a server draws from a native sequence.
fn next_value(
    on: &Located<String>,
    native: &Located<String>,
    context: &Context,
    technology: &Technology,
) -> Result<Sql> {
    let name = technology.fold(&Name::unquoted(&native.value));
    let name = sql!("{name}", name = TableName { schema: context.schema_at(on)?.physical.clone(), name });
    let text = Value::Text(name.render(technology).map_err(unrenderable)?);
    technology.facts.sql(fact::NEXT_VALUE, &[("sequence", &name), ("text", &text)]).ok_or_else(|| {
        Diagnostic::invalid("invalid-sequence", format!("{} has no sequences", technology.name()))
            .at(&native.span)
            .with_fix("leave out `on` and `native`, and the repository counts")
    })
}

impl Runner<'_, '_> {
    /// For a tool's line, which may hand the numbers to a session that a restart goes on with.
    pub(crate) async fn draw_once(&mut self, text: &str) -> Result<()> {
        let Mode::Run(log) = &self.mode else { return Ok(()) };
        self.engine.draw_once(text, &mut self.variables, log, "").await
    }
}
