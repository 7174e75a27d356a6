//! Writes Parquet, a row group on each core.

use std::io::{Read, Seek, Write};
use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::i256;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use eltra_connector::{Batch, Cell, Error, Misfit, Result, Rows};
use eltra_sql::{Column, Type};
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type as Node;

use super::{INT96, NESTED};
use crate::format::malformed;
use crate::read::{Loading, Next, Scan, threads};
use crate::write::{Numbered, Output, Writing};

/// Of batches. Each core holds one group, and a reader wants them large.
const GROUP_BYTES: usize = 4 << 20;
/// A column with more distinct values than fit this is not worth hashing.
const DICTIONARY_BYTES: usize = 64 << 10;
/// The digits of Parquet's decimals in 8, 16 and 32 bytes.
const PRECISIONS: [u16; 3] = [18, 38, 76];

/// A batch, and whether it has the columns of the file that is appended to, not the given ones.
type Item = (Numbered, bool);

#[derive(Clone)]
struct Shape {
    /// The file's.
    columns: Vec<Column>,
    /// The batches', with the types of the file's.
    given: Vec<Column>,
    sources: Vec<Option<usize>>,
}

pub(crate) fn write(writing: Writing, mut batches: Next<Numbered>, output: &mut Output) -> Result<()> {
    let (shape, table) = (Shape::of(&writing)?, Arc::new(writing.table));
    let mut old = table.files.first().map(|_| Loading::start(&table, shape.columns.clone())).transpose()?;
    let mut items: Next<Item> = Box::new(move || {
        if let Some(loaded) = old.as_mut().map(Scan::wait).transpose()?.flatten() {
            return Ok(Some(((loaded.batch, 0), true)));
        }
        old = None;
        Ok(batches()?.map(|batch| (batch, false)))
    });
    let mut types: Vec<Type> = shape.columns.iter().map(|column| column.ty).collect();
    if types.contains(&Type::Numeric) {
        items = measure(&shape, items, &mut types, output)?;
    }
    let fields = shape.columns.iter().zip(types).map(|(column, ty)| {
        let unfit = || {
            malformed("its numbers have more digits than the 76 of Parquet's widest decimal").in_column(&column.name)
        };
        Ok(Field::new(&column.name, arrow_type(ty).ok_or_else(unfit)?, true))
    });
    let (schema, failed) = (Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)), output.failure());
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES);
    let opened = parquet_schema(&schema, &shape.columns)
        .and_then(|root| SerializedFileWriter::new(output, root, properties.build().into()));
    let mut file = opened.map_err(|error| failed(&error))?;

    let factory = ArrowRowGroupWriterFactory::try_new(&file, schema.clone()).map_err(|error| failed(&error))?;
    let mut groups = Scan::start(threads(), in_groups(items), move |group: Vec<Item>| {
        let mut writers = factory.create_column_writers(0).map_err(malformed)?;
        for item in group {
            let rows = shape.rows(&item)?;
            for (position, (field, writer)) in schema.fields().iter().zip(&mut writers).enumerate() {
                let array = shape.array(&item, &rows, position, field.data_type())?;
                compute_leaves(field, &array).and_then(|leaves| writer.write(&leaves[0])).map_err(malformed)?;
            }
        }
        writers.into_iter().map(|writer| writer.close().map_err(malformed)).collect::<Result<Vec<_>>>()
    });
    while let Some(chunks) = groups.wait()? {
        let written = file.next_row_group().and_then(|mut group| {
            chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group)).and_then(|()| group.close())
        });
        written.map_err(|error| failed(&error))?;
    }
    file.close().map(drop).map_err(|error| failed(&error))
}

fn in_groups(mut items: Next<Item>) -> Next<Vec<Item>> {
    let mut is_over = false;
    Box::new(move || {
        let (mut group, mut bytes) = (Vec::new(), 0);
        while !is_over && bytes < GROUP_BYTES {
            let item = items()?;
            (is_over, bytes) = (item.is_none(), bytes + item.as_ref().map_or(0, |((batch, _), _)| batch.bytes()));
            group.extend(item);
        }
        Ok((!group.is_empty()).then_some(group))
    })
}

