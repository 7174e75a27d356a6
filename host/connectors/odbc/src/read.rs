//! Reads the rows of a query: in blocks, unless a column has no limit to its length.

use eltra_connector::temporal::Moment;
use eltra_connector::{Batch, BatchBuilder, Cell, Class, ColumnBuilder, Error, Result, RowSink, convert, number};
use eltra_sql::{Column, Sql, Type, fact};
use odbc_api::buffers::{AnyColumnBufferSlice, BufferDesc, ColumnarDynBuffer};
use odbc_api::{Cursor, CursorRow, Nullable, ResultSetMetadata};
use tokio::sync::mpsc;

use crate::error::OrError;
use crate::session::Session;

/// Batches between the two threads, so that neither waits for the other.
const AHEAD: usize = 3;
const BLOCK_BYTES: usize = 4 << 20;
const MOST_BLOCK_ROWS: usize = 4096;
/// In characters. A longer column is fetched value by value.
const WIDEST: usize = 4000;
/// Drivers understate how long a number or a time can be.
const NARROWEST: usize = 80;

/// A value as the driver gives it.
enum Fetched<'a> {
    Ready(Cell<'a>),
    Text(&'a [u16]),
}

struct Reader {
    /// The types that the query gives.
    own: Vec<Type>,
    batch: BatchBuilder,
    count: u64,
    sender: mpsc::Sender<Batch>,
    text: String,
    scratch: String,
}

impl Session {
    pub(crate) async fn unload(&self, query: String, columns: Vec<Column>, sink: &mut dyn RowSink) -> Result<u64> {
        let own: Vec<Type> = self.result_columns(query.clone()).await?.into_iter().map(|column| column.ty).collect();
        if own.len() != columns.len() {
            return Err(Error::new(Class::Statement, "the query has other columns than the read asks for"));
        }
        let (query, (sender, mut batches)) = (self.respelt(query, &own)?, mpsc::channel(AHEAD));
        let (text, scratch) = Default::default();
        let mut reader = Reader { own, batch: BatchBuilder::new(&columns), count: 0, sender, text, scratch };
        let read = self.driver.run(move |calls| {
            calls.stopper.watch(calls.connection.preallocate().or_error()?, |statement| {
                statement.execute(&query, ()).or_error()?.map_or(Ok(0), |cursor| reader.read(cursor))
            })
        });
        let pass_on = async move {
            while let Some(batch) = batches.recv().await {
                sink.send(batch).await?;
            }
            Ok(())
        };
        tokio::try_join!(read, pass_on).map(|(count, ())| count)
    }

    /// With the results that the driver would change in a form that it leaves alone.
    fn respelt(&self, query: String, own: &[Type]) -> Result<String> {
        let (forms, technology) = (&self.engine.profile.results, &self.engine.technology);
        let columns: Vec<Sql> = (0..own.len()).map(|number| Sql::name(format!("c{number}"))).collect();
        let item = |(column, ty): (&Sql, &Type)| {
            Sql::fill(forms.get(ty.keyword()).map_or("{value}", |form| form), &[("value", column)])
        };
        let items: Vec<Sql> = columns.iter().zip(own).map(item).collect();
        let renamed = technology
            .facts
            .sql(fact::RENAMED, &[("items", &items), ("columns", &columns), ("query", &Sql::code(&query))]);
        Ok(renamed.filter(|_| items != columns).map(|renamed| renamed.render(technology)).transpose()?.unwrap_or(query))
    }
}

impl Reader {
    fn read(&mut self, mut cursor: impl Cursor) -> Result<u64> {
        let buffers = self.own.iter().zip(1..).map(|(ty, number)| buffer(&mut cursor, *ty, number));
        match buffers.collect::<Result<Option<Vec<_>>>>()? {
            Some(buffers) => self.read_blocks(cursor, buffers)?,
            None => self.read_rows(cursor)?,
        }
        if !self.batch.is_empty() {
            self.send()?;
        }
        Ok(self.count)
    }

    fn read_blocks(&mut self, cursor: impl Cursor, buffers: Vec<BufferDesc>) -> Result<()> {
        let row_bytes: usize = buffers.iter().map(BufferDesc::bytes_per_row).sum();
        let buffer = ColumnarDynBuffer::from_descs((BLOCK_BYTES / row_bytes.max(1)).clamp(1, MOST_BLOCK_ROWS), buffers);
        let mut blocks = cursor.bind_buffer(buffer).or_error()?;
        while let Some(block) = blocks.fetch_with_truncation_check(true).or_error()? {
            for row in 0..block.num_rows() {
                (0..self.own.len())
                    .try_for_each(|column| self.push(column, in_block(block.column(column), self.own[column], row)))?;
                self.end_row()?;
            }
        }
        Ok(())
    }

    fn read_rows(&mut self, mut cursor: impl Cursor) -> Result<()> {
        let (mut text, mut bytes) = (Vec::new(), Vec::new());
        while let Some(mut row) = cursor.next_row().or_error()? {
            for column in 0..self.own.len() {
                let value =
                    in_row(&mut row, column as u16 + 1, self.own[column], (&mut text, &mut bytes)).or_error()?;
                self.push(column, value)?;
            }
            self.end_row()?;
        }
        Ok(())
    }

    fn push(&mut self, column: usize, value: Option<Fetched<'_>>) -> Result<()> {
        let builder = &mut self.batch.columns()[column];
        let pushed = match value {
            None => builder.push(Cell::Null),
            Some(Fetched::Ready(cell)) => builder.push(cell),
            Some(Fetched::Text(units)) => {
                self.text.clear();
                let decoded = char::decode_utf16(units.iter().copied())
                    .try_for_each(|letter| letter.map(|letter| self.text.push(letter)));
                let broken = |_| Error::new(Class::Value, format!("result {} holds half of a character", column + 1));
                decoded
                    .map_err(broken)
                    .and_then(|()| push_text(builder, &self.text, self.own[column], &mut self.scratch))
            }
        };
        pushed.map_err(|error| error.in_row(self.count))
    }

    fn end_row(&mut self) -> Result<()> {
        self.count += 1;
        if self.batch.is_full() { self.send() } else { Ok(()) }
    }

    fn send(&mut self) -> Result<()> {
        self.sender.blocking_send(self.batch.finish()?).map_err(|_| Error::new(Class::Other, "the read was abandoned"))
    }
}

/// `None` if its values may be too long for one.
fn buffer(results: &mut impl ResultSetMetadata, ty: Type, number: u16) -> Result<Option<BufferDesc>> {
    let shown = results.col_display_size(number).or_error()?.map(usize::from).filter(|shown| *shown <= WIDEST);
    Ok(match ty {
        Type::Real => Some(BufferDesc::F32 { nullable: true }),
        Type::Double => Some(BufferDesc::F64 { nullable: true }),
        Type::Binary => None,
        // A character may take two units.
        _ => shown.map(|shown| BufferDesc::WText { max_str_len: NARROWEST.max(shown * 2) }),
    })
}

fn in_block(values: AnyColumnBufferSlice<'_>, ty: Type, row: usize) -> Option<Fetched<'_>> {
    Some(match ty {
        Type::Real => Fetched::Ready(Cell::Real(*values.as_nullable_slice()?.get(row)?)),
        Type::Double => Fetched::Ready(Cell::Double(*values.as_nullable_slice()?.get(row)?)),
        _ => Fetched::Text(values.as_wide_text()?.get(row)?),
    })
}

fn in_row<'b>(
    row: &mut CursorRow<'_>,
    number: u16,
    ty: Type,
    (text, bytes): (&'b mut Vec<u16>, &'b mut Vec<u8>),
) -> Result<Option<Fetched<'b>>, odbc_api::Error> {
    let (mut real, mut double) = (Nullable::null(), Nullable::null());
    Ok(match ty {
        Type::Real => row.get_data(number, &mut real).map(|()| real.into_opt().map(Cell::Real))?.map(Fetched::Ready),
        Type::Double => {
            row.get_data(number, &mut double).map(|()| double.into_opt().map(Cell::Double))?.map(Fetched::Ready)
        }
        Type::Binary => row.get_binary(number, bytes)?.then(|| Fetched::Ready(Cell::Binary(bytes))),
        _ => row.get_wide_text(number, text)?.then(|| Fetched::Text(text)),
    })
}

/// What is not of its own type, such as the date `0000-00-00`, stays text, which only a text column takes.
fn push_text(builder: &mut ColumnBuilder, text: &str, own: Type, scratch: &mut String) -> Result<()> {
    let cell = match own {
        Type::Text { .. } | Type::Json | Type::Other | Type::Uuid => None,
        _ if own.is_number() && text != "NaN" && !text.ends_with("Infinity") => number::parse(text, scratch),
        _ if own.is_calendar()
            && let Some(distant) = Moment::parse_distant(text) =>
        {
            distant.cell(own.widened()).ok()
        }
        _ => convert(Cell::Text(text), own.widened(), scratch).ok(),
    };
    builder.push(cell.unwrap_or(Cell::Text(text)))
}
