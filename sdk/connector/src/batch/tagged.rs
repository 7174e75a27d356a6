//! The form that holds any value: a byte for its kind, then its bytes, little-endian.

use crate::Cell;

/// The Arrow extension name of a binary column in this form.
pub(super) const EXTENSION: &str = "eltra.tagged";

pub(super) fn encode(cell: Cell<'_>, out: &mut Vec<u8>) {
    let mut put = |tag: &[u8], payload: &[u8]| {
        out.extend_from_slice(tag);
        out.extend_from_slice(payload);
    };
    match cell {
        Cell::Null => {}
        Cell::Boolean(truth) => put(b"b", &[truth.into()]),
        Cell::Integer(integer) => put(b"i", &integer.to_le_bytes()),
        Cell::Decimal { unscaled, scale } => put(&[b'd', scale], &unscaled.to_le_bytes()),
        Cell::Numeric(digits) => put(b"n", digits.as_bytes()),
        Cell::Real(real) => put(b"r", &real.to_le_bytes()),
        Cell::Double(double) => put(b"f", &double.to_le_bytes()),
        Cell::Text(text) => put(b"s", text.as_bytes()),
        Cell::Binary(bytes) => put(b"x", bytes),
        Cell::Date(days) => put(b"D", &days.to_le_bytes()),
        Cell::Time(micros) => put(b"T", &micros.to_le_bytes()),
        Cell::Timestamp(micros) => put(b"S", &micros.to_le_bytes()),
        Cell::Instant(micros) => put(b"Z", &micros.to_le_bytes()),
        Cell::Endless { past } => put(b"E", &[past.into()]),
    }
}

#[inline(always)]
pub(super) fn decode(bytes: &[u8]) -> Option<Cell<'_>> {
    let long = |payload: &[u8]| payload.try_into().ok().map(i64::from_le_bytes);
    Some(match bytes {
        [b'b', truth] => Cell::Boolean(*truth != 0),
        [b'i', payload @ ..] => Cell::Integer(long(payload)?),
        [b'd', scale @ ..=18, payload @ ..] => Cell::Decimal { unscaled: long(payload)?, scale: *scale },
        [b'n', payload @ ..] => Cell::Numeric(str::from_utf8(payload).ok()?),
        [b'r', payload @ ..] => Cell::Real(f32::from_le_bytes(payload.try_into().ok()?)),
        [b'f', payload @ ..] => Cell::Double(f64::from_le_bytes(payload.try_into().ok()?)),
        [b's', payload @ ..] => Cell::Text(str::from_utf8(payload).ok()?),
        [b'x', payload @ ..] => Cell::Binary(payload),
        [b'D', payload @ ..] => Cell::Date(i32::from_le_bytes(payload.try_into().ok()?)),
        [b'T', payload @ ..] => Cell::Time(long(payload)?),
        [b'S', payload @ ..] => Cell::Timestamp(long(payload)?),
        [b'Z', payload @ ..] => Cell::Instant(long(payload)?),
        [b'E', past] => Cell::Endless { past: *past != 0 },
        _ => return None,
    })
}
