//! Where rows come from, and the rows themselves. Only an operator may see those.

use std::collections::{BTreeSet, HashMap};

use askama::Template;
use axum::extract::{Path, Query};
use axum::response::Response;
use eltra_engine::{Edge, Engine, Grid};
use eltra_project::{Diagnostic, Faults};
use eltra_proto::agent::SessionRequest;
use eltra_repository::Role;
use serde::Deserialize;

use crate::diagram::{Diagram, Direction, Graph, MOST_NODES};
use crate::frame::{Frame, rendered};
use crate::objects::href;
use crate::show::Text;

/// Of the sessions that one has started, the last so many.
const FAMILY: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Subject {
    subject: String,
}

#[derive(Template)]
#[template(path = "lineage.html")]
struct Lineage<'f> {
    frame: &'f Frame,
    subject: String,
    edges: BTreeSet<Edge>,
    diagram: Option<Diagram>,
}

impl Lineage<'_> {
    /// The link to the subject's rows, if it is a table.
    fn rows(&self) -> Option<String> {
        let (schema, table) = self
            .subject
            .split_once('.')
            .filter(|(_, table)| !table.contains(['.', '*']) && self.frame.may_operate())?;
        Some(format!("/data?schema={}&table={}", schema.in_url(), table.in_url()))
    }
}

pub(crate) async fn lineage(frame: Frame, Query(Subject { subject }): Query<Subject>) -> Response {
    // A pattern stands for many tables, and so does the whole.
    let sought = Some(subject.trim().to_owned()).filter(|subject| !subject.is_empty() && !subject.contains('*'));
    let trace = frame.look(async move |engine, _| {
        let placed = |fault: Diagnostic| if sought.is_some() { fault.unplaced() } else { fault };
        Ok(engine
            .lineage(sought.as_deref(), true)
            .await
            .map_err(|faults| Faults(faults.0.into_iter().map(placed).collect()))?)
    });
    let page = async {
        let found = trace.await?;
        let (subject, edges) =
            (found.subject.unwrap_or_default(), found.upstream.into_iter().chain(found.downstream).collect());
        Ok(rendered(Lineage { frame: &frame, diagram: diagram(&subject, &edges), subject, edges }))
    };
    frame.answer(page).await
}

fn diagram(subject: &str, edges: &BTreeSet<Edge>) -> Option<Diagram> {
    let (mut graph, mut nodes) = (Graph::default(), HashMap::new());
    for Edge { from, to, via } in edges {
        let [from, to] = [from, to].map(|place| {
            let kind = if place == subject { "subject" } else { "table" };
            *nodes
                .entry(place)
                .or_insert_with(|| graph.add(kind, place, "", Some(format!("/lineage?subject={}", place.in_url()))))
        });
        graph.nodes[to].detail = format!("by {via}");
        graph.link(from, to, "");
    }
    (1..=MOST_NODES).contains(&graph.nodes.len()).then(|| graph.draw(Direction::Right))
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Table {
    schema: String,
    table: String,
}

#[derive(Template)]
#[template(path = "data.html")]
struct Preview<'f> {
    frame: &'f Frame,
    chosen: Table,
    schemas: Vec<String>,
    tables: Vec<String>,
    grid: Option<Grid>,
    trouble: Option<String>,
}

pub(crate) async fn preview(frame: Frame, Query(chosen): Query<Table>) -> Response {
    let page = async {
        frame.caller.require(Role::Operator)?;
        let Table { schema, table } = chosen.clone();
        let read = frame.look(async move |engine, _| {
            let schemas: Vec<String> = engine.context.schemas.iter().map(|schema| schema.name.clone()).collect();
            let Some(schema) = schemas.iter().find(|own| own.eq_ignore_ascii_case(&schema)) else {
                return Ok((schemas, Vec::new(), Ok(None)));
            };
            let (tables, grid) = match engine.tables(schema).await {
                Ok(tables) if table.is_empty() => (tables, Ok(None)),
                Ok(tables) => (tables, engine.preview(schema, &table).await.map(Some)),
                Err(fault) => (Vec::new(), Err(fault)),
            };
            Ok((schemas, tables, grid))
        });
        let (schemas, tables, grid) = read.await?;
        let trouble = grid.as_ref().err().map(ToString::to_string);
        Ok(rendered(Preview { frame: &frame, chosen, schemas, tables, grid: grid.ok().flatten(), trouble }))
    };
    frame.answer(page).await
}

#[derive(Template)]
#[template(path = "rejects.html")]
struct Rejects<'f> {
    frame: &'f Frame,
    id: u64,
    /// By the table that they were meant for.
    grids: Vec<(String, Grid)>,
}

pub(crate) async fn rejects(frame: Frame, Path(id): Path<u64>) -> Response {
    let page = async {
        frame.caller.require(Role::Operator)?;
        let session = frame.agent.session(&frame.caller, SessionRequest { id, wait: false }, false).await?;
        let read = frame.agent.look(Some(session.context.clone()), async move |engine, repository| {
            let (whole, family) = (Engine::governing_session(session, repository).await?, repository.family(id).await?);
            let targets: BTreeSet<String> =
                engine.edges_of(&whole, repository).await?.into_iter().map(|edge| edge.to).collect();
            let mut grids = Vec::new();
            for target in targets {
                let grid = engine.rejects(&target, &family[family.len().saturating_sub(FAMILY)..]).await?;
                grids.extend(grid.filter(|grid| !grid.rows.is_empty()).map(|grid| (target, grid)));
            }
            Ok(grids)
        });
        Ok(rendered(Rejects { frame: &frame, id, grids: read.await? }))
    };
    frame.answer(page).await
}
