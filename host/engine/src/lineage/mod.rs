//! What comes from where, by table or by column.

mod columns;
pub(crate) mod flow;

use std::collections::{BTreeSet, HashMap};

use eltra_project::{Datastore, Diagnostic, Faults, Located, Span, dotted_names};
use serde::Serialize;

use self::columns::{Select, Tracer};
use self::flow::{Body, Key};
use crate::runner::{Mode, Runner};
use crate::{Engine, Result};

/// In place of a column that is not known.
const ANY: &str = "*";

/// Its ends are `schema.table` or `schema.table.column`, in lower case.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Edge {
    pub from: String,
    pub to: String,
    /// The mapping or the procedure, or `view`.
    pub via: String,
}

#[derive(Serialize)]
pub struct Lineage {
    /// With none, `upstream` has the whole project.
    pub subject: Option<String>,
    pub upstream: Vec<Edge>,
    pub downstream: Vec<Edge>,
}

/// Edges by one of their ends.
struct Index<'e> {
    exact: HashMap<&'e str, Vec<&'e Edge>>,
    all: &'e [Edge],
    patterns: Vec<&'e Edge>,
    end: fn(&Edge) -> &str,
}

impl<'e> Index<'e> {
    fn new(all: &'e [Edge], end: fn(&Edge) -> &str) -> Self {
        let mut exact: HashMap<_, Vec<_>> = HashMap::new();
        all.iter().for_each(|edge| exact.entry(end(edge)).or_default().push(edge));
        Self { exact, all, patterns: all.iter().filter(|edge| Key(end(edge).into()).is_pattern()).collect(), end }
    }

    fn at(&self, place: &str) -> BTreeSet<&'e Edge> {
        let key = Key(place.into());
        let candidates = if key.is_pattern() { self.all.iter().collect() } else { self.patterns.clone() };
        let loose = candidates.into_iter().filter(|edge| key.meets(&Key((self.end)(edge).into())));
        self.exact.get(place).into_iter().flatten().copied().chain(loose).collect()
    }
}

impl Lineage {
    /// Depth first, each with how far it is from the subject. What lies beyond a place comes only once.
    pub fn walk<'e>(edges: &'e [Edge], subject: &str, is_upstream: bool) -> Vec<(usize, &'e Edge)> {
        let ends: [fn(&Edge) -> &str; 2] = [|edge| &edge.from, |edge| &edge.to];
        let (index, far) = (Index::new(edges, ends[usize::from(is_upstream)]), ends[usize::from(!is_upstream)]);
        let mut pending: Vec<_> = index.at(subject).into_iter().rev().map(|edge| (1, edge)).collect();
        let (mut seen, mut walked) = (BTreeSet::from([subject]), Vec::new());
        while let Some((depth, edge)) = pending.pop() {
            walked.push((depth, edge));
            if seen.insert(far(edge)) {
                pending.extend(index.at(far(edge)).into_iter().rev().map(|next| (depth + 1, next)));
            }
        }
        walked
    }

    fn around(subject: String, edges: &[Edge]) -> Self {
        let [upstream, downstream] = [true, false].map(|is_upstream| {
            Vec::from_iter(
                Self::walk(edges, &subject, is_upstream)
                    .into_iter()
                    .map(|(_, edge)| edge.clone())
                    .collect::<BTreeSet<_>>(),
            )
        });
        Self { subject: Some(subject), upstream, downstream }
    }
}

