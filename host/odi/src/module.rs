//! Knowledge modules. A stock one is known by its name, and has a counterpart. A custom one becomes a template plugin.

use toml_edit::Table;

use crate::Importer;
use crate::export::Row;
use crate::keys::{self, Keys};
use crate::text::Place;

/// A role in a slowly changing dimension, and the option behind its selector.
pub(crate) const DIMENSION_ROLES: [(&str, &str); 5] =
    [("SK", "scd_sk"), ("OC", "scd_upd"), ("CR", "scd_flag"), ("ST", "scd_start"), ("ET", "scd_end")];
const ENGINE: &str = "(SQL|File|Oracle|MSSQL|MySQL|PostgreSQL|DB2( 400| UDB)?|Teradata|Netezza|Sybase (ASE|IQ)|Informix|Hive|HSQL|Access|TimesTen)";
/// The flags that tie a command of a CKM to a kind of constraint.
const CONSTRAINTS: [(&str, &str); 5] =
    [("KcmPk", "pk"), ("KcmAk", "ak"), ("KcmJoin", "fk"), ("KcmCond", "ck"), ("KcmNull", "nn")];

#[derive(Clone, Copy)]
pub(crate) struct Stock {
    pub(crate) ikm: &'static str,
    /// By default. Those that are built into 12c do not.
    pub(crate) controls_flow: bool,
    pub(crate) inserts: bool,
}

pub(crate) fn stock_ikm(name: &str) -> Option<Stock> {
    const KINDS: &str = "Control Append|Append|Insert|Incremental Update|Merge|Update|Slowly Changing Dimension";
    let found = pattern!(&format!(
        r"^IKM {ENGINE}( to {ENGINE})? (?<kind>{KINDS})( \((MERGE|PL SQL|DBLINK|row by row|Built-In)\))?$"
    ))
    .captures(name)?;
    let (ikm, controls_flow) = match &found["kind"] {
        "Control Append" => ("append", true),
        "Append" | "Insert" => ("append", false),
        "Incremental Update" => ("merge", true),
        "Merge" | "Update" => ("merge", false),
        _ => ("scd2", true),
    };
    Some(Stock { ikm, controls_flow, inserts: &found["kind"] != "Update" })
}

/// For a module of any other kind.
fn counterpart(name: &str) -> Option<&'static str> {
    const REST: &str = r"( to \w+( \w+)?| \d+g)?( Simple| Consistent| Pull| Push)?( \([^()]*\))?";
    let found = pattern!(&format!("^([LCJR])KM {ENGINE}{REST}$")).captures(name)?;
    [("L", "load"), ("C", "check"), ("J", "triggers"), ("R", "catalog")]
        .into_iter()
        .find(|(kind, _)| *kind == &found[1])
        .map(|(_, own)| own)
}

pub(crate) fn folder(name: &str) -> String {
    format!("modules/{name}")
}

pub(crate) fn is_on(value: &str) -> bool {
    ["1", "true", "yes"].contains(&value.trim().to_lowercase().as_str())
}

pub(crate) fn option_name(odi: &str) -> String {
    pattern!(r"\W").replace_all(odi, "_").to_lowercase()
}

/// The options that a module needs for the selectors in its commands.
pub(crate) fn column_options(module: Option<Row<'_>>) -> Vec<String> {
    let texts: String = module
        .into_iter()
        .flat_map(|module| module.children("LineTrt"))
        .filter_map(|line| line.text("DefITxt"))
        .collect();
    let used = pattern!(r"\b(UD\d+|SCD_(SK|UPD|FLAG|START|END))\b")
        .find_iter(&texts)
        .map(|selector| selector.as_str().to_lowercase());
    used.chain(["insert_only", "update_only"].map(String::from))
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect()
}

