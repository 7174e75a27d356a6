//! Some records of a file, as text.

/// Where a field's text is. Past the end of the chunk, it is in the text that had to be rewritten.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    pub(crate) const NULL: Self = Self { start: u32::MAX, end: u32::MAX };
}

pub(crate) struct Fields<'a> {
    pub(crate) text: &'a str,
    /// The fields that held doubled quotes, without them.
    pub(crate) rewritten: String,
    /// Record after record, `width` to each.
    pub(crate) spans: Vec<Span>,
    pub(crate) width: usize,
    /// Where each record starts in `text`.
    pub(crate) starts: Vec<u32>,
    /// Records that held no row.
    pub(crate) filtered: u64,
    pub(crate) first_line: u64,
    pub(crate) line_end: u8,
}

impl Fields<'_> {
    pub(crate) fn len(&self) -> usize {
        self.starts.len()
    }

    /// `None` is NULL.
    #[inline(always)]
    pub(crate) fn get(&self, row: usize, field: usize) -> Option<&str> {
        let span = self.spans[row * self.width + field];
        let (start, end, length) = (span.start as usize, span.end as usize, self.text.len());
        match span {
            _ if end <= length => Some(&self.text[start..end]),
            Span::NULL => None,
            _ => Some(&self.rewritten[start - length..end - length]),
        }
    }

    /// One field of every record.
    #[inline(always)]
    pub(crate) fn column(&self, field: usize) -> impl Iterator<Item = Option<&str>> {
        (0..self.len()).map(move |row| self.get(row, field))
    }

    /// The line on which each record starts.
    pub(crate) fn lines(&self) -> impl Iterator<Item = u64> {
        self.starts.iter().scan((0, self.first_line), |(counted, line), &start| {
            *line += count_lines(&self.text.as_bytes()[*counted..start as usize], self.line_end);
            *counted = start as usize;
            Some(*line)
        })
    }
}

pub(crate) fn count_lines(bytes: &[u8], line_end: u8) -> u64 {
    memchr::memchr_iter(line_end, bytes).count() as u64
}
