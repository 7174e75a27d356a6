//! Walks from a target back to its sources. Components share one SELECT as far as that keeps their meaning; then it becomes a CTE.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::component::{self, DEEPEST_REUSE, Part};
use crate::Importer;
use crate::export::Row;
use crate::mapping::select::{Flow, Meaning, Query, Select, has_column, has_window, is_aggregate};
use crate::model::Datastore;
use crate::names::{Names, folded};
use crate::text::{code_has, qualified};

/// Components one after the other.
const DEEPEST: usize = 200;
const LONGEST_EXPRESSION: usize = 200;
const LONGEST_FROM: usize = 20_000;
/// The properties that are heeded, or that change no result. Any other that a component sets needs a person.
const KNOWN: &str = "^((JOIN|FILTER|LOOKUP|SORTER|SPLIT)_CONDITION|(JOIN|LOOKUP|INTEGRATION)_TYPE|HAVING.*|MANUAL_GROUP_BY.*|MULTIPLE_MATCH_ROWS|\
    NO_MATCH_ROWS|UPDATE_KEY|REJECT_LIMIT|ERROR_UNIT|JOURNALIZING_ENABLED|JOURNALIZED_DATA_FILTER|SUBSELECT_ENABLED|DERIVED_.*|.*_ORDER|.*ANSI.*|\
    .*HINT.*|.*INDEX.*|XML.*)$";

pub(super) struct Walk<'i, 'e> {
    pub(super) importer: &'i mut Importer<'e>,
    with: Vec<(String, Query)>,
    aliases: Names,
    pub(super) journal: Option<(Datastore, Option<String>)>,
    /// By output. One that feeds several inputs is walked once.
    walked: HashMap<Row<'e>, Flow>,
    /// Of the mapping at hand: the attributes that its expressions name, and the CTE of each input signature.
    named: BTreeSet<(String, String)>,
    inputs: HashMap<String, String>,
    /// The components between the target and the one at hand.
    path: Vec<Row<'e>>,
    reuses: usize,
}

impl<'i, 'e> Walk<'i, 'e> {
    pub(super) fn new(importer: &'i mut Importer<'e>, mapping: Row<'e>) -> Self {
        let (with, aliases, walked, inputs) = Default::default();
        Self {
            importer,
            with,
            aliases,
            journal: None,
            walked,
            named: named_in(mapping),
            inputs,
            path: Vec::new(),
            reuses: 0,
        }
    }

    /// Of a target, or of an output signature.
    pub(super) fn query(&mut self, end: Row<'e>) -> Query {
        let select = self.last_select(end);
        Query { with: std::mem::take(&mut self.with), ..select.into() }
    }

    fn last_select(&mut self, end: Row<'e>) -> Select {
        self.check_properties(end);
        let port = end.ports("I").first().copied();
        let sorter =
            port.and_then(|port| port.feeder()?.owner()).filter(|before| before.word("TypeName").starts_with("SORT"));
        let flow = self.input(port);
        let order = sorter.and_then(|sorter| sorter.property("SORTER_CONDITION")).map(|order| flow.resolve(&order));
        let mut attributes = end.attributes(if end.is_datastore() { "O" } else { "I" });
        attributes.retain(|attribute| attribute.property("ACTIVE_INDICATOR").as_deref() != Some("false"));
        for text in attributes.iter().flat_map(|own| own.owning("MapExpr", "IOwnerMapAttr")).filter_map(Part::written) {
            let has_other_names = code_has(&text, pattern!(r"(?i)\bselect\b|val\b|\.\w+\s*\("));
            qualified(&text, |alias, column| {
                if !has_other_names && flow.column(alias, column).is_none() && !alias.starts_with(char::is_numeric) {
                    self.importer.refuse(format!("it names {alias}.{column}, which no component before it has"));
                }
                None
            });
        }
        Select { order, ..select(flow, &attributes, None) }
    }

    pub(super) fn input(&mut self, port: Option<Row<'e>>) -> Flow {
        let Some((output, component)) = port.and_then(Part::feeder).and_then(|output| Some((output, output.owner()?)))
        else {
            return Flow::default();
        };
        if !self.walked.contains_key(&output) {
            let flow = self.output(component, output);
            self.walked.insert(output, flow);
        }
        self.walked[&output].clone()
    }

    fn first_input(&mut self, component: Row<'e>) -> Flow {
        self.input(component.ports("I").first().copied())
    }

    pub(super) fn output(&mut self, component: Row<'e>, port: Row<'e>) -> Flow {
        if self.path.len() == DEEPEST || self.path.contains(&component) {
            self.importer.refuse(format!("its components form a circle, or a chain of more than {DEEPEST}"));
            return Flow::default();
        }
        self.path.push(component);
        let flow = self.flow_of(component, port);
        self.path.pop();
        flow
    }

