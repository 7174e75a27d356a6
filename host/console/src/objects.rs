//! The project's objects: each as a diagram, as its source, and as the SQL that it would send.

use askama::Template;
use axum::extract::Query;
use axum::response::Response;
use eltra_agent::Result;
use eltra_engine::{Call, Engine, Statement};
use eltra_project::package::{Action, Next, Step};
use eltra_project::{Mapping, Object, Package};

use crate::diagram::{Diagram, Direction, Graph, MOST_NODES};
use crate::frame::{Frame, rendered};
use crate::scenarios::Named;
use crate::show::Text;

#[derive(Template)]
#[template(path = "objects.html")]
struct List<'f> {
    frame: &'f Frame,
    /// Each with its name, its kind, and what it does or else its fault.
    objects: Vec<(String, &'static str, String)>,
}

pub(crate) async fn list(frame: Frame) -> Response {
    let find = frame.look(async |engine, _| {
        let entry = |name: &str| match engine.project.object(name) {
            Ok(object) => (name.to_owned(), kind(&object), summary(&object)),
            Err(faults) => (name.into(), "faulty", eltra_agent::Refusal::from(faults).to_string()),
        };
        let mut all: Vec<_> = engine.project.object_names().map(entry).collect();
        all.sort_by_key(|(_, kind, _)| {
            ["faulty", "plan", "package", "mapping"].iter().position(|own| own == kind).unwrap_or(usize::MAX)
        });
        Ok(all)
    });
    frame.answer(async { Ok(rendered(List { frame: &frame, objects: find.await? })) }).await
}

fn kind(object: &Object) -> &'static str {
    match object {
        Object::Mapping(mapping) if mapping.target.is_none() => "query",
        Object::Mapping(_) => "mapping",
        Object::Procedure(_) => "procedure",
        Object::Package(_) => "package",
        Object::Plan(_) => "plan",
    }
}

fn summary(object: &Object) -> String {
    let listed = |names: Vec<&str>| names.join(", ");
    match object {
        Object::Mapping(mapping) => mapping.target.as_ref().map_or("for other mappings to read".into(), |target| {
            format!("{} into {}", mapping.ikm.value, target.value)
        }),
        Object::Procedure(procedure) => listed(procedure.tasks.iter().map(|task| task.name.as_str()).collect()),
        Object::Package(package) => listed(package.steps.iter().map(|step| step.name.as_str()).collect()),
        Object::Plan(plan) => listed(
            plan.targets.iter().chain(plan.steps.iter().map(|own| &own.step.name)).map(|name| name.as_str()).collect(),
        ),
    }
}

struct Shown {
    kind: &'static str,
    path: String,
    /// `None` if it spells a secret out.
    source: Option<String>,
    diagram: Result<Option<Diagram>>,
    has_scenario: bool,
}

#[derive(Template)]
#[template(path = "object.html")]
struct One<'f> {
    frame: &'f Frame,
    name: String,
    object: Shown,
}

pub(crate) async fn one(frame: Frame, Query(Named { name, .. }): Query<Named>) -> Response {
    let sought = name.clone();
    let find = frame.look(async move |engine, repository| {
        let (file, object) = (engine.project.source_of(&sought)?, engine.project.object(&sought)?);
        Ok(Shown {
            kind: kind(&object),
            path: file.path,
            source: engine.refuse_secrets(&sought).ok().map(|()| file.text),
            diagram: diagram(engine, &sought, &object),
            has_scenario: !repository.scenarios(Some(&sought)).await?.is_empty(),
        })
    });
    frame.answer(async { Ok(rendered(One { frame: &frame, name, object: find.await? })) }).await
}

fn diagram(engine: &Engine<'_>, name: &str, object: &Object) -> Result<Option<Diagram>> {
    let (mut graph, mut direction) = (Graph::default(), Direction::Right);
    match object {
        Object::Mapping(mapping) => flow(engine, name, mapping, &mut graph)?,
        Object::Package(package) => {
            steps(package, &mut graph);
            direction = Direction::Down;
        }
        Object::Plan(plan) => {
            for (step, needs) in engine.plan_outline(plan)? {
                let node = add_step(&mut graph, &step);
                needs.into_iter().for_each(|need| graph.link(need, node, ""));
            }
        }
        Object::Procedure(_) => {}
    }
    Ok((1..=MOST_NODES).contains(&graph.nodes.len()).then(|| graph.draw(direction)))
}

