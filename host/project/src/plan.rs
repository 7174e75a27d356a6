//! A plan's file: the tables that it is to bring up to date, and steps of its own.

use crate::package::Step;
use crate::section::Section;
use crate::{Diagnostic, Faults, Located, Span};

const USUAL_PARALLEL: usize = 4;

pub struct Plan {
    pub name: String,
    pub file: Span,
    /// Each a logical schema and a table, or a pattern.
    pub targets: Vec<Located<String>>,
    pub tags: Vec<String>,
    pub parallel: usize,
    /// Each names one of its steps, or an object.
    pub on_failure: Option<Located<String>>,
    pub on_warning: Option<Located<String>>,
    pub steps: Vec<PlanStep>,
}

#[derive(Clone)]
pub struct PlanStep {
    pub step: Step,
    pub after: Vec<Located<String>>,
    pub before: Vec<Located<String>>,
    /// A condition, and the logical schema whose server judges it.
    pub when: Option<Located<String>>,
    pub on: Option<Located<String>>,
    /// Whether to skip it is a failure.
    pub required: bool,
}

impl Plan {
    pub(crate) fn parse(name: &str, file: &Span) -> Result<Self, Faults> {
        let mut faults = Faults::default();
        let mut top = Section::of_file("a plan", file, &mut faults)?;
        top.text("description");
        let tables = if top.has("step") { top.tables("step") } else { Vec::new() };
        if tables.is_empty() {
            top.require("targets");
        }
        top.take("step");
        let (targets, tags) = (top.texts("targets"), top.texts("tags").into_iter().map(|tag| tag.value).collect());
        let parallel = top.whole("parallel").map_or(USUAL_PARALLEL, std::num::NonZeroUsize::get);
        let [on_failure, on_warning] = ["on_failure", "on_warning"].map(|key| top.text(key));
        top.finish();
        let mut steps: Vec<PlanStep> = Vec::new();
        for (table, number) in tables.into_iter().zip(1..) {
            let Some(new) = PlanStep::parse(Section::new("a step", table, &mut faults), number) else { continue };
            if steps.iter().any(|old| old.step.name.value == new.step.name.value) {
                let twice =
                    Diagnostic::invalid("duplicate-name", format!("two steps are named `{}`", new.step.name.value));
                faults.push(twice.at(&new.step.name.span).with_fix("give one a `name` of its own"));
            }
            steps.push(new);
        }
        faults.or(Self {
            name: name.into(),
            file: file.clone(),
            targets,
            tags,
            parallel,
            on_failure,
            on_warning,
            steps,
        })
    }
}

impl PlanStep {
    /// One that no file has.
    pub fn running(object: Located<String>) -> Self {
        Self {
            step: Step::running(object),
            after: Vec::new(),
            before: Vec::new(),
            when: None,
            on: None,
            required: false,
        }
    }

    fn parse(mut section: Section<'_>, number: usize) -> Option<Self> {
        let [after, before] = ["after", "before"].map(|key| section.texts(key));
        let [when, on] = ["when", "on"].map(|key| section.text(key));
        let required = section.switch("required").unwrap_or(false);
        Some(Self { step: Step::of_plan(section, number)?, after, before, when, on, required })
    }
}
