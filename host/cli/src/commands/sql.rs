//! `eltra sql`

use std::process::ExitCode;

use eltra_connector::{Cell, Rows};
use eltra_engine::RowHandler;
use eltra_project::Diagnostic;
use serde_json::Value;

use super::{Outcome, with_engine};
use crate::arguments::{Assignments, Global};
use crate::output::{self, Table};
use crate::progress::Bar;

pub(super) async fn sql(global: &Global, assignments: &Assignments, schema: &str, query: &str) -> Outcome {
    with_engine(global, assignments, async |engine, bar| {
        let mut printer = Printer { bar, json: global.json, names: Vec::new(), table: Table::new([""]), printed: 0 };
        let warning = engine.query(schema, query, &mut printer).await?;
        Ok(printer.finish().map(|()| warning.iter().for_each(output::warn))?)
    })
    .await?;
    Ok(ExitCode::SUCCESS)
}

/// Prints rows as they come.
struct Printer<'a> {
    bar: &'a Bar,
    json: bool,
    names: Vec<String>,
    table: Table,
    printed: usize,
}

impl RowHandler for Printer<'_> {
    fn columns(&mut self, names: Vec<String>) {
        (self.table, self.names) = (Table::new(&names), names);
    }

    fn rows(&mut self, rows: &Rows) -> Result<(), Diagnostic> {
        self.bar.clear();
        let (width, first) = (self.names.len(), self.printed);
        let cells = |row| (0..width).map(move |column| rows.cell(row, column));
        self.printed += rows.len();
        if !self.json {
            return output::print(
                self.table.lines((0..rows.len()).map(|row| cells(row).map(|cell| cell.to_string()).collect())),
            );
        }
        let objects = (0..rows.len()).map(|row| {
            let members = self
                .names
                .iter()
                .zip(cells(row))
                .map(|(name, cell)| format!("{}: {}", Value::from(&**name), json(cell)));
            format!("{}\n  {{{}}}", if first + row == 0 { "[" } else { "," }, members.collect::<Vec<_>>().join(", "))
        });
        output::print(objects.collect::<String>())
    }
}

impl Printer<'_> {
    fn finish(mut self) -> Result<(), Diagnostic> {
        self.bar.clear();
        match (self.json, self.printed) {
            (false, _) => output::print(self.table.lines([])),
            (true, 0) => output::print("[]\n"),
            (true, _) => output::print("\n]\n"),
        }
    }
}

/// A number keeps all its digits, which one that passed through `serde_json` would not.
fn json(cell: Cell<'_>) -> String {
    match cell {
        Cell::Null => "null".into(),
        Cell::Boolean(_) | Cell::Integer(_) | Cell::Decimal { .. } | Cell::Numeric(_) => cell.to_string(),
        Cell::Real(real) if real.is_finite() => cell.to_string(),
        Cell::Double(double) if double.is_finite() => cell.to_string(),
        _ => Value::from(cell.to_string()).to_string(),
    }
}
