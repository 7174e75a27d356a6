//! The spellings in which a text can mean only one number or time.

/// With no more digits than a `decimal(38,10)` has after its point.
const NUMBER: &str = r"[-+]?(\d+\.?|\d*\.\d{1,10}0*)";
const DAY: &str = r"-?infinity|\d{4,}-\d\d-\d\d";
const CLOCK: &str = r"\d\d?:\d\d(:[0-5]\d(\.\d{1,6}0*)?)?";
const UTC: &str = "z|[+-]00(:?00)?";
const ZONE: &str = r"z|[+-]\d\d(:?\d\d)?";

/// Each type's keyword, with a regular expression that overlooks letter case.
pub(crate) fn spellings() -> impl Iterator<Item = (&'static str, String)> {
    let moment = |zone| format!("({DAY})([ t]{CLOCK}({zone})?)?");
    let numbers = ["smallint", "integer", "bigint", "decimal", "numeric"].map(|keyword| (keyword, NUMBER.into()));
    let others =
        [("date", moment(UTC)), ("timestamp", moment(UTC)), ("timestamptz", moment(ZONE)), ("time", CLOCK.into())];
    numbers.into_iter().chain(others)
}
