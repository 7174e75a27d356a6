//! Procedures, and the tasks that a scenario has for one of its steps.

use toml_edit::Table;

use crate::Importer;
use crate::command::{SHELL, TOOL, counter, only_commits, script_language};
use crate::export::Row;
use crate::keys::{self, Keys};
use crate::module::is_on;
use crate::names::snake;
use crate::secret::is_secret;
use crate::text::Place;

/// What a procedure's command and a scenario's task have in common, though not in the same fields.
pub(crate) struct Command<'e> {
    pub(crate) row: Row<'e>,
    pub(crate) name: String,
    pub(crate) target: Side<'e>,
    pub(crate) source: Side<'e>,
    pub(crate) when: Option<String>,
}

pub(crate) struct Side<'e> {
    pub(crate) text: Option<String>,
    pub(crate) technology: &'e str,
    pub(crate) schema: Option<&'e str>,
    pub(crate) is_encrypted: bool,
}

/// The options of which one must be on for a command to run.
pub(crate) fn switches(line: Row<'_>) -> Vec<&str> {
    let by_order = || {
        line.parent("Trt")
            .into_iter()
            .flat_map(|own| own.children("LineTrtUe"))
            .filter(|link| link.get("OrdTrt") == line.get("OrdTrt"))
            .collect()
    };
    let links = Some(line.children("LineTrtUe")).filter(|links| !links.is_empty()).unwrap_or_else(by_order);
    links.iter().filter_map(|link| link.parent("UserExit")?.get("UeName")).collect()
}

pub(crate) fn variable_name(option: &str) -> String {
    pattern!(r"\W").replace_all(option, "_").into()
}

