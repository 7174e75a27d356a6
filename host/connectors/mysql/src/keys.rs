//! Turns the events of the binary log into the rows of journals.

use std::collections::BTreeSet;

use eltra_connector::{Class, Journal, Result};
use eltra_sql::{Column, Sql, TableName, Value as Literal, fact, journal, sql};
use mysql_async::Value;
use mysql_async::binlog::events::{RowsEventData, TableMapEvent};
use mysql_async::binlog::row::BinlogRow;
use mysql_async::binlog::value::BinlogValue;

use crate::session::Session;

/// Keys in one INSERT.
const AT_ONCE: usize = 1000;
const ALTERED: &str = "it was altered";
/// How the statements start that may change a table's rows or columns.
const CHANGES: [&str; 11] =
    ["alter", "delete", "drop", "insert", "load", "rename", "replace", "select", "truncate", "update", "with"];

/// With these, an ALTER may have a table's name further on.
const MORE_TABLES: [&str; 4] = ["exchange", "exists", "partition", "rename"];

pub(crate) struct Keys<'k>(Vec<Pending<'k>>);

struct Pending<'k> {
    journal: &'k Journal,
    /// The table's, once the log has had a row of it.
    columns: Option<Vec<Column>>,
    /// Each as a row of VALUES.
    keys: Vec<String>,
    notes: BTreeSet<&'static str>,
}

impl<'k> Keys<'k> {
    pub(crate) fn new(journals: &'k [Journal]) -> Self {
        Self(
            journals.iter().map(|journal| Pending { journal, columns: None, keys: vec![], notes: [].into() }).collect(),
        )
    }

    /// The log has no rows for it, so any journal whose table it names may have missed some.
    pub(crate) fn take_statement(&mut self, schema: &str, statement: &str) {
        let statement = statement.to_lowercase();
        let mut words = words(&statement);
        let is_of_schema = matches!(
            words[..],
            ["drop", "database" | "schema", ..] | ["create", "or", "replace", "database" | "schema", ..]
        );
        if words.starts_with(&["alter", "table"])
            && self.0.iter().all(|own| own.journal.schema.chars().all(is_in_word))
            && !words.iter().any(|word| MORE_TABLES.contains(word))
        {
            // The table's name may follow its schema's.
            words.truncate(4);
        }
        let note = match words[..] {
            _ if is_of_schema => "its database was dropped",
            ["truncate", ..] => journal::TRUNCATED,
            ["drop", "index" | "temporary" | "trigger" | "view", ..] => return,
            ["alter" | "drop" | "rename", ..] | ["create", "or", "replace", "table", ..] => ALTERED,
            [first, ..] if CHANGES.contains(&first) => "a change was logged as a statement",
            _ => return,
        };
        let names = |name: &str| {
            let name = name.to_lowercase();
            if name.chars().all(is_in_word) { words.contains(&name.as_str()) } else { statement.contains(&name) }
        };
        for Pending { journal, notes, .. } in &mut self.0 {
            let is_named = names(&journal.table) && (journal.schema == schema || names(&journal.schema));
            if is_named || (is_of_schema && names(&journal.schema)) {
                notes.insert(note);
            }
        }
    }

    pub(crate) async fn take_rows(
        &mut self,
        session: &mut Session,
        table: &TableMapEvent<'_>,
        event: &RowsEventData<'_>,
    ) -> Result<()> {
        let is_it = |Pending { journal, .. }: &&mut Pending<'_>| {
            journal.table.as_bytes() == table.table_name_raw() && journal.schema.as_bytes() == table.database_name_raw()
        };
        let Some(pending) = self.0.iter_mut().find(is_it) else { return Ok(()) };
        if pending.columns.is_none() {
            let name = TableName { schema: Some(pending.journal.schema.clone()), name: pending.journal.table.clone() };
            pending.columns = Some(match session.columns(&name).await {
                // It was dropped since.
                Err(error) if error.class() == Class::Statement => Vec::new(),
                columns => columns?,
            });
        }
        if pending.add(table, event).is_none() {
            pending.notes.insert("the log has a row whose key cannot be read");
        }
        if pending.keys.len() >= AT_ONCE { pending.write_keys(session).await } else { Ok(()) }
    }

    pub(crate) async fn write(&mut self, session: &mut Session) -> Result<()> {
        for pending in &mut self.0 {
            pending.write_keys(session).await?;
            for note in &pending.notes {
                let row = sql!("({note})", note = Literal::from(*note));
                session.control(&pending.insert(&[journal::NOTE.into()], row).render(&session.technology)?).await?;
            }
        }
        Ok(())
    }
}

