//! `odiRef` within a module.
//!
//! ODI hands a module the parts of a query. Here the SELECT is whole, so `getFrom` gives all of it, an expression is one
//! of its columns, and there is no join, filter or grouping left to add.

use std::cell::RefCell;

use eltra_plugin::Attribute;
use eltra_plugin::prelude::*;
use eltra_plugin::sql::{Fragment, Name, TableName};
use eltra_plugin::tool::Outcome;

use super::columns::List;
use super::constraints::Rule;
use super::recipe::Choice;
use super::subject::{Subject, qualified, shown};
use crate::api::Api;
use crate::text::{Origin, Text};
use crate::value::Value as Java;

/// The alias of the rows that `getFrom` gives.
pub(super) const FLOW: &str = "eltra_flow";

const INFO: &str = "a table's key, CT_ERR_TYPE, CT_ORIGIN, or after DEST_: SCHEMA WORK_SCHEMA CATALOG LSCHEMA_NAME \
    TECHNO_NAME DDL_NULL TAB_ALIAS_WORD COL_ALIAS_WORD DATE_FCT MAX_TAB_NAME_LEN MAX_COL_NAME_LEN";
const PREFIXES: [(&str, &str); 5] =
    [("%INT_PRF", "i$_"), ("%COL_PRF", "c$_"), ("%ERR_PRF", "e$_"), ("%JRN_PRF_TAB", "j$_"), ("%JRN_PRF_VIE", "jv$_")];

pub(super) struct Odi<'a> {
    pub(super) subject: &'a Subject<'a>,
    pub(super) current: Rule<'a>,
    pieces: RefCell<Vec<Sql>>,
}

pub(super) fn unknown(key: &str, known: &str) -> String {
    format!("`{key}` is not supported here; there are: {known}")
}

impl Api for Odi<'_> {
    fn call(&self, method: &str, arguments: &[Text]) -> Outcome<Java> {
        match method {
            "getDataSetMin" | "getDataSetMax" => Ok(Java::Integer(0)),
            _ => self.answer(method, arguments).map(Java::Text).map_err(|why| format!("odiRef.{method}: {why}")),
        }
    }

    fn variable(&self, written: &str) -> Outcome<Option<(Text, usize)>> {
        let (variables, mut words) = (&self.subject.mapping.variables, written.split('.'));
        let first = words.next().unwrap_or_default();
        let after_project =
            words.next().and_then(|second| Some((variables.get(second)?, first.len() + 1 + second.len())));
        let found = variables.get(first).map(|value| (value, first.len())).or(after_project);
        Ok(found.map(|(value, length)| (self.printed(value), length)))
    }
}

impl<'a> Odi<'a> {
    pub(super) fn new(subject: &'a Subject<'a>, current: Rule<'a>) -> Self {
        Self { subject, current, pieces: RefCell::default() }
    }

    pub(super) fn task_name(&self, written: &str) -> String {
        self.current.name(&self.subject.mapping.rules).map_or(written.into(), |rule| format!("{written} {rule}"))
    }

    pub(super) fn verbatim(&self, sql: Sql) -> Text {
        let mut pieces = self.pieces.borrow_mut();
        pieces.push(sql);
        Text::of("…", Origin::Verbatim(pieces.len() - 1))
    }

    pub(super) fn pieces(&self) -> Vec<Sql> {
        self.pieces.take()
    }

