//! What the project runs on: its servers, its agents and its plugins.

use askama::Template;
use axum::Form;
use axum::response::Response;
use eltra_agent::Result;
use eltra_engine::Engine;
use eltra_project::{Grant, Schema};
use eltra_repository::{Agent, Role};
use serde::Deserialize;

use crate::frame::{Frame, rendered};
use crate::show::Moment;

struct Place {
    schema: String,
    server: String,
    /// With no login and no parameters, either of which may hold a secret.
    address: String,
    physical: String,
    test: Option<Result<String, String>>,
}

#[derive(Template)]
#[template(path = "topology.html")]
struct Topology<'f> {
    frame: &'f Frame,
    places: Vec<Place>,
    agents: Vec<Agent>,
}

#[derive(Deserialize)]
pub(crate) struct Test {
    schema: String,
}

pub(crate) async fn topology(frame: Frame) -> Response {
    frame.answer(page(&frame, None)).await
}

pub(crate) async fn test(frame: Frame, Form(Test { schema }): Form<Test>) -> Response {
    let tested = async {
        frame.caller.require(Role::Operator)?;
        page(&frame, Some(schema)).await
    };
    frame.answer(tested).await
}

async fn page(frame: &Frame, tested: Option<String>) -> Result<Response> {
    let find = frame.look(async move |engine, repository| {
        let mut places = Vec::new();
        for schema in &engine.context.schemas {
            places.push(place(engine, schema, tested.as_ref() == Some(&schema.name)).await);
        }
        Ok((places, repository.agents().await?))
    });
    let (places, agents) = find.await?;
    Ok(rendered(Topology { frame, places, agents }))
}

async fn place(engine: &Engine<'_>, schema: &Schema, is_tested: bool) -> Place {
    let address = match schema.server.address(&engine.environment) {
        Ok(address) if address.place().contains(['=', ';', '@']) => format!("{}:…", address.scheme),
        Ok(address) => address.place(),
        Err(fault) => fault.message.clone(),
    };
    let test = if is_tested { Some(engine.test_connection(&schema.name).await) } else { None };
    let test = test.map(|found| {
        found
            .map(|(technology, tables)| format!("Connected to {technology}; tables: {tables}"))
            .map_err(|fault| fault.to_string())
    });
    let physical = schema.physical.clone().unwrap_or_default();
    Place { schema: schema.name.clone(), server: schema.server.name.clone(), address, physical, test }
}

struct Plugin {
    name: String,
    version: String,
    holds: Vec<String>,
    /// Each with whether it is granted.
    grants: Vec<(String, bool)>,
    signer: Option<String>,
}

#[derive(Template)]
#[template(path = "plugins.html")]
struct Plugins<'f> {
    frame: &'f Frame,
    installed: Vec<Plugin>,
    /// Each with its kind, its name and its description.
    standard: Vec<[String; 3]>,
}

pub(crate) async fn plugins(frame: Frame) -> Response {
    let find = frame.look(async |engine, _| {
        let installed = engine.plugins.entries()?.map(|entry| {
            let granted = engine.project.settings.grants_of(&entry.name);
            let lacking = entry.asks.iter().filter(|asked| !granted.iter().any(|own| own.covers(asked)));
            let named = |is_granted| move |grant: &Grant| (grant.to_string(), is_granted);
            Plugin {
                name: entry.name.clone(),
                version: entry.version.clone(),
                holds: [&entry.modules[..], &entry.tools].concat(),
                grants: granted.iter().map(named(true)).chain(lacking.map(named(false))).collect(),
                signer: entry.signer.clone(),
            }
        });
        let (installed, modules) = (installed.collect(), &engine.plugins.standard_modules().await?.manifest.modules);
        Ok((
            installed,
            modules
                .iter()
                .map(|own| [own.kind.word().to_uppercase(), own.name.clone(), own.description.clone()])
                .collect(),
        ))
    });
    frame
        .answer(async {
            find.await.map(|(installed, standard)| rendered(Plugins { frame: &frame, installed, standard }))
        })
        .await
}
