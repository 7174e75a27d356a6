//! Packages, and the steps of a scenario.

use std::collections::HashMap;

use toml_edit::Table;

use crate::Importer;
use crate::command::{SHELL, TOOL};
use crate::export::Row;
use crate::keys::{self, Keys};
use crate::module::is_on;
use crate::names::string;
use crate::procedure::variable_name;
use crate::text::Place;

/// A step that only declares a variable.
const DECLARES: &str = "VD";

impl<'e> Importer<'e> {
    pub(crate) fn package(&mut self, row: Row<'e>) {
        let mut package = Table::new();
        package.maybe("description", row.text("ITxtPack").map(|text| keys::one_line(&text)));
        package.sections(
            "step",
            self.steps(&row.children_by("Step", "Nno"), "IStep", |this, step| this.action(step, &Place::within(row))),
        );
        self.write_toml(self.path_of(row, "packages", &self.objects[&row]), package);
    }

    /// The links of `rows` hold values of their field `key`.
    pub(crate) fn steps(
        &mut self,
        rows: &[Row<'e>],
        key: &str,
        mut action: impl FnMut(&mut Self, Row<'e>) -> Table,
    ) -> Vec<Table> {
        let direct = |step: Row<'e>, outcome: &str| {
            let link = step.get(&format!("{outcome}NextStep"))?;
            rows.iter().copied().find(|next| next.word(key) == link)
        };
        let acting = |from: Option<Row<'e>>| {
            std::iter::successors(from, |step| direct(*step, "Ok"))
                .take(rows.len())
                .find(|step| step.word("StepType") != DECLARES)
        };
        let first = acting(rows.first().copied());
        let (mut order, mut open) = (Vec::new(), Vec::from_iter(first));
        while let Some(step) = open.pop() {
            if !order.contains(&step) {
                order.push(step);
                open.extend(["Ko", "Ok"].into_iter().filter_map(|outcome| acting(direct(step, outcome))));
            }
        }
        let unlinked: Vec<Row<'e>> =
            rows.iter().copied().filter(|step| step.word("StepType") != DECLARES && !order.contains(step)).collect();
        for step in &unlinked {
            self.note(format!("no link leads to its step `{}`", step.word("StepName")));
        }
        order.extend(unlinked.into_iter().filter(|_| first.is_some()));

        let (mut names, mut taken) = (HashMap::new(), vec!["end".to_owned(), "fail".into()]);
        for step in &order {
            let written = keys::one_line(step.word("StepName"));
            let name = if taken.contains(&written) { format!("{written} ({})", taken.len() - 1) } else { written };
            taken.push(name.clone());
            names.insert(*step, name);
        }
        let step = |(position, &step): (usize, &Row<'e>)| {
            let mut table = keys::one("name", &names[&step]);
            table.extend(self.marked(&format!("its step `{}`", names[&step]), |this| {
                this.refuse_context(step);
                action(this, step)
            }));
            let [ok, ko] = ["Ok", "Ko"].map(|outcome| acting(direct(step, outcome)));
            let link = |next: Option<Row<'e>>| next.map_or("end", |next| &names[&next]);
            let is_condition = table.contains_key("if");
            table.maybe(
                if is_condition { "then" } else { "ok" },
                (ok != order.get(position + 1).copied()).then(|| link(ok)),
            );
            if is_condition {
                table.set("else", link(ko));
            } else if direct(step, "Ko").is_some() {
                table.set("ko", link(ko));
                table.set("fail_parent", false);
            }
            if let Some(retries) = step.number("KoRetry").filter(|retries| *retries > 0) {
                table.set("retries", retries);
                table.maybe("retry_delay", step.number("KoRetryInterv"));
            }
            table
        };
        let steps = order.iter().enumerate().map(step).collect();
        self.at_least_one(steps)
    }

