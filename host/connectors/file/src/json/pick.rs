//! Picks the values of a table's columns out of its records.

use std::collections::HashMap;

use eltra_connector::Result;

use super::split::Piece;
use super::{walk, with_slashes};
use crate::format::malformed;
use crate::options::option;
use crate::path::Route;
use crate::read::{Kind, Records, Span};
use crate::spelling::Mark;
use crate::table::FileTable;

pub(super) struct Picker {
    steps: Vec<String>,
    /// For a row, and for each level above it that a column reaches into.
    levels: Vec<Level>,
    width: usize,
    null: Option<String>,
    /// Whether a name also finds one that differs in case.
    ignores_case: bool,
}

#[derive(Default)]
struct Level {
    columns: Vec<usize>,
    wanted: Wanted,
}

/// What is wanted of one value.
#[derive(Default)]
struct Wanted {
    /// The columns that take it whole.
    columns: Vec<usize>,
    members: Vec<(String, Wanted)>,
    positions: HashMap<String, usize>,
}

/// The fields so far of the row at hand, in a piece's text.
struct Row<'a> {
    text: &'a str,
    /// `None` until the value is met.
    fields: Vec<Option<(Span, Kind)>>,
    rewritten: String,
}

impl Picker {
    pub(super) fn new(table: &FileTable, steps: Vec<String>) -> Result<Self> {
        let mut levels = vec![Level::default()];
        for (position, column) in table.columns.iter().enumerate() {
            let Route { up, down } = match option(&column.facts, "path") {
                Some(path) => Route::new(&with_slashes(path), &steps).map_err(|error| error.in_column(&column.name))?,
                None => Route { up: 0, down: vec![column.name.clone()] },
            };
            levels.resize_with(levels.len().max(up + 1), Level::default);
            levels[up].columns.push(position);
            down.into_iter().fold(&mut levels[up].wanted, Wanted::member).columns.push(position);
        }
        let (width, null) = (table.columns.len(), table.options.null.clone());
        Ok(Self { steps, levels, width, null, ignores_case: table.modelled })
    }

    /// Those above all that a column reaches into.
    pub(super) fn streamed_steps(&self) -> &[String] {
        &self.steps[..self.steps.len() + 1 - self.levels.len()]
    }

    pub(super) fn parse(&self, mut piece: Piece) -> Records {
        let mut records = Records::of_text(std::mem::take(&mut piece.bytes), piece.charset, self.width);
        let (text, mut faults) = (std::mem::take(&mut records.text), Vec::new());
        let mut row = Row { text: &text, fields: vec![None; self.width], rewritten: String::new() };
        for (range, mut line, passed) in piece.records(text.as_bytes()) {
            let (before, first_line, mut counted) = (records.len(), line, range.start);
            let walked = walk::rows(&text[range.clone()], &self.steps[passed..], &mut |up, value| {
                let Some(level) = self.levels.get(up) else { return Ok(()) };
                level.columns.iter().for_each(|column| row.fields[*column] = None);
                if up == 0
                    && value != "null"
                    && level.wanted.columns.is_empty()
                    && (self.width == 0 || !value.starts_with('{'))
                {
                    walk::members(value, |_, _| Ok(()))?;
                }
                self.pick(&level.wanted, value, &mut row)?;
                if up == 0 {
                    let span = row.span(value);
                    line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..span.start as usize]).count() as u64;
                    counted = span.start as usize;
                    let fields = row.fields.iter().map(|field| field.unwrap_or((Span::NULL, Kind::Bare)));
                    records.spans.extend(fields.clone().map(|(span, _)| span));
                    records.kinds.extend(fields.map(|(_, kind)| kind));
                    records.end_record(line, span);
                }
                Ok(())
            });
            if let Err(error) = walked {
                records.origins.truncate(before);
                records.spans.truncate(before * self.width);
                records.kinds.truncate(before * self.width);
                faults.push((first_line, Span::of(range), error));
            }
        }
        let rewritten = row.rewritten;
        (records.text, records.is_json, records.usual_mark) = (text, true, Some(Mark::Point));
        records.rejects = faults.into_iter().map(|(line, span, error)| records.reject(line, span, error)).collect();
        records.finish(&rewritten)
    }

    fn pick<'a>(&self, wanted: &Wanted, value: &'a str, row: &mut Row<'a>) -> Result<()> {
        if !wanted.columns.is_empty() {
            let field = row.field(value, self.null.as_deref())?;
            for column in &wanted.columns {
                if row.fields[*column].replace(field).is_some() {
                    return Err(malformed(
                        "an object has two members of one name, or of names that differ only in case",
                    ));
                }
            }
        }
        if wanted.members.is_empty() || value == "null" {
            return Ok(());
        }
        let mut expected = 0;
        walk::members(value, |name, inner| {
            let in_any_case =
                || wanted.members.iter().position(|(own, _)| self.ignores_case && own.eq_ignore_ascii_case(name));
            let position = match wanted.members.get(expected) {
                Some((usual, _)) if usual == name => Some(expected),
                _ => wanted.positions.get(name).copied().or_else(in_any_case),
            };
            let Some(position) = position else { return Ok(()) };
            expected = position + 1;
            self.pick(&wanted.members[position].1, inner, row)
        })
    }
}

impl Wanted {
    fn member(&mut self, name: String) -> &mut Self {
        let position = *self.positions.entry(name.clone()).or_insert(self.members.len());
        if position == self.members.len() {
            self.members.push((name, Self::default()));
        }
        &mut self.members[position].1
    }
}

impl<'a> Row<'a> {
    #[inline(always)]
    fn span(&self, part: &'a str) -> Span {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        Span::of(start..start + part.len())
    }

    #[inline(always)]
    fn field(&mut self, value: &'a str, null: Option<&str>) -> Result<(Span, Kind)> {
        Ok(match value.as_bytes() {
            b"null" => (Span::NULL, Kind::Bare),
            [b'"', inner @ .., b'"'] if null.is_some_and(|null| null.as_bytes() == inner) => (Span::NULL, Kind::Bare),
            [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => (self.span(&value[1..value.len() - 1]), Kind::Text),
            [b'"', ..] => {
                let start = self.text.len() + self.rewritten.len();
                self.rewritten += &walk::unescaped(value)?;
                (Span::of(start..self.text.len() + self.rewritten.len()), Kind::Text)
            }
            [b'[' | b'{', ..] => (self.span(value), Kind::Json),
            _ => (self.span(value), Kind::Literal),
        })
    }
}
