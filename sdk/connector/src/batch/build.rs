//! Collects cells into a batch, converting each to its column's type.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::builder::{
    ArrayBuilder, BinaryBuilder, BooleanBuilder, Date32Builder, Decimal64Builder, Float32Builder, Float64Builder,
    Int64Builder, StringBuilder, Time64MicrosecondBuilder, TimestampMicrosecondBuilder,
};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field, Schema};
use eltra_sql::{Column, Type};

use super::rows::Values;
use super::{Batch, tagged};
use crate::value::is_plainly;
use crate::{Cell, Error, Result, convert, number};

/// Small enough to stay in a core's cache, large enough to make the cost of a message vanish.
const FULL_BYTES: usize = 512 << 10;

const CELL_BYTES: usize = 8;

pub struct BatchBuilder {
    columns: Vec<ColumnBuilder>,
}

impl BatchBuilder {
    pub fn new(columns: &[Column]) -> Self {
        Self::with_capacity(columns, 0)
    }

    pub fn with_capacity(columns: &[Column], rows: usize) -> Self {
        Self { columns: columns.iter().map(|column| ColumnBuilder::new(column, rows)).collect() }
    }

    pub fn columns(&mut self) -> &mut [ColumnBuilder] {
        &mut self.columns
    }

    pub fn is_empty(&self) -> bool {
        self.columns.iter().all(|column| column.bytes == 0)
    }

    pub fn is_full(&self) -> bool {
        self.columns.iter().map(|column| column.bytes).sum::<usize>() >= FULL_BYTES
    }

    /// Takes the rows so far, and starts again.
    pub fn finish(&mut self) -> Result<Batch> {
        let (fields, arrays): (Vec<Field>, Vec<ArrayRef>) = self.columns.iter_mut().map(ColumnBuilder::finish).unzip();
        let size: usize = arrays.iter().map(|array| array.get_buffer_memory_size() + 512).sum();
        let rows = RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?;
        let mut writer = StreamWriter::try_new(Vec::with_capacity(size), rows.schema_ref())?;
        writer.write(&rows)?;
        Ok(Batch { ipc: writer.into_inner()?.into(), count: rows.num_rows() as u64, native: false, progress: None })
    }
}

pub struct ColumnBuilder {
    column: Column,
    storage: Storage,
    bytes: usize,
    scratch: String,
}

impl ColumnBuilder {
    pub(super) fn new(column: &Column, rows: usize) -> Self {
        Self { storage: Storage::of(column.ty, rows), column: column.clone(), bytes: 0, scratch: String::new() }
    }

    /// Adds the next row's value, or refuses it.
    #[inline(always)]
    pub fn push(&mut self, cell: Cell<'_>) -> Result<()> {
        let ty = self.column.ty;
        match (&mut self.storage, cell) {
            (Storage::Integer(builder), Cell::Integer(integer)) if is_plainly(cell, ty) => {
                builder.append_value(integer)
            }
            (Storage::Decimal(builder), _) if let Some(unscaled) = number::rescale(cell, ty) => {
                builder.append_value(unscaled)
            }
            (Storage::Date(builder), Cell::Date(days)) => builder.append_value(days),
            (Storage::Text(builder), Cell::Text(text)) if is_plainly(cell, ty) => {
                self.bytes += text.len();
                builder.append_value(text);
            }
            _ => return self.convert_and_push(cell),
        }
        self.bytes += CELL_BYTES;
        Ok(())
    }

    #[inline(never)]
    fn convert_and_push(&mut self, cell: Cell<'_>) -> Result<()> {
        let exact = match convert(cell, self.column.ty, &mut self.scratch) {
            Ok(Cell::Null) if !self.column.nullable => Err("the column is NOT NULL"),
            converted => converted,
        };
        let exact = exact.map_err(|why| Error::refused(cell, &self.column, why))?;
        self.bytes += match exact {
            Cell::Text(text) | Cell::Numeric(text) => CELL_BYTES + text.len(),
            Cell::Binary(bytes) => CELL_BYTES + bytes.len(),
            _ => CELL_BYTES,
        };
        self.storage.push(exact);
        Ok(())
    }

    pub(super) fn finish(&mut self) -> (Field, ArrayRef) {
        let mut storage = std::mem::replace(&mut self.storage, Storage::of(self.column.ty, 0));
        self.bytes = 0;
        let array = storage.finish();
        let field = Field::new(&self.column.name, array.data_type().clone(), true);
        let tag =
            matches!(storage, Storage::Tagged(..)).then(|| (EXTENSION_TYPE_NAME_KEY.into(), tagged::EXTENSION.into()));
        (field.with_metadata(tag.into_iter().collect::<HashMap<String, String>>()), array)
    }
}

