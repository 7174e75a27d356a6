//! Column types, in terms that no engine owns.

use std::fmt;
use std::str::FromStr;

/// What a column can hold. A type crosses both contracts in its SQL spelling, such as `decimal(7,2)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Boolean,
    SmallInt,
    Integer,
    BigInt,
    /// A negative `scale` rounds to tens, hundreds and so on.
    Decimal {
        precision: u16,
        scale: i16,
    },
    /// A decimal with no limit on its digits.
    Numeric,
    Real,
    Double,
    /// At most `length` characters, if given.
    Text {
        length: Option<u32>,
    },
    Binary,
    Date,
    /// `precision` counts the digits after the second, up to [`Type::MICROSECONDS`].
    Time {
        precision: u8,
    },
    Timestamp {
        precision: u8,
    },
    /// A point in time.
    TimestampTz {
        precision: u8,
    },
    Uuid,
    Json,
    /// A type of one engine, such as an array or an enum. Its values travel in that engine's text form.
    Other,
    /// No declared type: each value has its own.
    Any,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a type")]
pub struct UnknownType(String);

impl Type {
    pub const MICROSECONDS: u8 = 6;
    pub const TEXT: Self = Self::Text { length: None };
    pub const TIMESTAMP: Self = Self::Timestamp { precision: Self::MICROSECONDS };
    pub const TIMESTAMP_TZ: Self = Self::TimestampTz { precision: Self::MICROSECONDS };

    /// The type's name without its limits, which is also its key among a technology's facts.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Boolean => "boolean",
            Self::SmallInt => "smallint",
            Self::Integer => "integer",
            Self::BigInt => "bigint",
            Self::Decimal { .. } => "decimal",
            Self::Numeric => "numeric",
            Self::Real => "real",
            Self::Double => "double",
            Self::Text { length: Some(_) } => "varchar",
            Self::Text { length: None } => "text",
            Self::Binary => "binary",
            Self::Date => "date",
            Self::Time { .. } => "time",
            Self::Timestamp { .. } => "timestamp",
            Self::TimestampTz { .. } => "timestamptz",
            Self::Uuid => "uuid",
            Self::Json => "json",
            Self::Other => "other",
            Self::Any => "any",
        }
    }

    /// The type's limits with their brackets, or nothing where it has only the usual ones.
    pub fn limits(self) -> String {
        match self {
            Self::Decimal { precision, scale } => format!("({precision},{scale})"),
            Self::Text { length: Some(length) } => format!("({length})"),
            _ if let Some(precision @ ..Self::MICROSECONDS) = self.precision() => format!("({precision})"),
            _ => String::new(),
        }
    }

    /// The digits after the second, for a type that has them.
    pub fn precision(self) -> Option<u8> {
        match self {
            Self::Time { precision } | Self::Timestamp { precision } | Self::TimestampTz { precision } => {
                Some(precision)
            }
            _ => None,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::SmallInt | Self::Integer | Self::BigInt)
    }

    pub fn is_decimal(self) -> bool {
        matches!(self, Self::Decimal { .. } | Self::Numeric)
    }

    pub fn is_number(self) -> bool {
        self.is_integer() || self.is_decimal() || matches!(self, Self::Real | Self::Double)
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Text { .. })
    }

    /// Whether a value names a day, with or without a time.
    pub fn is_calendar(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp { .. } | Self::TimestampTz { .. })
    }

    /// The same kind of value with no limit of its own.
    pub fn widened(self) -> Self {
        match self {
            Self::SmallInt | Self::Integer => Self::BigInt,
            Self::Decimal { .. } => Self::Numeric,
            Self::Real => Self::Double,
            Self::Text { .. } => Self::TEXT,
            Self::Time { .. } => Self::Time { precision: Self::MICROSECONDS },
            Self::Timestamp { .. } => Self::TIMESTAMP,
            Self::TimestampTz { .. } => Self::TIMESTAMP_TZ,
            wide => wide,
        }
    }

    /// Whether every value of `other` is also a value of this type, so that assigning one needs no check.
    pub fn holds(self, other: Self) -> bool {
        use Type::*;
        match (self, other) {
            _ if self == other => true,
            (Text { .. }, Binary) => false,
            (Any | Text { length: None }, _) => true,
            (Text { length: Some(room) }, Text { length: Some(length) }) => room >= length,
            (Integer, SmallInt) | (BigInt, SmallInt | Integer) | (Double, SmallInt | Integer | Real) => true,
            (Numeric, SmallInt | Integer | BigInt | Decimal { .. }) => true,
            (Decimal { .. }, _) => {
                self.digits().zip(other.digits()).is_some_and(|(room, used)| room.0 >= used.0 && room.1 >= used.1)
            }
            (Timestamp { .. } | TimestampTz { .. }, Date) => true,
            (Time { precision: room }, Time { precision })
            | (
                Timestamp { precision: room } | TimestampTz { precision: room },
                Timestamp { precision } | TimestampTz { precision },
            ) => room >= precision,
            _ => false,
        }
    }

    /// The digits before and after the point.
    fn digits(self) -> Option<(i32, i32)> {
        match self {
            Self::SmallInt => Some((5, 0)),
            Self::Integer => Some((10, 0)),
            Self::BigInt => Some((19, 0)),
            Self::Decimal { precision, scale } => Some((i32::from(precision) - i32::from(scale), scale.into())),
            _ => None,
        }
    }

    /// The type that SQL's `name(limits…)` declares, under its standard name or a common synonym.
    fn declared(name: &str, limits: &[i64]) -> Option<Self> {
        let precision = || match *limits {
            [] => Some(Self::MICROSECONDS),
            [digits] => u8::try_from(digits).ok().map(|digits| digits.min(Self::MICROSECONDS)),
            _ => None,
        };
        let decimal = |precision: i64, scale: i64| {
            let precision = precision.try_into().ok().filter(|precision| *precision > 0)?;
            Some(Self::Decimal { precision, scale: scale.try_into().ok()? })
        };
        match (name, limits) {
            ("boolean" | "bool", []) => Some(Self::Boolean),
            ("smallint" | "int2" | "tinyint", _) => Some(Self::SmallInt),
            ("integer" | "int" | "int4" | "mediumint", _) => Some(Self::Integer),
            ("bigint" | "int8", _) => Some(Self::BigInt),
            ("decimal" | "numeric" | "number" | "dec", _) => match *limits {
                [] => Some(Self::Numeric),
                [precision] => decimal(precision, 0),
                [precision, scale] => decimal(precision, scale),
                _ => None,
            },
            ("real" | "float4", []) => Some(Self::Real),
            ("double" | "double precision" | "float" | "float8", _) => Some(Self::Double),
            (
                "text" | "varchar" | "varchar2" | "nvarchar" | "nvarchar2" | "char" | "nchar" | "character"
                | "character varying" | "clob",
                [] | [_],
            ) => Some(Self::Text { length: limits.first().map(|&length| length.try_into()).transpose().ok()? }),
            ("binary" | "varbinary" | "blob" | "bytea", _) => Some(Self::Binary),
            ("date", []) => Some(Self::Date),
            ("time" | "time without time zone", _) => Some(Self::Time { precision: precision()? }),
            ("timestamp" | "timestamp without time zone" | "datetime", _) => {
                Some(Self::Timestamp { precision: precision()? })
            }
            ("timestamptz" | "timestamp with time zone", _) => Some(Self::TimestampTz { precision: precision()? }),
            ("uuid", []) => Some(Self::Uuid),
            ("json" | "jsonb", []) => Some(Self::Json),
            ("other", []) => Some(Self::Other),
            ("any", []) => Some(Self::Any),
            _ => None,
        }
    }
}

