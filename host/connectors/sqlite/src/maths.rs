//! SQLite's mathematical functions, which its bundled build leaves out.

use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// These leave an integer as it is.
const ROUNDINGS: [(&str, Unary); 4] =
    [("floor", f64::floor), ("ceil", f64::ceil), ("ceiling", f64::ceil), ("trunc", f64::trunc)];
const UNARY: [(&str, Unary); 4] = [("sqrt", f64::sqrt), ("exp", f64::exp), ("ln", f64::ln), ("log10", f64::log10)];
const BINARY: [(&str, Binary); 3] = [("power", f64::powf), ("pow", f64::powf), ("mod", |one, other| one % other)];

pub(crate) fn add_functions(connection: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    for (name, round) in ROUNDINGS {
        connection.create_scalar_function(name, 1, flags, move |call| match call.get_raw(0) {
            ValueRef::Integer(integer) => Ok(Value::Integer(integer)),
            _ => Ok(argument(call, 0).map(round).into()),
        })?;
    }
    for (name, function) in UNARY {
        connection.create_scalar_function(name, 1, flags, move |call| Ok(argument(call, 0).map(function)))?;
    }
    BINARY.into_iter().try_for_each(|(name, function)| {
        connection.create_scalar_function(name, 2, flags, move |call| {
            Ok(argument(call, 0).zip(argument(call, 1)).map(|(one, other)| function(one, other)))
        })
    })
}

/// What is no number makes the result NULL.
fn argument(call: &Context<'_>, position: usize) -> Option<f64> {
    match call.get_raw(position) {
        ValueRef::Integer(integer) => Some(integer as f64),
        ValueRef::Real(real) => Some(real),
        other => other.as_str().ok()?.trim().parse().ok(),
    }
}
