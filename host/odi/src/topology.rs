//! Data servers, contexts and logical schemas.

use std::collections::{BTreeMap, HashMap};

use toml_edit::{Table, Value};

use crate::Importer;
use crate::export::{Exports, Row};
use crate::keys::{self, Keys};
use crate::names::{Names, folded, snake};

pub(crate) const ORACLE: &str = "ORACLE";
pub(crate) const FILE: &str = "FILE";
const FILE_DRIVER: &str = "jdbc:snps:dbfile";

#[derive(Default)]
pub(crate) struct Schemas {
    /// By ODI's name.
    known: BTreeMap<String, Schema>,
    names: Names,
    pub(crate) default_context: String,
}

struct Schema {
    name: String,
    technology: Option<String>,
}

impl Schemas {
    /// Eltra's name for a logical schema, which the project has from now on.
    pub(crate) fn name(&mut self, odi: &str) -> String {
        self.declare(odi, None)
    }

    pub(crate) fn declare(&mut self, odi: &str, technology: Option<&str>) -> String {
        let schema =
            self.known.entry(odi.into()).or_insert_with(|| Schema { name: self.names.unique(odi), technology: None });
        schema.technology = schema.technology.take().or(technology.map(Into::into));
        schema.name.clone()
    }

    pub(crate) fn find(&self, odi: &str) -> Option<&str> {
        self.known.get(odi).map(|schema| schema.name.as_str())
    }

    pub(crate) fn technology(&self, odi: &str) -> Option<String> {
        self.known.get(odi)?.technology.clone()
    }

    pub(crate) fn first(&self) -> Option<&str> {
        self.known.values().map(|schema| schema.name.as_str()).next()
    }
}

impl<'e> Importer<'e> {
    pub(crate) fn declare_schemas(&mut self, exports: &'e Exports) {
        for row in [exports.distinct("Model"), exports.distinct("Lschema")].concat() {
            row.get("LschemaName").map(|name| self.schemas.declare(name, row.get("TechIntName")));
        }
        // Of a scenario's tasks, only some say what their schema is.
        for task in exports.rows().filter(|row| row.class() == "ScenTask") {
            for side in ["Def", "Col"].into_iter().filter(|side| task.word(&format!("{side}TechIntName")) == ORACLE) {
                task.get(&format!("{side}LschemaName")).map(|name| self.schemas.declare(name, Some(ORACLE)));
            }
        }
    }

