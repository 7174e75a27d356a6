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

    /// One field of every record. `None` is NULL.
    #[inline(always)]
    pub(crate) fn column(&self, field: usize) -> impl Iterator<Item = Option<&str>> {
        self.spans.chunks_exact(self.width).map(move |record| {
            let (start, end) = (record[field].start as usize, record[field].end as usize);
            match end.checked_sub(self.text.len() + 1) {
                None => Some(&self.text[start..end]),
                Some(_) if record[field] == Span::NULL => None,
                Some(_) => Some(&self.rewritten[start - self.text.len()..end - self.text.len()]),
            }
        })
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
