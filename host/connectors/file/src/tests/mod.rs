//! Tests of all formats at once, through the connector's own calls.

mod fuzz;
mod round_trip;

use std::path::PathBuf;

use eltra_connector::{
    Batch, BatchBuilder, Cell, Connection, Lookup, Purpose, Result, RowSink, RowSource, Source, Tally, async_trait,
};
use eltra_sql::{Column, Name, Table, TableName, Type};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::folder::Folder;
use crate::options::set_option;
use crate::session::Session;

/// Each value as it displays.
type Row = Vec<Option<String>>;

/// A file's name, and the options of its model.
type Layout = (&'static str, &'static [(&'static str, &'static str)]);

const LAYOUTS: [Layout; 12] = [
    ("t.csv", &[]),
    ("t.csv.gz", &[("delimiter", ";"), ("decimal", ","), ("null", "NULL"), ("encoding", "utf-16le")]),
    ("t.txt", &[("delimiter", "||"), ("record_separator", "~~"), ("header", "0")]),
    ("t.dat", &[("format", "fixed"), ("header", "1")]),
    ("t.dat.zst", &[("format", "fixed"), ("record_length", "500")]),
    ("t.dat", &[("format", "fixed"), ("record_length", "480"), ("units", "characters")]),
    ("t.dat", &[("format", "fixed"), ("units", "bytes"), ("encoding", "cp037")]),
    ("t.jsonl", &[]),
    ("t.xml", &[]),
    ("t.xml.gz", &[("path", "/a/b/c"), ("encoding", "shift_jis")]),
    ("t.parquet", &[]),
    ("t.xlsx", &[]),
];

const TYPES: [&str; 12] = [
    "bigint",
    "text",
    "decimal(12,2)",
    "numeric",
    "double",
    "boolean",
    "date",
    "time",
    "timestamp",
    "timestamptz",
    "binary",
    "varchar(30)",
];

/// One table in a folder of its own.
struct Fixture {
    folder: TempDir,
    runtime: Runtime,
    lookup: Lookup,
    columns: Vec<Column>,
}

impl Fixture {
    fn new((file, options): Layout) -> Self {
        let columns: Vec<Column> =
            TYPES.iter().zip('a'..).map(|(ty, name)| Column::new(format!("{name} é"), ty.parse().unwrap())).collect();
        let mut model = Table { columns: columns.clone(), ..Table::default() };
        options.iter().for_each(|(name, value)| set_option(&mut model.facts, name, value));
        if options.contains(&("encoding", "shift_jis")) {
            model
                .columns
                .iter_mut()
                .for_each(|column| set_option(&mut column.facts, "path", column.name[..1].to_owned()));
        }
        if options.contains(&("format", "fixed")) {
            model.columns.iter_mut().for_each(|column| set_option(&mut column.facts, "width", 40));
        }
        let lookup = Lookup { model: Some(model), ..Lookup::new(None, Name::quoted(file)) };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        Self { folder: tempfile::tempdir().unwrap(), runtime, lookup, columns }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join(&self.lookup.name.text)
    }

    fn session(&self) -> Session {
        Session::new(
            Folder { root: self.folder.path().into(), project: self.folder.path().into(), label: String::new() },
            false,
        )
    }

    /// Gives the rows as their types spell them.
    fn append(&self, rows: &[Row]) -> Result<Vec<Row>> {
        let mut builder = BatchBuilder::new(&self.columns);
        for row in rows {
            for ((builder, column), text) in builder.columns().iter_mut().zip(&self.columns).zip(row) {
                let cell = text.as_deref().map(|text| {
                    if column.ty == Type::Binary { Cell::Binary(text.as_bytes()) } else { Cell::Text(text) }
                });
                builder.push(cell.unwrap_or(Cell::Null)).unwrap();
            }
        }
        let (mut batches, mut session) = (Batches(vec![builder.finish()?]), self.session());
        let given = batches.rows(self.columns.len());
        self.runtime.block_on(async {
            session.catalog(&Lookup { purpose: Purpose::Write, ..self.lookup.clone() }).await.ok();
            session.write(&TableName::default(), self.columns.clone(), &mut batches).await?;
            session.commit().await.map(|()| given)
        })
    }