impl<'e> Importer<'e> {
    pub(crate) fn procedure(&mut self, row: Row<'e>) {
        let command = |line: Row<'e>| {
            let side = |side: &str, usual: &str| Side {
                text: line.text(&format!("{side}ITxt")),
                technology: line.get(&format!("{side}Techno")).unwrap_or(row.word(usual)),
                schema: line.get(&format!("{side}LschemaName")),
                is_encrypted: line.is_encrypted(&format!("{side}ITxt")),
            };
            let any_on: Vec<String> =
                switches(line).iter().map(|option| format!("#{}", variable_name(option))).collect();
            let when =
                (!line.is("AlwaysExe")).then(|| if any_on.is_empty() { "1 = 0".into() } else { any_on.join(" or ") });
            Command {
                row: line,
                name: line.word("SqlName").into(),
                target: side("Def", "KmTechno"),
                source: side("Col", "KmSrcTechno"),
                when,
            }
        };
        let mut procedure = Table::new();
        procedure.maybe("description", row.text("ITxtTrtTxt").map(|text| keys::one_line(&text)));
        let mut options = self.marked("", |this| Table::from_iter([("options", this.options_of(row, variable_name))]));
        let mut tasks =
            self.tasks(row.children_by("LineTrt", "OrdTrt").into_iter().map(command).collect(), &Place::within(row));
        tasks[0].extend(options.remove_entry("unconverted"));
        procedure.extend(options.into_iter().filter(|(_, own)| own.as_table().is_some_and(|own| !own.is_empty())));
        procedure.sections("task", tasks);
        self.write_toml(self.path_of(row, "procedures", &self.objects[&row]), procedure);
    }

    /// ODI pastes an option's text into a command, so it is code.
    pub(crate) fn options_of(&mut self, row: Row<'e>, name: fn(&str) -> String) -> Table {
        let mut options = Table::new();
        for option in row.children_by("UserExit", "Position") {
            let default = option.text("ITxtValue").unwrap_or(option.word("ShortValue").trim().into());
            let own_name = name(option.word("UeName"));
            if row.word("TrtType") == "U" && self.variables.is_declared(&own_name) {
                self.refuse(format!("its option {own_name} would hide the variable of that name: rename one"));
            }
            if is_secret(&own_name) && option.word("UeType") != "C" {
                self.note(format!("its option {own_name} looks like a password, so its value is left out"));
                let environment = snake(&format!("{} {own_name}", row.name()));
                // A module can be given no secret.
                let is_module = row.word("TrtType") != "U";
                options.set(
                    &own_name,
                    if is_module { keys::one("type", "text").into_inline_table() } else { self.secret(&environment) },
                );
                continue;
            }
            let mut own = keys::one("type", if option.word("UeType") == "C" { "boolean" } else { "sql" });
            match option.word("UeType") {
                "C" => own.set("default", is_on(&default)),
                _ => own.set("default", self.with_variables(&default, &Place::within(row))),
            }
            own.maybe("description", option.get("UeSdesc").map(keys::one_line));
            options.set(&own_name, own.into_inline_table());
        }
        options
    }

    pub(crate) fn tasks(&mut self, commands: Vec<Command<'e>>, place: &Place) -> Vec<Table> {
        let mut tasks: Vec<Table> = Vec::new();
        for Command { row, name, mut target, mut source, when } in commands {
            if target.text.is_none() {
                std::mem::swap(&mut target, &mut source);
            }
            let text = target.text.clone().unwrap_or_default();
            let is_sql = ![TOOL, SHELL].contains(&target.technology) && script_language(target.technology).is_none();
            // With no transaction, ODI commits each command by itself.
            let commits = is_sql && (row.get("DefConnectId").is_none() || row.is("DefIndCommit"));
            if only_commits(&text) && (is_sql || text.is_empty()) && row.word("DefIndCommit") != "2" {
                let asks = row.is("DefIndCommit") || !text.trim_start().starts_with(['/', '-']) && !text.is_empty();
                tasks.last_mut().filter(|_| asks).into_iter().for_each(|last| last.set("commit", true));
                continue;
            }
            let mut task = keys::one("name", &name);
            task.extend(self.marked(&format!("its task `{name}`"), |this| {
                let (mut task, own) = (Table::new(), this.place_of(&target, place));
                match target.schema {
                    Some(schema) => task.set("on", this.schemas.name(schema)),
                    None if is_sql => this.refuse("it names no logical schema"),
                    None => {}
                }
                // With no query, a source matters only to tags that ask for its connection.
                let has_source = source.text.is_some() || text.contains("\"SRC_");
                task.maybe(
                    "source",
                    has_source.then(|| this.source_of(&source, place)).flatten().map(Table::into_inline_table),
                );
                let (key, text) = this.command(&text, target.technology, target.is_encrypted, &own);
                task.maybe("dialect", own.dialect().filter(|_| is_sql));
                task.set(key, text);
                if row.word("DefIndCommit") == "2" {
                    this.refuse("it rolls back its transaction");
                }
                task
            }));
            if let Some(context) = row.get("DefContextCode").or(row.get("ColContextCode")) {
                self.note(format!("its task `{name}` runs in the session's context, not always in {context}"));
            }
            task.maybe("when", when);
            task.maybe("count", counter(row));
            task.maybe("ignore_errors", row.is("IndErr").then_some(true));
            task.maybe("commit", commits.then_some(true));
            tasks.push(task);
        }
        tasks.last_mut().map(|last| last.remove("commit"));
        self.at_least_one(tasks)
    }

    /// A command in generic SQL is in that of its schema.
    fn place_of(&self, side: &Side<'_>, place: &Place) -> Place {
        let of_schema = side
            .schema
            .and_then(|schema| self.schemas.technology(schema))
            .filter(|_| ["", "GENERIC_SQL"].contains(&side.technology));
        Place {
            technology: of_schema.unwrap_or(side.technology.into()),
            schema: side.schema.map(Into::into),
            ..place.clone()
        }
    }

    fn source_of(&mut self, side: &Side<'_>, place: &Place) -> Option<Table> {
        let text = side.text.as_deref().filter(|text| !only_commits(text));
        let Some(schema) = side.schema else {
            self.refuse(format!("its source names no logical schema: {}", text?));
            return None;
        };
        let (mut source, own) = (keys::one("on", self.schemas.name(schema)), self.place_of(side, place));
        if let Some(text) = text {
            let text = self.with_file_models(text, schema);
            source.set("sql", self.command(&text, side.technology, side.is_encrypted, &own).1);
            source.maybe("dialect", own.dialect());
        }
        Some(source)
    }
}
