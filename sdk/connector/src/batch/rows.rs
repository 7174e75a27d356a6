//! Reads the cells of a batch.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal64Type, Float32Type, Float64Type, Int64Type, Time64MicrosecondType, TimestampMicrosecondType,
};
use arrow_array::{Array, BinaryArray, StringArray};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow_ipc::reader::StreamDecoder;
use arrow_schema::TimeUnit::Microsecond;
use arrow_schema::{ArrowError, DataType, Field};
use eltra_sql::Column;

use super::{Batch, tagged};
use crate::{Cell, Class, Error, Misfit, Result, convert};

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

    /// Hands a writer every value, row by row, as the type of its column, which is given by position.
    /// An error counts its row from `first_row`.
    #[inline(always)]
    pub fn for_each_cell(
        &self,
        columns: &[Column],
        first_row: u64,
        mut write: impl FnMut(usize, Cell<'_>) -> Result<(), Misfit>,
    ) -> Result<()> {
        if columns.len() != self.columns.len() {
            return Err(Error::new(Class::Other, "a batch has other columns than its write"));
        }
        let mut scratch = String::new();
        for row in 0..self.len {
            for (position, (values, column)) in self.columns.iter().zip(columns).enumerate() {
                let written = match convert(values.cell(row), column.ty, &mut scratch) {
                    Ok(exact) => write(position, exact),
                    Err(why) => Err(why),
                };
                if let Err(why) = written {
                    return Err(Error::refused(self.cell(row, position), column, why).in_row(first_row + row as u64));
                }
            }
        }
        Ok(())
    }
}

/// One column of a batch.
pub(super) struct Values {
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
        valid.then(|| Self { nulls: array.nulls().cloned(), data: Data::Tagged(array.clone()) })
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
        Some(Self { nulls: array.nulls().filter(|nulls| nulls.null_count() > 0).cloned(), data })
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
