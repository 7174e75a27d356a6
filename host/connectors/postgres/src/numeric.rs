//! The binary form of `numeric`: a header, then digits in base 10,000.

use std::fmt::Write;

use eltra_connector::{Cell, Misfit, number};

const BASE: u64 = 10_000;
const NEGATIVE: u16 = 0x4000;
const NAN: u16 = 0xC000;
const INFINITY: u16 = 0xD000;
const MINUS_INFINITY: u16 = 0xF000;
const LARGEST_SCALE: usize = 0x3FFF;

/// Appends the value with its length.
#[inline(always)]
pub(crate) fn encode(cell: Cell<'_>, out: &mut Vec<u8>) -> Result<(), Misfit> {
    match cell {
        Cell::Integer(integer) => encode_short(integer, 0, out),
        Cell::Decimal { unscaled, scale } => encode_short(unscaled, scale, out),
        Cell::Numeric(text) => return encode_long(text, out),
        Cell::Double(f64::INFINITY) => header(0, 0, INFINITY, 0, out),
        Cell::Double(f64::NEG_INFINITY) => header(0, 0, MINUS_INFINITY, 0, out),
        Cell::Double(nan) if nan.is_nan() => header(0, 0, NAN, 0, out),
        _ => return Err("it is not a decimal"),
    }
    Ok(())
}

#[inline(always)]
fn header(groups: usize, weight: i16, sign: u16, scale: u16, out: &mut Vec<u8>) {
    let fields = (groups as u64) << 48 | u64::from(weight as u16) << 32 | u64::from(sign) << 16 | u64::from(scale);
    out.extend_from_slice(&(8 + 2 * groups as u32).to_be_bytes());
    out.extend_from_slice(&fields.to_be_bytes());
}

#[inline(always)]
fn encode_short(unscaled: i64, scale: u8, out: &mut Vec<u8>) {
    // Groups are aligned on the point, so the last may be padded with zeros.
    let (mut rest, last) = match (unscaled.unsigned_abs(), scale % 4) {
        (magnitude, 1) => (magnitude / 10, magnitude % 10 * 1000),
        (magnitude, 2) => (magnitude / 100, magnitude % 100 * 100),
        (magnitude, 3) => (magnitude / 1000, magnitude % 1000 * 10),
        (magnitude, _) => (magnitude / BASE, magnitude % BASE),
    };
    // The groups gather at the top of one integer, first group first.
    let (mut groups, mut count) = (u128::from(last) << 112, 1);
    while rest > 0 {
        groups = groups >> 16 | u128::from(rest % BASE) << 112;
        rest /= BASE;
        count += 1;
    }
    let weight = count as i16 - 1 - i16::from(scale.div_ceil(4));
    // The server would strip a last group of zeros, and that costs it more than it costs here.
    let count = count - usize::from(last == 0);
    header(count, weight, if unscaled < 0 { NEGATIVE } else { 0 }, scale.into(), out);
    let end = out.len() + 2 * count;
    out.extend_from_slice(&groups.to_be_bytes());
    out.truncate(end);
}

fn encode_long(text: &str, out: &mut Vec<u8>) -> Result<(), Misfit> {
    let unsigned = text.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let padding = |digits: &str| "0".repeat(digits.len().next_multiple_of(4) - digits.len());
    let digits = [&padding(whole), whole, fraction, &padding(fraction)].concat();
    if digits.len() / 4 > i16::MAX as usize || fraction.len() > LARGEST_SCALE {
        return Err("it has more digits than PostgreSQL keeps");
    }
    let sign = if text.starts_with('-') { NEGATIVE } else { 0 };
    header(digits.len() / 4, whole.len().div_ceil(4) as i16 - 1, sign, fraction.len() as u16, out);
    for group in digits.as_bytes().chunks(4) {
        out.extend_from_slice(&group.iter().fold(0, |sum, digit| sum * 10 + u16::from(digit - b'0')).to_be_bytes());
    }
    Ok(())
}

#[inline]
pub(crate) fn decode<'a>(bytes: &[u8], scratch: &'a mut String) -> Option<Cell<'a>> {
    let ([_, weight, sign, scale, groups @ ..], []) = bytes.as_chunks::<2>() else { return None };
    let (weight, scale) = (i32::from(i16::from_be_bytes(*weight)), usize::from(u16::from_be_bytes(*scale)));
    let negative = match u16::from_be_bytes(*sign) {
        NAN => return Some(Cell::Double(f64::NAN)),
        INFINITY => return Some(Cell::Double(f64::INFINITY)),
        MINUS_INFINITY => return Some(Cell::Double(f64::NEG_INFINITY)),
        sign => sign == NEGATIVE,
    };
    // The group that counts 10,000 to this power.
    let group = |power: i32| groups.get((weight - power) as usize).map_or(0, |group| u16::from_be_bytes(*group));
    let (highest, lowest) = (weight.max(0), -(scale.div_ceil(4) as i32));
    let powers = (lowest..=highest).rev();
    if highest - lowest < 4 {
        let padded = powers.fold(0, |sum, power| sum * BASE as i64 + i64::from(group(power)));
        let magnitude = padded / [1, 1000, 100, 10][scale % 4];
        return Some(Cell::Decimal { unscaled: if negative { -magnitude } else { magnitude }, scale: scale as u8 });
    }
    let mut text = String::from(if negative { "-" } else { "" });
    for power in powers {
        write!(text, "{}{:04}", if power == -1 { "." } else { "" }, group(power)).ok()?;
    }
    number::parse(&text[..text.len() - (scale.next_multiple_of(4) - scale)], scratch)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_decimal_reads_back_with_its_scale(text in r"-?([1-9][0-9]{0,5}|[1-9][0-9]{0,24}|0)(\.0{0,9}[0-9]{1,9})?") {
            let (mut written, mut read, mut bytes) = (String::new(), String::new(), Vec::new());
            let cell = number::parse(&text, &mut written).unwrap();
            encode(cell, &mut bytes).unwrap();
            prop_assert_eq!(decode(&bytes[4..], &mut read).unwrap().to_string(), cell.to_string());
        }
    }
}