impl FromStr for Type {
    type Err = UnknownType;

    fn from_str(text: &str) -> Result<Self, UnknownType> {
        let lowercase = text.to_ascii_lowercase();
        let (before, rest) = lowercase.split_once('(').unwrap_or((&lowercase, ")"));
        let parsed = rest.split_once(')').and_then(|(limits, after)| {
            let words: Vec<&str> = before.split_whitespace().chain(after.split_whitespace()).collect();
            let limits: Option<Vec<i64>> =
                limits.split_terminator(',').map(|limit| limit.trim().parse().ok()).collect();
            Self::declared(&words.join(" "), &limits?)
        });
        parsed.ok_or_else(|| UnknownType(text.into()))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.keyword(), self.limits())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ty(text: &str) -> Type {
        text.parse().unwrap()
    }

    #[test]
    fn synonyms_get_one_spelling_that_parses_back() {
        for (written, spelling) in [
            ("NUMBER( 7 , 2 )", "decimal(7,2)"),
            ("decimal", "numeric"),
            ("character  varying(9)", "varchar(9)"),
            ("varchar", "text"),
            ("timestamp(3) with time zone", "timestamptz(3)"),
            ("datetime", "timestamp"),
            ("double precision", "double"),
        ] {
            assert_eq!(ty(written).to_string(), spelling);
            assert_eq!(ty(spelling), ty(written));
        }
        assert!("integer[]".parse::<Type>().is_err());
        assert!("varchar(3)[]".parse::<Type>().is_err());
    }

    #[test]
    fn a_type_holds_only_what_it_cannot_bend() {
        let pairs = [
            ("decimal(9,3)", "decimal(7,2)"),
            ("decimal(12,2)", "integer"),
            ("timestamp", "date"),
            ("timestamp", "timestamp(0)"),
            ("varchar(9)", "varchar(3)"),
            ("double", "integer"),
        ];
        for (wide, narrow) in pairs {
            assert!(ty(wide).holds(ty(narrow)) && !ty(narrow).holds(ty(wide)), "{wide} against {narrow}");
        }
        assert!(!ty("double").holds(ty("bigint")));
        assert!(!ty("decimal(9,1)").holds(ty("decimal(7,2)")));
    }
}
