//! The calls that `odbc-api` does not offer.

#![expect(unsafe_code, reason = "they are calls into the driver manager")]

use std::ptr::null_mut;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use odbc_api::handles::{AsStatementRef, Statement};
use odbc_api::sys::{Desc, HStmt, SQLCancel, SQLColAttributeW, SQLSetStmtAttrW, SqlReturn, StatementAttribute};

/// Lets another thread stop the statement that is running.
#[derive(Clone, Default)]
pub(crate) struct Stopper(Arc<Mutex<Option<Handle>>>);

struct Handle(HStmt);

// SAFETY: the handle is used only for SQLCancel, which is meant to be called from another thread.
unsafe impl Send for Handle {}

impl Stopper {
    pub(crate) fn watch<S: AsStatementRef, T>(&self, mut statement: S, work: impl FnOnce(&mut S) -> T) -> T {
        struct Watching<'s>(&'s Stopper);
        impl Drop for Watching<'_> {
            fn drop(&mut self) {
                *self.0.lock() = None;
            }
        }
        *self.lock() = Some(Handle(statement.as_stmt_ref().as_sys()));
        // It is dropped before the statement, even in a panic.
        let _watching = Watching(self);
        work(&mut statement)
    }

    pub(crate) fn stop(&self) {
        if let Some(Handle(statement)) = *self.lock() {
            // SAFETY: a statement is freed only after its handle is taken out, which the lock now prevents.
            _ = unsafe { SQLCancel(statement) };
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Handle>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Goes past all results of a statement that gave no rows.
pub(crate) fn drain(statement: &mut impl AsStatementRef) -> Result<(), odbc_api::Error> {
    let mut statement = statement.as_stmt_ref();
    // SAFETY: no parameter or column is bound.
    while unsafe { statement.more_results() }.into_result_bool(&statement)? {}
    Ok(())
}

/// What the engine calls the type of a result. They count from 1.
pub(crate) fn type_name(statement: &mut impl AsStatementRef, column: u16) -> String {
    let (handle, mut name) = (statement.as_stmt_ref().as_sys(), [0_u16; 128]);
    let (room, mut length) = (size_of_val(&name) as i16 - 2, 0);
    // SAFETY: the handle is live, and the driver is told how many bytes it may write.
    _ = unsafe {
        SQLColAttributeW(handle, column, Desc::TypeName, name.as_mut_ptr().cast(), room, &raw mut length, null_mut())
    };
    String::from_utf16_lossy(name.split(|unit| *unit == 0).next().unwrap_or_default())
}

/// Runs a statement with at most `rows` sets of parameters, and says whether any set failed. Of that, a driver may otherwise give
/// only a warning.
pub(crate) fn any_row_fails<S: AsStatementRef, T>(
    statement: &mut S,
    rows: usize,
    work: impl FnOnce(&mut S) -> T,
) -> (T, bool) {
    const FAILED: u16 = 5;
    let (handle, mut statuses) = (statement.as_stmt_ref().as_sys(), vec![0_u16; rows]);
    // SAFETY: the handle is live, and the array has a place for each row. It is unbound again before it is freed.
    let bind =
        |statuses: *mut u16| unsafe { SQLSetStmtAttrW(handle, StatementAttribute::ParamStatusPtr, statuses.cast(), 0) };
    let is_bound = bind(statuses.as_mut_ptr()) != SqlReturn::ERROR;
    let done = work(statement);
    _ = bind(null_mut());
    (done, !is_bound || statuses.contains(&FAILED))
}
