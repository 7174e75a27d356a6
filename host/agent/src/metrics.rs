//! What Prometheus is told.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use eltra_repository::{Counts, Outcome, Status};

use crate::{Agent, Result};

/// Users choose the names of sessions, and each is a series.
const MOST_NAMES: usize = 2000;

/// Each with its type and its help.
const COUNTED: [(&str, &str, &str); 4] = [
    ("eltra_sessions_total", "counter", "Sessions that this agent has ended."),
    ("eltra_session_seconds_total", "counter", "The time that those took."),
    ("eltra_rows_total", "counter", "The rows that those changed or rejected."),
    ("eltra_last_success_timestamp_seconds", "gauge", "When the last of those that did not fail ended."),
];

#[derive(Default)]
pub(crate) struct Metrics(Mutex<BTreeMap<String, Series>>);

/// Of one name: for each of [`COUNTED`], the values by their other labels.
type Series = [BTreeMap<String, f64>; 4];

impl Metrics {
    pub(crate) fn count(&self, name: &str, outcome: &Outcome, took: Duration) {
        let (mut all, now) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), Utc::now());
        let name = if all.len() < MOST_NAMES || all.contains_key(name) { name } else { "(others)" };
        let [sessions, seconds, rows, success] = all.entry(name.into()).or_default();
        *sessions.entry(format!(",status=\"{}\"", outcome.status)).or_default() += 1.0;
        *seconds.entry(String::new()).or_default() += took.as_secs_f64();
        let Counts { inserts, updates, deletes, errors } = outcome.counts;
        for (kind, count) in [("inserts", inserts), ("updates", updates), ("deletes", deletes), ("errors", errors)] {
            *rows.entry(format!(",kind=\"{kind}\"")).or_default() += count as f64;
        }
        success.extend((outcome.status != Status::Error).then(|| (String::new(), now.timestamp() as f64)));
    }
}

impl Agent {
    pub(crate) async fn exposition(&self) -> Result<String> {
        let [(_, queued), (_, running), .., (_, failed)] =
            self.ask(async |repository| Ok(repository.tally(Utc::now() - TimeDelta::days(1)).await?)).await?;
        let gauges = [
            ("eltra_sessions_queued", "Sessions in the repository's queue.", queued),
            ("eltra_sessions_running", "Sessions that are running, anywhere.", running),
            ("eltra_sessions_failed", "Sessions of the last 24 hours that stand as failed, anywhere.", failed),
            ("eltra_agent_busy", "Sessions that this agent is running.", self.bays.busy.load(SeqCst) as u64),
            ("eltra_agent_concurrency", "Sessions that it may run at once.", self.options.concurrency as u64),
        ];
        let heading =
            |metric: &str, kind: &str, help: &str| format!("# HELP {metric} {help}\n# TYPE {metric} {kind}\n");
        let mut text: String = gauges
            .map(|(metric, help, value)| heading(metric, "gauge", help) + &format!("{metric} {value}\n"))
            .concat();
        let all = self.metrics.0.lock().unwrap_or_else(PoisonError::into_inner);
        for (position, (metric, kind, help)) in COUNTED.into_iter().enumerate() {
            text += &heading(metric, kind, help);
            for (name, series) in all.iter() {
                let name = name.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
                text.extend(
                    series[position]
                        .iter()
                        .map(|(labels, value)| format!("{metric}{{name=\"{name}\"{labels}}} {value}\n")),
                );
            }
        }
        Ok(text)
    }
}
