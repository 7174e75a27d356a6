//! Rows that are fetched from another server, and the search for one of them that was refused.

use eltra_connector::{Cell, Error, Lookup, Rows, Source};
use eltra_sql::{Column, Sql, Table, Type, fact, sql};

use crate::Result;
use crate::runner::Runner;
use crate::servers::Link;

#[derive(Clone)]
pub(crate) struct Feed {
    pub(crate) link: Link,
    /// As the project names it.
    pub(crate) label: String,
    pub(crate) table: Table,
    pub(crate) lookup: Lookup,
    /// On a server that runs SQL: what follows the FROM.
    pub(crate) rows: Sql,
    /// By their names in `table`, with the types to read them as.
    pub(crate) columns: Vec<Column>,
    /// A query that gives just these columns. Beneath a FROM, some engines would drop its ORDER BY.
    pub(crate) whole: Option<Sql>,
    /// Whether the rows are wanted faster than one connection gives them.
    pub(crate) is_divided: bool,
}

/// How to know a row when it is read again.
pub(crate) enum Sought<'a> {
    Ordinal(u64),
    /// The first with this value, or with NULL, in the column at this position.
    Holding(usize, Option<&'a str>),
}

impl Feed {
    /// Read on several connections, where its server can do that.
    pub(crate) fn divided(self) -> Self {
        Self { is_divided: self.table.facts.has(fact::table::DIVISIBLE), ..self }
    }

    /// What the source is asked, or would be if it ran SQL.
    pub(crate) fn query(&self) -> Sql {
        self.whole
            .clone()
            .unwrap_or_else(|| sql!("select {columns} from {rows}", columns = self.columns, rows = self.rows))
    }

    pub(crate) fn source(&self, runner: &Runner<'_, '_>) -> Result<Source> {
        let query = || runner.render(self.link.technology(), &self.query());
        Ok(match self.link.runs_sql() {
            true if self.is_divided => Source::Divisible(query()?, self.table.name.clone()),
            true => Source::Query(query()?),
            false => Source::Table(Box::new(self.lookup.clone())),
        })
    }

    /// Reads the source again, and says where the row is: by its file and line, or its table and key. Loads would be
    /// slower if every row carried that along.
    pub(crate) async fn locate(mut self, runner: &Runner<'_, '_>, sought: Sought<'_>) -> Option<String> {
        let by_line: Vec<&Column> =
            self.table.columns.iter().filter(|column| column.facts.has(fact::column::LOCATES)).collect();
        let key = self.table.primary_key().unwrap_or_default().iter().filter_map(|name| self.table.column(name));
        let (is_file, width) = (!by_line.is_empty(), self.columns.len());
        let naming: Vec<Column> = by_line.into_iter().chain(key.filter(|_| !is_file)).map(as_it_is).collect();
        for (position, column) in self.columns.iter_mut().enumerate() {
            // A file's rows are counted as before only if the same are rejected.
            if !is_file || matches!(sought, Sought::Holding(at, _) if at != position) {
                *column = as_it_is(column);
            }
        }
        self.columns.extend(naming.iter().cloned());

        let mut client = self.link.client().await;
        let (mut reading, mut passed) = (client.read(self.source(runner).ok()?, self.columns.clone()).await.ok()?, 0);
        let place = loop {
            let rows = reading.next().await.ok()??.decode().ok()?;
            let Some(row) = (0..rows.len()).find(|&row| sought.is(&rows, row, passed + row as u64)) else {
                passed += rows.len() as u64;
                continue;
            };
            let values = (width..self.columns.len()).map(|position| rows.cell(row, position).to_string());
            break if is_file {
                let before = naming.iter().map(|column| column.facts.get(fact::column::LOCATES).unwrap_or_default());
                before.zip(values).map(|(before, value)| [before, &value].concat()).collect()
            } else if naming.is_empty() {
                format!("{}, row {}", self.label, passed + row as u64 + 1)
            } else {
                let key = naming
                    .iter()
                    .zip(values)
                    .map(|(column, value)| format!("{} = {}", column.name, Error::excerpt(&value)));
                format!("{} where {}", self.label, key.collect::<Vec<_>>().join(" and "))
            };
        };
        // The target's own connection may still have rejects to commit, and cannot once a read is abandoned.
        while runner.counts.errors > 0 && reading.next().await.is_ok_and(|batch| batch.is_some()) {}
        Some(place)
    }
}

fn as_it_is(column: &Column) -> Column {
    Column { ty: Type::Any, nullable: true, ..column.clone() }
}

impl Sought<'_> {
    fn is(&self, rows: &Rows, row: usize, ordinal: u64) -> bool {
        match *self {
            Self::Ordinal(sought) => ordinal == sought,
            Self::Holding(position, None) => rows.cell(row, position) == Cell::Null,
            Self::Holding(position, Some(sought)) => match rows.cell(row, position) {
                Cell::Null => false,
                Cell::Text(text) => text == sought,
                // On its way, a number may have lost its trailing zeros.
                cell => without_zeros(&cell.to_string()) == without_zeros(sought),
            },
        }
    }
}

pub(crate) fn without_zeros(number: &str) -> &str {
    if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}
