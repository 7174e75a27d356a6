//! Reads the cells of a batch.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal64Type, Float32Type, Float64Type, Int64Type, Time64MicrosecondType, TimestampMicrosecondType,
};
use arrow_array::{Array, ArrayRef, BinaryArray, StringArray};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow_ipc::reader::StreamDecoder;
use arrow_schema::TimeUnit::Microsecond;
use arrow_schema::{ArrowError, DataType, Field};
use eltra_sql::{Column, Type};

use super::{Batch, ColumnBuilder, tagged};
use crate::value::is_plainly;
use crate::{Cell, Class, Error, Misfit, Result};

/// A decoded batch.
pub struct Rows {
    columns: Vec<Values>,
    len: usize,
}

impl Batch {
    pub fn decode(&self) -> Result<Rows> {
        let rows = StreamDecoder::new().decode(&mut Buffer::from(self.ipc.clone()))?;
        let rows = rows.filter(|rows| rows.num_rows() as u64 == self.count);
        let rows = rows.ok_or_else(|| ArrowError::IpcError("it does not hold the rows that it counts".into()))?;
        let columns = rows.schema_ref().fields().iter().zip(rows.columns()).map(|(field, array)| {
            let unknown = || format!("column `{}` is not in a form of the contract", field.name());
            Values::of(field, array).ok_or_else(|| ArrowError::SchemaError(unknown()))
        });
        Ok(Rows { columns: columns.collect::<Result<_, _>>()?, len: rows.num_rows() })
    }
}

