//! Datastores, with their constraints and the layouts of their files.

use eltra_project::model_text;
use eltra_sql::{Column, Constraint, Fragment, Reference, Rule, Table, TableName, Type, fact};

use crate::Importer;
use crate::export::{Fields, Row};
use crate::names::{folded, identifier, snake};
use crate::text::{Place, qualified};
use crate::topology::{FILE, ORACLE};

/// Where a datastore is, by Eltra's names.
#[derive(Clone)]
pub(crate) struct Datastore {
    pub(crate) schema: String,
    pub(crate) name: String,
    pub(crate) technology: String,
}

impl std::fmt::Display for Datastore {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}.{}", self.schema, identifier(&self.name))
    }
}

impl<'e> Importer<'e> {
    /// `None` if its model is not among the exports.
    pub(crate) fn locate(&mut self, table: Row<'e>) -> Option<Datastore> {
        let model = table.parent("Model")?;
        let technology = model.word("TechIntName");
        let schema = self.schemas.name(model.get("LschemaName")?);
        let name = match technology {
            // Several datastores may describe one file, and have one name.
            FILE => self
                .file_tables
                .entry(table)
                .or_insert_with(|| self.file_names.entry(schema.clone()).or_default().unique(table.name()))
                .clone(),
            _ => folded(table.get("ResName").unwrap_or(table.name())),
        };
        Some(Datastore { schema, name, technology: technology.into() })
    }

    pub(crate) fn datastore(&mut self, row: Row<'e>) {
        let Some(datastore) = self.locate(row) else { return self.refuse("its model is not among the exports") };
        if datastore.technology == "XML" || datastore.technology == "COMPLEX_FILE" {
            return self.refuse("ODI's driver made tables of a document: have `eltra reverse` propose them");
        }
        let columns: Vec<&Fields> = row.children_by("Col", "Pos").into_iter().map(Row::fields).collect();
        let mut table = self.table(&datastore, row.fields(), &columns);
        table.constraints = self.constraints(row, &datastore);
        if !datastore.name.contains('#') {
            return self.write_model(&datastore, row.parent("Model").map_or("", Row::name), &table);
        }
        self.note("a variable gives its name, so it has no model");
    }

    /// For a file that a scenario reads. It gets a name of its own, unless it has just this model already.
    pub(crate) fn write_file_model(&mut self, mut datastore: Datastore, model: &str, mut table: Table) -> Datastore {
        if self.modelled.get(&datastore.to_string()) != Some(&model_text(&table)) {
            datastore.name = self.file_names.entry(datastore.schema.clone()).or_default().unique(&datastore.name);
            table.name.name.clone_from(&datastore.name);
            self.write_model(&datastore, model, &table);
        }
        datastore
    }

    fn write_model(&mut self, datastore: &Datastore, model: &str, table: &Table) {
        let text = model_text(table);
        match self.modelled.get(&datastore.to_string()) {
            Some(first) if *first != text => {
                self.note(format!("another datastore describes `{datastore}` otherwise, and is the one kept"))
            }
            Some(_) => {}
            None => {
                self.write(format!("models/{}/{}.sql", datastore.schema, snake(model)), &format!("{text};"));
                self.modelled.insert(datastore.to_string(), text);
            }
        }
    }

    pub(crate) fn table(&mut self, datastore: &Datastore, fields: &Fields, columns: &[&Fields]) -> Table {
        let mut table = Table { name: TableName { schema: None, name: datastore.name.clone() }, ..Table::default() };
        for column in columns {
            let (name, odi) = (folded(word(column, "ColName")), word(column, "SourceDt"));
            let ty = type_of(column, &datastore.technology).unwrap_or_else(|| {
                self.note(format!("`{name}` has the type {odi}, which becomes text"));
                Type::Text { length: None }
            });
            table.columns.push(Column { nullable: word(column, "ColMandatory") != "1", ..Column::new(name, ty) });
        }
        if datastore.technology == FILE {
            self.lay_out(&mut table, fields, columns);
        }
        table
    }

