//! Numbers with either decimal mark, and with their digits grouped.

use eltra_connector::{Cell, number};

use super::Reading;

/// Besides the mark that is not the decimal one: spaces of three widths, and the Swiss apostrophe.
const GROUPING: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mark {
    Point,
    Comma,
}

impl Reading for Mark {
    const ALL: &[Self] = &[Self::Point, Self::Comma];
}

impl Mark {
    pub(crate) fn sign(self) -> &'static str {
        if self == Self::Point { "." } else { "," }
    }

    /// The mark that goes with a delimiter in the files that spreadsheets save.
    pub(crate) fn usual_with(delimiter: &str) -> Option<Self> {
        match delimiter {
            "," => Some(Self::Point),
            ";" => Some(Self::Comma),
            _ => None,
        }
    }

    pub(crate) fn read<'a>(self, text: &str, scratch: &'a mut String) -> Option<Cell<'a>> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (sign, unsigned) = match text.strip_prefix(['-', '−']) {
            Some(unsigned) => ("-", unsigned),
            None => ("", text),
        };
        let (whole, fraction) = unsigned.split_once(mark).map_or((unsigned, None), |(whole, rest)| (whole, Some(rest)));
        scratch.clear();
        scratch.push_str(sign);
        match whole.chars().find(|letter| *letter == other || GROUPING.contains(letter)) {
            Some(separator) if is_grouped(whole, separator) => scratch.extend(whole.split(separator)),
            Some(_) => return None,
            None => scratch.push_str(whole),
        }
        scratch.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
        number::parse_short(scratch).or_else(|| number::parse(&std::mem::take(scratch), scratch))
    }
}

/// Groups of three, or India's groups of two before the last.
fn is_grouped(whole: &str, separator: char) -> bool {
    let mut groups = whole.split(separator);
    let (Some(first), Some(last)) = (groups.next(), groups.next_back()) else { return false };
    let all_of = |length| groups.clone().all(|group| group.len() == length);
    whole.chars().all(|letter| letter.is_ascii_digit() || letter == separator)
        && matches!(first.as_bytes(), [b'1'..=b'9', rest @ ..] if rest.len() <= 2)
        && last.len() == 3
        && (all_of(3) || (separator == ',' && first.len() <= 2 && all_of(2)))
}
