//! Turns the JSON of a query's pages into batches.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eltra_connector::{BatchBuilder, Cell, Class, ColumnBuilder, Error, Result, RowSink, convert, number};
use eltra_sql::{Column, Type};
use serde_json::value::RawValue;

use crate::catalog;
use crate::session::Session;

impl Session {
    pub(crate) async fn unload(&mut self, query: String, columns: &[Column], sink: &mut dyn RowSink) -> Result<u64> {
        let (mut batch, mut count, mut scratch) = (BatchBuilder::new(columns), 0, String::new());
        let mut next = Some(self.cluster.start(query, &[], &mut self.running).await?);
        while let Some(page) = next {
            let own: Vec<Column> = page.columns.iter().map(catalog::column).collect();
            let rows = page.data.as_ref().map(|data| serde_json::from_str::<Vec<Vec<&RawValue>>>(data.get()));
            for row in rows.transpose().map_err(malformed)?.into_iter().flatten() {
                if row.len() != columns.len() || own.len() != columns.len() {
                    return Err(Error::new(Class::Statement, "the query has other columns than the read asks for"));
                }
                for ((value, own), builder) in row.into_iter().zip(&own).zip(batch.columns()) {
                    push(builder, value.get(), own, &mut scratch).map_err(|error| error.in_row(count))?;
                }
                count += 1;
                if batch.is_full() {
                    sink.send(batch.finish()?).await?;
                }
            }
            next = self.cluster.next(&mut self.running).await?;
        }
        if !batch.is_empty() {
            sink.send(batch.finish()?).await?;
        }
        Ok(count)
    }
}

/// An array, a map or a row stays JSON.
fn push(builder: &mut ColumnBuilder, json: &str, own: &Column, scratch: &mut String) -> Result<()> {
    let text: Cow<'_, str> = match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        _ if json == "null" => return builder.push(Cell::Null),
        Some(escaped) if escaped.contains('\\') => serde_json::from_str::<String>(json).map_err(malformed)?.into(),
        plain => plain.unwrap_or(json).into(),
    };
    match own.ty {
        Type::Binary => builder.push(Cell::Binary(&BASE64_STANDARD.decode(&*text).map_err(malformed)?)),
        Type::Real => builder.push(Cell::Real(text.parse().map_err(malformed)?)),
        Type::Double => builder.push(Cell::Double(text.parse().map_err(malformed)?)),
        ty if ty.is_number() => builder.push(number::parse(&text, scratch).ok_or_else(|| malformed(&text))?),
        ty if ty.is_calendar() || matches!(ty, Type::Time { .. } | Type::Boolean) => {
            let in_utc = text.strip_suffix(" UTC").map(|wall| format!("{wall}Z"));
            let cell = Cell::Text(in_utc.as_deref().unwrap_or(&text));
            builder.push(convert(cell, ty.widened(), scratch).map_err(|why| {
                let error = Error::refused(cell, own, why);
                if text.contains('/') { error.with_fix("write `at time zone 'UTC'` after it") } else { error }
            })?)
        }
        _ => builder.push(Cell::Text(&text)),
    }
}

fn malformed(why: impl std::fmt::Display) -> Error {
    Error::new(Class::Other, format!("the coordinator sent malformed rows: {why}"))
}