enum Storage {
    Boolean(BooleanBuilder),
    Integer(Int64Builder),
    Decimal(Decimal64Builder),
    Real(Float32Builder),
    Double(Float64Builder),
    Text(StringBuilder),
    Binary(BinaryBuilder),
    Date(Date32Builder),
    Time(Time64MicrosecondBuilder),
    Timestamp(TimestampMicrosecondBuilder),
    /// With room to encode one value.
    Tagged(BinaryBuilder, Vec<u8>),
}

/// Runs the same expression on whichever builder the storage has.
macro_rules! with_builder {
    ($storage:expr, $builder:ident => $body:expr) => {
        match $storage {
            Storage::Boolean($builder) => $body,
            Storage::Integer($builder) => $body,
            Storage::Decimal($builder) => $body,
            Storage::Real($builder) => $body,
            Storage::Double($builder) => $body,
            Storage::Text($builder) => $body,
            Storage::Binary($builder) | Storage::Tagged($builder, _) => $body,
            Storage::Date($builder) => $body,
            Storage::Time($builder) => $body,
            Storage::Timestamp($builder) => $body,
        }
    };
}

impl Storage {
    fn of(ty: Type, rows: usize) -> Self {
        match ty {
            Type::Boolean => Self::Boolean(BooleanBuilder::with_capacity(rows)),
            Type::SmallInt | Type::Integer | Type::BigInt => Self::Integer(Int64Builder::with_capacity(rows)),
            Type::Decimal { precision: precision @ ..=18, scale } if (0..=precision as i16).contains(&scale) => {
                Self::Decimal(
                    Decimal64Builder::with_capacity(rows)
                        .with_data_type(DataType::Decimal64(precision as u8, scale as i8)),
                )
            }
            Type::Real => Self::Real(Float32Builder::with_capacity(rows)),
            Type::Double => Self::Double(Float64Builder::with_capacity(rows)),
            Type::Text { .. } | Type::Uuid | Type::Json | Type::Other => {
                Self::Text(StringBuilder::with_capacity(rows, rows * 16))
            }
            Type::Binary => Self::Binary(BinaryBuilder::with_capacity(rows, rows * 16)),
            Type::Date => Self::Date(Date32Builder::with_capacity(rows)),
            Type::Time { .. } => Self::Time(Time64MicrosecondBuilder::with_capacity(rows)),
            Type::Timestamp { .. } => Self::Timestamp(TimestampMicrosecondBuilder::with_capacity(rows)),
            Type::TimestampTz { .. } => {
                Self::Timestamp(TimestampMicrosecondBuilder::with_capacity(rows).with_timezone("+00:00"))
            }
            Type::Decimal { .. } | Type::Numeric | Type::Any => {
                Self::Tagged(BinaryBuilder::with_capacity(rows, rows * 16), Vec::new())
            }
        }
    }

    fn push(&mut self, cell: Cell<'_>) {
        match (&mut *self, cell) {
            (Self::Integer(builder), Cell::Integer(integer)) => builder.append_value(integer),
            (Self::Decimal(builder), Cell::Decimal { unscaled, .. }) => builder.append_value(unscaled),
            (Self::Text(builder), Cell::Text(text)) => builder.append_value(text),
            (Self::Date(builder), Cell::Date(days)) => builder.append_value(days),
            (_, Cell::Null) => with_builder!(self, builder => builder.append_null()),
            (Self::Boolean(builder), Cell::Boolean(truth)) => builder.append_value(truth),
            (Self::Real(builder), Cell::Real(real)) => builder.append_value(real),
            (Self::Double(builder), Cell::Double(double)) => builder.append_value(double),
            (Self::Binary(builder), Cell::Binary(bytes)) => builder.append_value(bytes),
            (Self::Time(builder), Cell::Time(micros)) => builder.append_value(micros),
            (Self::Timestamp(builder), Cell::Timestamp(micros) | Cell::Instant(micros)) => builder.append_value(micros),
            (Self::Tagged(builder, bytes), _) => {
                bytes.clear();
                tagged::encode(cell, bytes);
                builder.append_value(bytes);
            }
            _ => {
                let earlier = self.finish();
                let values = Values::plain(&earlier).expect("every builder makes an array that `Values` reads");
                *self = Self::of(Type::Any, earlier.len());
                (0..earlier.len()).for_each(|row| self.push(values.cell(row)));
                self.push(cell);
            }
        }
    }

    fn finish(&mut self) -> ArrayRef {
        with_builder!(self, builder => ArrayBuilder::finish(builder))
    }
}