    pub(crate) fn topology(&mut self, exports: &'e Exports) {
        let (mut names, mut servers, mut places) = (Names::default(), HashMap::new(), HashMap::new());
        for row in exports.distinct("Connect") {
            servers.insert(row, names.unique(row.name()));
        }
        for row in exports.distinct("Pschema") {
            let server = row.parent("Connect").filter(|server| server.word("ConnectType") != "R");
            let folder = server
                .filter(|server| is_file_server(*server))
                .map(|_| names.unique(&format!("files {}", folder_name(row))));
            places.extend(server.map(|server| (row, folder.ok_or_else(|| servers[&server].clone()))));
        }
        self.each(exports.distinct("Connect"), |this, row| this.server(row, &servers[&row]));
        self.each(exports.distinct("Pschema"), |this, row| match places.get(&row) {
            Some(Ok(folder)) => {
                this.set(
                    "servers",
                    folder,
                    keys::one("url", format!("file:{}", row.word("SchemaName"))).into_inline_table(),
                );
                this.note("the folder was that of ODI's agent; a relative one now starts at the project");
            }
            Some(Err(_)) => {}
            None => this.note("its data server is not among the exports"),
        });

        let contexts = exports.distinct("Context");
        let usual = contexts.iter().find(|context| context.is("DefCont")).or(contexts.first());
        self.schemas.default_context = usual.map_or("global".into(), |context| snake(context.name()));
        let mut tables: BTreeMap<String, Table> =
            contexts.iter().map(|context| (snake(context.name()), Table::new())).collect();
        for link in exports.rows().filter(|row| row.class() == "PschemaCont") {
            if let (Some(context), Some(logical), Some(physical)) =
                (link.parent("Context"), link.parent("Lschema"), link.parent("Pschema"))
                && let Some(place) = places.get(&physical)
            {
                let place = place.as_ref().map_or_else(|server| on_server(server, physical), Value::from);
                tables.entry(snake(context.name())).or_default().set(&self.schemas.name(logical.name()), place);
            }
        }
        let default = tables.entry(self.schemas.default_context.clone()).or_default();
        let unplaced = self.schemas.known.iter().filter(|(_, schema)| !default.contains_key(&schema.name));
        let unplaced: BTreeMap<String, String> =
            unplaced.map(|(odi, schema)| (odi.clone(), schema.name.clone())).collect();
        for (odi, name) in &unplaced {
            let (server, is_folder) = (names.unique(name), self.schemas.technology(odi).as_deref() == Some(FILE));
            let url =
                if is_folder { format!("file:data/{name}") } else { self.reads_environment(&format!("{server}_URL")) };
            self.set("servers", &server, keys::one("url", url).into_inline_table());
            default.set(name, server);
        }
        tables.into_iter().for_each(|(name, table)| self.set("contexts", &name, table));

        self.each(contexts, |this, _| this.entry.wrote(eltra_project::SETTINGS_FILE.into()));
        self.each([exports.distinct("Lschema"), exports.distinct("Model")].concat(), |this, row| {
            if let Some(name) = unplaced.get(row.word("LschemaName")) {
                this.note(format!("the exports do not say where `{name}` is: in eltra.toml, complete the server that its context names"));
            }
        });
    }

    /// No more is taken from a JDBC URL than its host and database, since the rest may hold a password.
    fn server(&mut self, row: Row<'e>, name: &str) {
        if row.word("ConnectType") == "R" {
            return self.note("it is ODI's own repository, and is left out");
        }
        if is_file_server(row) {
            return;
        }
        let jdbc = pattern!(r"^jdbc:(postgresql|mysql|mariadb|trino)://([\w.:-]+/[\w-]+)")
            .captures(row.topology_text("ITxtJavaUrl").unwrap_or_default());
        let user = row.get("UserName").filter(|user| pattern!(r"^[\w.-]+$").is_match(user));
        let mut server = Table::new();
        if let Some((jdbc, user)) = jdbc.zip(user) {
            if row.topology_text("ITxtJavaUrl").is_some_and(|url| url.len() > jdbc[0].len()) {
                self.note("the parameters of its JDBC URL are left out: set those of TLS again");
            }
            server.set("url", format!("{}://{user}@{}", jdbc[1].replace("mariadb", "mysql"), &jdbc[2]));
        } else {
            let url = self.reads_environment(&format!("{name}_URL"));
            self.note(format!("Eltra has no JDBC: give {url} in .env"));
            server.set("url", url);
        }
        server.maybe("password", row.get("Pass").map(|_| self.reads_environment(&format!("{name}_PASSWORD"))));
        if row.get("OnConITxt").or(row.get("ITxtOnConnect")).is_some() {
            self.refuse("its commands on connecting have no counterpart");
        }
        self.set("servers", name, server.into_inline_table());
    }
}

fn is_file_server(server: Row<'_>) -> bool {
    server.topology_text("ITxtJavaUrl").is_some_and(|url| url.starts_with(FILE_DRIVER))
}

fn folder_name(physical: Row<'_>) -> &str {
    physical.word("SchemaName").trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next().unwrap_or_default()
}

fn on_server(server: &str, physical: Row<'_>) -> Value {
    let [schema, work] = ["SchemaName", "WschemaName"].map(|field| physical.get(field).map(folded));
    let mut place = keys::one("server", server);
    place.maybe("schema", schema.clone());
    place.maybe("work_schema", work.filter(|work| Some(work) != schema.as_ref()));
    if place.len() == 1 { server.into() } else { place.into_inline_table().into() }
}
