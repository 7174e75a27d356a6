//! The SQL functions behind the facts `exact` and `fills-nulls`. They hold a value in a query to the rule that the bulk
//! path applies.

use eltra_connector::{Cell, Error, Misfit, convert};
use eltra_sql::{Column, Type};
use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::Value;

use crate::value;

pub(crate) fn add(connection: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DIRECTONLY | FunctionFlags::SQLITE_DETERMINISTIC;
    connection.create_scalar_function("eltra_exact", 3, flags, |call| {
        let ty = *call.get_or_create_aux(1, |name| name.as_str().unwrap_or_default().parse::<Type>())?;
        let (cell, mut text, mut buffer) = (value::cell(call.get_raw(0)), String::new(), Vec::new());
        let stored = convert(cell, ty, &mut text).and_then(|exact| value::store(exact, ty, &mut buffer));
        Ok(Value::try_from(stored.map_err(|why| refusal(call, ty, why))?.value(&buffer))?)
    })?;
    connection.create_scalar_function("eltra_present", 2, flags, |call| match value::cell(call.get_raw(0)) {
        Cell::Null => Err(refusal(call, Type::BigInt, value::NULL_KEY)),
        _ => Ok(call.get_arg(0)),
    })
}

/// Each function takes the value first, and the column's name last.
fn refusal(call: &Context<'_>, ty: Type, why: Misfit) -> rusqlite::Error {
    let column = Column::new(call.get_raw(call.len() - 1).as_str().unwrap_or_default(), ty);
    rusqlite::Error::UserFunctionError(Error::refused(value::cell(call.get_raw(0)), &column, why).into())
}