    fn action(&mut self, step: Row<'e>, place: &Place) -> Table {
        let text = step.text("ITxtAction").unwrap_or_default();
        match step.word("StepType") {
            "F" => self.run(step, "Pop"),
            "M" => self.run(step, "Mapping"),
            "T" => self.run(step, "Trt"),
            "SE" => keys::one("tool", self.command(&text, TOOL, false, place).1),
            "OE" => keys::one("tool", self.command(&text, SHELL, false, place).1),
            kind if kind.starts_with('V') => {
                let name = step.parent("Var").and_then(|variable| self.variables.name_of_row(variable));
                self.variable_step(step, name, step.text("ITxtVarValue"), place)
            }
            "CD" if let Some(table) = step.parent("Table").and_then(|table| self.locate(table)) => {
                self.audit(step, table.to_string())
            }
            "CM" if let Some(schema) = step.parent("Model").and_then(|model| model.get("LschemaName")) => {
                let schema = self.schemas.name(schema);
                self.audit(step, schema)
            }
            kind => {
                self.refuse(format!("it is of the kind {kind}, or its datastore is not among the exports"));
                Table::new()
            }
        }
    }

    pub(crate) fn refuse_context(&mut self, step: Row<'e>) {
        if let Some(context) = step.get("ContextCode") {
            self.refuse(format!("it runs in the context {context}: start it there by OdiStartScen"));
        }
    }

    fn audit(&mut self, step: Row<'e>, tables: String) -> Table {
        if step.is("DeleteErrors") {
            self.refuse("it deletes the rows that break a constraint, which `audit` does not");
        }
        self.note("an `audit` step fails if a row breaks a constraint, where ODI's check went on");
        keys::one("audit", tables)
    }

    fn run(&mut self, step: Row<'e>, class: &str) -> Table {
        let Some(object) = step.parent(class) else {
            self.refuse("what it runs is not among the exports");
            return Table::new();
        };
        let (mut table, mut with, set) = (keys::one("run", &self.objects[&object]), Table::new(), step.options_set());
        for option in object.children("UserExit") {
            let (name, Some(value)) =
                (variable_name(option.word("UeName")), set.get(&option.word("UeName").to_uppercase()))
            else {
                continue;
            };
            match option.word("UeType") {
                "C" => with.set(&name, is_on(value)),
                _ => {
                    let value = self.with_variables(value, &Place::within(object));
                    with.set(&name, self.value_of(&name, &value));
                }
            }
        }
        table.maybe("with", (!with.is_empty()).then(|| with.into_inline_table()));
        table
    }

    pub(crate) fn variable_step(
        &mut self,
        step: Row<'e>,
        name: Option<String>,
        value: Option<String>,
        place: &Place,
    ) -> Table {
        let Some(name) = name else {
            self.refuse("its variable is not among the exports");
            return Table::new();
        };
        let value = self.with_variables(&value.unwrap_or_default(), place);
        let value = self.value_of(&name, &value);
        match (step.word("StepType"), step.number("VarIncr").filter(|_| step.word("VarOp") != "=")) {
            ("V", _) => keys::one("refresh", name),
            ("VS", Some(amount)) => keys::one("increment", keys::one(&name, amount).into_inline_table()),
            ("VS", None) => keys::one("set", keys::one(&name, value).into_inline_table()),
            _ => keys::one("if", self.comparison(&name, step.word("VarOp"), &value)),
        }
    }

    pub(crate) fn comparison(&self, variable: &str, operator: &str, value: &str) -> String {
        let is_number = self.variables.is_number(variable);
        let literal = |value: &str| {
            if is_number && pattern!(r"^[-#]?[\w.]+$").is_match(value.trim()) {
                value.trim().into()
            } else {
                string(value)
            }
        };
        let own = if is_number { format!("#{variable}") } else { format!("'#{variable}'") };
        match operator.to_lowercase().as_str() {
            null @ ("is null" | "is not null") => format!("nullif({own}, '') {null}"),
            "in" => format!("{own} in ({})", value.split(',').map(literal).collect::<Vec<_>>().join(", ")),
            operator => format!("{own} {operator} {}", literal(value)),
        }
    }
}