    fn read(&self, lookup: &Lookup) -> Result<(Vec<Row>, Tally)> {
        let (mut batches, mut session) = (Batches(Vec::new()), self.session());
        self.runtime.block_on(async {
            let columns = session.catalog(lookup).await?.columns;
            let columns: Vec<Column> = columns.into_iter().filter(|column| !column.name.starts_with('_')).collect();
            if columns.is_empty() {
                return Err(crate::options::invalid("the host reads no table that has no columns"));
            }
            let tally = session.read(Source::Table(Box::new(lookup.clone())), columns.clone(), &mut batches).await?;
            Ok((batches.rows(columns.len()), tally))
        })
    }
}

struct Batches(Vec<Batch>);

impl Batches {
    /// A decimal with no declared scale may gain zeros, and -0 is 0.
    fn rows(&self, width: usize) -> Vec<Row> {
        let shown = |cell: Cell<'_>| match (cell, cell.to_string()) {
            (Cell::Null, _) => None,
            (Cell::Decimal { .. } | Cell::Numeric(_), text) if text.contains('.') => {
                Some(text.trim_end_matches('0').trim_end_matches('.').into())
            }
            (Cell::Double(0.0), _) => Some("0".into()),
            (_, text) => Some(text),
        };
        let each = self.0.iter().map(|batch| batch.decode().unwrap());
        each.flat_map(|rows| {
            (0..rows.len())
                .map(|row| (0..width).map(|column| shown(rows.cell(row, column))).collect())
                .collect::<Vec<Row>>()
        })
        .collect()
    }
}

#[async_trait]
impl RowSink for Batches {
    async fn send(&mut self, batch: Batch) -> Result<()> {
        self.0.push(batch);
        Ok(())
    }
}

#[async_trait]
impl RowSource for Batches {
    async fn next(&mut self) -> Result<Option<Batch>> {
        Ok(self.0.pop())
    }
}

/// Tame values fit every layout.
fn random_row(random: &mut fastrand::Rng, is_tame: bool) -> Row {
    const WILD: [&str; 22] = [
        "a", "é", "中", "😀", " ", "\t", "\n", "\r", "\"", ",", ";", "|", "~", "<", "&", "\\", "NULL", "=1", "_x000A_",
        "\u{1}", "]]>", "12",
    ];
    let letters: &[&str] = if is_tame { &["a", "B", "7", ",", "\"", "<"] } else { &WILD };
    let mut text = || {
        (0..random.usize(usize::from(is_tame)..4)).map(|_| letters[random.usize(..letters.len())]).collect::<String>()
    };
    let (one, other, bytes) = (text(), text(), text());
    let micros =
        random.i64(-62_000_000_000_000_000..250_000_000_000_000_000) / 1000 * 1000 + i64::from(random.u8(..4) == 0);
    let values = [
        (random.i64(..) >> random.u32(..64)).to_string(),
        one,
        format!("{}.{:02}", random.i32(..), random.u8(..100)),
        format!("{}.{}1", random.i128(..) >> random.u32(45..127), random.u16(1000..)),
        (random.f64() * 10f64.powi(random.i32(-9..20))).to_string(),
        random.bool().to_string(),
        Cell::Date((micros / 86_400_000_000) as i32).to_string(),
        Cell::Time(micros.rem_euclid(86_400_000_000)).to_string(),
        Cell::Timestamp(micros).to_string(),
        Cell::Instant(micros).to_string(),
        bytes,
        other,
    ];
    values.into_iter().enumerate().map(|(column, value)| (column == 0 || random.u8(..6) > 0).then_some(value)).collect()
}