    fn lay_out(&mut self, table: &mut Table, fields: &Fields, columns: &[&Fields]) {
        let is_fixed = word(fields, "FileFormat") == "F";
        let file = self.with_variables(word(fields, "ResName"), &Place::default());
        let mut set = |option: &str, value: &str| table.facts.set(&format!("{}{option}", fact::OPTION), value);
        set("file", &file);
        set("format", if is_fixed { "fixed" } else { "delimited" });
        set("header", fields.get("FileFirstRow").map_or("0", String::as_str));
        if !is_fixed {
            set("delimiter", &escaped(&separator(fields.get("FileSepField").map_or("09", String::as_str))));
            set("quote", word(fields, "FileEncField"));
        }
        let ending = separator(word(fields, "FileSepRow"));
        if !["", "\n", "\r\n", "\r"].contains(&ending.as_str()) {
            set("record_separator", &escaped(&ending));
        }
        let mark = columns.iter().find_map(|column| column.get("ColDecSep")).or(fields.get("FileDecSep"));
        set("decimal", mark.map_or(".", String::as_str));
        set("encoding", "windows-1252");
        set("on_error", "reject");

        for (column, odi) in table.columns.iter_mut().zip(columns) {
            // In a delimited file, a length is only what ODI made room for.
            column.ty = if column.ty.is_text() && !is_fixed { Type::TEXT } else { column.ty };
            let format = odi.get("ColFormat").filter(|_| column.ty.is_calendar()).map(|format| date_format(format));
            let place = |field| odi.get(field).filter(|_| is_fixed).cloned();
            let options = [
                ("format", format),
                ("start", place("FilePos")),
                ("width", place("Bytes")),
                ("record_code", odi.get("RecCodeList").cloned()),
            ];
            for (option, value) in options.into_iter().filter_map(|(option, value)| Some((option, value?))) {
                column.facts.set(&format!("{}{option}", fact::OPTION), value);
            }
            if matches!(word(odi, "ColNullIfErr"), "1" | "2") {
                self.note("a record with a value that cannot be read is rejected, where ODI took NULL for the value");
            }
        }
    }

    fn constraints(&mut self, table: Row<'e>, datastore: &Datastore) -> Vec<Constraint> {
        let names = |owner: Row<'e>, class, field| -> Option<Vec<String>> {
            let name = |part: Row<'e>| {
                part.follow(field, "Col")
                    .map(|column| column.word("ColName"))
                    .or(part.get("PkColName").filter(|_| field == "IColPk"))
            };
            let names: Option<Vec<String>> =
                owner.children_by(class, "Pos").into_iter().map(|part| name(part).map(folded)).collect();
            names.filter(|names| !names.is_empty())
        };
        let mut constraints = Vec::new();
        for row in [table.children("Key"), table.owning("Join", "ITableFk"), table.children("Cond")].concat() {
            let name =
                ["KeyName", "FkName", "CondName"].into_iter().find_map(|field| row.get(field)).unwrap_or_default();
            let rule = match (row.class(), row.word("ConsType")) {
                ("Key", "I") => continue,
                ("Key", "PK") => names(row, "KeyCol", "ICol").map(Rule::PrimaryKey),
                _ if !row.is("CheckFlow") && !row.is("CheckStat") || row.word("CondType") == "F" => {
                    self.note(format!("`{name}` is left out, since ODI does not check it"));
                    continue;
                }
                ("Key", _) => names(row, "KeyCol", "ICol").map(Rule::Unique),
                ("Join", _) => {
                    let parent = row.follow("ITablePk", "Table").and_then(|parent| self.locate(parent));
                    let parts = parent.zip(names(row, "JoinCol", "IColFk").zip(names(row, "JoinCol", "IColPk")));
                    parts.map(|(parent, (columns, other_columns))| {
                        let other_table = TableName { schema: Some(parent.schema), name: parent.name };
                        Rule::References(Reference { columns, other_table, other_columns, cascades: false })
                    })
                }
                _ => row.text("ITxtCondSql").map(|condition| {
                    let is_own = |alias: &str| {
                        [table.word("TableAlias"), table.name()].iter().any(|own| own.eq_ignore_ascii_case(alias))
                    };
                    let condition = qualified(&condition, |alias, column| is_own(alias).then(|| identifier(column)));
                    if datastore.technology == ORACLE && pattern!(r"(?i)\w\s*\(|\|\||''|/|sysdate").is_match(&condition)
                    {
                        self.note(format!("the condition `{name}` is kept in Oracle's SQL"));
                    }
                    Rule::Check([Fragment::Code(condition)].into_iter().collect())
                }),
            };
            match rule {
                Some(rule) => constraints.push(Constraint { name: Some(snake(name)), rule }),
                None => {
                    self.note(format!("`{name}` is left out, since the exports lack its columns or its parent table"))
                }
            }
        }
        constraints
    }
}