impl Pending<'_> {
    fn add(&mut self, table: &TableMapEvent<'_>, event: &RowsEventData<'_>) -> Option<()> {
        let columns = self.columns.as_deref()?;
        let place = |name: &String| columns.iter().position(|column| column.name == *name);
        let places: Vec<usize> = self.journal.key.iter().map(place).collect::<Option<_>>()?;
        // An image may leave columns out.
        let [before, after] = [event.columns_before_image(), event.columns_after_image()].map(|has| {
            let within = |place: &usize| {
                has.filter(|has| has.get(*place).is_some_and(|has| *has)).map(|has| has[..*place].count_ones())
            };
            places.iter().map(within).collect::<Vec<_>>()
        });
        let literal = |row: &Option<BinlogRow>, at: Option<usize>, part: usize| match row.as_ref()?.as_ref(at?)? {
            BinlogValue::Value(value) => literal(value, &columns[places[part]]),
            _ => None,
        };
        for images in event.rows(table) {
            let (old, new) = images.ok()?;
            let old_part = |part: usize| literal(&old, before[part], part);
            let new_part = |part: usize| literal(&new, after[part], part).or_else(|| old_part(part));
            let key = |part: &dyn Fn(usize) -> Option<String>| {
                Some(format!("({})", (0..places.len()).map(part).collect::<Option<Vec<_>>>()?.join(", ")))
            };
            let now = key(&new_part)?;
            if old.is_some() {
                self.keys.extend(Some(key(&old_part)?).filter(|was| *was != now));
            }
            self.keys.push(now);
        }
        Some(())
    }

    async fn write_keys(&mut self, session: &mut Session) -> Result<()> {
        if self.keys.is_empty() {
            return Ok(());
        }
        let insert = self.insert(&self.journal.key, Sql::code(self.keys.join(", "))).render(&session.technology)?;
        self.keys.clear();
        match session.control(&insert).await {
            // Rows from before an ALTER are read by the columns of today.
            Err(error) if error.class() == Class::Value => _ = self.notes.insert(ALTERED),
            written => written?,
        }
        Ok(())
    }

    fn insert(&self, columns: &[String], rows: Sql) -> Sql {
        let Journal { journal_schema, journal_table, .. } = self.journal;
        let table = TableName { schema: Some(journal_schema.clone()), name: journal_table.clone() };
        let columns = Sql::join(", ", columns.iter().map(Sql::name));
        sql!("insert into {table} ({columns}) values {rows}", table, columns, rows)
    }
}

/// The log has neither signs nor character sets, so bytes go back to the server as they are.
fn literal(value: &Value, column: &Column) -> Option<String> {
    let native = column.facts.get(fact::column::NATIVE_TYPE)?;
    let keyword = native.split(['(', ' ']).next()?;
    let digits = |bytes| str::from_utf8(bytes).ok().filter(|text| text.parse::<f64>().is_ok_and(f64::is_finite));
    Some(match (value, keyword) {
        (Value::Int(negative @ ..0), _) if native.contains(" unsigned") => {
            let widths = [("tinyint", 8), ("smallint", 16), ("mediumint", 24), ("int", 32), ("bigint", 64)];
            (i128::from(*negative) + (1 << widths.into_iter().find(|(own, _)| *own == keyword)?.1)).to_string()
        }
        (Value::Int(high @ 0x80_0000..), "mediumint") if !native.contains(" unsigned") => {
            (high - (1 << 24)).to_string()
        }
        (Value::Bytes(seconds), "timestamp") => format!("from_unixtime({})", digits(seconds)?),
        (Value::Bytes(year), "year") if year == b"1900" => "0".into(),
        (Value::Bytes(number), "decimal" | "year") => digits(number)?.into(),
        (Value::Bytes(_), "set") => return None,
        // These are logged without their trailing zeros.
        (Value::Bytes(bytes), "uuid" | "inet6") => format!("x'{:0<32}'", hex::encode(bytes)),
        (Value::Bytes(bytes), "inet4") => format!("x'{:0<8}'", hex::encode(bytes)),
        (Value::Bytes(bytes), _) => format!("x'{}'", hex::encode(bytes)),
        (Value::Float(real), _) => format!("{:e}", f64::from(*real)),
        (Value::Double(double), _) => format!("{double:e}"),
        (other, _) => other.as_sql(true),
    })
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '$'
}

/// Past the comments and settings that come first.
fn words(mut statement: &str) -> Vec<&str> {
    loop {
        statement = statement.trim_start();
        let ends = [("/*!", "!"), ("/*", "*/"), ("--", "\n"), ("#", "\n"), ("set statement ", " for ")];
        let end = ends.into_iter().find(|(start, _)| statement.starts_with(start));
        match end.and_then(|(_, end)| statement.split_once(end)) {
            Some((_, rest)) => statement = rest.trim_start_matches(|letter: char| letter.is_ascii_digit()),
            None => return statement.split(|letter| !is_in_word(letter)).filter(|word| !word.is_empty()).collect(),
        }
    }
}
