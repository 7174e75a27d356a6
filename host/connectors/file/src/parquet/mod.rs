//! Parquet, whose columns have types of their own.

mod int96;
mod write;

use std::sync::Arc;

use arrow_schema::{DataType, Schema, TimeUnit};
use eltra_connector::{Error, Result};
use eltra_sql::{Column, Type, fact};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{LogicalType, Type as Physical};

pub(crate) use self::write::write;
use crate::folder::DataFile;
use crate::format::{MOST_COLUMNS, Survey, malformed, too_wide};
use crate::read::{Reader, Records, Span, parsed};
use crate::table::FileTable;
use crate::text::CHUNK_BYTES;

/// On a column that is a list, a map or a struct, and is read as JSON.
const NESTED: &str = "nested";
/// On a column of the old timestamps.
const INT96: &str = "int96";
const MOST_BATCH_ROWS: usize = 4096;

pub(crate) fn survey(table: &FileTable) -> Result<Survey> {
    Ok(Survey { columns: columns(&metadata(&table.files[0])?)?, ..Survey::default() })
}

pub(crate) fn open(table: &FileTable, file: &DataFile, wanted: &[usize]) -> Result<Reader> {
    let metadata = metadata(file)?;
    let columns = columns(&metadata)?;
    let names: Vec<String> = columns.iter().map(|column| column.name.clone()).collect();
    let fields = table.fields_in(&names, true)?;
    let mut roots: Vec<usize> = wanted.iter().map(|position| fields[*position]).collect();
    roots.sort_unstable();
    roots.dedup();
    if roots.iter().any(|root| columns[*root].facts.has(INT96))
        && let Some(name) = int96::finer_column(file.open()?, &roots).map_err(invalid_parquet)?
    {
        return Err(malformed("it has a time with a fraction of a microsecond").in_column(&name));
    }
    let fields: Arc<[usize]> = fields.iter().map(|field| roots.binary_search(field).unwrap_or(0)).collect();

    let groups = metadata.metadata().row_groups();
    let row_bytes = groups.iter().map(|group| {
        // In a dictionary, a long text is there just once.
        let texts = group
            .columns()
            .iter()
            .filter_map(|column| column.unencoded_byte_array_data_bytes())
            .fold(0, i64::saturating_add);
        group.total_byte_size().max(texts).max(0) / group.num_rows().max(1)
    });
    let row_bytes = row_bytes.max().unwrap_or(0);
    let batch_rows = (CHUNK_BYTES / (row_bytes as usize).max(roots.len() * 8).max(1)).clamp(1, MOST_BATCH_ROWS);
    let (mask, mut left) =
        (ProjectionMask::roots(metadata.parquet_schema(), roots), metadata.metadata().file_metadata().num_rows());
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file.open()?, metadata);
    let (mut batches, mut next_line) =
        (builder.with_projection(mask).with_batch_size(batch_rows).build().map_err(invalid_parquet)?, 1);
    Ok(Box::new(move || {
        let Some(batch) = batches.next().transpose().map_err(invalid_parquet)? else {
            return if left == 0 { Ok(None) } else { Err(invalid_parquet("it does not have the rows that it counts")) };
        };
        let mut records = Records::new(0);
        (records.arrays, records.fields) = ((batch.columns().into(), next_line), Some(fields.clone()));
        (next_line..).take(batch.num_rows()).for_each(|line| records.end_record(line, Span::NULL));
        (next_line, left) = (next_line + batch.num_rows() as u64, left - batch.num_rows() as i64);
        Ok(Some(parsed(records)))
    }))
}

/// Types are those of Parquet's own schema, whatever the writer had in memory.
fn metadata(file: &DataFile) -> Result<ArrowReaderMetadata> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let plain = ArrowReaderMetadata::load(&file.open()?, options).map_err(invalid_parquet)?;
    let roots = plain.parquet_schema().root_schema().get_fields();
    if !roots.iter().any(|root| is_int96(root)) {
        return Ok(plain);
    }
    let fields = plain.schema().fields().iter().zip(roots).map(|(field, root)| match is_int96(root) {
        true => (**field).clone().with_data_type(DataType::Timestamp(TimeUnit::Microsecond, None)),
        false => (**field).clone(),
    });
    let options = ArrowReaderOptions::new().with_schema(Schema::new(fields.collect::<Vec<_>>()).into());
    ArrowReaderMetadata::try_new(plain.metadata().clone(), options).map_err(invalid_parquet)
}

fn is_int96(root: &parquet::schema::types::Type) -> bool {
    root.is_primitive() && root.get_physical_type() == Physical::INT96
}

fn columns(metadata: &ArrowReaderMetadata) -> Result<Vec<Column>> {
    let (fields, roots) = (metadata.schema().fields(), metadata.parquet_schema().root_schema().get_fields());
    if fields.len() > MOST_COLUMNS {
        return Err(too_wide());
    }
    let mut taken = std::collections::HashSet::new();
    if let Some(twin) = fields.iter().find(|field| !taken.insert(field.name())) {
        return Err(malformed(format!("it has two columns named `{}`", twin.name())));
    }
    let columns = fields.iter().zip(roots).map(|(field, root)| {
        let ty = match root.get_basic_info().logical_type_ref() {
            Some(LogicalType::Uuid) => Type::Uuid,
            Some(LogicalType::Json) => Type::Json,
            Some(LogicalType::Enum) => Type::TEXT,
            _ => eltra_connector::arrow::type_of(field.data_type()),
        };
        let mut column = Column::new(field.name(), ty);
        column.facts.flag(INT96, is_int96(root));
        column.facts.flag(NESTED, field.data_type().is_nested());
        column.facts.flag(fact::column::UNTYPED, field.data_type().is_null());
        column
    });
    Ok(columns.collect())
}

fn invalid_parquet(error: impl std::fmt::Display) -> Error {
    malformed(format!("this is not valid Parquet: {}", error.to_string().replace("Parquet error: ", "")))
}
