//! What an agent needs: to check a call before it is queued, and to run a session that it has taken from the queue.

use eltra_project::{Diagnostic, Faults, Kind, Object};
use eltra_repository::{Opening, Repository, Session};

use crate::call::Start;
use crate::launch::Launch;
use crate::restart::unlaunched;
use crate::{Call, Engine, Report, Result, Within};

/// A call whose object and variables are known to be right.
pub struct Prepared {
    name: String,
    context: String,
    version: Option<String>,
    pub launch: String,
    is_plan: bool,
    /// The assignments that the repository must not hold, and that so must reach the run in another way.
    pub secrets: Vec<String>,
    /// Whether it was given a value that becomes SQL.
    pub has_code: bool,
}

impl Prepared {
    pub fn opening(&self) -> Opening<'_> {
        let Self { name, context, version, launch, is_plan, .. } = self;
        Opening {
            name,
            context,
            is_plan: *is_plan,
            version: version.as_deref(),
            launch: Some(launch),
            ..Opening::default()
        }
    }
}

impl Engine<'_> {
    /// With no `version`, it is of the project's own object.
    pub async fn prepare(
        &self,
        call: Call<'_>,
        version: Option<String>,
        repository: &Repository,
    ) -> Result<Prepared, Faults> {
        self.prepare_launch(call, Launch { object: call.name.into(), version, ..Launch::default() }, repository).await
    }

    /// See [`Engine::restart`].
    pub async fn prepare_restart(
        &self,
        session: &Session,
        assignments: &[String],
        assumes_committed: Option<bool>,
        repository: &Repository,
    ) -> Result<Prepared, Faults> {
        let launch = Launch { assumes_committed, ..Launch::to_restart(session, repository).await? };
        self.prepare_launch(Call { assignments, ..Call::new("") }, launch, repository).await
    }

    async fn prepare_launch(
        &self,
        call: Call<'_>,
        launch: Launch,
        repository: &Repository,
    ) -> Result<Prepared, Faults> {
        let assigned = |assignment: &'_ String| assignment.split('=').next().unwrap_or_default().to_owned();
        let given: Vec<String> =
            call.assignments.iter().map(assigned).chain(call.with.iter().map(|own| own.name.value.clone())).collect();
        let prepare = async |engine: &Engine<'_>, name: &str| {
            let mut start = Start { launch: launch.clone(), ..Start::default() };
            let (object, variables) = engine.called(Call { name, ..call }, &mut start)?;
            // Any other gets its value when the session starts, which may be much later.
            let fixed = given.iter().chain(launch.values.iter().map(|(name, _)| name));
            start.launch.values.retain(|(name, _)| fixed.clone().any(|own| own.eq_ignore_ascii_case(name)));
            let is_secret = |assignment: &&String| variables.get(&assigned(assignment)).is_some_and(|own| own.secret);
            if let Some(secret) = call.with.iter().find(|own| variables.get(&own.name).is_some_and(|own| own.secret)) {
                let fault = Diagnostic::invalid(
                    "misplaced-secret",
                    format!("the secret `{}` cannot wait in the queue", secret.name.value),
                );
                return Err(fault.at(&secret.name.span).with_fix("have it come from a default of \"${NAME}\"").into());
            }
            let is_code = |name: &String| variables.get(name).is_some_and(|own| own.kind == Kind::Sql);
            Ok(Prepared {
                name: call.title.unwrap_or(name).into(),
                context: engine.context.name.clone(),
                launch: serde_json::json!(start.launch).to_string(),
                version: start.launch.version,
                is_plan: matches!(object, Object::Plan(_)),
                secrets: call.assignments.iter().filter(is_secret).cloned().collect(),
                has_code: given.iter().any(is_code),
            })
        };
        self.at_site(&launch, &self.context.name, repository, prepare).await
    }

    /// `repository` has [claimed](Repository::claim) the session for `agent`. An error means that it is still to be ended.
    pub async fn run_claimed(
        &self,
        session: &Session,
        agent: &str,
        secrets: &[String],
        repository: &Repository,
    ) -> Result<Report, Faults> {
        let mut launch = Launch::of(session)?.ok_or_else(|| unlaunched(session.id))?;
        let within = Within {
            assumes_committed: launch.assumes_committed.take(),
            agent: Some(agent.into()),
            ..Within::default()
        };
        let name = launch.object.clone();
        let start =
            Start { launch, parent: session.parent, resumed: Some(session.id), is_claimed: true, ..Start::default() };
        let call = Call { assignments: secrets, ..Call::new(&name) };
        let run = async |engine: &Engine<'_>| engine.run_at_site(call, start, &session.context, repository).await;
        Engine { within, ..self.clone() }.as_root(repository, run).await
    }
}
