//! The messages of the plugin `pgoutput`, in version 1 of its protocol, as far as they tell which rows have changed.

use bytes::Buf;

#[derive(Debug, PartialEq)]
pub(crate) enum Message<'m> {
    /// With the place of its commit in the log.
    Begin {
        commit: u64,
        transaction: u32,
    },
    /// Comes before the first change to a table, and again once the table is altered.
    Relation {
        id: u32,
        schema: &'m str,
        name: &'m str,
        columns: Vec<&'m str>,
    },
    /// The row as it was, as it is, or both.
    Change {
        relation: u32,
        rows: Vec<Vec<Field<'m>>>,
    },
    Truncate(Vec<u32>),
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Field<'m> {
    Null,
    /// A large value that an update has left alone.
    Unchanged,
    Text(&'m str),
}

/// `None` if it is malformed.
pub(crate) fn parse(mut rest: &[u8]) -> Option<Message<'_>> {
    let rest = &mut rest;
    Some(match rest.try_get_u8().ok()? {
        b'B' => {
            let (commit, _time) = (rest.try_get_u64().ok()?, rest.try_get_u64().ok()?);
            Message::Begin { commit, transaction: rest.try_get_u32().ok()? }
        }
        b'R' => {
            let (id, schema, name, _identity) = (rest.try_get_u32().ok()?, word(rest)?, word(rest)?, rest.try_get_u8());
            let columns = (0..rest.try_get_u16().ok()?).map(|_| {
                let (_flags, name, _type) = (rest.try_get_u8(), word(rest), rest.try_get_u64().ok()?);
                name
            });
            Message::Relation { id, schema, name, columns: columns.collect::<Option<_>>()? }
        }
        b'I' | b'U' | b'D' => {
            let (relation, mut rows) = (rest.try_get_u32().ok()?, Vec::new());
            while let Ok(_kind) = rest.try_get_u8() {
                rows.push((0..rest.try_get_u16().ok()?).map(|_| field(rest)).collect::<Option<_>>()?);
            }
            Message::Change { relation, rows }
        }
        b'T' => {
            let (count, _options) = (rest.try_get_u32().ok()?, rest.try_get_u8());
            Message::Truncate((0..count).map(|_| rest.try_get_u32().ok()).collect::<Option<_>>()?)
        }
        _ => Message::Other,
    })
}

fn word<'m>(rest: &mut &'m [u8]) -> Option<&'m str> {
    let word = std::ffi::CStr::from_bytes_until_nul(rest).ok()?.to_str().ok()?;
    rest.split_off(..=word.len()).and(Some(word))
}

fn field<'m>(rest: &mut &'m [u8]) -> Option<Field<'m>> {
    Some(match rest.try_get_u8().ok()? {
        b'n' => Field::Null,
        b'u' => Field::Unchanged,
        _ => {
            let length = rest.try_get_u32().ok()? as usize;
            Field::Text(str::from_utf8(rest.split_off(..length)?).ok()?)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_is_cut_short_is_never_a_whole_row() {
        let update = b"U\0\0\0\x07N\0\x03t\0\0\0\x0242un";
        let row = vec![Field::Text("42"), Field::Unchanged, Field::Null];
        assert_eq!(parse(update), Some(Message::Change { relation: 7, rows: vec![row] }));
        assert!((6..update.len()).all(|length| parse(&update[..length]).is_none()));
    }
}
