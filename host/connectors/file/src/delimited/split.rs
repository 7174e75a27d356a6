//! Finds where a file can be cut between two records.

use std::ops::Range;

use memchr::{memchr_iter, memrchr};

use super::Dialect;
use super::tokenize::{Tokenizer, UNCLOSED_QUOTE};

/// The position after the last line end that is not inside quotes. `bytes` starts with a record.
pub(super) fn last_record_end(bytes: &[u8], dialect: &Dialect) -> Option<usize> {
    let &[line_end @ (b'\n' | b'\r')] = dialect.end.0.as_bytes() else { return by_tokenizing(bytes, dialect) };
    let mut end = memrchr(line_end, bytes)?;
    for field in
        dialect.quote.map(|quote| quoted_fields(bytes, quote, line_end, dialect)).unwrap_or_default().iter().rev()
    {
        if field.contains(&end) {
            end = memrchr(line_end, &bytes[..field.start])?;
        }
    }
    Some(end + 1)
}

fn quoted_fields(bytes: &[u8], quote: u8, line_end: u8, dialect: &Dialect) -> Vec<Range<usize>> {
    let (mut fields, mut quotes) = (Vec::new(), memchr_iter(quote, bytes));
    while let Some(open) = quotes.next() {
        let mut before = &bytes[..open];
        while let ([rest @ .., b' '], true) = (before, dialect.padded) {
            before = rest;
        }
        let starts_field = match (before.last(), dialect.delimiter.as_bytes()) {
            (None, _) => true,
            (Some(last), [delimiter]) => last == delimiter || *last == line_end,
            (Some(last), delimiter) => before.ends_with(delimiter) || *last == line_end,
        };
        if starts_field {
            let close = loop {
                match quotes.next() {
                    Some(doubled) if bytes.get(doubled + 1) == Some(&quote) => drop(quotes.next()),
                    close => break close.unwrap_or(bytes.len()),
                }
            };
            fields.push(open..close);
        }
    }
    fields
}

/// Text of several bytes can be told to end a record only from the start.
fn by_tokenizing(bytes: &[u8], dialect: &Dialect) -> Option<usize> {
    let (mut tokenizer, mut spans, mut end) = (Tokenizer::new(bytes, dialect), Vec::new(), None);
    tokenizer.pass_line_breaks();
    while tokenizer.record(&mut spans, None) != Err(UNCLOSED_QUOTE) && !tokenizer.is_done() {
        end = Some(tokenizer.position);
        spans.clear();
    }
    end
}
