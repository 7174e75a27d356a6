//! Answers the questions of someone who looks at a project, and changes nothing.

use eltra_connector::{Batch, Cell, Rows, Source};
use eltra_project::package::Step;
use eltra_project::{Diagnostic, Faults, Kind, Plan, SETTINGS_FILE};
use eltra_repository::{Repository, Session};
use eltra_sql::{Column, Name, Type, Value, sql};

use crate::for_each::file_of;
use crate::launch::Launch;
use crate::restart::unlaunched;
use crate::runner::{Mode, Runner};
use crate::servers::{Access, MISSING_TABLE};
use crate::{Edge, Engine, Result, RowHandler, kept};

/// Ends a read that has given enough.
const ENOUGH: &str = "enough";
const REJECTS: (&str, &str) = ("e$_", "odi_sess_no");

/// A plan's steps, each with the positions of those that it comes after.
pub type PlanOutline = Vec<(Step, Vec<usize>)>;

/// A variable that a run may be given.
pub struct Parameter {
    pub name: String,
    pub kind: Kind,
    pub is_secret: bool,
    /// What it would start with, unless that is secret.
    pub value: Option<String>,
}

/// The first rows of a table, as text.
#[derive(Default)]
pub struct Grid {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Option<String>>>,
    pub has_more: bool,
}

impl Grid {
    const ROWS: usize = 100;
    /// Of a value.
    const LETTERS: usize = 500;

    fn ended(self, read: Result<impl Sized>) -> Result<Self> {
        read.map(drop).or_else(|fault| if fault.code == ENOUGH { Ok(()) } else { Err(fault) }).map(|()| self)
    }
}

impl RowHandler for Grid {
    fn columns(&mut self, names: Vec<String>) {
        self.columns = names;
    }

    fn rows(&mut self, rows: &Rows) -> Result<()> {
        let shown = |cell: Cell<'_>| {
            let text = (cell != Cell::Null).then(|| cell.to_string())?;
            Some(text.char_indices().nth(Self::LETTERS).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end])))
        };
        let taken = rows.len().min(Self::ROWS - self.rows.len());
        self.rows.extend(
            (0..taken).map(|row| (0..self.columns.len()).map(|column| shown(rows.cell(row, column))).collect()),
        );
        self.has_more = taken < rows.len();
        if self.has_more { Err(Diagnostic::failed(ENOUGH, "")) } else { Ok(()) }
    }
}

