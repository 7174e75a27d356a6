//! The mappings of 12c: their targets and physical designs. [`walk`] makes a query of the components before a target.

mod component;
mod join;
mod walk;

use toml_edit::Table;

use self::component::Part;
use self::walk::Walk;
use super::{Load, Roles, key_columns};
use crate::Importer;
use crate::export::Row;
use crate::keys::{self, Keys};
use crate::model::Datastore;
use crate::names::{folded, snake};

impl<'e> Importer<'e> {
    pub(crate) fn graph(&mut self, row: Row<'e>) {
        let (name, components) = (self.objects[&row].clone(), component::all_of(row));
        let tables: Vec<Row<'e>> = component::tables_within(row);
        let datastores: Vec<Datastore> = tables.into_iter().filter_map(|table| self.locate(table)).collect();
        let (place, description) = (
            self.place_among(row, &datastores),
            row.get("Descript").map(keys::one_line).filter(|text| !text.is_empty()),
        );
        let of_type =
            |wanted: &str| components.iter().copied().filter(|own| own.word("TypeName") == wanted).collect::<Vec<_>>();

        if row.word("IsReusable") == "Y" {
            let ([], [output]) = (&of_type("INPUTSIGNATURE")[..], &of_type("OUTPUTSIGNATURE")[..]) else {
                return self
                    .note("it has an input, or several outputs, so it is put in place in each mapping that uses it");
            };
            return self.write_mapping(self.path_of(row, "mappings", &name), &place, |this| Load {
                query: Walk::new(this, row).query(*output),
                description,
                ..Load::default()
            });
        }
        let targets = component::targets(row);
        let mut steps = Vec::new();
        for &target in &targets {
            let own =
                if targets.len() == 1 { name.clone() } else { self.names.unique(&format!("{name} {}", target.name())) };
            self.write_mapping(self.path_of(row, "mappings", &own), &place, |this| Load {
                description: description.clone(),
                ..this.graph_load(row, target)
            });
            steps.push(keys::one("run", own));
        }
        if targets.len() != 1 {
            self.note("it is a package, with a mapping and a transaction for each target");
            if targets.is_empty() {
                steps.push(self.marked("", |this| {
                    this.refuse("it has no target");
                    Table::new()
                }));
            }
            let mut package = Table::new();
            package.sections("step", steps);
            self.write_toml(self.path_of(row, "packages", &name), package);
        }
    }

    fn graph_load(&mut self, mapping: Row<'e>, target: Row<'e>) -> Load<'e> {
        let designs = mapping.owning("DeploySpec", "IOwnerMapping");
        if let [first, _, ..] = &designs[..] {
            self.note(format!("of its physical designs, `{}` is the one kept", first.name()));
        }
        let design = designs.first().and_then(|design| design.get("IDeploySpec"));
        let node = target
            .children("PhyNode")
            .into_iter()
            .find(|node| node.word("NodeType") != "A" && node.get("IOwnerDs") == design);
        let around = designs.first().into_iter().chain([&mapping]).flat_map(|owner| owner.children("MapProp"));
        for command in around.filter(|property| property.name().ends_with("_MAPPING_CMD")) {
            if let Some(text) = command.value() {
                self.refuse(format!("it has a {}, which belongs in a procedure: {text}", command.name()));
            }
        }
        let ikm = match node.and_then(|node| node.follow("ITgtCompKm", "MapRef")) {
            Some(reference) => module_of(reference),
            None => (format!("IKM SQL {}", usual_module(target.property("INTEGRATION_TYPE").as_deref())), None),
        };
        let settings = node
            .into_iter()
            .flat_map(|node| node.children("MapProp"))
            .filter(|own| own.name() == "KM_PROCEDURE_OPTIONS");
        let options = settings
            .flat_map(|own| own.owning("MapProp", "IMapPropParent"))
            .filter_map(|own| Some((own.name().to_uppercase(), own.value()?)));
        let (table, mut walk) = (target.table(), Walk::new(self, mapping));
        let (query, journal) = (walk.query(target), walk.journal);
        let percent = if target.property("ERROR_UNIT").is_some_and(|unit| unit.starts_with('P')) { "%" } else { "" };
        Load {
            target: Some(self.datastore_at(target)),
            table,
            query,
            roles: roles(target),
            ikm,
            options: options.collect(),
            max_errors: target.property("REJECT_LIMIT").map(|limit| limit + percent),
            journal,
            description: None,
        }
    }

    fn datastore_at(&mut self, component: Row<'e>) -> Datastore {
        let written = component.parent("MapRef").map_or(component.name(), |reference| reference.word("QualifiedName"));
        let (model, name) = written.split_once('.').unwrap_or(("", written));
        self.locate_or_refuse(component.table(), model, name)
    }
}

fn usual_module(integration: Option<&str>) -> &'static str {
    match integration {
        Some("INCREMENTAL_UPDATE") => "Merge",
        Some("SLOWLY_CHANGING_DIMENSION") => "Slowly Changing Dimension",
        _ => "Insert",
    }
}

/// That of a project has the project's name before its own.
fn module_of(reference: Row<'_>) -> (String, Option<Row<'_>>) {
    let written = reference.word("QualifiedName").trim_end_matches(".GLOBAL");
    let name = written.find(".IKM").map_or(written, |dot| &written[dot + 1..]);
    let by_name = || {
        reference.nearest(reference.exports.distinct("Trt").into_iter().filter(|own| snake(own.name()) == snake(name)))
    };
    let module = reference.referred("Trt").or_else(by_name);
    (module.map_or(name, Row::name).into(), module)
}

fn roles(target: Row<'_>) -> Roles {
    let attributes = target.attributes("O");
    let those = |property: &str, value: &str| -> Vec<String> {
        attributes
            .iter()
            .filter(|own| own.property(property).as_deref() == Some(value))
            .map(|own| folded(own.name()))
            .collect()
    };
    let named = target.property("UPDATE_KEY").unwrap_or_default();
    let on_target = attributes
        .iter()
        .filter(|own| own.owning("MapExpr", "IOwnerMapAttr").iter().any(|own| own.word("ExecOnHint") == "T"));
    Roles {
        key: Some(key_columns(target.table(), named.rsplit('.').next().unwrap_or_default()))
            .filter(|key| !key.is_empty())
            .unwrap_or_else(|| those("KEY_INDICATOR", "true")),
        not_inserted: those("INSERT_INDICATOR", "false"),
        not_updated: those("UPDATE_INDICATOR", "false"),
        on_target: on_target.map(|own| folded(own.name())).collect(),
        marked: (1..=10).map(|number| (format!("ud{number}"), those(&format!("UD_{number}"), "true"))).collect(),
    }
}
