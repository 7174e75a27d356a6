//! The option `record_code`.

use eltra_connector::Result;
use eltra_sql::Column;

use crate::options::{invalid, option};

/// In a file that mixes record types, the column that tells them apart, and the codes of this table's.
#[derive(Clone)]
pub(crate) struct RecordCodes {
    pub(crate) position: usize,
    codes: Vec<String>,
}

impl RecordCodes {
    pub(crate) fn of(columns: &[Column]) -> Result<Option<Self>> {
        let mut coded = columns.iter().enumerate().filter_map(|(position, column)| {
            let codes = option(&column.facts, "record_code")?.split(';').map(|code| code.trim().into()).collect();
            Some(Self { position, codes })
        });
        let first = coded.next();
        if coded.next().is_some() {
            Err(invalid("only one column of a model can have a `record_code`"))
        } else {
            Ok(first)
        }
    }

    pub(crate) fn admits(&self, field: &[u8]) -> bool {
        self.codes.iter().any(|code| code.as_bytes() == field.trim_ascii())
    }
}