    pub(super) fn choice(&self, name: &str) -> Option<&'a Choice> {
        Name::unquoted(name).find(&self.subject.recipe.options, |option| &option.name).one()
    }

    fn answer(&self, method: &str, arguments: &[Text]) -> Outcome<Text> {
        let (subject, mapping) = (self.subject, self.subject.mapping);
        let words: Vec<String> = arguments.iter().map(Text::to_string).collect();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let (key, is_work) = (words.last().copied().unwrap_or_default(), words.last() == Some(&"W"));
        let schema = if is_work { &mapping.work_schema } else { &mapping.target.name.schema };
        let variable = |name: &str| mapping.variables.get(name).map(|value| self.printed(value)).unwrap_or_default();
        let of_rule = |kind: &str| {
            let rule = self.rule(kind)?;
            let columns = rule
                .columns(&mapping.rules)
                .into_iter()
                .filter_map(|name| Column::find(&name, &mapping.rules.columns).cloned());
            self.column_list(
                &List::of(arguments)?,
                columns.collect(),
                rule.reference().map_or(&[], |to| &to.other_columns),
            )
        };
        Ok(match method {
            "getOption" | "getUserExit" => self.option(key)?,
            "getFlexFieldValue" => self.option(key).unwrap_or_default(),
            "getColList" => self.column_list(&List::of(arguments)?, subject.columns(), &[])?,
            "getTargetColList" => self.column_list(&List::of(arguments)?, shown(&mapping.target), &[])?,
            "getSrcColList" => {
                let ([start, _, mapped, separator, end] | [_, start, _, mapped, separator, end]) = arguments else {
                    return Err("it takes (start, unmapped pattern, mapped pattern, separator, end)".into());
                };
                let list = List::of(&[start, mapped, separator, end].map(Text::clone))?;
                self.column_list(&list, subject.rows.columns.clone(), &[])?
            }
            "getPKColList" => of_rule("PK")?,
            "getAKColList" => of_rule("AK")?,
            "getFKColList" => of_rule("FK")?,
            "getPK" | "getAK" | "getFK" | "getCK" => self.of_rule(&method[3..], key)?,
            "getNotNullCol" => self.of_rule("NN", key)?,
            "getSrcTablesList" => {
                // The first of five is a data set.
                let list = List::of(if arguments.len() == 5 { &arguments[1..] } else { arguments })?;
                list.fill(&mapping.sources, |source, _, key| of_table(source, source.schema.as_deref(), key))?
            }
            "getFrom" if subject.rows.query.is_none() => {
                return Err("the rows are on another server: use `transfer`".into());
            }
            "getFrom" => {
                let query = subject.rows.query_for(&mapping.target);
                self.verbatim(sql!("(\n{query}\n) {alias}", query, alias = Sql::code(FLOW)))
            }
            "getJoin" | "getFilter" | "getJrnFilter" | "getGrpBy" | "getHaving" => Text::default(),
            "getTable" => qualified(&self.table(words.iter().find(|word| word.len() > 1).unwrap_or(&""))?),
            "getTableName" => Text::name(&self.table(key)?.name),
            "getTargetTable" | "getModel" => of_table(&mapping.target.name, Some(&mapping.logical_schema), key)?,
            "getSchemaName" | "getSchemaNameDefaultPSchema" => {
                self.refuse_other_schema(words.iter().find(|word| word.len() > 1))?;
                schema.as_deref().map(Text::name).unwrap_or_default()
            }
            "getObjectName" | "getObjectNameDefaultPSchema" | "getObjectShortName" => {
                let first = usize::from(words.len() > 1 && ["L", "R"].contains(&words[0]));
                let name = self.object_name(words.get(first).ok_or("it needs a name")?);
                match words.get(first + 1).filter(|word| word.len() > 1) {
                    _ if method == "getObjectShortName" => Text::name(&name),
                    // The host knows where a logical schema is.
                    Some(logical) if !is_work && Name::is_plain(logical) => {
                        Text::from_iter([Text::code(&format!("{logical}.")), Text::name(&name)])
                    }
                    other => self
                        .refuse_other_schema(other)
                        .map(|()| qualified(&TableName { schema: schema.clone(), name }))?,
                }
            }
            "getInfo" => self.info(key)?,
            "getJrnInfo" => self.journal(key)?,
            // As in ODI, the author writes any length after it.
            "getDataType" => match key.split_once('_').map_or(key, |(_, kind)| kind) {
                "VARCHAR" => Text::code("varchar"),
                "NUMERIC" => Text::code("decimal"),
                "DATE" => self.verbatim(mapping.technology.spell(Type::TIMESTAMP)),
                _ => return Err(unknown(key, "DEST_VARCHAR DEST_NUMERIC DEST_DATE")),
            },
            "getPop" | "getDataSet" | "getSession" | "getStep" | "getContext" => match key {
                "DISTINCT_ROWS" | "Operator" => Text::default(),
                "HAS_JRN" => Text::code("0"),
                "POP_NAME" | "I_POP" | "SESS_NAME" | "STEP_NAME" => Text::data(&mapping.name),
                "SESS_NO" => variable("SESSION_ID"),
                "SESS_BEG" => variable("SESSION_START"),
                "CONTEXT_NAME" | "CTX_CODE" | "CTX_NAME" => variable("CONTEXT"),
                _ => {
                    return Err(unknown(
                        key,
                        "DISTINCT_ROWS HAS_JRN POP_NAME Operator SESS_NO SESS_NAME SESS_BEG STEP_NAME CTX_CODE",
                    ));
                }
            },
            "getSysDate" => {
                let (seconds, fraction) = mapping.now.split_once('.').unwrap_or((&mapping.now, ""));
                Text::code(&format!("{seconds:0<19}.{fraction:0<3.3}"))
            }
            "getJDBCConnection" => {
                return Err("a module has no connection: give the statement a task of its own".into());
            }
            "getLogger" => return Err("a module cannot write to the log, which has each task with its SQL".into()),
            _ => return Err("it is not supported in a module".into()),
        })
    }

    fn table(&self, what: &str) -> Outcome<TableName> {
        match what {
            "FK_PK_TABLE_NAME" => Ok(self.rule("FK")?.reference().map(|to| to.other_table.clone()).unwrap_or_default()),
            _ => Ok(self
                .subject
                .table(what.strip_suffix("_SHORT_NAME").map_or(what.into(), |start| format!("{start}_NAME")).as_str())?
                .name),
        }
    }

    /// As the engine would store it, unless it is the target's own name.
    fn object_name(&self, written: &str) -> String {
        let Mapping { technology, target, .. } = self.subject.mapping;
        let name = PREFIXES.iter().fold(written.to_owned(), |name, (mask, prefix)| name.replace(mask, prefix));
        let folded = |part: &str| technology.fold(&Name::unquoted(part));
        name.split(&target.name.name).map(folded).collect::<Vec<_>>().join(&target.name.name)
    }

    fn refuse_other_schema(&self, named: Option<&&str>) -> Outcome<()> {
        match named.filter(|name| !name.eq_ignore_ascii_case(&self.subject.mapping.logical_schema)) {
            Some(other) => Err(format!("a module is not told where `{other}` is: write `{other}.TABLE` in the SQL")),
            None => Ok(()),
        }
    }

    fn option(&self, name: &str) -> Outcome<Text> {
        let (options, declared) = (&self.subject.mapping.options, self.choice(name));
        let known =
            || self.subject.recipe.options.iter().map(|option| option.name.as_str()).collect::<Vec<_>>().join(" ");
        let own = declared.map(|option| option.name.as_str()).or(name.eq_ignore_ascii_case("key").then_some("key"));
        Ok(
            match (
                options.get(own.ok_or_else(|| unknown(name, &known()))?),
                declared.map(|option| option.kind.as_str()),
            ) {
                (Some(Attribute::Value(name)), Some("identifier")) => {
                    Text::name(&self.subject.mapping.technology.fold(&Name::unquoted(name.to_string())))
                }
                (Some(value), _) => self.printed(value),
                (None, Some("text")) => Text::data(""),
                (None, _) => Text::default(),
            },
        )
    }

    fn printed(&self, attribute: &Attribute) -> Text {
        let spelt = |name: &String| {
            Column::find(name, &self.subject.mapping.target.columns).map_or(name, |column| &column.name).clone()
        };
        match attribute {
            Attribute::Value(Value::Boolean(truth)) => Text::code(if *truth { "1" } else { "0" }),
            Attribute::Value(Value::Number(number)) => Text::new(number.as_str(), number.as_str().starts_with('-')),
            Attribute::Value(value) => Text::data(&value.to_string()),
            Attribute::Names(names) => {
                Text::joined(names.iter().map(|name| Text::name(&spelt(name))), &Text::code(", "))
            }
            Attribute::Sql(sql) => match sql.fragments() {
                [] => Text::default(),
                [Fragment::Code(code)] if !code.contains(['\'', '<', '#']) => Text::code(code),
                [Fragment::Name(name)] => Text::name(name),
                _ => self.verbatim(sql.clone()),
            },
            Attribute::Table(table) => qualified(&table.name),
        }
    }

    fn info(&self, key: &str) -> Outcome<Text> {
        let mapping = self.subject.mapping;
        Ok(
            match key
                .strip_prefix("DEST_")
                .or(key.strip_prefix("SRC_").filter(|rest| rest.ends_with("_WORD")))
                .unwrap_or(key)
            {
                "SCHEMA" | "CT_SCHEMA" => mapping.target.name.schema.as_deref().map(Text::name).unwrap_or_default(),
                "WORK_SCHEMA" => mapping.work_schema.as_deref().map(Text::name).unwrap_or_default(),
                "CATALOG" | "WORK_CATALOG" | "TAB_ALIAS_WORD" => Text::default(),
                "LSCHEMA_NAME" => Text::data(&mapping.logical_schema),
                "TECHNO_NAME" => Text::data(mapping.technology.name()),
                "DDL_NULL" => Text::code("null"),
                "COL_ALIAS_WORD" => Text::code("as"),
                "DATE_FCT" => Text::code("current_timestamp"),
                "MAX_TAB_NAME_LEN" | "MAX_COL_NAME_LEN" => {
                    Text::code(&mapping.technology.name_length().min(1024).to_string())
                }
                "CT_ERR_TYPE" => Text::code(if mapping.check.rows.is_some() { "F" } else { "S" }),
                "CT_ORIGIN" => Text::data(&mapping.name),
                "I_SRC_SET" => Text::code("0"),
                login
                    if ["PASS", "USER_NAME", "URL", "DSERV_NAME", "CON_NAME"]
                        .iter()
                        .any(|end| login.ends_with(end)) =>
                {
                    return Err(format!("`{key}` is hidden, since a module sees no address and no login"));
                }
                _ => Text::name(&self.table(key).map_err(|_| unknown(key, INFO))?.name),
            },
        )
    }

    fn journal(&self, key: &str) -> Outcome<Text> {
        let mapping = self.subject.mapping;
        Ok(match key {
            "FULL_TABLE_NAME" => qualified(&mapping.target.name),
            "JRN_FULL_NAME" => qualified(&self.table("JRN_NAME")?),
            "JRN_FULL_VIEW" => qualified(&self.table("JRN_VIEW")?),
            "JRN_FULL_TRIGGER" => qualified(&self.table("JRN_TRIGGER")?),
            "JRN_NAME" | "JRN_VIEW" | "JRN_TRIGGER" => Text::name(&self.table(key)?.name),
            "JRN_COD_MOD" => Text::data(&mapping.logical_schema),
            "JRN_METHOD" => Text::code("S"),
            _ => {
                return Err(unknown(
                    key,
                    "FULL_TABLE_NAME JRN_NAME JRN_VIEW JRN_TRIGGER, each also with FULL_, JRN_COD_MOD JRN_METHOD",
                ));
            }
        })
    }
}

fn of_table(name: &TableName, logical_schema: Option<&str>, key: &str) -> Outcome<Text> {
    Ok(match key {
        "RES_NAME" | "TABLE_NAME" | "TABLE_ALIAS" | "POP_TAB_ALIAS" => Text::name(&name.name),
        "SCHEMA" | "SCHEMA_NAME" => name.schema.as_deref().map(Text::name).unwrap_or_default(),
        "CATALOG" | "CATALOG_NAME" => Text::default(),
        "LSCHEMA_NAME" | "COD_MOD" | "MOD_NAME" | "ID" => Text::data(logical_schema.unwrap_or_default()),
        "REV_OBJ_PATT" => Text::data(&name.name),
        _ => {
            return Err(unknown(
                key,
                "RES_NAME TABLE_NAME TABLE_ALIAS SCHEMA CATALOG LSCHEMA_NAME COD_MOD REV_OBJ_PATT",
            ));
        }
    })
}
