//! Rows as the data of a COPY.

use std::io::Write;

use bytes::Bytes;
use eltra_connector::{Batch, Cell, Class, Error, Misfit, Result};
use eltra_sql::Column;

use crate::numeric;
use crate::types::{self, EPOCH_DAYS, EPOCH_MICROS, Form};

pub(crate) const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub(crate) const BINARY_TRAILER: &[u8] = b"\xff\xff";

const OUT_OF_RANGE: Misfit = "it is out of range";
const HAS_NUL: Misfit = "PostgreSQL's text cannot hold a NUL character";

#[derive(Clone)]
pub(crate) struct Encoder {
    columns: Vec<Column>,
    /// `None` where some column has no binary form, so that all go as text.
    forms: Option<Vec<Form>>,
    /// What the last batch took, as a guess at the next.
    bytes: usize,
}

impl Encoder {
    pub(crate) fn new(described: &[tokio_postgres::Column]) -> Result<Self> {
        if let Some(column) = described.iter().find(|column| types::bends_text(column)) {
            let message = format!("PostgreSQL may round or cut what is loaded into its type, `{}`", column.type_());
            let fix = "load a text column and cast it in the SELECT, or drop the type's precision";
            return Err(Error::new(Class::Unsupported, message).in_column(column.name()).with_fix(fix));
        }
        let columns = described.iter().map(|column| Column::new(column.name(), types::classify(column).0)).collect();
        Ok(Self { columns, forms: described.iter().map(|column| types::classify(column).1).collect(), bytes: 0 })
    }

    pub(crate) fn is_binary(&self) -> bool {
        self.forms.is_some()
    }

    /// `first` is the number of its first row.
    pub(crate) fn encode(&mut self, batch: &Batch, first: u64) -> Result<Bytes> {
        if let Some(rows) = batch.as_native().filter(|_| self.is_binary()) {
            return Ok(rows.clone());
        }
        let (rows, mut out) = (batch.decode()?, Vec::with_capacity(self.bytes + self.bytes / 8));
        let (width, may_have_nul) = (self.columns.len(), rows.may_have_in_text(0));
        match &self.forms {
            Some(forms) => rows.for_each_cell(&self.columns, first, |position, cell| {
                if position == 0 {
                    out.extend_from_slice(&(width as u16).to_be_bytes());
                }
                binary(cell, forms[position], may_have_nul, &mut out)
            })?,
            None => rows.for_each_cell(&self.columns, first, |position, cell| {
                text(cell, &mut out)?;
                out.push(if position + 1 == width { b'\n' } else { b'\t' });
                Ok(())
            })?,
        }
        self.bytes = out.len();
        Ok(out.into())
    }
}

#[inline(always)]
fn binary(cell: Cell<'_>, form: Form, may_have_nul: bool, out: &mut Vec<u8>) -> Result<(), Misfit> {
    match (form, cell) {
        (_, Cell::Null) => out.extend_from_slice(&(-1i32).to_be_bytes()),
        (Form::Text | Form::Jsonb, Cell::Text(text)) if may_have_nul && text.contains('\0') => return Err(HAS_NUL),
        (Form::Text, Cell::Text(text)) => field(text.as_bytes(), out),
        (Form::Numeric, _) => return numeric::encode(cell, out),
        (Form::Int8, Cell::Integer(long)) | (Form::Time, Cell::Time(long)) => field(&long.to_be_bytes(), out),
        (Form::Int4, Cell::Integer(integer)) => field(&(integer as i32).to_be_bytes(), out),
        (Form::Int2, Cell::Integer(integer)) => field(&(integer as i16).to_be_bytes(), out),
        (Form::Date, Cell::Date(days)) => field(&days.checked_sub(EPOCH_DAYS).ok_or(OUT_OF_RANGE)?.to_be_bytes(), out),
        (Form::Date, Cell::Endless { past }) => field(&if past { i32::MIN } else { i32::MAX }.to_be_bytes(), out),
        (_, Cell::Endless { past }) => field(&if past { i64::MIN } else { i64::MAX }.to_be_bytes(), out),
        (_, Cell::Timestamp(micros) | Cell::Instant(micros)) => {
            field(&micros.checked_sub(EPOCH_MICROS).ok_or(OUT_OF_RANGE)?.to_be_bytes(), out);
        }
        (_, Cell::Boolean(truth)) => field(&[truth.into()], out),
        (_, Cell::Real(real)) => field(&real.to_be_bytes(), out),
        (_, Cell::Double(double)) => field(&double.to_be_bytes(), out),
        (_, Cell::Binary(bytes)) => field(bytes, out),
        (Form::Jsonb, Cell::Text(json)) => field(&[&[1], json.as_bytes()].concat(), out),
        (Form::Uuid, Cell::Text(text)) => {
            field(uuid::Uuid::try_parse(text).or(Err("it is not a UUID"))?.as_bytes(), out)
        }
        _ => return Err("it is a value of another kind"),
    }
    Ok(())
}

#[inline(always)]
fn field(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(bytes.len() as u32).to_be_bytes());
    out.extend_from_slice(bytes);
}

fn text(cell: Cell<'_>, out: &mut Vec<u8>) -> Result<(), Misfit> {
    match cell {
        Cell::Null => out.extend_from_slice(b"\\N"),
        Cell::Text(text) => {
            for byte in text.bytes() {
                match byte {
                    0 => return Err(HAS_NUL),
                    b'\\' => out.extend_from_slice(b"\\\\"),
                    b'\n' => out.extend_from_slice(b"\\n"),
                    b'\r' => out.extend_from_slice(b"\\r"),
                    b'\t' => out.extend_from_slice(b"\\t"),
                    _ => out.push(byte),
                }
            }
        }
        Cell::Binary(_) => write!(out, "\\{cell}").or(Err(OUT_OF_RANGE))?,
        _ => write!(out, "{cell}").or(Err(OUT_OF_RANGE))?,
    }
    Ok(())
}
