//! What can be started, when it is scheduled, and how long it has been taking.

use std::collections::BTreeMap;

use askama::Template;
use axum::Form;
use axum::extract::Query;
use axum::response::Response;
use eltra_agent::{Upcoming, upcoming};
use eltra_engine::{Parameter, find_scenario};
use eltra_project::Project;
use eltra_proto::agent::StartRequest;
use eltra_repository::{Role, Scenario, Session, Status};
use serde::Deserialize;

use crate::frame::{Frame, rendered};
use crate::sessions::to_its_page;
use crate::show::{Count, Moment, Span, Text, duration};

const RUNS: u32 = 60;

#[derive(Deserialize)]
pub(crate) struct Named {
    pub(crate) name: String,
    version: Option<String>,
}

#[derive(Template)]
#[template(path = "scenarios.html")]
struct List<'f> {
    frame: &'f Frame,
    /// The highest version of each, with its last session.
    scenarios: Vec<(Scenario, Option<Session>)>,
}

pub(crate) async fn list(frame: Frame) -> Response {
    let find = frame.agent.ask(async |repository| {
        let (all, mut highest) = (repository.scenarios(None).await?, Vec::new());
        for scenario in all.chunk_by(|one, next| one.name.eq_ignore_ascii_case(&next.name)).filter_map(<[_]>::last) {
            highest.push((scenario.clone(), repository.runs_of(&scenario.name, 1).await?.pop()));
        }
        Ok(highest)
    });
    frame.answer(async { Ok(rendered(List { frame: &frame, scenarios: find.await? })) }).await
}

#[derive(Template)]
#[template(path = "start.html")]
struct Start<'f> {
    frame: &'f Frame,
    scenario: Scenario,
    versions: Vec<Scenario>,
    parameters: Vec<Parameter>,
}

pub(crate) async fn form(frame: Frame, Query(Named { name, version }): Query<Named>) -> Response {
    let page = async {
        frame.caller.require(Role::Operator)?;
        let find = frame.look(async move |engine, repository| {
            let scenario = find_scenario(&name, version.as_deref(), repository).await?;
            let parameters = engine.parameters(&scenario.name, &scenario.version, repository).await?;
            Ok((scenario, repository.scenarios(Some(&name)).await?, parameters))
        });
        let (scenario, versions, parameters) = find.await?;
        Ok(rendered(Start { frame: &frame, scenario, versions, parameters }))
    };
    frame.answer(page).await
}

pub(crate) async fn start(frame: Frame, Form(fields): Form<BTreeMap<String, String>>) -> Response {
    let [scenario, version, context] = ["name", "version", "context"].map(|key| fields.get(key).cloned());
    let (scenario, variables, full) =
        (scenario.unwrap_or_default(), changed_variables(&fields), fields.contains_key("full"));
    let request = StartRequest { scenario, version, context, variables, full, ..StartRequest::default() };
    frame.answer(async { frame.agent.start(&frame.caller, request).await.map(to_its_page) }).await
}

/// A form has `var.NAME` for what was typed, and `was.NAME` for what it showed. One that was left alone is not given.
pub(crate) fn changed_variables(fields: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let typed = fields.iter().filter_map(|(key, value)| Some((key.strip_prefix("var.")?, value)));
    // A field of one line drops the line ends of its value.
    let is_changed = |(name, value): &(&str, &String)| {
        fields.get(&format!("was.{name}")).is_none_or(|was| was.replace(['\r', '\n'], "") != **value)
    };
    typed.filter(is_changed).map(|(name, value)| (name.into(), value.clone())).collect()
}

#[derive(Template)]
#[template(path = "trend.html")]
struct Trend<'f> {
    frame: &'f Frame,
    name: String,
    /// Those with an end, the oldest first.
    sessions: Vec<Session>,
}

impl Trend<'_> {
    fn longest(&self) -> f64 {
        self.sessions.iter().map(|session| session.times.seconds()).fold(0.001, f64::max)
    }

    /// Of those that did not fail.
    fn median(&self) -> Option<f64> {
        let good = self.sessions.iter().filter(|session| session.outcome.status != Status::Error);
        let mut all: Vec<f64> = good.map(|session| session.times.seconds()).collect();
        all.sort_by(f64::total_cmp);
        all.get(all.len() / 2).copied()
    }

    fn figures(&self) -> [(&'static str, String); 4] {
        let failed = self.sessions.iter().filter(|session| session.outcome.status == Status::Error).count();
        [
            ("Runs", self.sessions.len().to_string()),
            ("Failed", failed.to_string()),
            ("Median", self.median().map_or("none".into(), duration)),
            ("Longest", duration(self.longest())),
        ]
    }

    /// For each session, the left, the width and the height of its bar, in hundredths.
    fn bars(&self) -> Vec<(f64, f64, f64)> {
        let (step, longest) = (100.0 / self.sessions.len().max(20) as f64, self.longest());
        let bar = |(session, place): (&Session, u8)| {
            (f64::from(place) * step, step * 0.8, (session.times.seconds() / longest * 100.0).max(1.0))
        };
        self.sessions.iter().zip(0..).map(bar).collect()
    }
}

pub(crate) async fn trend(frame: Frame, Query(Named { name, .. }): Query<Named>) -> Response {
    let page = async {
        let sought = name.clone();
        let runs = frame.agent.ask(async move |repository| Ok(repository.runs_of(&sought, RUNS).await?)).await?;
        let sessions = runs.into_iter().rev().filter(|session| session.times.ended.is_some()).collect();
        Ok(rendered(Trend { frame: &frame, name, sessions }))
    };
    frame.answer(page).await
}

#[derive(Template)]
#[template(path = "schedules.html")]
struct Schedules<'f> {
    frame: &'f Frame,
    schedules: Vec<Upcoming>,
}

pub(crate) async fn schedules(frame: Frame) -> Response {
    let root = frame.agent.options.root.clone();
    let find = frame.agent.ask(async |repository| upcoming(&Project::open(root)?, repository).await);
    frame.answer(async { Ok(rendered(Schedules { frame: &frame, schedules: find.await? })) }).await
}
