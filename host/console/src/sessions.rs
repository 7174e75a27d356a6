//! The list of sessions, and one session with its tree and its timeline.

use std::collections::BTreeMap;

use askama::Template;
use axum::Form;
use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Redirect, Response};
use chrono::{TimeDelta, Utc};
use eltra_agent::Refusal;
use eltra_engine::Parameter;
use eltra_proto::agent::{ListRequest, RestartRequest, SessionRequest};
use eltra_repository::{Session, Status, Step};
use serde::Deserialize;

use crate::frame::{Frame, rendered};
use crate::scenarios::changed_variables;
use crate::show::{Count, Moment, Span, Text, duration};

const PAGE: u32 = 50;
/// Of one session: its last ones. A loop may have very many.
const STEPS: u32 = 300;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Filter {
    name: String,
    status: String,
    context: String,
    by: String,
    before: Option<u64>,
}

#[derive(Template)]
#[template(path = "sessions.html")]
struct List<'f> {
    frame: &'f Frame,
    filter: Filter,
    tally: [(Status, u64); 5],
    sessions: Vec<Session>,
    /// The link to the next page.
    older: Option<String>,
}

pub(crate) async fn list(frame: Frame, Query(filter): Query<Filter>) -> Response {
    let page = async {
        let words = [&filter.name, &filter.status, &filter.context, &filter.by];
        let [name, status, context, started_by] =
            words.map(|text| Some(text.trim().to_owned()).filter(|text| !text.is_empty()));
        let request = ListRequest { name, status, context, started_by, before: filter.before, limit: Some(PAGE + 1) };
        let mut sessions = frame.agent.sessions(&frame.caller, request).await?;
        let [name, status, context, by] = words.map(|text| text.in_url());
        let link =
            |first: Session| format!("/?name={name}&status={status}&context={context}&by={by}&before={}", first.id + 1);
        let older = sessions.drain(sessions.len().min(PAGE as usize)..).next().map(link);
        let tally =
            frame.agent.ask(async |repository| Ok(repository.tally(Utc::now() - TimeDelta::days(1)).await?)).await?;
        Ok(rendered(List { frame: &frame, filter, tally, sessions, older }))
    };
    frame.answer(page).await
}

#[derive(Template)]
#[template(path = "session.html")]
struct One<'f> {
    frame: &'f Frame,
    session: Session,
    steps: Vec<Step>,
    children: Vec<Session>,
    /// What a restart may be given.
    parameters: Vec<Parameter>,
}

impl One<'_> {
    /// From its first step to the end of its last.
    fn seconds(&self) -> f64 {
        self.steps.iter().map(|step| self.offset(step) + length(step)).fold(0.001, f64::max)
    }

    fn offset(&self, step: &Step) -> f64 {
        self.steps.first().map_or(0.0, |first| (step.times.started - first.times.started).as_seconds_f64())
    }

    /// For each step, where its bar starts and how long it is, in hundredths.
    fn bars(&self) -> Vec<(f64, f64)> {
        let all = self.seconds();
        let bar = |step: &Step| ((self.offset(step) / all * 100.0).min(99.3), (length(step) / all * 100.0).max(0.7));
        self.steps.iter().map(bar).collect()
    }

    fn is_cut(&self) -> bool {
        self.steps.len() >= STEPS as usize
    }

    fn span(&self) -> String {
        duration(self.seconds())
    }

    fn is_in_doubt(&self) -> bool {
        self.session.outcome.message.as_ref().is_some_and(|message| message.contains("--assume"))
    }
}

fn length(step: &Step) -> f64 {
    if step.outcome.status.has_ended() && step.times.ended.is_none() { 0.0 } else { step.times.seconds() }
}

pub(crate) async fn one(frame: Frame, Path(id): Path<u64>) -> Response {
    let page = async {
        let find = frame.agent.ask(async move |repository| {
            Ok((repository.end_of_session(id, STEPS).await?, repository.children(id).await?))
        });
        let (session, mut children) = find.await?;
        let mut session =
            session.ok_or_else(|| Refusal::invalid("unknown-session", format!("there is no session {id}")))?;
        children.drain(..children.len().saturating_sub(STEPS as usize));
        let steps = std::mem::take(&mut session.steps);
        let mut parameters = Vec::new();
        if session.outcome.status == Status::Error && frame.may_operate() {
            let (context, failed) = (Some(session.context.clone()), session.clone());
            let find = frame
                .agent
                .look(context, async move |engine, repository| Ok(engine.parameters_of(&failed, repository).await?));
            parameters = find.await.unwrap_or_default();
        }
        Ok(rendered(One { frame: &frame, session, steps, children, parameters }))
    };
    frame.answer(page).await
}

pub(crate) async fn stop(frame: Frame, Path(id): Path<u64>) -> Response {
    frame
        .answer(async { frame.agent.stop(&frame.caller, SessionRequest { id, wait: false }).await.map(to_its_page) })
        .await
}

pub(crate) async fn restart(
    frame: Frame,
    Path(id): Path<u64>,
    Form(fields): Form<BTreeMap<String, String>>,
) -> Response {
    let assume_committed = fields.get("assume").and_then(|answer| answer.parse().ok());
    let request = RestartRequest { id, variables: changed_variables(&fields), wait: false, assume_committed };
    frame.answer(async { frame.agent.restart(&frame.caller, request).await.map(to_its_page) }).await
}

pub(crate) fn to_its_page(session: Session) -> Response {
    Redirect::to(&format!("/sessions/{}", session.id)).into_response()
}