    fn flow_of(&mut self, component: Row<'e>, port: Row<'e>) -> Flow {
        self.check_properties(component);
        let (kind, attributes) = (component.word("TypeName"), component.attributes("O"));
        match kind {
            "DATASTORE" | "FILE" => self.datastore(component),
            "DATASET" => self.data_set(component),
            "REUSABLEMAPPING" => self.reusable(component, port),
            "INPUTSIGNATURE" if let Some(input) = self.inputs.get(component.name()) => {
                Flow::of(input, input, component.name())
            }
            "FILTER" => self.filtered(component, component.property("FILTER_CONDITION")),
            "SPLIT" | "SPLITTER" => self.filtered(component, split_condition(component, port)),
            "SORT" | "SORTER" => self.first_input(component),
            "JOIN" | "LOOKUP" => self.join(component),
            "EXPRESSION" => {
                let mut flow = self.settled_input(component);
                let columns = results(&flow, &attributes, None)
                    .into_iter()
                    .map(|(name, expression)| (name.to_uppercase(), expression));
                flow.scope.insert(component.name().to_uppercase(), Meaning::Expressions(columns.collect()));
                flow
            }
            "DISTINCT" => {
                let select = Select { is_distinct: true, ..select(self.first_input(component), &attributes, None) };
                self.name(component, select.into())
            }
            "AGGREGATE" => self.aggregate(component, &attributes),
            "SET" => {
                let branch = |input: Row<'e>| {
                    let operator = input.property("SET_OPERATION_TYPE").unwrap_or("union".into());
                    (operator, select(self.input(Some(input)), &attributes, Some(input)))
                };
                let branches = component.ports("I").into_iter().map(branch).collect();
                self.name(component, Query { with: Vec::new(), branches })
            }
            _ => {
                self.importer.refuse(format!("its component {} is of the kind {kind}", component.name()));
                let select = select(self.first_input(component), &attributes, None);
                self.name(component, select.into())
            }
        }
    }

    pub(super) fn check_properties(&mut self, component: Row<'e>) {
        for property in
            component.children("MapProp").into_iter().filter(|property| !pattern!(KNOWN).is_match(property.name()))
        {
            if let Some(value) = property.value().filter(|value| value != "false") {
                self.importer.refuse(format!("its component {} has {} = {value}", component.name(), property.name()));
            }
        }
    }

    /// As a CTE.
    fn name(&mut self, component: Row<'e>, query: Query) -> Flow {
        let name = self.aliases.unique(component.name());
        self.with.push((name.clone(), query));
        Flow::of(&name, &name, component.name())
    }

    /// Makes a CTE of a flow, with every attribute that the mapping names.
    pub(super) fn seal(&mut self, flow: Flow, wanted: &str) -> Flow {
        let (name, mut taken) = (self.aliases.unique(wanted), Names::default());
        let (mut columns, mut scope) = (Vec::new(), BTreeMap::<String, BTreeMap<String, String>>::new());
        for (alias, column) in &self.named {
            if let Some(expression) = flow.column(alias, column) {
                let own = taken.unique(column);
                scope.entry(alias.to_uppercase()).or_default().insert(column.to_uppercase(), format!("{name}.{own}"));
                columns.push((own, expression));
            }
        }
        self.with.push((name.clone(), Select { columns, flow, ..Select::default() }.into()));
        Flow {
            from: name,
            scope: scope.into_iter().map(|(alias, own)| (alias, Meaning::Expressions(own))).collect(),
            ..Flow::default()
        }
    }

    /// A window must see the rows before any later component changes them. And what is long is not written out twice.
    pub(super) fn settled(&mut self, flow: Flow) -> Flow {
        let is_long = flow.from.len() > LONGEST_FROM || flow.expressions().any(|own| own.len() > LONGEST_EXPRESSION);
        let is_ranked = flow.expressions().any(|own| has_window(own));
        match is_ranked {
            true => self.seal(flow, "ranked"),
            false if is_long => self.seal(flow, "computed"),
            false => flow,
        }
    }

    fn settled_input(&mut self, component: Row<'e>) -> Flow {
        let flow = self.first_input(component);
        self.settled(flow)
    }

    fn filtered(&mut self, component: Row<'e>, condition: Option<String>) -> Flow {
        let mut flow = self.settled_input(component);
        flow.filters.extend(condition.map(|condition| flow.resolve(&condition)));
        flow
    }

    fn datastore(&mut self, component: Row<'e>) -> Flow {
        let is_dual =
            component.parent("MapRef").is_some_and(|reference| reference.word("QualifiedName").ends_with(".DUAL"));
        if is_dual {
            return Flow::of("dual", "dual", component.name());
        }
        let datastore = self.importer.datastore_at(component);
        if component.property("JOURNALIZING_ENABLED").as_deref() == Some("true") {
            let subscriber =
                self.importer.subscriber(&component.property("JOURNALIZED_DATA_FILTER").unwrap_or_default());
            self.journal = Some((datastore.clone(), subscriber));
        }
        Flow::of(&datastore.to_string(), &self.aliases.unique(component.name()), component.name())
    }

    fn aggregate(&mut self, component: Row<'e>, attributes: &[Row<'e>]) -> Flow {
        let mut select = select(self.settled_input(component), attributes, None);
        let written = |start: &str| {
            component.children("MapProp").into_iter().filter(|own| own.name().starts_with(start)).find_map(Part::value)
        };
        let is_group = |(name, expression): &&(String, String)| match attributes
            .iter()
            .find(|own| folded(own.name()) == *name)
            .map(|own| own.word("GrpFunc"))
        {
            Some("YES") => true,
            Some("NO") => false,
            _ => !is_aggregate(expression) && has_column(expression),
        };
        let usual = select.columns.iter().filter(is_group).map(|(_, expression)| expression.clone()).collect();
        select.groups = Some(written("MANUAL_GROUP_BY").map_or(usual, |groups| vec![select.flow.resolve(&groups)]));
        let own = select.columns.iter().map(|(name, expression)| (name.to_uppercase(), expression.clone())).collect();
        select.flow.scope.insert(component.name().to_uppercase(), Meaning::Expressions(own));
        select.flow.filters.extend(written("HAVING").map(|condition| select.flow.resolve(&condition)));
        self.name(component, select.into())
    }

    fn reusable(&mut self, component: Row<'e>, port: Row<'e>) -> Flow {
        let Some(reused) = component.reused().filter(|_| self.reuses < DEEPEST_REUSE && self.importer.has_room())
        else {
            self.importer.refuse(format!(
                "the reusable mapping behind {} is not among the exports, or uses itself",
                component.name()
            ));
            return Flow::of(component.name(), &self.aliases.unique(component.name()), component.name());
        };
        let mut outputs = component::all_of(reused);
        outputs.retain(|own| own.word("TypeName") == "OUTPUTSIGNATURE");
        if component.ports("I").is_empty() && outputs.len() == 1 {
            return Flow::of(
                &format!("queries.{}", self.importer.objects[&reused]),
                &self.aliases.unique(component.name()),
                component.name(),
            );
        }
        let mut inputs = HashMap::new();
        for input in component.ports("I") {
            let select = select(self.input(Some(input)), &input.owning("MapAttr", "IOwnerMapCp"), None);
            inputs.insert(input.name().to_owned(), self.name(input, select.into()).from);
        }
        let outer = (
            std::mem::replace(&mut self.inputs, inputs),
            std::mem::replace(&mut self.named, named_in(reused)),
            std::mem::take(&mut self.walked),
        );
        self.reuses += 1;
        let select = outputs
            .iter()
            .find(|own| own.name() == port.name())
            .or(outputs.first())
            .map(|output| self.last_select(*output));
        self.reuses -= 1;
        (self.inputs, self.named, self.walked) = outer;
        self.name(component, select.unwrap_or_default().into())
    }
}

