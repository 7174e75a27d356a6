//! Chooses a mapping's IKM, and gives it the options that make it behave as ODI's did.

use toml_edit::{Table, Value};

use super::Load;
use super::select::has_column;
use crate::Importer;
use crate::keys::Keys;
use crate::module::{Stock, is_on, option_name, stock_ikm};
use crate::names::folded;
use crate::text::Place;
use crate::topology::FILE;

const TRUNCATE: [&str; 3] = ["TRUNCATE", "TRUNCATE_TARGET_TABLE", "TRUNCATE_TARGET"];
/// These are about how ODI does the work, not about its result.
const WITHOUT_EFFECT: &str = "^(CREATE_TARG.*|DELETE_TEMPORARY.*|COMPATIBLE|VALIDATE.*|ANALYZE.*|DETECTION_STRATEGY|GENERATE_HEADER|.*HINT|\
    .*_OPTIONS|.*INDEX.*|.*_TABLE_TYPE|ENABLE_EDITION_SUPPORT|(DROP|UPGRADE)_(ERROR|CHECK)_TABLE|CONSTRAINTS)$";

impl<'e> Load<'e> {
    /// An option is looked at once. Unless it was set, it has its module's default, or else `usual`.
    fn takes(&mut self, name: &str, usual: bool) -> bool {
        let declared = || {
            self.ikm.1?.children("UserExit").into_iter().find(|option| option.word("UeName") == name)?.get("ShortValue")
        };
        let default = declared().map_or(usual, is_on);
        self.options.remove(name).map_or(default, |value| is_on(&value))
    }

    /// Those of them that the SELECT gives.
    fn given(&self, columns: &[String]) -> Vec<String> {
        columns.iter().filter(|column| self.query.expression(column).is_some()).cloned().collect()
    }

    /// Those that have this role in a slowly changing dimension.
    fn dimension_columns(&self, role: &str) -> Vec<String> {
        let columns = self.table.into_iter().flat_map(|table| table.children_by("Col", "Pos"));
        columns
            .filter(|column| column.word("ScdColType") == role)
            .map(|column| folded(column.word("ColName")))
            .collect()
    }
}

impl<'e> Importer<'e> {
    pub(super) fn choose_module(&mut self, load: &mut Load<'e>, place: &Place, header: &mut Table) {
        let (name, mut options) = (load.ikm.0.clone(), Table::new());
        match (stock_ikm(&name), load.ikm.1.and_then(|module| self.objects.get(&module)).cloned()) {
            (Some(stock), _) => {
                header.maybe("ikm", Some(self.stock_options(stock, load, &mut options)).filter(|ikm| *ikm != "append"))
            }
            (None, Some(plugin)) if self.plugins.contains(&plugin) => {
                header.set("ikm", plugin);
                self.custom_options(load, place, &mut options);
            }
            (None, Some(_)) => self.refuse(format!("its module, {name}, needs a person")),
            (None, None) => self.refuse(format!("its IKM {name} is not among the exports, and is no stock one")),
        }
        if let Some((source, subscriber)) = load.journal.take() {
            self.note(format!("it reads a journal: start that by `eltra journal start {source}`"));
            header.set("journal", source.to_string());
            header.maybe("subscriber", subscriber);
        }
        header.section("options", options);
    }