impl<'e> Importer<'e> {
    pub(crate) fn module(&mut self, row: Row<'e>) {
        if let Some(own) = stock_ikm(row.name()).map(|stock| stock.ikm).or(counterpart(row.name())) {
            return self.note(format!(
                "by its name it is a stock module, so `{own}` stands for it; any edit of its commands is not kept"
            ));
        }
        let kinds = [("KI", "ikm"), ("KL", "lkm"), ("KC", "ckm"), ("KJ", "jkm"), ("KR", "rkm")];
        let Some((_, kind)) = kinds.into_iter().find(|(code, _)| *code == row.word("TrtType")) else {
            return self.refuse("Eltra has no module of its kind");
        };
        let (name, mut plugin) = (self.objects[&row].clone(), Table::new());
        plugin.set("name", &name);
        plugin.set("version", "1.0.0");
        plugin.set("description", keys::one_line(row.name()));
        plugin.set("kind", kind);
        let mut options = self.options_of(row, option_name);
        let removes: Vec<&str> = ["truncate", "delete_all"]
            .into_iter()
            .filter(|option| kind == "ikm" && options.contains_key(option))
            .collect();
        if !removes.is_empty() {
            let mut allow_empty = keys::one("type", "boolean");
            allow_empty.set("default", true);
            options.set("allow_empty", allow_empty.into_inline_table());
        }
        plugin.list("removes", removes);
        if kind == "ikm" {
            for list in column_options(Some(row)) {
                let mut option = keys::one("type", "columns");
                option.set("default", toml_edit::Array::new());
                options.set(&list, option.into_inline_table());
            }
        }
        plugin.section("options", options);
        let lines = row.children_by("LineTrt", "OrdTrt").into_iter();
        let tasks = lines.filter_map(|line| self.module_task(line, kind)).collect();
        plugin.sections("task", tasks);
        match kind {
            _ if row.children("LineTrt").is_empty() => self.refuse("it was exported without its commands"),
            "jkm" | "rkm" => self.refuse("it works on ODI's own tables, which Eltra does not have"),
            _ if row.get("IBaseCompKm").or(row.get("DelegateClass")).is_some() => {
                self.refuse("it builds on a module within ODI, which no export has")
            }
            "ikm" => self.note("its tags are judged only when a mapping uses it: try `eltra run --simulate`"),
            _ => self.note(format!("mappings use the standard module unless you give them `{kind} = \"{name}\"`")),
        }
        self.write_toml(format!("{}/plugin.toml", folder(&name)), plugin);
        if self.entry.reasons.is_empty() {
            self.plugins.push(name);
        }
    }

    /// `None` for what Eltra does by itself.
    fn module_task(&mut self, line: Row<'e>, kind: &str) -> Option<Table> {
        let (name, text) = (line.word("SqlName").trim(), line.text("DefITxt").unwrap_or_default());
        if ["KimJrn", "KimJrnPop", "KlmJrn", "KimDrvdSel"].iter().any(|flag| line.is(flag))
            || [line.word("KimIdx"), line.word("KlmIdx")].iter().any(|flag| !["", "0"].contains(flag))
        {
            self.note(format!(
                "its command `{name}` is left out, since Eltra sees to journals, derived tables and temporary indexes"
            ));
            return None;
        }
        let drops_work = pattern!(
            r#"(?is)^(<%[^=][^%]*%>\s*)?drop\s+table\s+<%=[^%]*"(INT|COLL)_NAME"[^%]*%>\s*(purge|<%[^=][^%]*%>|\s)*$"#
        )
        .is_match(&text);
        if drops_work || crate::command::only_commits(&text) && line.text("ColITxt").is_none() {
            return None;
        }
        let mut task = keys::one("name", name);
        if let Some(include) = pattern!(r"<%@\s*INCLUDE\s+CKM_(FLOW|STATIC)").captures(&text) {
            task.set("check", include[1].to_lowercase());
            return Some(task);
        }
        let place = Place { schema: line.get("DefLschemaName").map(Into::into), is_module: true, ..Place::default() };
        let switches: Vec<String> = crate::procedure::switches(line).iter().map(|option| option_name(option)).collect();
        let own = self.marked(&format!("its command `{name}`"), |this| {
            let filled = pattern!(r#"(?is)^insert\s+into\s+<%=[^%]*"((COLL|INT|TARG)_NAME)""#)
                .captures(&text)
                .filter(|_| line.text("ColITxt").is_some());
            if let Some(table) = filled {
                this.note(format!(
                    "its command `{name}` now moves the mapping's rows as they are: see that its two texts did no more"
                ));
                return keys::one("transfer", &table[1]);
            }
            if line.text("ColITxt").is_some() {
                this.refuse("it runs for each row of a source, which a module's task cannot");
            }
            let (key, text) = this.command(&text, line.word("DefTechno"), line.is_encrypted("DefITxt"), &place);
            let any_on: Vec<String> =
                switches.iter().map(|option| format!(r#"odiRef.getOption("{option}").equals("1")"#)).collect();
            let condition = if any_on.is_empty() { "false".into() } else { any_on.join(" || ") };
            let is_plain = line.is("AlwaysExe") || switches.len() == 1;
            keys::one(key, if is_plain { text } else { format!("<% if ({condition}) {{ %>{text}<% }} %>") })
        });
        task.extend(own);
        task.maybe("option", switches.first().filter(|_| switches.len() == 1 && !line.is("AlwaysExe")));
        task.maybe("on", place.schema.map(|schema| self.schemas.name(&schema)));
        task.maybe("each", CONSTRAINTS.iter().find(|(flag, _)| kind == "ckm" && line.is(flag)).map(|(_, each)| *each));
        task.maybe("phase", line.is("KlmAfterInt").then_some("clean-up"));
        task.maybe("count", crate::command::counter(line));
        task.maybe("ignore_errors", line.is("IndErr").then_some(true));
        Some(task)
    }
}
