//! Turns a table's records into batches of the columns and types that the caller wants.

use std::sync::{Arc, Mutex, PoisonError};

use eltra_connector::{Batch, BatchBuilder, Cell, ColumnBuilder, Error, Result, RowSink, Tally};
use eltra_sql::Column;

use super::column::{ColumnReader, Rest, Stop};
use super::records::Reject;
use super::rejects::Rejects;
use super::scan::{Chunk, Scan, chunks};
use super::{Kind, Next, Records};
use crate::folder::DataFile;
use crate::table::{FILE_COLUMN, FileTable, LINE_COLUMN};

pub(crate) async fn load(
    table: Arc<FileTable>,
    wanted: Vec<Column>,
    keeps_rejects: bool,
    sink: &mut dyn RowSink,
) -> Result<Tally> {
    let mut rejects = (keeps_rejects && table.options.rejects).then(|| Rejects::new(&table)).transpose()?;
    let (mut scan, mut tally) = (Loading::start(&table, wanted)?, Tally::default());
    while let Some(Loading { batch, file, filtered, rejected }) = scan.next().await? {
        tally.rows += batch.count();
        tally.filtered += filtered;
        tally.rejected += rejected.len() as u64;
        rejects.as_mut().map_or(Ok(()), |rejects| rejects.add(&file, rejected))?;
        sink.send(batch).await?;
    }
    rejects.map_or(Ok(()), |rejects| rejects.publish(&table.files)).map(|()| tally)
}

/// What a chunk has come to.
pub(crate) struct Loading {
    pub(crate) batch: Batch,
    file: Arc<DataFile>,
    filtered: u64,
    rejected: Vec<Reject>,
}

impl Loading {
    pub(crate) fn start(table: &Arc<FileTable>, wanted: Vec<Column>) -> Result<Scan<Self>> {
        let (load, positions) = Load::new(table, wanted)?;
        Ok(Scan::of(table, positions, move |chunk| load.chunk(chunk)))
    }
}

struct Load {
    wanted: Vec<Column>,
    outputs: Vec<Output>,
    may_reject: bool,
    /// A second pass that runs ahead of the load, only as far as it takes to settle a spelling.
    scout: Mutex<Next<Chunk>>,
}

enum Output {
    /// With its position among the table's columns.
    Field(usize, ColumnReader),
    File,
    Line,
}

impl Load {
    /// Also gives the positions of the table's columns that it reads.
    fn new(table: &Arc<FileTable>, wanted: Vec<Column>) -> Result<(Self, Vec<usize>)> {
        let mut positions = Vec::new();
        let outputs = wanted.iter().map(|wanted| match (table.position(&wanted.name), wanted.name.as_str()) {
            (Ok(position), _) => {
                let column = &table.columns[position];
                let ty = if table.modelled { column.ty } else { wanted.ty };
                positions.push(position);
                Ok(Output::Field(position, ColumnReader::new(column, ty, wanted.ty, &table.options)?))
            }
            (_, FILE_COLUMN) => Ok(Output::File),
            (_, LINE_COLUMN) => Ok(Output::Line),
            (Err(missing), _) => Err(missing),
        });
        let outputs = outputs.collect::<Result<_>>()?;
        let scout = Mutex::new(chunks(table.clone(), positions.clone()));
        Ok((Self { scout, wanted, outputs, may_reject: table.options.rejects }, positions))
    }

    fn chunk(&self, chunk: Chunk) -> Result<Loading> {
        let (file, progress) = (chunk.file.clone(), chunk.progress);
        let mut records = chunk.records()?;
        loop {
            let (mut builder, mut faults) = (BatchBuilder::with_capacity(&self.wanted, records.len()), Vec::new());
            for ((output, builder), wanted) in self.outputs.iter().zip(builder.columns()).zip(&self.wanted) {
                let mut from = 0;
                while let Some((row, error)) = self.fill(output, &file, &records, from, builder)? {
                    faults.push((row, error.in_column(&wanted.name)));
                    from = if self.may_reject { row + 1 } else { records.len() };
                }
            }
            match faults.iter().min_by_key(|(row, _)| *row) {
                Some((row, error)) if !self.may_reject => {
                    return Err(error.clone().at(file.place(records.origins[*row].line)));
                }
                // The other columns hold values of these rows, so the batch is built again without them.
                Some(_) => records.reject_rows(faults),
                None => {
                    let mut batch = builder.finish()?;
                    batch.progress = Some(progress);
                    records.rejects.sort_by_key(|reject| reject.line);
                    return Ok(Loading { batch, file, filtered: records.filtered, rejected: records.rejects });
                }
            }
        }
    }

    /// Adds one column of the rows `from` one on, up to the first whose value is refused.
    fn fill(
        &self,
        output: &Output,
        file: &DataFile,
        records: &Records,
        mut from: usize,
        builder: &mut ColumnBuilder,
    ) -> Result<Option<(usize, Error)>> {
        let Output::Field(position, reader) = output else {
            let cell =
                |line: u64| if let Output::File = output { Cell::Text(&file.name) } else { Cell::Integer(line as i64) };
            return Ok(
                (from..records.len()).find_map(|row| Some((row, builder.push(cell(records.origins[row].line)).err()?)))
            );
        };
        loop {
            match reader.read(Rest { of: records, field: records.field_of(*position), from }, builder) {
                Ok(()) => return Ok(None),
                Err((row, text, Stop::Refused(error))) => return Ok(Some((row, with_null_hint(error, text)))),
                Err((row, _, Stop::Conflict(error))) => {
                    return Err(error.in_column(reader.name()).at(file.place(records.origins[row].line)));
                }
                // That is no fault of the row, so it is never rejected.
                Err((row, text, Stop::Ambiguous)) => {
                    self.settle(reader)?;
                    reader
                        .break_tie(text, records.usual_mark)
                        .map_err(|error| error.at(file.place(records.origins[row].line)))?;
                    from = row;
                }
            }
        }
    }

    /// Looks ahead until `reader` has one reading left, or the files end. Every column learns on the way, so the files
    /// are scouted at most once.
    fn settle(&self, reader: &ColumnReader) -> Result<()> {
        let mut scout = self.scout.lock().unwrap_or_else(PoisonError::into_inner);
        while !reader.is_settled()
            && let Some(chunk) = scout()?
        {
            let records = chunk.records()?;
            for output in &self.outputs {
                if let Output::Field(position, reader) = output {
                    let spelt = records.values(*position).filter(|(_, kind)| *kind != Kind::Literal);
                    spelt.take_while(|_| !reader.is_settled()).for_each(|(text, _)| reader.observe(text));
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
