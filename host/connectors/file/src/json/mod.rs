//! JSON Lines, and documents with a list of rows somewhere in them.
//!
//! [`split`] finds the records, and each core then takes its own apart with [`walk`]. Values stay the text that they
//! were, so a number keeps all its digits.

mod pick;
mod split;
mod walk;
mod write;

use std::collections::HashSet;
use std::sync::Arc;

use eltra_connector::Result;

use self::pick::Picker;
use self::split::Piece;
pub(crate) use self::write::encoder;
use crate::folder::DataFile;
use crate::format::{MOST_COLUMNS, Survey, malformed, too_wide};
use crate::path;
use crate::read::{Parse, Reader, Scan, threads};
use crate::table::FileTable;

/// A path with no `/` on its way down may have dots between its steps, as in JSONPath.
fn with_slashes(path: &str) -> String {
    let plain = path.trim().trim_start_matches('$').replace("[*]", "").replace("[]", "");
    let (up, down) = plain.split_at(plain.len() - plain.trim_start_matches("../").len());
    if down.contains('/') || down == ".." {
        plain
    } else {
        [up, &down.trim_start_matches('.').replace('.', "/")].concat()
    }
}

fn steps(table: &FileTable) -> Vec<String> {
    path::steps(&with_slashes(table.options.path.as_deref().unwrap_or_default()))
}

/// Every name that any row has, in the order in which they first come.
pub(crate) fn survey(table: &FileTable) -> Result<Survey> {
    let (steps, mut names, mut known) = (Arc::new(steps(table)), Vec::new(), HashSet::new());
    for file in &table.files {
        let (steps, pieces) = (steps.clone(), split::pieces(table, file, &steps)?);
        let mut scan = Scan::start(threads(), pieces, move |piece: Piece| Ok(names_in(&piece, &steps)));
        while let Some(more) = scan.wait()? {
            names.extend(more.into_iter().filter(|name| known.insert(name.clone())));
            if names.len() > MOST_COLUMNS {
                return Err(too_wide());
            }
        }
        if names.is_empty() {
            // If that is because no record can be read, this says why.
            let rejects = open(table, file)?()?.map(|parse| parse()).transpose()?.map(|records| records.rejects);
            rejects.into_iter().flatten().next().map_or(Ok(()), |first| Err(first.error.at(file.place(first.line))))?;
        }
    }
    Ok(Survey::of_names(names))
}

fn names_in(piece: &Piece, steps: &[String]) -> Vec<String> {
    let (mut names, mut known) = (Vec::<String>::new(), HashSet::new());
    for (range, _, passed) in piece.records(&piece.bytes) {
        let (record, before) = (str::from_utf8(&piece.bytes[range]).unwrap_or_default(), names.len());
        let walked = walk::rows(record, &steps[passed..], &mut |up, row| {
            let mut expected = 0;
            walk::members(if up == 0 { row } else { "{}" }, |name, _| {
                // Rows mostly have the same names in the same order.
                if names.get(expected).is_none_or(|usual| usual != name) && !known.contains(name) {
                    known.insert(name.to_owned());
                    names.push(name.into());
                }
                expected += 1;
                Ok(())
            })
        });
        // The read will reject it.
        if walked.is_err() {
            names.drain(before..).for_each(|name| _ = known.remove(&name));
        }
    }
    names
}

pub(crate) fn open(table: &FileTable, file: &DataFile) -> Result<Reader> {
    let picker = Arc::new(Picker::new(table, steps(table))?);
    check_path(table, file, &picker)?;
    let mut pieces = split::pieces(table, file, picker.streamed_steps())?;
    Ok(Box::new(move || {
        let picker = picker.clone();
        Ok(pieces()?.map(|piece| Box::new(move || Ok(picker.parse(piece))) as Parse))
    }))
}

/// Some records may lack the first step that is taken within a record, but if all do, the path is wrong.
fn check_path(table: &FileTable, file: &DataFile, picker: &Picker) -> Result<()> {
    let (steps, mut lacked) = (steps(table), None);
    let mut pieces =
        if steps.is_empty() { return Ok(()) } else { split::pieces(table, file, picker.streamed_steps())? };
    while let Some(piece) = pieces()? {
        for (range, _, passed) in piece.records(&piece.bytes) {
            let (Some(step), mut is_met) = (steps.get(passed), false) else { return Ok(()) };
            let record = str::from_utf8(&piece.bytes[range]).unwrap_or_default();
            let walked = walk::rows(record, &[], &mut |_, object| {
                walk::members(object, |name, _| {
                    is_met |= name.eq_ignore_ascii_case(step);
                    Ok(())
                })
            });
            if is_met {
                return Ok(());
            }
            lacked = lacked.or(walked.ok().map(|()| step));
        }
    }
    lacked.map_or(Ok(()), |step| {
        Err(malformed(format!("the `path` leads to `{step}`, and no object has that")).at(&file.shown))
    })
}