/// A decimal of Parquet has one scale, which is known only once all values are. Until then they wait in a scratch file.
fn measure(shape: &Shape, items: Next<Item>, types: &mut [Type], output: &Output) -> Result<Next<Item>> {
    let open: Vec<usize> = (0..types.len()).filter(|position| types[*position] == Type::Numeric).collect();
    let (shape, positions, failed) = (shape.clone(), open.clone(), output.failure());
    let mut scan = Scan::start(threads(), items, move |item: Item| {
        let rows = shape.rows(&item)?;
        let extent = |position: &usize| {
            let cells = (0..rows.len()).map(|row| digits(shape.cell(&item, &rows, row, *position)));
            cells.fold((0, 0), |most, own| (most.0.max(own.0), most.1.max(own.1)))
        };
        Ok((positions.iter().map(extent).collect::<Vec<_>>(), item))
    });
    let mut scratch = tempfile::tempfile_in(&output.folder).map_err(|error| failed(&error))?;
    let (mut most, mut waiting) = (vec![(0, 0); open.len()], Vec::new());
    while let Some((extents, ((batch, first_row), is_old))) = scan.wait()? {
        most.iter_mut().zip(extents).for_each(|(most, own)| *most = (own.0.max(most.0), own.1.max(most.1)));
        scratch.write_all(batch.ipc()).map_err(|error| failed(&error))?;
        waiting.push((batch.bytes(), batch.count(), first_row, is_old));
    }
    for (position, (whole, scale)) in open.into_iter().zip(most) {
        let precision = PRECISIONS.into_iter().find(|precision| usize::from(*precision) >= whole + scale);
        types[position] = precision.map_or(Type::Numeric, |precision| Type::Decimal { precision, scale: scale as i16 });
    }
    scratch.rewind().map_err(|error| failed(&error))?;
    let mut waiting = waiting.into_iter();
    Ok(Box::new(move || {
        let Some((length, count, first_row, is_old)) = waiting.next() else { return Ok(None) };
        let mut ipc = vec![0; length];
        scratch.read_exact(&mut ipc).map_err(|error| failed(&error))?;
        Ok(Some(((Batch::from_ipc(ipc, count), first_row), is_old)))
    }))
}

/// Before the point and after it.
#[inline(always)]
fn digits(cell: Cell<'_>) -> (usize, usize) {
    let length = |integer: i64| integer.unsigned_abs().checked_ilog10().map_or(0, |log| log as usize + 1);
    match cell {
        Cell::Integer(integer) => (length(integer), 0),
        Cell::Decimal { unscaled, scale } => (length(unscaled).saturating_sub(scale.into()), scale.into()),
        Cell::Numeric(text) => {
            let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
            (whole.trim_start_matches(['-', '0']).len(), fraction.len())
        }
        _ => (0, 0),
    }
}

impl Shape {
    fn of(writing: &Writing) -> Result<Self> {
        let (mut columns, mut given) = (writing.table.columns.clone(), writing.given.clone());
        if let Some(nested) = columns.iter().find(|column| column.facts.has(NESTED) || column.facts.has(INT96)) {
            return Err(malformed("rows cannot be added to a Parquet file with a nested column, or one of INT96")
                .in_column(&nested.name));
        }
        for (column, slot) in columns.iter_mut().zip(&writing.slots) {
            column.ty = match (column.ty, slot.column.ty) {
                (Type::Decimal { .. }, Type::Numeric) => Type::Numeric,
                (Type::Any, _) => Type::TEXT,
                (own, _) => own,
            };
            slot.source.into_iter().for_each(|source| given[source].ty = column.ty);
        }
        Ok(Self { columns, given, sources: writing.slots.iter().map(|slot| slot.source).collect() })
    }

    fn rows(&self, (batch, is_old): &Item) -> Result<Rows> {
        crate::write::rows(batch, if *is_old { &self.columns } else { &self.given })
    }

    #[inline(always)]
    fn cell<'r>(&self, (_, is_old): &Item, rows: &'r Rows, row: usize, position: usize) -> Cell<'r> {
        let source = if *is_old { Some(position) } else { self.sources[position] };
        if let Some(source) = source { rows.cell(row, source) } else { Cell::Null }
    }

    fn array(&self, item: &Item, rows: &Rows, position: usize, arrow: &DataType) -> Result<ArrayRef> {
        const UNFIT: Misfit = "Parquet's type for it has no such value";
        let column = &self.columns[position];
        macro_rules! values {
            ($($cell:pat => $value:expr),*) => {{
                let mut values = Vec::with_capacity(rows.len());
                for row in 0..rows.len() {
                    let cell = self.cell(item, rows, row, position);
                    let value = match cell {
                        Cell::Null if column.nullable => Ok(None),
                        Cell::Null => Err("the column is NOT NULL"),
                        $($cell => $value.map(Some).ok_or(UNFIT),)*
                        #[allow(unreachable_patterns)]
                        _ => Err(UNFIT),
                    };
                    values.push(value.map_err(|why| Error::refused(cell, column, why).in_row(item.0.1 + row as u64))?);
                }
                values
            }};
        }
        Ok(match *arrow {
            DataType::Boolean => Arc::new(BooleanArray::from(values!(Cell::Boolean(truth) => Some(truth)))),
            DataType::Int16 => {
                Arc::new(Int16Array::from(values!(Cell::Integer(integer) => i16::try_from(integer).ok())))
            }
            DataType::Int32 => {
                Arc::new(Int32Array::from(values!(Cell::Integer(integer) => i32::try_from(integer).ok())))
            }
            DataType::Int64 => Arc::new(Int64Array::from(values!(Cell::Integer(integer) => Some(integer)))),
            DataType::Float32 => Arc::new(Float32Array::from(values!(Cell::Real(real) => Some(real)))),
            DataType::Float64 => Arc::new(Float64Array::from(values!(Cell::Double(double) => Some(double)))),
            DataType::Decimal64(_, scale) => {
                let values =
                    values!(cell => unscaled(cell, scale).and_then(|wide| i64::try_from(wide.to_i128()?).ok()));
                Arc::new(Decimal64Array::from(values).with_data_type(arrow.clone()))
            }
            DataType::Decimal128(_, scale) => Arc::new(
                Decimal128Array::from(values!(cell => unscaled(cell, scale).and_then(i256::to_i128)))
                    .with_data_type(arrow.clone()),
            ),
            DataType::Decimal256(_, scale) => {
                Arc::new(Decimal256Array::from(values!(cell => unscaled(cell, scale))).with_data_type(arrow.clone()))
            }
            DataType::Binary => Arc::new(BinaryArray::from(values!(Cell::Binary(bytes) => Some(bytes)))),
            DataType::FixedSizeBinary(length) => {
                let values = values!(Cell::Text(text) => uuid::Uuid::try_parse(text).ok().map(uuid::Uuid::into_bytes));
                Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(values.into_iter(), length)?)
            }
            DataType::Date32 => Arc::new(Date32Array::from(values!(Cell::Date(days) => Some(days)))),
            DataType::Time64(_) => Arc::new(Time64MicrosecondArray::from(values!(Cell::Time(micros) => Some(micros)))),
            DataType::Timestamp(..) => {
                let values = values!(Cell::Timestamp(micros) | Cell::Instant(micros) => Some(micros));
                Arc::new(TimestampMicrosecondArray::from(values).with_data_type(arrow.clone()))
            }
            _ => Arc::new(StringArray::from(values!(Cell::Text(text) => Some(text)))),
        })
    }
}