impl Engine<'_> {
    /// The variables that a scenario uses.
    pub async fn parameters(
        &self,
        name: &str,
        version: &str,
        repository: &Repository,
    ) -> Result<Vec<Parameter>, Faults> {
        let launch = Launch { object: name.into(), version: Some(version.into()), ..Launch::default() };
        self.parameters_in(&launch, repository).await
    }

    /// The same for a restart of the session.
    pub async fn parameters_of(&self, session: &Session, repository: &Repository) -> Result<Vec<Parameter>, Faults> {
        self.parameters_in(&Launch::of(session)?.ok_or_else(|| unlaunched(session.id))?, repository).await
    }

    async fn parameters_in(&self, launch: &Launch, repository: &Repository) -> Result<Vec<Parameter>, Faults> {
        let list = async |engine: &Engine<'_>, name: &str| {
            let (mut variables, uses) = (engine.object(name, &engine.variables)?.1, engine.uses(file_of(name))?);
            variables.restore(&launch.values)?;
            let used = variables.names().filter(|name| variables.is_declared(name) && uses.mentions(name));
            let parameter = |name: &str| {
                let variable = variables.get(name)?;
                let value = variable
                    .value
                    .as_ref()
                    .filter(|value| !variable.secret && **value != Value::Null)
                    .map(Value::to_string);
                Some(Parameter { name: name.into(), kind: variable.kind, is_secret: variable.secret, value })
            };
            Ok(used.filter_map(parameter).collect())
        };
        self.at_site(launch, &self.context.name, repository, list).await
    }

    /// The tables that a session's object reads and writes.
    pub async fn edges_of(&self, session: &Session, repository: &Repository) -> Result<Vec<Edge>, Faults> {
        let Some(launch) = Launch::of(session)? else { return Ok(Vec::new()) };
        let find = async |engine: &Engine<'_>, name: &str| {
            let (uses, mut edges) = (engine.uses(file_of(name))?, engine.lineage(None, true).await?.upstream);
            edges.retain(|edge| uses.objects.contains(file_of(&edge.via)));
            Ok(edges)
        };
        self.at_site(&launch, &session.context, repository, find).await
    }

    pub fn plan_outline(&self, plan: &Plan) -> Result<PlanOutline, Faults> {
        Ok(self.assemble(plan)?.needs())
    }

    /// Of a logical schema.
    pub async fn tables(&self, schema: &str) -> Result<Vec<String>> {
        let schema = self.context.schema(&Name::quoted(schema))?;
        let models = self.models_of(schema, &self.variables)?;
        let names: Vec<String> =
            self.datastores_of(schema, &models.tables).await?.into_iter().map(|name| name.text).collect();
        let is_settings = |name: &String| name == SETTINGS_FILE || SETTINGS_FILE.split('.').next() == Some(name);
        if schema.server.address(&self.environment)?.scheme == "file" && names.iter().any(is_settings) {
            return Err(Diagnostic::invalid(
                "forbidden",
                "this schema is a project's own folder, which may hold passwords and keys",
            ));
        }
        Ok(names)
    }

    /// Only of a table that [`Engine::tables`] lists.
    pub async fn preview(&self, schema: &str, table: &str) -> Result<Grid> {
        let (tables, mut grid) = (self.tables(schema).await?, Grid::default());
        let unknown = || {
            Diagnostic::invalid(MISSING_TABLE, format!("`{schema}` has no table `{table}`")).suggesting(table, &tables)
        };
        let table = Name::unquoted(table).find(&tables, |name| name).one().ok_or_else(unknown)?;
        let read = self.query(schema, &format!("select * from {}", Name::quoted(table)), &mut grid).await;
        grid.ended(read.map_err(Diagnostic::unplaced))
    }

    /// The rows of `schema.table` that these sessions set aside. `None` if it has no error table.
    pub async fn rejects(&self, table: &str, sessions: &[u64]) -> Result<Option<Grid>> {
        let (schema, table) = table.split_once('.').unwrap_or_default();
        let schema = self.context.schema(&Name::unquoted(schema))?;
        let read = async |runner: &mut Runner<'_, '_>| {
            let link = runner.servers.of(schema, Access::Read).await?;
            if !link.runs_sql() {
                return Ok(None);
            }
            let errors = kept::find(runner, &link, schema, [REJECTS.0, table].concat()).await?;
            let Some(number) = Column::find(REJECTS.1, &errors.columns) else { return Ok(None) };
            let mut columns: Vec<Column> = errors.columns.iter().map(|own| Column::new(&own.name, Type::Any)).collect();
            columns.retain(|own| !own.name.starts_with("eltra_"));
            columns.sort_by_key(|own| (own.name != "odi_err_mess", own.name.starts_with("odi_")));
            let spelt = |id: &u64| if number.ty.is_text() { Value::Text(id.to_string()) } else { Value::from(*id) };
            let ids: Vec<Value> = sessions.iter().map(spelt).collect();
            let query = sql!("select {columns} from {errors} where {number} in ({ids})", columns, errors, number, ids);
            let mut grid = Grid { columns: columns.iter().map(|own| own.name.clone()).collect(), ..Grid::default() };
            let take = |batch: Batch| grid.rows(&batch.decode().map_err(|error| link.fault(error))?);
            let read = link.stream(Source::Query(runner.render(link.technology(), &query)?), columns, take).await;
            grid.ended(read).map(Some)
        };
        Runner::new(self, self.variables.clone(), Mode::Query).supervise(read).await
    }

    /// Connects to a logical schema, and lists it. Gives the technology's name and how many tables it has.
    pub async fn test_connection(&self, schema: &str) -> Result<(String, usize)> {
        let schema = self.context.schema(&Name::quoted(schema))?;
        let test = async |runner: &mut Runner<'_, '_>| {
            let link = runner.servers.of(schema, Access::Read).await?;
            let tables = link.call(async |client| client.list(schema.physical.clone()).await).await?;
            Ok((link.technology().name().to_owned(), tables.len()))
        };
        Runner::new(self, self.variables.clone(), Mode::Query).supervise(test).await
    }
}
