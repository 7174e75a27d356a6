use eltra_connector::temporal::Moment;
use eltra_sql::Type;

use super::*;

fn shown(moment: Option<Moment>) -> String {
    moment.map_or("-".into(), |moment| moment.cell(Type::TIMESTAMP_TZ).unwrap().to_string())
}

#[test]
fn a_number_reads_under_the_marks_that_fit_it() {
    for (text, point, comma) in [
        ("1.234", "1.234", "1234"),
        ("0.234", "0.234", "-"),
        ("-1.234,50", "-", "-1234.50"),
        ("1\u{a0}234,5", "-", "1234.5"),
        ("1'234.5", "1234.5", "-"),
        ("12,34,567", "1234567", "-"),
        ("1,23", "-", "1.23"),
        ("1,5E+3", "-", "1500"),
        ("1,2,3", "-", "-"),
        ("1,234.567,8", "-", "-"),
    ] {
        let read = |mark: Mark| mark.read(text, &mut String::new()).map_or("-".into(), |cell| cell.to_string());
        assert_eq!((read(Mark::Point), read(Mark::Comma)), (point.into(), comma.into()), "{text}");
    }
}

#[test]
fn a_date_reads_in_the_orders_that_fit_it() {
    for (text, readings) in [
        ("01/02/2026", "2026-02-01 2026-01-02 -"),
        ("17-12-80", "1980-12-17 - -"),
        ("01-02-03", "2003-02-01 2003-01-02 2001-02-03"),
        ("31.01.26", "2026-01-31 - -"),
        ("2026/1/31", "2026-01-31 2026-01-31 2026-01-31"),
        ("17-DEC-80", "1980-12-17 1980-12-17 1980-12-17"),
        ("March 5, 2026", "2026-03-05 2026-03-05 2026-03-05"),
        ("1/31/2026 2:05 PM", "- 2026-01-31 14:05:00 -"),
        ("1.2.10", "- - -"),
        ("30/02/2026", "- - -"),
    ] {
        assert_eq!(
            Order::ALL.iter().map(|order| shown(order.read(text))).collect::<Vec<_>>().join(" "),
            readings,
            "{text}"
        );
    }
}

#[test]
fn a_java_pattern_reads_only_what_it_describes() {
    for (pattern, text, moment) in [
        ("dd-MM-yy", "17-12-80", "1980-12-17"),
        ("yyyyMMdd", "20260131", "2026-01-31"),
        ("d MMM yyyy hh:mm a", "5 Mar 2026 12:30 AM", "2026-03-05 00:30:00"),
        ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2026-01-31T01:00:00.250+02:00", "2026-01-30 23:00:00.25+00:00"),
        ("dd/MM/yyyy", "17/12/80", "-"),
        ("dd/MM/yyyy", "17/12/1980 10:00", "-"),
    ] {
        assert_eq!(shown(Pattern::new(pattern).unwrap().read(text)), moment, "{text} as {pattern}");
    }
    for mistaken in ["dd/mm/yyyy", "DD/MM/YYYY", "yyyy-MM-dd hh:mm"] {
        assert!(Pattern::new(mistaken).is_err(), "{mistaken}");
    }
}
