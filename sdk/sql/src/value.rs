//! Single values: what a variable or an option holds, and what a literal says.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    Number(Number),
    Text(String),
    /// `2024-01-31`
    Date(String),
    /// `2024-01-31 10:00:00`, with no zone.
    Timestamp(String),
}

/// A decimal number of any size. It holds only a sign, digits and a point, so it is safe to write into SQL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Number(String);

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let all_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        let valid = match unsigned.split_once('.') {
            Some((whole, fraction)) => (whole.is_empty() || all_digits(whole)) && all_digits(fraction),
            None => all_digits(unsigned),
        };
        valid.then(|| Self(text.trim_start_matches('+').into()))
    }

    /// Whether it is neither a 64-bit integer nor the digits of some double.
    pub fn exceeds_double(&self) -> bool {
        let digits = |text: &str| text.replace(['-', '.'], "").trim_matches('0').to_owned();
        self.0.parse::<i64>().is_err()
            && self.0.parse::<f64>().is_ok_and(|double| digits(&double.to_string()) != digits(&self.0))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Number(Number(number.to_string()))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// The value as it reads inside a string, where NULL is empty.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Boolean(truth) => truth.fmt(out),
            Self::Number(Number(text)) | Self::Text(text) | Self::Date(text) | Self::Timestamp(text) => {
                out.write_str(text)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_only_digits() {
        for number in ["0", "-12", "+3.50", ".5", "40000000000000000.07"] {
            assert!(Number::parse(number).is_some(), "{number}");
        }
        for other in ["", "-", "1.", "--1", "1 or 1=1", "1e5", "0x10", "١"] {
            assert!(Number::parse(other).is_none(), "{other}");
        }
    }
}
