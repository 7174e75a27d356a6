//! Reads the components of a 12c mapping, with their ports, attributes and properties.

use eltra_sql::Name;
use regex_lite::Captures;

use crate::export::Row;

/// Reusable mappings within each other.
pub(super) const DEEPEST_REUSE: usize = 10;

pub(super) fn all_of(mapping: Row<'_>) -> Vec<Row<'_>> {
    mapping.owning("MapComp", "IOwnerMapping")
}

/// Those of its reusable mappings too.
pub(super) fn tables_within(mapping: Row<'_>) -> Vec<Row<'_>> {
    let (mut mappings, mut tables, mut position) = (vec![mapping], Vec::new(), 0);
    while let Some(components) = mappings.get(position).map(|mapping| all_of(*mapping)) {
        tables.extend(components.iter().filter_map(|component| component.table()));
        for reused in components.iter().filter_map(|component| component.reused()) {
            mappings.extend((!mappings.contains(&reused)).then_some(reused));
        }
        position += 1;
    }
    tables
}

/// In the order that is set, and else each after those that feed it.
pub(super) fn targets(mapping: Row<'_>) -> Vec<Row<'_>> {
    let order = mapping.property("TARGET_LOAD_ORDER").unwrap_or_default();
    let mut targets = all_of(mapping);
    targets.retain(|own| own.is_datastore() && own.ports("I").iter().any(|port| port.feeder().is_some()));
    targets.sort_by_cached_key(|own| {
        (order.split(',').position(|name| name.trim() == own.name()).unwrap_or(usize::MAX), upstream(*own).len())
    });
    targets
}

fn upstream(component: Row<'_>) -> Vec<Row<'_>> {
    let (mut all, mut position) = (vec![component], 0);
    while let Some(ports) = all.get(position).map(|own| own.ports("I")) {
        for feeder in ports.iter().filter_map(|port| port.feeder()?.owner()) {
            all.extend((!all.contains(&feeder)).then_some(feeder));
        }
        position += 1;
    }
    all
}

/// What the rows of a mapping have.
pub(super) trait Part: Copy {
    fn is_datastore(self) -> bool;
    /// Of a component: `I` for its inputs, and `O` for its outputs.
    fn ports(self, direction: &str) -> Vec<Self>;
    fn attributes(self, direction: &str) -> Vec<Self>;
    fn table(self) -> Option<Self>;
    fn reused(self) -> Option<Self>;
    /// Of a port.
    fn owner(self) -> Option<Self>;
    /// Of an input: the output that is connected to it.
    fn feeder(self) -> Option<Self>;
    /// Of a reference to what is outside the mapping.
    fn referred(self, class: &str) -> Option<Self>;
    fn property(self, name: &str) -> Option<String>;
    /// Of a property.
    fn value(self) -> Option<String>;
    /// Of an expression, with the names that its attributes have now.
    fn written(self) -> Option<String>;
}

impl Part for Row<'_> {
    fn is_datastore(self) -> bool {
        matches!(self.word("TypeName"), "DATASTORE" | "FILE")
    }

    fn ports(self, direction: &str) -> Vec<Self> {
        let mut ports = self.owning("MapCp", "IOwnerMapComp");
        ports.retain(|port| port.word("Direction") == direction);
        ports.sort_by_key(|port| port.number("CpOrder"));
        ports
    }

    fn attributes(self, direction: &str) -> Vec<Self> {
        let mut attributes: Vec<Self> =
            self.ports(direction).iter().flat_map(|port| port.owning("MapAttr", "IOwnerMapCp")).collect();
        attributes.sort_by_key(|attribute| attribute.number("SortPos"));
        attributes
    }

    fn table(self) -> Option<Self> {
        let reference = self.parent("MapRef").filter(|_| self.is_datastore())?;
        let (model, name) = reference.word("QualifiedName").split_once('.').unwrap_or_default();
        let in_model = |table: &Self| table.parent("Model").is_some_and(|own| own.name() == model);
        reference
            .referred("Table")
            .or_else(|| self.nearest(self.exports.with("Table", "TableName", name).filter(in_model)))
    }

    fn reused(self) -> Option<Self> {
        let reference = self.parent("MapRef").filter(|_| self.word("TypeName") == "REUSABLEMAPPING")?;
        let is_named = |own: &Self| {
            own.word("IsReusable") == "Y" && reference.word("QualifiedName").rsplit('.').next() == Some(own.name())
        };
        reference
            .referred("Mapping")
            .or_else(|| self.nearest(self.exports.distinct("Mapping").into_iter().filter(is_named)))
    }

    fn owner(self) -> Option<Self> {
        self.follow("IOwnerMapComp", "MapComp")
    }

    fn feeder(self) -> Option<Self> {
        self.owning("MapConn", "IEndMapCp").first()?.follow("IStartMapCp", "MapCp")
    }

    fn referred(self, class: &str) -> Option<Self> {
        self.nearest(self.exports.with(class, "GlobalId", self.get("RefGuid")?))
    }

    fn property(self, name: &str) -> Option<String> {
        self.children("MapProp").into_iter().find(|property| property.name() == name)?.value()
    }

    fn value(self) -> Option<String> {
        match self.word("PropType") {
            "E" => self.owning("MapExpr", "IOwnerMapProp").first()?.written(),
            "R" => self.follow("IPropXrefValue", "MapRef")?.get("QualifiedName").map(Into::into),
            _ => self.get("PropValue").map(Into::into),
        }
    }

    fn written(self) -> Option<String> {
        let (references, mut is_whole) = (self.owning("MapExprRef", "IOwnerMapExpr"), self.get("ParsedTxt").is_some());
        let current = |reference: &Self| match reference.follow("IRefMapAttr", "MapAttr") {
            Some(attribute) => {
                let names = [attribute.follow("IOwnerMapCp", "MapCp")?.owner()?.name(), attribute.name()];
                Some(names.map(|name| Name { quoted: !Name::is_plain(name), text: name.into() }.to_string()).join("."))
            }
            None => reference.get("RefText").map(|text| {
                text.trim_start_matches(['#', ':']).trim_end_matches("_NEXTVAL").trim_end_matches(".NEXTVAL").into()
            }),
        };
        let parsed = pattern!(r"@?\{(R\d+)\}").replace_all(self.word("ParsedTxt"), |found: &Captures<'_>| {
            let own = references.iter().find(|reference| reference.word("RefKey") == &found[1]).and_then(current);
            is_whole &= own.is_some();
            own.unwrap_or_default()
        });
        Some(if is_whole { parsed.trim().to_owned() } else { self.word("Txt").trim().into() })
            .filter(|text| !text.is_empty())
    }
}
