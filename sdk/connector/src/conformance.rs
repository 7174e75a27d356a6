//! One suite for every connector, ours or not. `eltra connector test URL` runs it.
//!
//! On a server that runs SQL, the suite makes and drops the table `eltra_conformance`. Any other server must already
//! hold a table of that name with the rows of [`FIXTURE`].

use std::time::Duration;

use eltra_sql::{Atomicity, Column, Name, Sql, TableName, Type, fact, sql};
use tokio::time::timeout;

use crate::{BatchBuilder, Cell, Class, Client, Endpoint, Error, Lookup, Result, Server, Source};

/// The table that the cases start from, as CSV.
pub const FIXTURE: &str = "id,Note\n1,\"\"\n2,\n3,\"Zoë,\n\"\"\\N\"\n";

const TABLE: &str = "eltra_conformance";
const NOTES: [Option<&str>; 3] = [Some(""), None, Some("Zoë,\n\"\\N")];
/// Long enough for a call that is not waiting to have answered.
const MOMENT: Duration = Duration::from_millis(300);

pub enum Outcome {
    Passed,
    /// Names the capability that the connector does not claim.
    Skipped(&'static str),
    Failed(Error),
}

/// Runs every case, and reports each as it ends.
pub async fn run(endpoint: &Endpoint, server: &Server, mut report: impl FnMut(&str, Outcome)) -> Result<()> {
    let mut probe = Client::open(endpoint, server.clone()).await?;
    let suite = Suite { endpoint, server, sql: probe.technology().runs_sql() };
    let transactions = suite.sql && probe.technology().atomicity() == Atomicity::Transaction;
    let lacks = |key| probe.technology().facts.has(key);
    let savepoints =
        (transactions && !lacks(fact::NO_SAVEPOINTS), if transactions { "savepoints" } else { "transactions" });
    let keys = (suite.sql && !lacks(fact::NO_CONSTRAINTS), if suite.sql { "keys" } else { "SQL" });
    let row_checks = if keys.0 { (!lacks(fact::CHECKS_WRITES_WHOLE), "checks row by row") } else { keys };
    let locks = (suite.sql && probe.technology().atomicity() != Atomicity::None, "locks");
    probe.close().await;
    let (any, sql, transactions) = ((true, ""), (suite.sql, "SQL"), (transactions, "transactions"));
    macro_rules! cases {
        ($($case:ident needs $capability:ident),* $(,)?) => {$(
            let outcome = match $capability {
                (true, _) => suite.play(async |client| suite.$case(client).await).await,
                (false, missing) => Outcome::Skipped(missing),
            };
            report(&stringify!($case).replace('_', " "), outcome);
        )*};
    }
    cases! {
        the_catalog_finds_a_table_in_any_case needs any,
        null_and_empty_text_stay_apart needs any,
        a_read_refuses_what_does_not_fit needs any,
        every_type_reads_back_as_written needs sql,
        a_value_larger_than_a_message_arrives needs sql,
        a_write_names_the_row_that_failed needs row_checks,
        a_write_that_breaks_a_key_fails needs keys,
        statements_cannot_end_the_transaction needs transactions,
        undo_drops_an_aborted_write_and_keeps_earlier_work needs savepoints,
        a_vanished_host_rolls_back needs transactions,
        writers_take_turns_and_a_wait_can_be_cancelled needs locks,
    }
    Ok(())
}

struct Suite<'a> {
    endpoint: &'a Endpoint,
    server: &'a Server,
    sql: bool,
}