impl Engine<'_> {
    /// What one mapping reads, and what it writes, as lineage names them.
    pub fn ends_of(&self, mapping: &str) -> Result<(BTreeSet<String>, Option<String>), Faults> {
        let (flows, mut sources) = (Vec::from_iter(self.flow(mapping, &self.sketched(None))?), BTreeSet::new());
        for select in self.selects(&flows)?.iter().filter(|select| select.via == mapping) {
            let query = self.parse_offline(&select.text, &select.variables, select.home.as_ref())?;
            sources.extend(query.sources.iter().map(|source| Key::of(source).0));
        }
        Ok((sources, flows.iter().flat_map(|flow| &flow.writes).map(|key| key.0.clone()).next()))
    }

    /// Of a table, a column, or else the whole project. Only columns and `for_each` need servers, which are asked if
    /// `is_online`.
    pub async fn lineage(&self, subject: Option<&str>, is_online: bool) -> Result<Lineage, Faults> {
        let mut flows = self.flows()?;
        if is_online {
            flows = self.expand(flows, |_, _| true).await.0;
        }
        let (selects, mut edges) = (self.selects(&flows)?, BTreeSet::new());
        for Select { via, target, text, variables, home } in &selects {
            let sources = self.parse_offline(text, variables, home.as_ref())?.sources;
            edges.extend(sources.iter().map(|source| Edge {
                from: Key::of(source).0,
                to: target.0.clone(),
                via: via.clone(),
            }));
        }
        let mut declared = Vec::new();
        for flow in &flows {
            let Body::Procedure(reads) = &flow.body else { continue };
            let pairs = reads.iter().flat_map(|from| flow.writes.iter().map(move |to| (from, to)));
            declared.extend(pairs.map(|(from, to)| Edge {
                from: from.0.clone(),
                to: to.0.clone(),
                via: flow.name.value.clone(),
            }));
        }
        let edges: Vec<Edge> = edges.into_iter().chain(declared.clone()).collect();
        let Some(subject) = subject else {
            return Ok(Lineage { subject: None, upstream: edges, downstream: Vec::new() });
        };

        let text = Located { value: subject.into(), span: Span::of_command_line(subject) };
        let (table, column) = match dotted_names(&text, &self.variables)? {
            Some([schema, name, column]) => {
                (Datastore { schema, name, span: text.span.clone() }, Some(column.text.to_lowercase()))
            }
            None => (Datastore::parse(&text, &self.variables)?, None),
        };
        let (key, written) = (Key::of(&table), flows.iter().flat_map(|flow| &flow.writes).map(|key| &key.0));
        let known: BTreeSet<&String> = edges.iter().flat_map(|edge| [&edge.from, &edge.to]).chain(written).collect();
        if !known.iter().any(|other| key.meets(&Key((*other).clone()))) {
            let unknown =
                Diagnostic::invalid("unknown-table", format!("nothing in the project reads or writes `{table}`"));
            return Err(unknown.suggesting(&key.0, known).into());
        }
        let tables = Lineage::around(key.0.clone(), &edges);
        let Some(column) = column else { return Ok(tables) };

        let near: BTreeSet<(&String, &String)> =
            tables.upstream.iter().chain(&tables.downstream).map(|edge| (&edge.to, &edge.via)).collect();
        let blind =
            |edge: Edge| Edge { from: format!("{}.{ANY}", edge.from), to: format!("{}.{ANY}", edge.to), ..edge };
        let (mut edges, mut names): (Vec<Edge>, _) = (declared.into_iter().map(blind).collect(), BTreeSet::new());
        let trace = async |runner: &mut Runner<'_, '_>| {
            let mut tracer = Tracer { runner, selects: &selects, is_online, known: HashMap::new() };
            for select in
                selects.iter().filter(|select| select.target == key || near.contains(&(&select.target.0, &select.via)))
            {
                let (found, results) = tracer.edges(select, 0).await?;
                edges.extend(found);
                names.extend(
                    results
                        .into_iter()
                        .flatten()
                        .filter(|_| select.target == key)
                        .map(|column| column.name.to_lowercase()),
                );
            }
            names.extend(
                tracer.known.remove(&key).into_iter().flatten().flatten().map(|column| column.name.to_lowercase()),
            );
            Ok(())
        };
        Runner::new(self, self.sketched(None), Mode::Query).supervise(trace).await?;
        let lineage = Lineage::around(format!("{}.{column}", key.0), &edges);
        if lineage.upstream.is_empty() && lineage.downstream.is_empty() && !names.is_empty() && !names.contains(&column)
        {
            let unknown = Diagnostic::invalid(
                "unknown-column",
                format!("nothing in the project reads or writes `{table}.{column}`"),
            );
            return Err(unknown.suggesting(&column, names).into());
        }
        Ok(lineage)
    }
}
