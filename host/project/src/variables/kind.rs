//! The types of variables, and the values that each takes.

use chrono::{NaiveDate, NaiveDateTime};
use eltra_sql::{Number, Value};

pub(super) const KINDS: [(&str, Kind); 7] = [
    ("text", Kind::Text),
    ("number", Kind::Number),
    ("date", Kind::Date),
    ("timestamp", Kind::Timestamp),
    ("boolean", Kind::Boolean),
    ("identifier", Kind::Identifier),
    ("sql", Kind::Sql),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    Number,
    Date,
    Timestamp,
    Boolean,
    /// Quoted as a name.
    Identifier,
    /// The only kind that becomes code.
    Sql,
}

impl Kind {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Boolean(_) => Self::Boolean,
            Value::Number(_) => Self::Number,
            Value::Date(_) => Self::Date,
            Value::Timestamp(_) => Self::Timestamp,
            Value::Text(_) | Value::Null => Self::Text,
        }
    }

    pub fn from_word(word: &str) -> Option<Self> {
        KINDS.into_iter().find(|(own, _)| *own == word).map(|(_, kind)| kind)
    }

    pub fn word(self) -> &'static str {
        KINDS.into_iter().find(|(_, kind)| *kind == self).map_or("", |(word, _)| word)
    }

    /// Takes a value as an engine gives it, which may lack booleans or dates, and puts a zone on the time in UTC.
    pub(super) fn convert(self, value: &Value) -> Result<Value, &'static str> {
        let text = value.to_string();
        let zoneless = ["Z", "+00:00", "+00"].iter().find_map(|zone| text.strip_suffix(zone)).unwrap_or(&text);
        match (self, value) {
            (Self::Identifier, Value::Null) => Err("a name"),
            (Self::Sql, Value::Null) => Err("SQL"),
            (_, Value::Null) => Ok(Value::Null),
            (Self::Boolean, Value::Number(_)) if text == "0" || text == "1" => Ok(Value::Boolean(text == "1")),
            (Self::Date, _) => self.parse(zoneless.strip_suffix(" 00:00:00").unwrap_or(&text)),
            (Self::Timestamp, _) => self.parse(zoneless),
            _ => self.parse(&text),
        }
    }

    /// The error says what the text should have been.
    pub fn parse(self, text: &str) -> Result<Value, &'static str> {
        let date = || NaiveDate::parse_from_str(text, "%Y-%m-%d").ok().filter(|_| text.find('-') == Some(4));
        match self {
            Self::Identifier if text.is_empty() => Err("a name"),
            Self::Text | Self::Identifier | Self::Sql => Ok(text.into()),
            Self::Number => Number::parse(text).map(Value::Number).ok_or("a number, such as 12.5"),
            Self::Boolean => text.to_lowercase().parse().map(Value::Boolean).or(Err("a boolean: true or false")),
            Self::Date => date().map(|date| Value::Date(date.to_string())).ok_or("a date, such as 2024-01-31"),
            Self::Timestamp => {
                let spaced = text.replacen('T', " ", 1);
                let formats = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M"];
                let moment = formats.iter().find_map(|format| NaiveDateTime::parse_from_str(&spaced, format).ok());
                let moment = moment.filter(|_| text.find('-') == Some(4)).or_else(|| date().map(Into::into));
                moment.map(timestamp).ok_or("a timestamp with no zone, such as 2024-01-31 10:00:00")
            }
        }
    }
}

/// Without trailing zeros, so that it equals the same moment stored as text.
pub fn timestamp(moment: NaiveDateTime) -> Value {
    let text = moment.to_string();
    Value::Timestamp(if text.contains('.') { text.trim_end_matches('0').into() } else { text })
}