/// From the sources, by way of the modules, to the target.
fn flow(engine: &Engine<'_>, name: &str, mapping: &Mapping, graph: &mut Graph) -> Result<()> {
    let (sources, Some(target)) = engine.ends_of(name)? else { return Ok(()) };
    let server = |table: &str| {
        let logical = table.split('.').next().unwrap_or_default();
        engine
            .context
            .schemas
            .iter()
            .find(|schema| schema.name.eq_ignore_ascii_case(logical))
            .map_or("", |schema| &schema.server.name)
    };
    let table = |graph: &mut Graph, name: &str| {
        graph.add("table", name, &format!("on {}", server(name)), Some(format!("/lineage?subject={}", name.in_url())))
    };
    let staging = server(mapping.staging.as_ref().map_or(&target, |schema| schema));
    let mut last = graph.add("work", "SELECT", "see its SQL", Some(format!("/simulation?name={}", name.in_url())));
    for source in &sources {
        let mut node = table(graph, source);
        if server(source) != staging {
            let load = graph.add("module", &mapping.lkm, "LKM", None);
            graph.link(std::mem::replace(&mut node, load), load, "");
        }
        graph.link(node, last, "");
    }
    let is_checked =
        mapping.options.iter().any(|option| option.name.value == "flow_control" && option.value.span.text() != "false");
    for (module, kind) in [(&mapping.ckm, "CKM"), (&mapping.ikm, "IKM")].into_iter().skip(usize::from(!is_checked)) {
        let node = graph.add("module", module, kind, None);
        graph.link(std::mem::replace(&mut last, node), node, "");
    }
    let node = table(graph, &target);
    graph.link(last, node, "");
    Ok(())
}

fn steps(package: &Package, graph: &mut Graph) {
    package.steps.iter().for_each(|step| _ = add_step(graph, step));
    let (end, mut fail) = (graph.add("end", "End", "", None), None);
    for (position, step) in package.steps.iter().enumerate() {
        let ways = match step.action {
            Action::If { otherwise, .. } => vec![(step.ok, "then"), (otherwise, "else")],
            _ => vec![(step.ok, "ok")],
        };
        // That a failure ends the session goes without saying.
        for (next, kind) in ways.into_iter().chain((step.ko != Next::Fail).then_some((step.ko, "ko"))) {
            let to = match next {
                Next::Step(next) => next.min(end),
                Next::Fail => *fail.get_or_insert_with(|| graph.add("fail", "Fail", "", None)),
            };
            graph.link(position, to, kind);
        }
    }
}

fn add_step(graph: &mut Graph, step: &Step) -> usize {
    let (kind, detail) = match &step.action {
        Action::Run { object, agent: Some(agent), .. } => ("work", format!("{} on {}", object.value, agent.value)),
        Action::Run { object, source: Some(_), .. } => ("work", format!("{} for each row", object.value)),
        Action::Run { object, .. } if object.value == step.name.value => ("work", String::new()),
        Action::Run { object, .. } => ("work", format!("runs {}", object.value)),
        Action::Tool(line) => ("module", line.split_whitespace().next().unwrap_or_default().into()),
        Action::Refresh(name) => ("table", format!("refreshes {}", name.value)),
        Action::Set(_) | Action::Increment(_) => ("table", "sets variables".into()),
        Action::If { condition, .. } => ("choice", format!("if {}", condition.value)),
        Action::Audit(tables) => ("module", format!("audits {}", tables.value)),
        Action::Journal(asked) => ("module", format!("{}s the journal of {}", asked.event.word(), asked.tables.value)),
        Action::Reverse(schema) => ("module", format!("reverses {}", schema.value)),
    };
    graph.add(kind, &step.name, &detail, step.object().map(|object| href(object)))
}

/// `name` may be that of one table of a `for_each`.
pub(crate) fn href(name: &str) -> String {
    format!("/object?name={}", name.split('/').next().unwrap_or(name).in_url())
}

#[derive(Template)]
#[template(path = "simulation.html")]
struct Simulation<'f> {
    frame: &'f Frame,
    name: String,
    statements: Vec<Statement>,
}

pub(crate) async fn simulation(frame: Frame, Query(Named { name, .. }): Query<Named>) -> Response {
    let sought = name.clone();
    let simulate = frame.look(async move |engine, _| Ok(engine.simulate(Call::new(&sought)).await?));
    frame.answer(async { Ok(rendered(Simulation { frame: &frame, name, statements: simulate.await? })) }).await
}
