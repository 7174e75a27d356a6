use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn shown(cell: Cell<'_>, ty: &str) -> Result<String, Misfit> {
    convert(cell, ty.parse().unwrap(), &mut String::new()).map(|cell| cell.to_string())
}

#[test]
fn text_arrives_exactly() {
    for (text, ty, expected) in [
        ("40000000000000000.07", "numeric", "40000000000000000.07"),
        ("-9223372036854775808", "bigint", "-9223372036854775808"),
        ("12.00", "smallint", "12"),
        ("1.5e3", "integer", "1500"),
        ("1e-3", "numeric", "0.001"),
        ("-.5", "decimal(3,2)", "-0.50"),
        ("0.000", "decimal(1,1)", "0.0"),
        ("1200", "decimal(2,-2)", "1200"),
        ("123456789012345678901.5", "decimal(30,2)", "123456789012345678901.50"),
        ("NaN", "decimal(5,2)", "NaN"),
        ("-inf", "numeric", "-Infinity"),
        ("0.10000000000000001", "double", "0.1"),
        ("0.1", "real", "0.1"),
        ("Zoë", "varchar(3)", "Zoë"),
        ("Y", "boolean", "true"),
        ("2024-02-29 00:00", "date", "2024-02-29"),
        ("2027-03-28T02:15:00.250", "timestamp(2)", "2027-03-28 02:15:00.25"),
        ("2024-01-31 01:00:00+02", "timestamptz", "2024-01-30 23:00:00+00:00"),
        ("12:05 am", "time", "00:05:00"),
    ] {
        assert_eq!(shown(Cell::Text(text), ty).as_deref(), Ok(expected), "{text} as {ty}");
    }
}

#[test]
fn what_would_change_is_refused() {
    for (text, ty, why) in [
        ("ten", "integer", "not a number"),
        ("", "integer", "not a number"),
        ("8.6", "bigint", "rounded"),
        ("32768", "smallint", "range"),
        ("9223372036854775808", "bigint", "range"),
        ("NaN", "integer", "range"),
        ("1.239", "decimal(7,2)", "rounded"),
        ("100000", "decimal(7,2)", "range"),
        ("1250", "decimal(2,-2)", "rounded"),
        ("1e999999999", "numeric", "not a number"),
        ("9007199254740993", "double", "rounded"),
        ("1e400", "double", "range"),
        ("1e-400", "double", "rounded"),
        ("16777217", "real", "rounded"),
        ("abc ", "varchar(3)", "too long"),
        ("2", "boolean", "neither"),
        ("2023-02-29", "date", "not a date"),
        ("2024-01-31 10:00:00", "date", "time of day"),
        ("2024-01-31 10:00:00.5", "timestamp(0)", "fraction"),
        ("2024-01-31 10:00:00.0000001", "timestamp", "fraction"),
        ("2024-01-31 10:00:00+02", "timestamp", "zone"),
    ] {
        let refusal = shown(Cell::Text(text), ty).expect_err(text);
        assert!(refusal.contains(why), "{text} as {ty}: {refusal}");
    }
}

#[test]
fn dates_keep_their_era_and_range() {
    assert_eq!(Cell::Date(temporal::day(-752, 4, 21).unwrap()).to_string(), "0753-04-21 BC");
    assert_eq!(Cell::Date(2_145_042_905).to_string(), "5874897-12-31");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_decimal_is_kept_or_refused_alike_on_the_fast_and_the_general_path(
        unscaled in prop_oneof![-2000..2000i64, any::<i64>()], from in 0..=18u8, precision in 1..=18u16, to in 0..=18i16,
    ) {
        let (cell, ty) = (Cell::Decimal { unscaled, scale: from }, format!("decimal({precision},{to})"));
        prop_assert_eq!(shown(cell, &ty).ok(), shown(Cell::Text(&cell.to_string()), &ty).ok());
    }

    #[test]
    fn a_value_reads_back_from_its_text(double in any::<f64>(), micros in -62_135_596_800_000_000..253_402_300_800_000_000i64) {
        for (cell, ty) in [(Cell::Double(double), Type::Double), (Cell::Instant(micros), Type::TIMESTAMP_TZ)] {
            let (text, mut scratch) = (cell.to_string(), String::new());
            prop_assert_eq!(convert(Cell::Text(&text), ty, &mut scratch), Ok(cell));
        }
    }

    #[test]
    fn the_short_ways_spell_as_the_general_one(unscaled in prop_oneof![-200..200i64, any::<i64>()], scale in 0..=18u8, micros in any::<i64>(), shift in 0..12u8) {
        let (micros, day) = (micros >> shift, (micros >> 40) as i32);
        for cell in [Cell::Decimal { unscaled, scale }, Cell::Timestamp(micros / 1000 * 1000), Cell::Instant(micros), Cell::Date(day)] {
            let mut spelt = Vec::new();
            cell.spell(&mut spelt);
            prop_assert_eq!(String::from_utf8(spelt).unwrap(), cell.to_string());
        }
        prop_assert_eq!(temporal::Moment::parse_distant(&Cell::Date(day).to_string()).map(|moment| moment.day), Some(day));
    }

    #[test]
    fn no_text_panics(text in "[-+0-9.eE:TZ é]{0,30}") {
        for ty in ["smallint", "decimal(5,2)", "numeric", "real", "date", "time", "timestamptz(3)"] {
            if let Ok(stored) = shown(Cell::Text(&text), ty) {
                prop_assert_eq!(shown(Cell::Text(&stored), ty), Ok(stored.clone()));
            }
        }
    }
}