fn word<'f>(fields: &'f Fields, name: &str) -> &'f str {
    fields.get(name).map_or("", String::as_str)
}

fn type_of(column: &Fields, technology: &str) -> Option<Type> {
    let number = |field| word(column, field).parse::<i16>().ok();
    let (odi, length) = (
        word(column, "SourceDt").to_uppercase(),
        word(column, "Longc").parse().ok().filter(|length| (1..1 << 20).contains(length)),
    );
    let has_time = column.get("ColFormat").is_none_or(|format| format.contains(['H', 'h']));
    Some(match odi.split('(').next().unwrap_or_default() {
        "STRING" | "CHAR" | "NCHAR" | "VARCHAR" | "VARCHAR2" | "NVARCHAR" | "NVARCHAR2" | "CHARACTER" => {
            Type::Text { length }
        }
        "CLOB" | "NCLOB" | "LONG" | "TEXT" | "NTEXT" | "LONGVARCHAR" | "ROWID" => Type::Text { length: None },
        "NUMBER" | "NUMERIC" | "DECIMAL" => match (number("Longc"), number("Scalec")) {
            // A file's length is no limit on its digits.
            (Some(precision @ 1..=38), scale)
                if technology != FILE && (0..=precision).contains(&scale.unwrap_or(0)) =>
            {
                Type::Decimal { precision: precision.unsigned_abs(), scale: scale.unwrap_or(0) }
            }
            _ => Type::Numeric,
        },
        "FLOAT" if technology == ORACLE => Type::Numeric,
        "FLOAT" | "BINARY_DOUBLE" => Type::Double,
        "BINARY_FLOAT" => Type::Real,
        "TINYINT" => Type::SmallInt,
        "BIT" => Type::Boolean,
        "DATE" if technology == ORACLE || technology == FILE && has_time => Type::Timestamp { precision: 0 },
        "DATETIME" | "DATETIME2" | "SMALLDATETIME" => Type::Timestamp { precision: Type::MICROSECONDS },
        "RAW" | "LONG RAW" | "BLOB" | "VARBINARY" | "IMAGE" => Type::Binary,
        zoned if zoned.starts_with("TIMESTAMP") && odi.ends_with("ZONE") => {
            Type::TimestampTz { precision: Type::MICROSECONDS }
        }
        other => return other.to_lowercase().parse().ok(),
    })
}

/// ODI writes it in hex, with or without `\u` or `0x` before each character.
fn separator(written: &str) -> String {
    let letter = |digits: &str| char::from_u32(u32::from_str_radix(digits, 16).ok()?);
    let letters: Option<String> = match written.split_at_checked(2) {
        Some((mark @ ("\\u" | "0x"), rest)) => rest.split(mark).map(letter).collect(),
        _ => hex::decode(written).ok().map(|bytes| bytes.into_iter().map(char::from).collect()),
    };
    letters.unwrap_or(written.into())
}

fn escaped(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\t' => r"\t".into(),
        _ if letter.is_control() || letter == '\\' => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.to_string(),
    };
    text.chars().map(escape).collect()
}

/// Java is lenient, so patterns with minutes for the month, or with hours up to 12 and no AM, are common.
fn date_format(written: &str) -> String {
    let format = if written.contains('M') {
        written.into()
    } else {
        pattern!("(^|[^:hH])mm($|[^:])").replace(written, "${1}MM$2").into_owned()
    };
    if format.contains('a') { format } else { format.replace('h', "H") }
}
