//! `eltra test`

use eltra_engine::{Engine, Verdict};
use eltra_project::{Diagnostic, Faults};
use quick_xml::escape::escape;
use serde_json::json;

use super::Outcome;
use crate::arguments::{Global, Tests};
use crate::output::{self, visible};
use crate::progress::Bar;

pub(super) async fn test(global: &Global, engine: &Engine<'_>, bar: &Bar, Tests { junit, names }: &Tests) -> Outcome {
    let report = |verdict: &Verdict| {
        bar.suspend(|| {
            if !global.json {
                output::print(format!("{:6} {}\n", status(verdict), visible(&verdict.name))).ok();
            }
            _ = output::report(&verdict.faults);
        })
    };
    let verdicts = engine.test(names, report).await?;
    if verdicts.is_empty() {
        return Err(Diagnostic::invalid("no-tests", "there are no tests")
            .with_fix("write one as tests/NAME.toml")
            .into());
    }
    junit.iter().try_for_each(|path| eltra_project::save(path, as_junit(&verdicts).as_bytes()))?;
    let failed = verdicts.iter().filter(|verdict| !verdict.faults.0.is_empty()).count();
    if global.json {
        let object = |verdict: &Verdict| json!({ "name": verdict.name, "status": status(verdict), "seconds": verdict.took.as_secs_f64(), "faults": verdict.faults.0 });
        output::print_json(&verdicts.iter().map(object).collect::<Vec<_>>())?;
    } else {
        bar.suspend(|| output::print(format!("{} passed, {failed} failed\n", verdicts.len() - failed)))?;
    }
    Ok(output::exit_status(&Faults(verdicts.into_iter().flat_map(|verdict| verdict.faults.0).collect())))
}

fn status(verdict: &Verdict) -> &'static str {
    if verdict.faults.0.is_empty() { "ok" } else { "failed" }
}

fn as_junit(verdicts: &[Verdict]) -> String {
    let text = |text: &str| escape(visible(text)).into_owned();
    let mut cases = String::new();
    for Verdict { name, took, faults } in verdicts {
        cases +=
            &format!("  <testcase classname=\"eltra\" name=\"{}\" time=\"{:.3}\">", text(name), took.as_secs_f64());
        if let Some(first) = faults.0.first() {
            let all: Vec<String> = faults.0.iter().map(|fault| text(&fault.to_string())).collect();
            cases += &format!(
                "<failure type=\"{}\" message=\"{}\">{}</failure>",
                first.code,
                text(&first.message),
                all.join("\n")
            );
        }
        cases += "</testcase>\n";
    }
    let (tests, failures) = (verdicts.len(), verdicts.iter().filter(|verdict| !verdict.faults.0.is_empty()).count());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"eltra\" tests=\"{tests}\" failures=\"{failures}\">\n{cases}</testsuite>\n"
    )
}
