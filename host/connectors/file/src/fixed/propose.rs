//! Proposes the columns of a fixed-width file, from the positions that are blank in every line.

use std::ops::Range;

use eltra_connector::Result;

use crate::delimited;
use crate::format::{Format, MOST_COLUMNS, Survey, extension, too_wide};
use crate::header::names;
use crate::options::{invalid, set_option};
use crate::spelling::looks_like_value;
use crate::table::FileTable;
use crate::text::{CHUNK_BYTES, Input, Separator};

/// Whether a file with no stated format has no delimiter, and columns that line up.
pub(crate) fn is_likely(table: &FileTable) -> bool {
    let (file, options) = (&table.files[0], &table.options);
    let is_open = table.format == Format::Delimited && options.format.is_none() && options.delimiter.is_none();
    is_open
        && !matches!(&*extension(&file.name), "csv" | "tsv")
        && !delimited::sniff(table, file, CHUNK_BYTES).is_ok_and(|(_, layout)| layout.names.len() > 1)
        && survey(table).is_ok_and(|survey| survey.columns.len() > 1)
}

/// What the lines have at one position.
#[derive(Clone, Copy, Default)]
struct Tally {
    filled: u64,
    digits: u64,
    letters: u64,
}

pub(crate) fn survey(table: &FileTable) -> Result<Survey> {
    if table.options.counts_bytes || table.options.record_length.is_some() {
        let error = invalid("columns can be proposed only for lines that are counted in characters");
        return Err(error.with_fix("list them in the model, each with `options (width = N)`"));
    }
    let (mut heading, mut tallies, mut header) = (Vec::<Vec<char>>::new(), Vec::<Tally>::new(), 0);
    for file in &table.files {
        let mut input = Input::open(file, table.options.encoding)?;
        input.fill(CHUNK_BYTES)?;
        let end = Separator::of(table.options.record_separator.as_deref(), &input.buffer);
        let start = String::from_utf8_lossy(&input.buffer).into_owned();
        let lines: Vec<&str> = start.split(&end.0).take(table.options.header.unwrap_or(0).max(8)).collect();
        header = table.options.header.unwrap_or_else(|| header_lines(&lines));
        heading = lines.iter().take(header).map(|line| line.trim_end().chars().collect()).collect();
        while let Some((bytes, first_line)) = input.records(CHUNK_BYTES, &end, |bytes| end.last_end(bytes))? {
            let text = String::from_utf8_lossy(&bytes);
            for line in text.split(&end.0).skip((header as u64 + 1).saturating_sub(first_line) as usize) {
                tally(line.trim_end().trim_start_matches(['\n', '\r']), &mut tallies)?;
            }
        }
    }
    let rule = heading.pop_if(|line| is_rule(&String::from_iter(&*line)));
    let titles = heading.pop().unwrap_or_default();
    let fields = fields(&tallies, &titles, rule.as_deref());
    let title = |field: &Range<usize>| titles.iter().skip(field.start).take(field.len()).collect();
    let mut survey = Survey::of_names(names(&fields.iter().map(title).collect::<Vec<_>>(), table)?);
    survey
        .columns
        .iter_mut()
        .zip(fields)
        .for_each(|(column, field)| set_option(&mut column.facts, "width", field.len()));
    set_option(&mut survey.facts, "header", header);
    Ok(survey)
}

/// A report has a line of dashes under its names.
fn is_rule(line: &str) -> bool {
    line.contains("--") && line.trim().chars().all(|letter| matches!(letter, '-' | ' '))
}

/// With no rule, names are told by standing over values, as the first line that has several words.
fn header_lines(lines: &[&str]) -> usize {
    let has_values = |line: &&str| {
        line.split_whitespace()
            .any(|word| looks_like_value(word) || word.starts_with(|first: char| first.is_ascii_digit()))
    };
    let first_row =
        lines.iter().position(has_values).filter(|row| *row == 1 || (*row > 2 && lines[row - 2].trim().is_empty()));
    lines.iter().position(|line| is_rule(line)).map(|rule| rule + 1).or(first_row).unwrap_or(0)
}

fn tally(line: &str, tallies: &mut Vec<Tally>) -> Result<()> {
    for (position, letter) in line.chars().enumerate().filter(|(_, letter)| *letter != ' ') {
        if position >= MOST_COLUMNS * 16 {
            return Err(too_wide());
        }
        tallies.resize(tallies.len().max(position + 1), Tally::default());
        let tally = &mut tallies[position];
        tally.filled += 1;
        tally.digits += u64::from(letter.is_ascii_digit());
        tally.letters += u64::from(letter.is_alphabetic());
    }
    Ok(())
}

/// They leave no gap: a blank goes to the column on its left, unless that on its right is aligned to the right.
fn fields(tallies: &[Tally], titles: &[char], rule: Option<&[char]>) -> Vec<Range<usize>> {
    let at = |position: usize| tallies.get(position).copied().unwrap_or_default();
    let is_titled = |position: usize| rule.unwrap_or(titles).get(position).is_some_and(|letter| *letter != ' ');
    let is_used = |position: usize| at(position).filled > 0 || is_titled(position);
    // A number that is aligned to the right may touch the text after it, as in `  10SALES`.
    let turns = |position: usize| {
        let (left, right) = (at(position - 1), at(position));
        rule.is_none()
            && left.filled > 1
            && left.digits == left.filled
            && right.letters == left.filled
            && right.filled == left.filled
            && !(is_titled(position - 1) && is_titled(position) && titles[position].is_lowercase())
            && at(position + 1).digits == 0
    };
    let length = tallies.len().max(rule.unwrap_or(titles).len());
    let mut runs: Vec<Range<usize>> = Vec::new();
    for position in (0..length).filter(|position| is_used(*position)) {
        match runs.last_mut() {
            Some(run) if run.end == position && !turns(position) => run.end += 1,
            _ => runs.push(position..position + 1),
        }
    }
    // The second word of `NEW YORK`, or of a name, is no column.
    runs.dedup_by(|run, left| {
        let (has_title, has_values) = (run.clone().any(is_titled), run.clone().any(|position| at(position).filled > 0));
        let is_word = if titles.is_empty() {
            at(run.start).letters > 0 && at(run.start).filled < at(left.start).letters
        } else {
            !has_title || (!has_values && rule.is_none())
        };
        let joins = is_word && run.start == left.end + 1;
        left.end = if joins { run.end } else { left.end };
        joins
    });
    let start = |pair: &[Range<usize>]| {
        if at(pair[1].start).filled < at(pair[1].end - 1).filled { pair[0].end } else { pair[1].start }
    };
    let bounds: Vec<usize> =
        [0].into_iter().chain(runs.windows(2).map(start)).chain(runs.last().map(|run| run.end)).collect();
    bounds.windows(2).map(|pair| pair[0]..pair[1]).collect()
}
