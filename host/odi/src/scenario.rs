//! Scenarios. One whose source is among the exports is generated anew from that; any other holds SQL, and becomes procedures.

use toml_edit::Table;

use crate::Importer;
use crate::command::{SHELL, TOOL};
use crate::export::{Exports, Fields, Row};
use crate::keys::{self, Keys};
use crate::model::Datastore;
use crate::procedure::{Command, Side};
use crate::text::Place;
use crate::topology::FILE;

/// The names in the layout of a file that a scenario carries, and those that a model has for them.
const LAYOUT: [(&str, &str); 16] = [
    ("FILE_FORMAT", "FileFormat"),
    ("FILE_SEP_FIELD", "FileSepField"),
    ("FILE_SEP_LINE", "FileSepRow"),
    ("FILE_FIRST_ROW", "FileFirstRow"),
    ("FILE_ENC_FIELD", "FileEncField"),
    ("FILE_DEC_SEP", "FileDecSep"),
    ("COL_NAME", "ColName"),
    ("TYPE_NAME", "SourceDt"),
    ("PRECISION", "Longc"),
    ("LENGTH", "Bytes"),
    ("LINE_OFFSET", "FilePos"),
    ("COL_FORMAT", "ColFormat"),
    ("REC_CODE_LIST", "RecCodeList"),
    ("ACTION_ON_ERROR", "ColNullIfErr"),
    ("TABLE_NAME", "TableName"),
    ("LOAD_FILE", "ResName"),
];

