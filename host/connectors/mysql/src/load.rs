//! The bulk path: each batch is one LOAD DATA, or one INSERT where the server allows none.
//!
//! LOAD DATA skips a duplicate and bends a value with only a warning, which may name no row. So a batch that draws one
//! is undone, and inserted row by row until the server refuses one.

use std::io::Write;

use bytes::Bytes;
use eltra_connector::{Batch, Cell, Class, Error, Misfit, Result, RowSource, temporal};
use eltra_sql::{Column, Sql, TableName, ToSql, Type, fact, sql};
use futures_util::StreamExt;
use mysql_async::prelude::Queryable;

use crate::error::{OrError, from_server};
use crate::session::Session;

/// Below any server's limit on a packet.
const PACKET_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    /// Tabs and line ends, for LOAD DATA.
    Fields,
    /// A VALUES list, with a row on each line.
    Literals,
}

struct Load {
    /// As the catalog has them, whatever the caller believes.
    columns: Vec<Column>,
    load_data: String,
    insert: String,
    rows: u64,
}

impl Session {
    pub(crate) async fn load(&mut self, table: &TableName, wanted: &[Column], rows: &mut dyn RowSource) -> Result<u64> {
        let mut load = self.plan_load(table, wanted).await?;
        while let Some(batch) = rows.next().await? {
            if batch.count() > 0 {
                self.control("savepoint eltra_batch").await?;
                if !self.load_at_once(&load, &batch).await? {
                    self.control("rollback to savepoint eltra_batch").await?;
                    self.load_row_by_row(&load, &batch).await?;
                }
            }
            load.rows += batch.count();
        }
        Ok(load.rows)
    }

    async fn plan_load(&mut self, table: &TableName, wanted: &[Column]) -> Result<Load> {
        let known = self.columns(table).await?;
        let find = |column: &Column| {
            let missing =
                || Error::new(Class::Statement, format!("`{table}` has no such column")).in_column(&column.name);
            known.iter().find(|known| known.name == column.name).cloned().ok_or_else(missing)
        };
        let columns = wanted.iter().map(find).collect::<Result<Vec<_>>>()?;
        // Bytes go as hex, since the server reads the whole file as text.
        let in_hex = |(position, column): (usize, &Column)| {
            (column.ty == Type::Binary).then(|| Sql::code(format!("@c{position}")))
        };
        let fields: Vec<Sql> =
            columns.iter().enumerate().map(|field| in_hex(field).unwrap_or(field.1.to_sql())).collect();
        let decoded = columns
            .iter()
            .enumerate()
            .filter_map(|field| Some(sql!("{column} = unhex({hex})", column = field.1, hex = in_hex(field)?)));
        let mut load_data =
            sql!("load data local infile 'rows' into table {table} character set utf8mb4 ({fields})", table, fields);
        if let decoded @ [_, ..] = decoded.collect::<Vec<_>>().as_slice() {
            load_data.append(&sql!(" set {decoded}", decoded));
        }
        let insert = sql!("insert into {table} ({columns}) values ", table, columns).render(&self.technology)?;
        Ok(Load { load_data: load_data.render(&self.technology)?, insert, columns, rows: 0 })
    }

    /// Returns whether every row went in as it was.
    async fn load_at_once(&mut self, load: &Load, batch: &Batch) -> Result<bool> {
        let sent = if self.loads_data {
            let mut rest = Bytes::from(load.encode(batch, Syntax::Fields)?);
            let packets =
                std::iter::from_fn(move || (!rest.is_empty()).then(|| Ok(rest.split_to(rest.len().min(PACKET_BYTES)))));
            self.connection.set_infile_handler(async move { Ok(futures_util::stream::iter(packets).boxed()) });
            self.connection.query_drop(&load.load_data).await
        } else {
            let rows = load.encode(batch, Syntax::Literals)?;
            let rows: Vec<&[u8]> = lines(&rows).collect();
            self.connection.query_drop([load.insert.as_bytes(), &rows.join(&b',')].concat()).await
        };
        match sent.or_error() {
            Ok(()) => Ok(self.connection.get_warnings() == 0 && self.connection.affected_rows() == batch.count()),
            Err(error) if matches!(error.class(), Class::Value | Class::Constraint) => Ok(false),
            Err(error) => Err(error),
        }
    }