impl Suite<'_> {
    async fn play(&self, case: impl AsyncFnOnce(&mut Client) -> Result<()>) -> Outcome {
        let played = async {
            let mut client = self.open().await?;
            if self.sql {
                recreate(&mut client, &fixture_columns()).await?;
                let rows = NOTES
                    .iter()
                    .zip(1..)
                    .map(|(note, id)| vec![Cell::Integer(id), note.map_or(Cell::Null, Cell::Text)]);
                write(&mut client, &fixture_columns(), rows).await?;
            }
            let result = case(&mut client).await;
            client.close().await;
            if self.sql {
                execute(&mut self.open().await?, sql!("drop table {table}", table = table())).await?;
            }
            result
        };
        played.await.map_or_else(Outcome::Failed, |()| Outcome::Passed)
    }

    async fn open(&self) -> Result<Client> {
        Client::open(self.endpoint, self.server.clone()).await
    }

    async fn reopen(&self, client: &mut Client) -> Result<()> {
        client.close().await;
        *client = self.open().await?;
        Ok(())
    }

    async fn the_catalog_finds_a_table_in_any_case(&self, client: &mut Client) -> Result<()> {
        let found = client.catalog(Lookup::new(None, Name::unquoted(TABLE.to_uppercase()))).await?;
        let stored = ["id", "Note"].map(|name| client.technology().fold(&Name::quoted(name)));
        expect(found.columns.iter().take(2).map(|column| column.name.clone()).collect(), stored.to_vec())?;
        expect(client.list(None).await?.iter().any(|name| name.starts_with(TABLE)), true)?;
        let has_case = !client.technology().facts.has(fact::QUOTES_KEEP_NO_CASE);
        let other = if has_case { TABLE.to_uppercase() } else { format!("{TABLE}_") };
        let missing = client.catalog(Lookup::new(None, Name::quoted(other))).await;
        expect(failure(missing)?.class(), Class::NotFound)
    }

    async fn null_and_empty_text_stay_apart(&self, client: &mut Client) -> Result<()> {
        expect(read(client, &fixture_columns()[1..]).await?, NOTES.map(|note| note.map(String::from)).to_vec())
    }

    async fn a_read_refuses_what_does_not_fit(&self, client: &mut Client) -> Result<()> {
        let error = failure(read(client, &[Column::new("Note", Type::Text { length: Some(2) })]).await)?;
        expect((error.class(), error.column.as_deref()), (Class::Value, Some("Note")))?;
        expect(read(client, &fixture_columns()[..1]).await?.len(), NOTES.len())
    }

    async fn every_type_reads_back_as_written(&self, client: &mut Client) -> Result<()> {
        let samples = [
            (Type::BigInt, Cell::Integer(i64::MIN)),
            (Type::Boolean, Cell::Boolean(true)),
            (Type::SmallInt, Cell::Integer(-32768)),
            (Type::Decimal { precision: 9, scale: 3 }, Cell::Decimal { unscaled: -100_050, scale: 3 }),
            (Type::Double, Cell::Double(0.1 + 0.2)),
            (Type::Text { length: Some(9) }, Cell::Text("up\ndown\t ")),
            (Type::Binary, Cell::Binary(b"\0\xff\\")),
            (Type::Date, Cell::Date(-25_508)),
            (Type::Time { precision: 6 }, Cell::Time(86_399_999_999)),
            (Type::TIMESTAMP, Cell::Timestamp(1_806_200_100_000_001)),
            (Type::TIMESTAMP_TZ, Cell::Instant(1_806_200_100_000_001)),
            (Type::Uuid, Cell::Text("0e37df36-f698-11e6-8dd4-cb9ced3df976")),
            (Type::Json, Cell::Text("1.0")),
        ];
        let name = |position| if position == 0 { "id".into() } else { format!("c\"{position}") };
        let columns: Vec<Column> = samples.iter().zip(0..).map(|((ty, _), n)| Column::new(name(n), *ty)).collect();
        let mut nulls = vec![Cell::Null; samples.len()];
        nulls[0] = Cell::Integer(0);
        let rows = [samples.map(|(_, cell)| cell).to_vec(), nulls];
        recreate(client, &columns).await?;
        write(client, &columns, rows.clone()).await?;
        expect(read(client, &columns).await?, rows.concat().into_iter().map(shown).collect())
    }

    async fn a_value_larger_than_a_message_arrives(&self, client: &mut Client) -> Result<()> {
        let long = "é".repeat(3 << 20);
        write(client, &fixture_columns(), [vec![Cell::Integer(4), Cell::Text(&long)]]).await?;
        expect(read(client, &fixture_columns()).await?.pop().flatten() == Some(long), true)
    }

    async fn a_write_names_the_row_that_failed(&self, client: &mut Client) -> Result<()> {
        let rows = (10..500).chain([2]).chain(500..600).map(|id| vec![Cell::Integer(id), Cell::Null]);
        let error = failure(write(client, &fixture_columns(), rows).await)?;
        expect((error.class(), error.row), (Class::Constraint, Some(490)))
    }

    async fn a_write_that_breaks_a_key_fails(&self, client: &mut Client) -> Result<()> {
        let error = failure(write(client, &fixture_columns(), [vec![Cell::Integer(2), Cell::Null]]).await)?;
        expect(error.class(), Class::Constraint)
    }

    async fn statements_cannot_end_the_transaction(&self, client: &mut Client) -> Result<()> {
        for statement in ["commit", "/* a */ END", "-- a\nrollback", ";commit", "select 1; commit"] {
            self.reopen(client).await?;
            client.begin().await?;
            execute(client, sql!("delete from {table}", table = table())).await?;
            failure(client.execute(statement.into()).await)?;
        }
        self.reopen(client).await?;
        expect(count(client).await?, NOTES.len())
    }

    async fn undo_drops_an_aborted_write_and_keeps_earlier_work(&self, client: &mut Client) -> Result<()> {
        client.begin().await?;
        expect(execute(client, sql!("delete from {table} where {id} = 1", table = table(), id = id())).await?, 1)?;
        client.savepoint().await?;
        let mut writing = client.write(table(), fixture_columns()).await?;
        writing.send(batch(&fixture_columns(), [vec![Cell::Integer(9), Cell::Null]])?).await?;
        writing.abort().await;
        client.undo().await?;
        client.commit().await?;
        expect(count(&mut self.open().await?).await?, NOTES.len() - 1)
    }

    async fn a_vanished_host_rolls_back(&self, client: &mut Client) -> Result<()> {
        let mut doomed = self.open().await?;
        doomed.begin().await?;
        doomed.lock(table()).await?;
        execute(&mut doomed, sql!("delete from {table}", table = table())).await?;
        let mut writing = doomed.write(table(), fixture_columns()).await?;
        writing.send(batch(&fixture_columns(), [vec![Cell::Integer(9), Cell::Null]])?).await?;
        drop(doomed);
        client.begin().await?;
        client.lock(table()).await?;
        expect(count(client).await?, NOTES.len())
    }

    async fn writers_take_turns_and_a_wait_can_be_cancelled(&self, client: &mut Client) -> Result<()> {
        let take_turn = async |client: &mut Client| {
            if client.technology().atomicity() == Atomicity::Transaction {
                client.begin().await?;
            }
            client.lock(table()).await
        };
        take_turn(client).await?;
        let mut second = self.open().await?;
        expect(timeout(MOMENT, take_turn(&mut second)).await.is_err(), true)?;
        expect(timeout(MOMENT * 30, second.close()).await.is_ok(), true)?;
        self.reopen(client).await?;
        take_turn(client).await
    }
}

