//! Turns a table's chunks into batches of the columns and types that the caller wants.

use std::sync::{Arc, Mutex, PoisonError};

use eltra_connector::{Batch, BatchBuilder, Cell, ColumnBuilder, Error, Result, RowSink, Tally};
use eltra_sql::Column;

use crate::column::{ColumnReader, Rest, Stop};
use crate::delimited::Chunk;
use crate::fields::Fields;
use crate::scan::{Chunks, Scan};
use crate::table::{FILE_COLUMN, FileTable, LINE_COLUMN};

pub(crate) async fn load(table: Arc<FileTable>, wanted: Vec<Column>, sink: &mut dyn RowSink) -> Result<Tally> {
    let (load, total) = (Load::new(table.clone(), wanted)?, table.bytes());
    let mut scan = Scan::start(table, move |chunk| Ok((load.batch(chunk)?, chunk.bytes.len())));
    let (mut tally, mut done) = (Tally::default(), 0);
    while let Some(((mut batch, filtered), bytes)) = scan.next().await? {
        done += bytes;
        tally.rows += batch.count();
        tally.filtered += filtered;
        batch.progress = Some((done as f32 / total as f32).min(1.0));
        sink.send(batch).await?;
    }
    Ok(tally)
}

struct Load {
    wanted: Vec<Column>,
    outputs: Vec<Output>,
    /// A second pass that runs ahead of the load, only as far as it takes to settle a spelling.
    scout: Mutex<Chunks>,
}

enum Output {
    /// With its position among the table's columns.
    Field(usize, ColumnReader),
    File,
    Line,
}

impl Load {
    fn new(table: Arc<FileTable>, wanted: Vec<Column>) -> Result<Self> {
        let outputs = wanted.iter().map(|wanted| match (table.position(&wanted.name), wanted.name.as_str()) {
            (Ok(position), _) => {
                let column = &table.columns[position];
                let ty = if table.modelled { column.ty } else { wanted.ty };
                Ok(Output::Field(position, ColumnReader::new(column, ty, wanted.ty, &table.options)?))
            }
            (_, FILE_COLUMN) => Ok(Output::File),
            (_, LINE_COLUMN) => Ok(Output::Line),
            (Err(missing), _) => Err(missing),
        });
        let outputs = outputs.collect::<Result<_>>()?;
        Ok(Self { scout: Mutex::new(Chunks::new(table)), wanted, outputs })
    }

    /// Also gives the count of records that held no row.
    fn batch(&self, chunk: &Chunk) -> Result<(Batch, u64)> {
        let fields = chunk.fields()?;
        let mut batch = BatchBuilder::with_capacity(&self.wanted, fields.len());
        let columns = self.outputs.iter().zip(batch.columns()).zip(&self.wanted);
        let faults = columns.filter_map(|((output, builder), wanted)| {
            self.fill(output, chunk, &fields, builder).err().map(|(row, error)| (row, error, wanted))
        });
        match faults.min_by_key(|(row, ..)| *row) {
            None => Ok((batch.finish()?, fields.filtered)),
            Some((_, error, _)) if error.place.is_some() => Err(error),
            Some((row, error, wanted)) => Err(error
                .in_column(&wanted.name)
                .at(chunk.source.file.place(fields.lines().nth(row).unwrap_or_default()))),
        }
    }

    fn fill(
        &self,
        output: &Output,
        chunk: &Chunk,
        fields: &Fields<'_>,
        builder: &mut ColumnBuilder,
    ) -> Result<(), (usize, Error)> {
        let Output::Field(position, reader) = output else {
            return fields.lines().enumerate().try_for_each(|(row, line)| {
                let cell = if let Output::File = output {
                    Cell::Text(&chunk.source.file.name)
                } else {
                    Cell::Integer(line as i64)
                };
                builder.push(cell).map_err(|error| (row, error))
            });
        };
        let mut done = 0;
        loop {
            match reader.read(Rest { of: fields, field: chunk.source.fields[*position], from: done }, builder) {
                Ok(()) => return Ok(()),
                Err((row, text, Stop::Refused(error))) => return Err((row, with_null_hint(error, text))),
                Err((row, text, Stop::Ambiguous)) => {
                    let delimiter = &chunk.source.layout.dialect.delimiter;
                    self.settle(reader)
                        .and_then(|()| reader.break_tie(text, delimiter))
                        .map_err(|error| (row, error))?;
                    done = row;
                }
            }
        }
    }

    /// Looks ahead until `reader` has one reading left, or the files end. Every column learns on the way, so the files
    /// are scouted at most once.
    fn settle(&self, reader: &ColumnReader) -> Result<()> {
        let mut scout = self.scout.lock().unwrap_or_else(PoisonError::into_inner);
        while !reader.is_settled()
            && let Some(chunk) = scout.next()?
        {
            let fields = chunk.fields()?;
            for output in &self.outputs {
                if let Output::Field(position, reader) = output {
                    let texts = fields.column(chunk.source.fields[*position]).flatten();
                    texts.take_while(|_| !reader.is_settled()).for_each(|text| reader.observe(text));
                }
            }
        }
        Ok(())
    }
}

fn with_null_hint(error: Error, text: &str) -> Error {
    const WORDS_FOR_NOTHING: [&str; 7] = ["null", "\\N", "na", "n/a", "#n/a", "none", "-"];
    match WORDS_FOR_NOTHING.iter().any(|word| word.eq_ignore_ascii_case(text)) {
        true => error.with_fix(format!("if it stands for no value, set `null = '{text}'` in the file's model")),
        false => error,
    }
}