    async fn load_row_by_row(&mut self, load: &Load, batch: &Batch) -> Result<()> {
        for (values, row) in lines(&load.encode(batch, Syntax::Literals)?).zip(load.rows..) {
            let inserted = self.connection.query_drop([load.insert.as_bytes(), values].concat()).await;
            inserted.or_error().map_err(|error| error.in_row(row))?;
            if self.connection.get_warnings() > 0 {
                let warnings: Vec<(String, u16, String)> = self.connection.query("show warnings").await.or_error()?;
                let mut errors = warnings.iter().map(|(_, code, message)| from_server(*code, message));
                if let Some(bent) = errors.find(|error| error.class() == Class::Value) {
                    return Err(bent.in_row(row));
                }
            }
        }
        Ok(())
    }
}

fn lines(rows: &[u8]) -> impl Iterator<Item = &[u8]> {
    rows.split(|byte| *byte == b'\n').filter(|line| !line.is_empty())
}

impl Load {
    fn encode(&self, batch: &Batch, syntax: Syntax) -> Result<Vec<u8>> {
        let (mut out, last) = (Vec::with_capacity(batch.bytes() * 2), self.columns.len() - 1);
        let [open, between, close]: [&[u8]; 3] =
            if syntax == Syntax::Fields { [b"", b"\t", b"\n"] } else { [b"(", b",", b")\n"] };
        batch.decode()?.for_each_cell(&self.columns, self.rows, |position, cell| {
            if cell == Cell::Null && self.columns[position].facts.has(fact::column::FILLS_NULLS) {
                return Err("the server would put a value of its own in its place");
            }
            out.extend_from_slice(if position == 0 { open } else { between });
            write(cell, syntax, &mut out)?;
            out.extend_from_slice(if position == last { close } else { b"" });
            Ok(())
        })?;
        Ok(out)
    }
}

#[inline(always)]
fn write(cell: Cell<'_>, syntax: Syntax, out: &mut Vec<u8>) -> Result<(), Misfit> {
    const YEARS: Misfit = "the server holds only the years 1 to 9999";
    let quote: &[u8] = match (syntax, cell) {
        (_, Cell::Null) => {
            out.extend_from_slice(if syntax == Syntax::Fields { b"\\N" } else { b"null" });
            return Ok(());
        }
        (Syntax::Fields, _) => b"",
        (Syntax::Literals, Cell::Binary(_)) => {
            out.push(b'x');
            b"'"
        }
        (Syntax::Literals, _) => b"'",
    };
    out.extend_from_slice(quote);
    match cell {
        Cell::Text(text) => escape(text.as_bytes(), out),
        Cell::Binary(bytes) => out.extend_from_slice(hex::encode(bytes).as_bytes()),
        Cell::Boolean(truth) => out.push(b'0' + u8::from(truth)),
        Cell::Real(real) if real.is_finite() => _ = write!(out, "{real:e}"),
        Cell::Double(double) if double.is_finite() => _ = write!(out, "{double:e}"),
        Cell::Real(_) | Cell::Double(_) => return Err("the server has no NaN and no infinity"),
        Cell::Date(days) => out.extend_from_slice(&temporal::iso_date(days.into()).ok_or(YEARS)?),
        Cell::Timestamp(micros) | Cell::Instant(micros) => {
            temporal::iso_date(micros.div_euclid(temporal::DAY)).ok_or(YEARS)?;
            _ = write!(out, "{}", Cell::Timestamp(micros));
        }
        Cell::Endless { .. } => return Err(YEARS),
        _ => _ = write!(out, "{cell}"),
    }
    out.extend_from_slice(quote);
    Ok(())
}

/// Both syntaxes read these escapes.
#[inline(always)]
fn escape(text: &[u8], out: &mut Vec<u8>) {
    for part in text.split_inclusive(|byte| matches!(byte, b'\\' | b'\'' | b'\t' | b'\n' | 0)) {
        let (last, plain) = part.split_last().expect("no part is empty");
        out.extend_from_slice(plain);
        match last {
            b'\\' | b'\'' | b'\t' => out.extend_from_slice(&[b'\\', *last]),
            b'\n' => out.extend_from_slice(b"\\n"),
            0 => out.extend_from_slice(b"\\0"),
            _ => out.push(*last),
        }
    }
}
