//! The values of the Java subset, and its operators.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::rc::Rc;

use eltra_plugin::tool::Outcome;

use crate::text::Text;

#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    Double(f64),
    /// Also a character, and an exception, which is its message.
    Text(Text),
    Buffer(Rc<RefCell<Text>>),
    Array(Rc<RefCell<Vec<Value>>>),
}

impl Value {
    pub(crate) fn array(items: impl IntoIterator<Item = Self>) -> Self {
        Self::Array(Rc::new(RefCell::new(items.into_iter().collect())))
    }

    pub(crate) fn number(text: &str) -> Option<Self> {
        let is_decimal = text.bytes().all(|byte| byte.is_ascii_digit() || b".-".contains(&byte));
        text.parse().map(Self::Integer).ok().or_else(|| text.parse().map(Self::Double).ok().filter(|_| is_decimal))
    }

    /// A number, if it would print as the same letters.
    pub(crate) fn of_text(text: Text) -> Self {
        let spelt = text.to_string();
        Self::number(&spelt).filter(|number| number.text().to_string() == spelt).unwrap_or(Self::Text(text))
    }

    pub(crate) fn text(&self) -> Text {
        match self {
            Self::Null => Text::code("null"),
            Self::Boolean(truth) => Text::code(&truth.to_string()),
            // After a minus, a bare minus would open a comment of SQL.
            Self::Integer(number) => Text::new(&number.to_string(), *number < 0),
            Self::Double(number) => Text::new(&format!("{number:?}"), number.is_sign_negative()),
            Self::Text(text) => text.clone(),
            Self::Buffer(text) => text.borrow().clone(),
            Self::Array(_) => Text::code("an array"),
        }
    }

    pub(crate) fn truth(&self) -> Outcome<bool> {
        if let Self::Boolean(truth) = self { Ok(*truth) } else { Err("a condition must be true or false".into()) }
    }

    pub(crate) fn integer(&self) -> Outcome<i64> {
        if let Self::Integer(number) = self { Ok(*number) } else { Err("a whole number is expected".into()) }
    }

    /// Below `end`.
    pub(crate) fn index(&self, end: usize) -> Outcome<usize> {
        let number = self.integer()?;
        usize::try_from(number)
            .ok()
            .filter(|index| *index < end)
            .ok_or_else(|| format!("the index {number} is out of range"))
    }

    fn double(&self) -> Option<f64> {
        match *self {
            Self::Integer(number) => Some(number as f64),
            Self::Double(number) => Some(number),
            _ => None,
        }
    }

    pub(crate) fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Null, Self::Null) => Some(Ordering::Equal),
            (Self::Boolean(one), Self::Boolean(other)) => Some(one.cmp(other)),
            (Self::Integer(one), Self::Integer(other)) => Some(one.cmp(other)),
            (Self::Text(one), Self::Text(other)) => Some(one.to_string().cmp(&other.to_string())),
            _ => self.double()?.partial_cmp(&other.double()?),
        }
    }

    pub(crate) fn apply(&self, operator: &str, other: &Self) -> Outcome<Self> {
        let misfit = || format!("`{operator}` cannot take these values");
        let ordered =
            |holds: fn(Ordering) -> bool| self.compare(other).map(holds).map(Self::Boolean).ok_or_else(misfit);
        let arithmetic = |whole: fn(i64, i64) -> Option<i64>, real: fn(f64, f64) -> f64| match (self, other) {
            (Self::Integer(one), Self::Integer(other)) => whole(*one, *other).map(Self::Integer).ok_or_else(misfit),
            _ => {
                self.double().zip(other.double()).map(|(one, other)| Self::Double(real(one, other))).ok_or_else(misfit)
            }
        };
        match operator {
            "+" if matches!(self, Self::Text(_)) || matches!(other, Self::Text(_)) => {
                Ok(Self::Text(Text([self.text().0, other.text().0].concat())))
            }
            "+" => arithmetic(i64::checked_add, |one, other| one + other),
            "-" => arithmetic(i64::checked_sub, |one, other| one - other),
            "*" => arithmetic(i64::checked_mul, |one, other| one * other),
            "/" => arithmetic(i64::checked_div, |one, other| one / other),
            "%" => arithmetic(i64::checked_rem, |one, other| one % other),
            "==" | "!=" => Ok(Self::Boolean((self.compare(other) == Some(Ordering::Equal)) == (operator == "=="))),
            "<" => ordered(Ordering::is_lt),
            "<=" => ordered(Ordering::is_le),
            ">" => ordered(Ordering::is_gt),
            ">=" => ordered(Ordering::is_ge),
            "&" | "&&" => Ok(Self::Boolean(self.truth()? & other.truth()?)),
            _ => Ok(Self::Boolean(self.truth()? | other.truth()?)),
        }
    }
}