/// The remainder has the rows for which no other condition is true.
fn split_condition(split: Row<'_>, port: Row<'_>) -> Option<String> {
    if port.property("IS_REMAINDER").as_deref() != Some("true") {
        return port.property("SPLIT_CONDITION");
    }
    let others = split.ports("O").into_iter().filter(|other| *other != port);
    let others: Vec<String> =
        others.map(|other| format!("({})", other.property("SPLIT_CONDITION").unwrap_or("1 = 1".into()))).collect();
    (!others.is_empty()).then(|| format!("case when {} then 1 else 0 end = 0", others.join(" or ")))
}

/// Only a set has an expression for each `input`. Its branches must all have every column.
fn results(flow: &Flow, attributes: &[Row<'_>], input: Option<Row<'_>>) -> Vec<(String, String)> {
    let result = |attribute: &Row<'_>| {
        let mut own = attribute
            .owning("MapExpr", "IOwnerMapAttr")
            .into_iter()
            .filter(|own| input.is_none_or(|input| own.get("IMapCp") == input.get("IMapCp")));
        let expression = own.find_map(Part::written).or(input.map(|_| "null".into()))?;
        Some((folded(attribute.name()), flow.resolve(&expression)))
    };
    attributes.iter().filter_map(result).collect()
}

fn select(flow: Flow, attributes: &[Row<'_>], input: Option<Row<'_>>) -> Select {
    Select { columns: results(&flow, attributes, input), flow, ..Select::default() }
}

fn named_in(mapping: Row<'_>) -> BTreeSet<(String, String)> {
    let mut named = BTreeSet::new();
    for component in component::all_of(mapping) {
        let owners = [vec![component], component.ports("O")].concat();
        let properties = owners.iter().flat_map(|owner| owner.children("MapProp")).filter_map(Part::value);
        let attributes = [component.attributes("I"), component.attributes("O")].concat();
        for text in attributes
            .iter()
            .flat_map(|own| own.owning("MapExpr", "IOwnerMapAttr"))
            .filter_map(Part::written)
            .chain(properties)
        {
            qualified(&text, |alias, column| {
                named.insert((alias.to_uppercase(), folded(column)));
                None
            });
        }
    }
    named
}