/// The value has no more places than `scale`, bar zeros.
#[inline(always)]
fn unscaled(cell: Cell<'_>, scale: i8) -> Option<i256> {
    let (digits, own) = match cell {
        Cell::Integer(integer) => (i256::from(integer), 0),
        Cell::Decimal { unscaled, scale } => (i256::from(unscaled), scale.into()),
        Cell::Numeric(text) => (i256::from_string(&text.replace('.', ""))?, digits(cell).1),
        _ => return None,
    };
    match u32::try_from((scale as usize).checked_sub(own)?).ok()? {
        0 => Some(digits),
        zeros @ ..=18
            if let Some(short) = digits.to_i128().and_then(|digits| digits.checked_mul(10i64.pow(zeros).into())) =>
        {
            Some(i256::from_i128(short))
        }
        zeros => digits.checked_mul(i256::from(10).checked_pow(zeros)?),
    }
}

fn arrow_type(ty: Type) -> Option<DataType> {
    Some(match ty {
        Type::Boolean => DataType::Boolean,
        Type::SmallInt => DataType::Int16,
        Type::Integer => DataType::Int32,
        Type::BigInt => DataType::Int64,
        Type::Decimal { precision, scale } => {
            let places = i8::try_from(scale.max(0)).ok()?;
            let digits = u8::try_from((i32::from(precision) - i32::from(scale)).max(0) + i32::from(places)).ok()?;
            let widths = [DataType::Decimal64, DataType::Decimal128, DataType::Decimal256];
            widths[PRECISIONS.iter().position(|most| u16::from(digits) <= *most)?](digits, places)
        }
        Type::Numeric => return None,
        Type::Real => DataType::Float32,
        Type::Double => DataType::Float64,
        Type::Binary => DataType::Binary,
        Type::Uuid => DataType::FixedSizeBinary(16),
        Type::Date => DataType::Date32,
        Type::Time { .. } => DataType::Time64(TimeUnit::Microsecond),
        Type::Timestamp { .. } => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::TimestampTz { .. } => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        Type::Text { .. } | Type::Json | Type::Other | Type::Any => DataType::Utf8,
    })
}

/// As Arrow's types give it, and with the two that Arrow lacks.
fn parquet_schema(schema: &Schema, columns: &[Column]) -> parquet::errors::Result<Arc<Node>> {
    let plain = ArrowSchemaConverter::new().convert(schema)?;
    let fields = plain.root_schema().get_fields().iter().zip(columns).map(|(field, column)| {
        let (physical, logical, length) = match column.ty {
            Type::Uuid => (Physical::FIXED_LEN_BYTE_ARRAY, LogicalType::Uuid, 16),
            Type::Json => (Physical::BYTE_ARRAY, LogicalType::Json, -1),
            _ => return Ok(field.clone()),
        };
        let node = Node::primitive_type_builder(field.name(), physical).with_repetition(Repetition::OPTIONAL);
        node.with_logical_type(Some(logical)).with_length(length).build().map(Arc::new)
    });
    Node::group_type_builder("schema").with_fields(fields.collect::<Result<_, _>>()?).build().map(Arc::new)
}