fn table() -> TableName {
    TableName { schema: None, name: TABLE.into() }
}

fn id() -> Sql {
    Sql::name("id")
}

fn fixture_columns() -> Vec<Column> {
    vec![Column::new("id", Type::Integer), Column::new("Note", Type::TEXT)]
}

async fn execute(client: &mut Client, statement: Sql) -> Result<u64> {
    client.execute(statement.render(client.technology())?).await
}

async fn recreate(client: &mut Client, columns: &[Column]) -> Result<()> {
    let define = |column: &Column| sql!("{column} {ty}", column, ty = client.technology().spell(column.ty));
    let key = (!client.technology().facts.has(fact::NO_CONSTRAINTS)).then(|| sql!("unique ({id})", id = id()));
    let columns: Vec<Sql> = columns.iter().map(define).chain(key).collect();
    execute(client, sql!("drop table if exists {table}", table = table())).await?;
    execute(client, sql!("create table {table} ({columns})", table = table(), columns)).await.map(drop)
}

fn batch<'a>(columns: &[Column], rows: impl IntoIterator<Item = Vec<Cell<'a>>>) -> Result<crate::Batch> {
    let mut builder = BatchBuilder::new(columns);
    for row in rows {
        builder.columns().iter_mut().zip(row).try_for_each(|(column, cell)| column.push(cell))?;
    }
    builder.finish()
}

async fn write<'a>(
    client: &mut Client,
    columns: &[Column],
    rows: impl IntoIterator<Item = Vec<Cell<'a>>>,
) -> Result<()> {
    let batch = batch(columns, rows)?;
    let count = batch.count();
    let mut writing = client.write(table(), columns.to_vec()).await?;
    writing.send(batch).await?;
    expect(writing.finish().await?, count)
}

/// The cells of the table, row after row.
async fn read(client: &mut Client, columns: &[Column]) -> Result<Vec<Option<String>>> {
    let source = if client.technology().runs_sql() {
        let query =
            sql!("select {columns} from {table} order by {id}", columns = columns.to_vec(), table = table(), id = id());
        Source::Query(query.render(client.technology())?)
    } else {
        Source::Table(Box::new(Lookup::new(None, Name::unquoted(TABLE))))
    };
    let (mut reading, mut cells) = (client.read(source, columns.to_vec()).await?, Vec::new());
    while let Some(batch) = reading.next().await? {
        let rows = batch.decode()?;
        cells.extend((0..rows.len() * columns.len()).map(|n| shown(rows.cell(n / columns.len(), n % columns.len()))));
    }
    expect(reading.tally().rows as usize * columns.len(), cells.len())?;
    Ok(cells)
}

async fn count(client: &mut Client) -> Result<usize> {
    Ok(read(client, &fixture_columns()[..1]).await?.len())
}

fn shown(cell: Cell<'_>) -> Option<String> {
    (cell != Cell::Null).then(|| cell.to_string())
}

fn expect<T: PartialEq + std::fmt::Debug>(got: T, wanted: T) -> Result<()> {
    if got == wanted { Ok(()) } else { Err(Error::new(Class::Other, format!("got {got:?}, wanted {wanted:?}"))) }
}

fn failure<T>(result: Result<T>) -> Result<Error> {
    result.err().ok_or_else(|| Error::new(Class::Other, "a call that had to fail succeeded"))
}
