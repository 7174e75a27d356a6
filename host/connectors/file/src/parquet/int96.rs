//! The old timestamps. They are read as microseconds, since as nanoseconds Spark's 9999-12-31 would wrap around.

use std::fs::File;

use parquet::basic::Type as Physical;
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::Int96Type;
use parquet::errors::Result;
use parquet::file::reader::{FileReader, SerializedFileReader};

use super::MOST_BATCH_ROWS;

/// The name of the first of these columns that has a value which that would cut.
pub(super) fn finer_column(file: File, roots: &[usize]) -> Result<Option<String>> {
    let file = SerializedFileReader::new(file)?;
    let schema = file.metadata().file_metadata().schema_descr();
    let is_wanted = |leaf: &usize| {
        schema.column(*leaf).physical_type() == Physical::INT96 && roots.contains(&schema.get_column_root_idx(*leaf))
    };
    for leaf in (0..schema.num_columns()).filter(is_wanted) {
        for group in 0..file.num_row_groups() {
            let mut column = get_typed_column_reader::<Int96Type>(file.get_row_group(group)?.get_column_reader(leaf)?);
            let (mut defined, mut repeated, mut values) = (Vec::new(), Vec::new(), Vec::new());
            while column.read_records(MOST_BATCH_ROWS, Some(&mut defined), Some(&mut repeated), &mut values)?.0 > 0 {
                if values.drain(..).any(|value| value.to_nanos() != value.to_micros().wrapping_mul(1000)) {
                    return Ok(Some(schema.get_column_root(leaf).name().into()));
                }
                defined.clear();
                repeated.clear();
            }
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use parquet::data_type::Int96;
    use parquet::file::writer::SerializedFileWriter;
    use parquet::schema::parser::parse_message_type;

    use super::*;

    #[test]
    fn a_fraction_of_a_microsecond_is_found_in_any_year() {
        const LAST_DAY_OF_9999: u32 = 5_373_484;
        let schema = parse_message_type("message m { required int96 whole; required int96 finer; }").unwrap();
        let file = tempfile::tempfile().unwrap();
        let mut writer = SerializedFileWriter::new(&file, schema.into(), Default::default()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        for nanoseconds in [2000, 2001] {
            let values = [0, nanoseconds].map(|time| Int96::from(vec![time, 0, LAST_DAY_OF_9999]));
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<Int96Type>().write_batch(&values, None, None).unwrap();
            column.close().unwrap();
        }
        group.close().unwrap();
        writer.close().unwrap();
        let finer = |roots: &[usize]| finer_column(file.try_clone().unwrap(), roots).unwrap();
        assert_eq!([finer(&[0]), finer(&[0, 1])], [None, Some("finer".into())]);
    }
}