    /// Gives the IKM.
    fn stock_options(&mut self, stock: Stock, load: &mut Load<'e>, options: &mut Table) -> &'static str {
        let (truncates, deletes) =
            (TRUNCATE.map(|name| load.takes(name, false)).contains(&true), load.takes("DELETE_ALL", false));
        let [inserts, updates] = ["INSERT", "UPDATE"].map(|name| load.takes(name, true));
        let ikm = if (truncates || deletes) && stock.ikm == "merge" { "append" } else { stock.ikm };
        match ikm {
            "append" => load.roles.not_inserted.iter().for_each(|column| load.query.rename(column, None)),
            "merge" => {
                options.list("key", &load.roles.key);
                options.maybe("insert", (!inserts || !stock.inserts).then_some(false));
                options.maybe("update", (!updates).then_some(false));
            }
            _ => self.dimension_options(load, options),
        }
        if !options.contains_key("surrogate_key")
            && load.target.as_ref().is_some_and(|target| target.technology != FILE)
        {
            self.number_rows(load, options);
        }
        if ikm != "append" {
            let roles = &load.roles;
            let changing =
                |columns: &[String]| load.given(columns).into_iter().filter(|column| !roles.key.contains(column));
            options.list("insert_only", changing(&roles.not_updated));
            options.list(
                "update_only",
                changing(&roles.not_inserted).filter(|column| !roles.not_updated.contains(column)),
            );
            let is_both = |column: &String| !roles.not_updated.contains(column) && !roles.not_inserted.contains(column);
            options.list("not_compared", changing(&roles.on_target).filter(is_both));
        }
        if !load.takes("SYNC_JRN_DELETE", true) && load.journal.is_some() {
            options.set(if ikm == "scd2" { "close_missing" } else { "delete_missing" }, false);
        }
        if truncates || deletes {
            options.set(if truncates { "truncate" } else { "delete_all" }, true);
            options.set("allow_empty", true);
        }
        if !inserts && ikm != "merge" {
            self.refuse("its option INSERT is off, so it loads nothing");
        }
        self.control_options(load, stock.controls_flow, options);
        for (name, value) in load.options.iter().filter(|(name, _)| !pattern!(WITHOUT_EFFECT).is_match(name)) {
            match name.as_str() {
                "COMMIT" if is_on(value) => {}
                "COMMIT" => self.note("it commits by itself, though its option COMMIT was off"),
                _ => self.note(format!("its option {name} has no counterpart")),
            }
        }
        ikm
    }

    fn control_options(&mut self, load: &mut Load<'e>, usual: bool, options: &mut Table) {
        let is_file = load.target.as_ref().is_some_and(|target| target.technology == FILE);
        for (name, usual) in [("FLOW_CONTROL", usual), ("RECYCLE_ERRORS", false), ("STATIC_CONTROL", false)] {
            let needs_flow = name == "RECYCLE_ERRORS" && !options.contains_key("flow_control");
            options.maybe(&name.to_lowercase(), (load.takes(name, usual) && !is_file && !needs_flow).then_some(true));
        }
        let limit = load.max_errors.take().filter(|_| options.contains_key("flow_control"));
        options.maybe("max_errors", limit.map(|limit| limit.parse::<i64>().map_or(Value::from(limit), Value::from)));
    }

    fn dimension_options(&mut self, load: &mut Load<'e>, options: &mut Table) {
        load.roles.key = load.dimension_columns("NK");
        options.list("key", &load.roles.key);
        options.list("overwrite", load.given(&load.dimension_columns("OC")));
        for (role, option) in [("SK", "surrogate_key"), ("CR", "current_flag"), ("ST", "start"), ("ET", "end")] {
            let Some(column) = load.dimension_columns(role).pop() else { continue };
            let is_dated =
                role == "ST" && load.query.expression(&column).is_some_and(|own| has_column(own) || own.contains('#'));
            load.query.rename(&column, is_dated.then_some("effective_at"));
            options.set(option, column);
            options.maybe("effective_column", is_dated.then_some("effective_at"));
        }
    }

    /// A column that is only the next number of a sequence.
    fn number_rows(&mut self, load: &mut Load<'e>, options: &mut Table) {
        let is_next =
            |(_, expression): &&(String, String)| pattern!(r"(?i)^(:[\w.]+_|[\w.]+\.)nextval$").is_match(expression);
        if let Some((column, _)) =
            load.query.columns().iter().find(is_next).filter(|(column, _)| !load.roles.key.contains(column)).cloned()
        {
            self.note(format!("`{column}` is a surrogate key, numbered by its table and no longer by ODI's sequence"));
            load.query.rename(&column, None);
            options.set("surrogate_key", column);
        }
    }

    fn custom_options(&mut self, load: &Load<'e>, place: &Place, options: &mut Table) {
        let declared = load.ikm.1.map(|module| module.children("UserExit")).unwrap_or_default();
        for (name, value) in &load.options {
            match declared
                .iter()
                .find(|option| option.word("UeName").eq_ignore_ascii_case(name))
                .map(|option| option.word("UeType"))
            {
                Some("C") => options.set(&option_name(name), is_on(value)),
                Some(_) if crate::secret::is_secret(name) => {
                    self.refuse(format!("its option {name} is a password, which no module can be given"))
                }
                Some(_) => options.set(&option_name(name), self.with_variables(value, place)),
                None => self.note(format!("its option {name} is not one of its IKM's")),
            }
        }
        options.list("key", &load.roles.key);
        let roles = [("insert_only", &load.roles.not_updated), ("update_only", &load.roles.not_inserted)];
        let marked = roles.into_iter().chain(load.roles.marked.iter().map(|(name, columns)| (name.as_str(), columns)));
        let dimension = crate::module::DIMENSION_ROLES.map(|(role, option)| (option, load.dimension_columns(role)));
        let lists = crate::module::column_options(load.ikm.1);
        for (name, columns) in marked.chain(dimension.iter().map(|(name, columns)| (*name, columns))) {
            options.list(name, columns.iter().filter(|_| lists.iter().any(|own| own == name)));
        }
    }
}
