//! Finds every fault of a project in one pass.

use eltra_project::package::Step;
use eltra_project::{Datastore, Diagnostic, Faults, Located, Object, Origin, Package, Span, Variables};
use eltra_sql::Name;

use crate::Engine;
use crate::job::Job;
use crate::load::load;
use crate::runner::{Mode, Runner};
use crate::servers::MISSING_TABLE;

impl Engine<'_> {
    /// `online`, each mapping is also simulated, so that its servers judge it.
    pub async fn check(&self, online: bool) -> Faults {
        let (mut variables, mut faults) = (self.variables.clone(), Faults::default());
        variables.fill_with_samples();
        faults.0.extend(self.project.settings.schedule_faults.iter().cloned());
        let viewed = self.check_models(&variables, &mut faults);
        let mut jobs = Vec::new();
        for name in self.project.object_names() {
            match faults.keep(self.project.object(name)) {
                Some(Object::Mapping(query)) if query.target.is_none() => {
                    _ = faults.keep(self.parse_offline(&query.select, &variables, None))
                }
                Some(Object::Mapping(_)) => {
                    jobs.extend(faults.keep(self.jobs(name, &variables, online).await).unwrap_or_default())
                }
                Some(Object::Procedure(procedure)) => _ = faults.keep(self.check_procedure(&procedure).await),
                Some(Object::Package(package)) => _ = faults.keep(self.check_package(&package).await),
                Some(plan @ Object::Plan(_)) => {
                    // Its objects are checked in their own turn.
                    if let Some(outline) = faults.keep(self.outline(&plan)).flatten() {
                        let is_written = |step: &Step| step.name.span.path().starts_with("plans");
                        let steps = outline.steps.into_iter().filter(is_written).collect();
                        faults.keep(self.check_package(&Package { steps, ..outline }).await);
                    }
                }
                None => {}
            }
        }
        for trial in faults.keep(self.project.trials()).unwrap_or_default().into_values() {
            faults.keep(
                trial.and_then(|trial| {
                    self.object(&trial.run, &variables).map_err(|faults| faults.or_at(&trial.run.span))
                }),
            );
        }
        for entry in faults.keep(self.plugins.entries()).into_iter().flatten() {
            faults.keep(self.plugins.bytes(entry));
        }
        if online {
            self.simulate_all(&mut jobs, &viewed, &mut faults).await;
        } else {
            jobs.iter().filter_map(|job| job.draft.syntax_error()).for_each(|fault| faults.push(fault.clone()));
        }
        // What is left without a value gets one from `--var`, and the mapping cannot be judged before.
        faults.0.retain(|fault| fault.code != Variables::UNSET);
        faults
    }

    /// With all that it runs, and with no server.
    pub(crate) async fn check_object(&self, name: &str) -> Result<(), Faults> {
        self.project.source_of(name)?;
        let steps = vec![Step::running(Located { value: name.into(), span: Span::of_command_line(name) })];
        self.check_package(&Package { name: String::new(), steps }).await
    }

    /// Gives the tables that their views read.
    fn check_models(&self, variables: &Variables, faults: &mut Faults) -> Vec<Datastore> {
        let mut viewed = Vec::new();
        faults.keep(self.project.macros(variables));
        for schema in faults.keep(self.project.modelled_schemas()).unwrap_or_default() {
            let (models, name) = (faults.keep(self.project.models(&schema, variables)), Name::unquoted(&schema));
            if !self.project.settings.contexts().any(|context| context.schema(&name).is_ok()) {
                let message = format!("there are models for `{schema}`, but no context has such a logical schema");
                faults.push(
                    Diagnostic::invalid("unknown-schema", message)
                        .suggesting(&schema, self.context.schemas.iter().map(|schema| &schema.name)),
                );
            }
            for view in models.iter().flat_map(|models| &models.views).filter(|_| self.context.schema(&name).is_ok()) {
                let query = faults.keep(self.parse_offline(&view.select, variables, Some(&name)));
                viewed.extend(query.into_iter().flat_map(|query| query.sources));
            }
        }
        viewed
    }

    async fn simulate_all(&self, jobs: &mut [Job<'_>], viewed: &[Datastore], faults: &mut Faults) {
        let targets: Vec<(String, String)> = jobs.iter().map(|job| (job.name.clone(), key(&job.target))).collect();
        let mut unreachable: Vec<&str> = Vec::new();
        for job in jobs {
            let server = job.target_schema.server.name.as_str();
            if faults.keep(job.check_schemas(self)).is_none()
                || unreachable.contains(&server)
                || self.cancel.is_cancelled()
            {
                continue;
            }
            let mut runner = Runner::new(self, job.variables.clone(), Mode::Simulate(Vec::new()));
            let Err(fault) = runner.supervise(async |runner| load(runner, job).await).await else { continue };
            let is_made_by_another = |source: &Datastore| {
                fault.is_at(&source.span)
                    && targets.iter().any(|(other, target)| *other != job.name && *target == key(source))
            };
            match fault.code {
                MISSING_TABLE if job.draft.sources.iter().chain(viewed).any(is_made_by_another) => {}
                "connection" | "cancelled" => {
                    // The target's server is the first that a load opens.
                    unreachable.extend((!runner.servers.has_connected()).then_some(server));
                    faults.push(fault);
                }
                _ => faults.push(fault.or_at(&job.target.span).with_origin(Origin::Invalid)),
            }
        }
    }
}

fn key(datastore: &Datastore) -> String {
    format!("{}.{}", datastore.schema.text, datastore.name.text).to_lowercase()
}