fn source_of(scenario: Row<'_>) -> Option<Row<'_>> {
    ["Package", "Mapping", "Pop", "Trt"].into_iter().find_map(|class| scenario.parent(class))
}

impl<'e> Importer<'e> {
    /// The highest version of a name stands for it.
    pub(crate) fn declare_scenarios(&mut self, exports: &'e Exports) {
        let mut rows = exports.distinct("Scen");
        rows.sort_by_key(|row| std::cmp::Reverse((row.number("ScenVersion"), row.word("ScenVersion"))));
        for row in rows {
            let is_older = self.scenarios.contains_key(&row.name().to_uppercase());
            let name = match source_of(row) {
                Some(source) => self.objects[&source].clone(),
                None if is_older => self.names.unique(&format!("{} v{}", row.name(), row.word("ScenVersion"))),
                None => self.names.unique(row.name()),
            };
            self.scenarios.entry(row.name().to_uppercase()).or_insert(name.clone());
            self.objects.insert(row, name);
        }
    }

    pub(crate) fn scenario(&mut self, row: Row<'e>) {
        let name = self.objects[&row].clone();
        if source_of(row).is_some() {
            return self.note(format!(
                "its source is among the exports, and may have changed since: `eltra scenario generate {name}`"
            ));
        }
        self.note("its source is not among the exports, so it keeps the SQL that ODI generated");
        let steps = row.children_by("ScenStep", "Nno");
        if let [only] = steps[..]
            && ["F", "M", "T"].contains(&only.word("StepType"))
            && only.get("ContextCode").is_none()
        {
            return self.write_tasks(commands(row, only), &name);
        }
        let steps = self.steps(&steps, "Nno", |this, step| this.scenario_action(row, step, &name));
        let mut package = Table::new();
        package.sections("step", steps);
        self.write_toml(format!("packages/scenarios/{name}.toml"), package);
    }

    fn scenario_action(&mut self, scenario: Row<'e>, step: Row<'e>, name: &str) -> Table {
        let (commands, kind, place) = (commands(scenario, step), step.word("StepType"), Place::default());
        let first = commands.first().and_then(|command| Some((command.target.text.clone()?, command.target.schema)));
        match (kind, first) {
            ("SE" | "OE", Some((text, _))) => {
                keys::one("tool", self.command(&text, if kind == "SE" { TOOL } else { SHELL }, false, &place).1)
            }
            (_, first) if kind.starts_with('V') => {
                if let ("V", Some((query, Some(schema)))) = (kind, first) {
                    self.variables.refresh_by(step.word("VarName"), query, schema);
                }
                let value = step.get("VarValue").or(step.get("VarLongValue")).map(Into::into);
                self.variable_step(step, self.variables.name_of(step.word("VarName")), value, &place)
            }
            _ => {
                let own = self.names.unique(&format!("{name} {}", step.word("StepName")));
                self.write_tasks(commands, &own);
                keys::one("run", own)
            }
        }
    }

    fn write_tasks(&mut self, commands: Vec<Command<'e>>, name: &str) {
        let mut procedure = Table::new();
        procedure.sections("task", self.tasks(commands, &Place::default()));
        self.write_toml(format!("procedures/scenarios/{name}.toml"), procedure);
    }

    /// A scenario reads a file as `from TABLE` or by a tag, with its layout in a comment. That becomes a model.
    pub(crate) fn with_file_models(&mut self, text: &str, schema: &str) -> String {
        let Some(found) = pattern!(r"(?is)from\s+(?:TABLE\b|<\?=.*?\?>)(.*?)/\*\$\$SNPS_START_KEY(.*?)SNPS_END_KEY\*/")
            .captures(text)
        else {
            return text.into();
        };
        let mut parts: Vec<Fields> = Vec::new();
        for item in found[2].split("SNP$CR") {
            parts.extend(item.starts_with("DWG_").then(Fields::new));
            let (key, value) = item.trim().split_once('=').unwrap_or_default();
            let field = LAYOUT
                .iter()
                .find(|(own, _)| *own == key && !value.is_empty())
                .map(|(_, field)| ((*field).into(), value.into()));
            parts.last_mut().into_iter().for_each(|part| part.extend(field.clone()));
        }
        let Some((fields, columns)) = parts.split_first_mut() else { return text.into() };
        let path = fields.remove("ResName").unwrap_or_default();
        // It is the argument of a tag, or the end of a path.
        fields
            .insert("ResName".into(), pattern!(r#"(?s)^(?:.*"L",\s*"|.*[/\\])?([^"]*).*"#).replace(&path, "$1").into());
        let name = crate::names::snake(fields.get("TableName").map_or("", String::as_str));
        let datastore = Datastore { schema: self.schemas.declare(schema, Some(FILE)), name, technology: FILE.into() };
        let table = self.table(&datastore, fields, &columns.iter().collect::<Vec<_>>());
        let datastore = self.write_file_model(datastore, "scenarios", table);
        text.replacen(&found[0], &format!("from {datastore}{}", &found[1]), 1)
    }
}

/// Less those that only hold others.
fn commands<'e>(scenario: Row<'e>, step: Row<'e>) -> Vec<Command<'e>> {
    let pieces = scenario.children_by("ScenTxt", "TxtOrd");
    let command = |task: Row<'e>| {
        let side = |side: &str, mark: &str| {
            let is_own = |piece: &&Row<'e>| {
                piece.word("OrdType") == mark && ["Nno", "ScenTaskNo"].iter().all(|key| piece.get(key) == task.get(key))
            };
            let text: String = pieces
                .iter()
                .filter(is_own)
                .map(|piece| piece.word("Txt"))
                .chain(task.get(&format!("{side}Txt")))
                .collect();
            Side {
                text: Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
                technology: task.get(&format!("{side}TechIntName")).unwrap_or(if task.word("ExeChannel") == "S" {
                    TOOL
                } else {
                    ""
                }),
                schema: task.get(&format!("{side}LschemaName")),
                is_encrypted: task.is(&format!("{side}IndEnc")),
            }
        };
        // 12c has the command's own name first, and earlier versions have it last.
        let name = task
            .get("MapTaskType")
            .and(task.get("TaskName1"))
            .or(task.get("TaskName3"))
            .unwrap_or(step.word("StepName"));
        Command { row: task, name: name.into(), target: side("Def", "D"), source: side("Col", "C"), when: None }
    };
    let tasks = scenario.children_by("ScenTask", "ScenTaskNo").into_iter();
    tasks.filter(|task| task.get("Nno") == step.get("Nno") && task.word("TaskType") != "L").map(command).collect()
}
