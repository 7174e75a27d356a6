//! Rows in columns, for people.

use console::measure_text_width;

use super::visible;

/// A longer value is shown whole, and pushes the rest of its row along.
const WIDEST_COLUMN: usize = 60;

/// The first rows set the widths, so that any number can follow without being held.
pub(crate) struct Table {
    heading: Option<Vec<String>>,
    widths: Vec<usize>,
}

impl Table {
    pub(crate) fn new(heading: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { heading: Some(heading.into_iter().map(Into::into).collect()), widths: Vec::new() }
    }

    /// The lines for these rows, under the heading if they are the first.
    pub(crate) fn lines(&mut self, rows: impl IntoIterator<Item = Vec<String>>) -> String {
        let shown = |row: Vec<String>| row.iter().map(|value| visible(value)).collect::<Vec<_>>();
        let is_first = self.heading.is_some();
        let mut rows: Vec<Vec<String>> = self.heading.take().into_iter().chain(rows).map(shown).collect();
        if is_first {
            let width = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
            self.widths = (0..rows[0].len()).map(|column| width(column).min(WIDEST_COLUMN)).collect();
            rows.insert(1, self.widths.iter().map(|width| "-".repeat(*width)).collect());
        }
        let line = |row: &Vec<String>| {
            let padded = row
                .iter()
                .zip(&self.widths)
                .map(|(value, width)| console::pad_str(value, *width, console::Alignment::Left, None));
            padded.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
        };
        rows.iter().map(line).collect()
    }
}