impl Rows {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        self.columns[column].cell(row)
    }

    /// The rows for a driver that takes Arrow, each value as the type of its column. Where a column's values have no one Arrow
    /// type, they are spelt as text, unless the driver `refuses` one. An error counts its row from `first_row`.
    pub fn into_arrays(
        mut self,
        columns: &[Column],
        first_row: u64,
        refuses: impl Fn(Cell<'_>, Type) -> Option<Misfit>,
    ) -> Result<Vec<ArrayRef>> {
        self.convert(columns, first_row)?;
        let array = |(values, column): (&Values, &Column)| {
            let cells = || (0..self.len).map(|row| values.cell(row));
            let is_tagged = matches!(values.data, Data::Tagged(_));
            if is_tagged || (!column.nullable && values.nulls.is_some()) {
                for (cell, row) in cells().zip(first_row..) {
                    let null = (cell == Cell::Null && !column.nullable).then_some("the column is NOT NULL");
                    if let Some(why) = null.or_else(|| refuses(cell, column.ty)) {
                        return Err(Error::refused(cell, column, why).in_row(row));
                    }
                }
            }
            let texts = || cells().map(|cell| (cell != Cell::Null).then(|| cell.to_string())).collect::<StringArray>();
            Ok(if is_tagged { std::sync::Arc::new(texts()) } else { values.array.clone() })
        };
        self.columns.iter().zip(columns).map(array).collect()
    }

    /// False if no text holds this byte. One search of a whole column is far quicker than one for each value.
    pub fn may_have_in_text(&self, byte: u8) -> bool {
        self.columns.iter().any(|values| match &values.data {
            Data::Text(texts) => memchr::memchr(byte, texts.value_data()).is_some(),
            Data::Tagged(_) => true,
            _ => false,
        })
    }

    /// Hands a writer every value, row by row, as the type of its column, which is given by position.
    /// An error counts its row from `first_row`.
    #[inline(always)]
    pub fn for_each_cell(
        mut self,
        columns: &[Column],
        first_row: u64,
        mut write: impl FnMut(usize, Cell<'_>) -> Result<(), Misfit>,
    ) -> Result<()> {
        self.convert(columns, first_row)?;
        for row in 0..self.len {
            for (position, values) in self.columns.iter().enumerate() {
                if let Err(why) = write(position, values.cell(row)) {
                    return Err(
                        Error::refused(values.cell(row), &columns[position], why).in_row(first_row + row as u64)
                    );
                }
            }
        }
        Ok(())
    }

    /// Gives every value the type of its column. A sender has mostly done that, but a writer takes nobody's word for it.
    pub fn convert(&mut self, columns: &[Column], first_row: u64) -> Result<()> {
        if columns.len() != self.columns.len() {
            return Err(Error::new(Class::Other, "a batch has other columns than its write"));
        }
        let len = self.len;
        let unlike =
            self.columns.iter_mut().zip(columns).filter(|(values, column)| !values.are_plainly(column.ty, len));
        let faults = unlike.filter_map(|(values, column)| {
            let mut builder = ColumnBuilder::new(&Column::new(&column.name, column.ty), len);
            let pushed = (0..len).try_for_each(|row| {
                builder.push(values.cell(row)).map_err(|error| error.in_row(first_row + row as u64))
            });
            let (field, array) = builder.finish();
            *values = Values::of(&field, &array).expect("every builder makes an array that `Values` reads");
            pushed.err()
        });
        faults.min_by_key(|error| error.row).map_or(Ok(()), Err)
    }
}

/// One column of a batch.
pub(super) struct Values {
    array: ArrayRef,
    nulls: Option<NullBuffer>,
    data: Data,
}

enum Data {
    Boolean(BooleanBuffer),
    Integer(ScalarBuffer<i64>),
    Decimal(ScalarBuffer<i64>, u8),
    Real(ScalarBuffer<f32>),
    Double(ScalarBuffer<f64>),
    Text(StringArray),
    Binary(BinaryArray),
    Date(ScalarBuffer<i32>),
    Time(ScalarBuffer<i64>),
    Timestamp(ScalarBuffer<i64>),
    Instant(ScalarBuffer<i64>),
    Tagged(BinaryArray),
}

impl Values {
    fn of(field: &Field, array: &dyn Array) -> Option<Self> {
        if field.extension_type_name() != Some(tagged::EXTENSION) {
            return Self::plain(array);
        }
        let array: &BinaryArray = array.as_binary_opt()?;
        let valid = array.iter().flatten().all(|bytes| tagged::decode(bytes).is_some());
        valid.then(|| Self {
            array: Array::slice(array, 0, array.len()),
            nulls: array.nulls().cloned(),
            data: Data::Tagged(array.clone()),
        })
    }

    pub(super) fn plain(array: &dyn Array) -> Option<Self> {
        let timestamps = || array.as_primitive::<TimestampMicrosecondType>().values().clone();
        let data = match array.data_type() {
            DataType::Boolean => Data::Boolean(array.as_boolean().values().clone()),
            DataType::Int64 => Data::Integer(array.as_primitive::<Int64Type>().values().clone()),
            DataType::Decimal64(_, scale @ 0..=18) => {
                Data::Decimal(array.as_primitive::<Decimal64Type>().values().clone(), *scale as u8)
            }
            DataType::Float32 => Data::Real(array.as_primitive::<Float32Type>().values().clone()),
            DataType::Float64 => Data::Double(array.as_primitive::<Float64Type>().values().clone()),
            DataType::Utf8 => Data::Text(array.as_string().clone()),
            DataType::Binary => Data::Binary(array.as_binary().clone()),
            DataType::Date32 => Data::Date(array.as_primitive::<Date32Type>().values().clone()),
            DataType::Time64(Microsecond) => Data::Time(array.as_primitive::<Time64MicrosecondType>().values().clone()),
            DataType::Timestamp(Microsecond, None) => Data::Timestamp(timestamps()),
            DataType::Timestamp(Microsecond, Some(_)) => Data::Instant(timestamps()),
            _ => return None,
        };
        Some(Self {
            array: array.slice(0, array.len()),
            nulls: array.nulls().filter(|nulls| nulls.null_count() > 0).cloned(),
            data,
        })
    }

    fn are_plainly(&self, ty: Type, len: usize) -> bool {
        let fits = |cell| is_plainly(cell, ty);
        // The usual kinds get a loop each, in which the compiler can see which they are.
        match &self.data {
            Data::Integer(values) => values.iter().all(|integer| fits(Cell::Integer(*integer))),
            &Data::Decimal(ref values, scale) => values.iter().all(|&unscaled| fits(Cell::Decimal { unscaled, scale })),
            Data::Date(_) => ty == Type::Date,
            Data::Text(_) if ty == Type::TEXT => true,
            _ => (0..len).all(|row| fits(self.cell(row))),
        }
    }

    #[inline(always)]
    pub(super) fn cell(&self, row: usize) -> Cell<'_> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Cell::Null;
        }
        match &self.data {
            Data::Boolean(values) => Cell::Boolean(values.value(row)),
            Data::Integer(values) => Cell::Integer(values[row]),
            Data::Decimal(values, scale) => Cell::Decimal { unscaled: values[row], scale: *scale },
            Data::Real(values) => Cell::Real(values[row]),
            Data::Double(values) => Cell::Double(values[row]),
            Data::Text(values) => Cell::Text(values.value(row)),
            Data::Binary(values) => Cell::Binary(values.value(row)),
            Data::Date(values) => Cell::Date(values[row]),
            Data::Time(values) => Cell::Time(values[row]),
            Data::Timestamp(values) => Cell::Timestamp(values[row]),
            Data::Instant(values) => Cell::Instant(values[row]),
            Data::Tagged(values) => tagged::decode(values.value(row)).expect("checked when the batch was decoded"),
        }
    }
}
