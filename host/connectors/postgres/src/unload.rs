//! Reads the rows of a query by COPY.

use std::pin::{Pin, pin};

use bytes::BytesMut;
use eltra_connector::{Batch, BatchBuilder, Class, Error, Result, RowSink, Source, Tally};
use eltra_sql::Column;
use futures_util::TryStreamExt;
use tokio_postgres::{Client, CopyOutStream};

use crate::decode::{self, Decoder};
use crate::error::OrError;
use crate::session::Session;
use crate::types::{self, Form};

const NATIVE_BATCH_BYTES: usize = 256 << 10;

pub(crate) struct Unload {
    query: String,
    /// `None` for a type that travels as its text.
    forms: Vec<Option<Form>>,
    columns: Vec<Column>,
    way: Way,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Decoded,
    /// For another PostgreSQL.
    Binary,
    /// The server spells CSV as quickly as it sends its binary form, and then there is nothing left to do.
    Csv,
}

impl Session {
    pub(crate) async fn unload(
        &mut self,
        source: Source,
        columns: Vec<Column>,
        sink: &mut dyn RowSink,
    ) -> Result<Tally> {
        let table = if let Source::Divisible(_, table) = &source { Some(table.clone()) } else { None };
        let query = source.into_query()?;
        let statement = self.prepare(&query).await?;
        let forms: Vec<Option<Form>> = statement.columns().iter().map(|column| types::classify(column).1).collect();
        if forms.len() != columns.len() {
            return Err(Error::new(Class::Statement, "the query has other columns than the read asks for"));
        }
        let each = || statement.columns().iter().zip(&columns);
        let way = match () {
            _ if each().all(|(own, wanted)| types::passes_as(own, wanted)) => Way::Binary,
            _ if each().all(|(own, wanted)| types::passes_as_csv(own, wanted)) => Way::Csv,
            _ => Way::Decoded,
        };
        let unload = Unload { query, forms, columns, way };
        match table {
            Some(table) if let Some(slices) = self.slices(&table).await? => slices.read(unload, sink).await,
            _ => unload.run(&self.client, "", sink).await,
        }
        .map(Tally::of)
    }
}

impl Unload {
    /// `condition` follows the query.
    pub(crate) async fn run(&self, client: &Client, condition: &str, sink: &mut dyn RowSink) -> Result<u64> {
        let names: Vec<String> = (0..self.forms.len()).map(|position| format!("c{position}")).collect();
        let items = names.iter().zip(&self.forms).map(|(name, form)| match (form, self.way) {
            (None, _) | (Some(Form::Boolean), Way::Csv) => format!("{name}::text"),
            (Some(Form::TimestampTz), Way::Csv) => format!("replace({name}::text, '+00', '+00:00')"),
            _ => name.clone(),
        });
        let format = if self.way == Way::Csv { "csv" } else { "binary" };
        let (items, names, query) = (items.collect::<Vec<_>>().join(", "), names.join(", "), &self.query);
        let copy =
            format!("copy (select {items} from (\n{query}\n{condition}) as q ({names})) to stdout (format {format})");

        let mut messages = pin!(client.copy_out(&copy).await.or_error()?);
        if self.way != Way::Decoded {
            return pass_through(messages, sink).await;
        }
        let mut decoder = Decoder::new(self.forms.iter().map(|form| form.unwrap_or(Form::Text)).collect());
        let mut batch = BatchBuilder::new(&self.columns);
        while let Some(message) = messages.try_next().await.or_error()? {
            decoder.decode(&message, &mut batch)?;
            if batch.is_full() {
                sink.send(batch.finish()?).await?;
            }
        }
        if !batch.is_empty() {
            sink.send(batch.finish()?).await?;
        }
        Ok(decoder.rows)
    }
}

/// Hands the rows of a COPY on as they are, without any header and trailer.
async fn pass_through(mut messages: Pin<&mut CopyOutStream>, sink: &mut dyn RowSink) -> Result<u64> {
    let (mut rows, mut count, mut total) = (BytesMut::with_capacity(NATIVE_BATCH_BYTES), 0, 0);
    loop {
        let message = messages.try_next().await.or_error()?;
        let row = message.as_deref().map(|message| decode::row_in(message, total == 0));
        if count > 0 && row.is_none_or(|row| rows.len() + row.len() > NATIVE_BATCH_BYTES) {
            sink.send(Batch::native(rows.split().freeze(), std::mem::take(&mut count))).await?;
            rows.reserve(NATIVE_BATCH_BYTES);
        }
        match row {
            None => return Ok(total),
            Some([]) => {}
            Some(row) => {
                rows.extend_from_slice(row);
                (count, total) = (count + 1, total + 1);
            }
        }
    }
}
