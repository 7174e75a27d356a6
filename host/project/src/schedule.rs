//! When an agent is to run what.

use chrono::{DateTime, SubsecRound, Utc};
use chrono_tz::{TZ_VARIANTS, Tz};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};

use crate::section::{Literal, Section};
use crate::{Diagnostic, Faults, Located, Setting, Settings};

#[derive(Clone)]
pub struct Schedule {
    pub name: String,
    /// A scenario, or else an object of the project.
    pub run: String,
    pub version: Option<String>,
    pub context: Option<String>,
    pub with: Vec<Setting>,
    pub agent: Option<String>,
    pub overlap: Overlap,
    /// Whether times at which no agent ran make one run, or none.
    pub runs_missed: bool,
    pub is_enabled: bool,
    pub times: Times,
}

/// What becomes of a run that is due before the last has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Overlap {
    Skip,
    Queue,
    Allow,
}

#[derive(Clone, PartialEq)]
pub struct Times {
    cron: Cron,
    /// As it was written.
    pub pattern: String,
    pub zone: Tz,
}

impl Schedule {
    pub(crate) fn parse(
        name: String,
        table: Located<Literal>,
        settings: &Settings,
        faults: &mut Faults,
    ) -> Option<Self> {
        let mut section = Section::new(format!("schedule `{name}`"), table, faults);
        let [run, cron] = ["run", "cron"].map(|key| section.required_text(key));
        let [version, context, agent, zone, _] =
            ["version", "context", "agent", "timezone", "description"].map(|key| section.text(key));
        let overlap =
            section.choice("overlap", &[("skip", Overlap::Skip), ("queue", Overlap::Queue), ("allow", Overlap::Allow)]);
        let runs_missed = section.choice("missed", &[("run-once", true), ("skip", false)]).unwrap_or(true);
        let (with, is_enabled) = (section.settings("with"), section.switch("enabled").unwrap_or(true));
        let faults = section.finish();
        context
            .iter()
            .for_each(|name| _ = faults.keep(settings.named_context(name).map_err(|unknown| unknown.at(&name.span))));
        let times = faults.keep(Times::parse(&cron?, zone.as_ref()))?;
        let [version, context, agent] = [version, context, agent].map(|text| text.map(|text| text.value));
        let overlap = overlap.unwrap_or(Overlap::Skip);
        Some(Self { name, run: run?.value, version, context, with, agent, overlap, runs_missed, is_enabled, times })
    }
}

impl std::fmt::Display for Times {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {}", self.pattern, self.zone)
    }
}

impl Times {
    fn parse(pattern: &Located<String>, zone: Option<&Located<String>>) -> Result<Self, Diagnostic> {
        let invalid = |why: String| Diagnostic::invalid("invalid-schedule", why);
        let named = |name: &Located<String>| {
            let unknown = || invalid(format!("there is no time zone `{}`", name.value)).at(&name.span);
            name.parse().map_err(|_| {
                let (all, city) = (TZ_VARIANTS.map(Tz::name), format!("/{}", name.to_lowercase()));
                unknown().suggesting(
                    all.iter().find(|zone| zone.to_lowercase().ends_with(&city)).unwrap_or(&name.as_str()),
                    all,
                )
            })
        };
        // So that `30 2,14 * * *` is as sure of its run as `30 2 * * *` is.
        let parsed = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(pattern);
        let unfit = |why: String| {
            invalid(why).at(&pattern.span).with_fix("write minute, hour, day, month and weekday, as in \"0 2 * * *\"")
        };
        let cron = parsed
            .map_err(|error| unfit(format!("this is no cron pattern: {}", error.to_string().trim_end_matches('.'))))?;
        let times = Self { cron, pattern: pattern.value.clone(), zone: zone.map_or(Ok(Tz::UTC), named)? };
        times.next_after(DateTime::UNIX_EPOCH).map(|_| times).ok_or_else(|| unfit("this pattern matches no day".into()))
    }

    pub fn next_after(&self, moment: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let local = moment.trunc_subsecs(0).with_timezone(&self.zone);
        Some(self.cron.find_next_occurrence(&local, false).ok()?.to_utc())
    }

    /// The latest time after `last` that has come by `now`.
    pub fn due(&self, last: DateTime<Utc>, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let first = self.next_after(last).filter(|first| *first <= now)?;
        let latest = self.cron.find_previous_occurrence(&now.trunc_subsecs(0).with_timezone(&self.zone), true);
        Some(latest.map_or(first, |latest| first.max(latest.to_utc())))
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;
    use crate::Span;

    /// The times in UTC at which an agent that looks each minute of a day starts a run.
    fn runs(pattern: &str, zone: &str, day: &str) -> Vec<String> {
        let text = |text: &str| Located { value: text.to_owned(), span: Span::of_command_line(text) };
        let times = Times::parse(&text(pattern), Some(&text(zone))).unwrap();
        let start = format!("{day}T00:00:00Z").parse::<DateTime<Utc>>().unwrap() - TimeDelta::hours(3);
        let mut last = start;
        let looks = (0..24 * 60).map(|minute| start + TimeDelta::milliseconds(minute * 60_000 + 250));
        looks
            .filter_map(|now| times.due(last, now).inspect(|due| last = *due))
            .map(|due| due.format("%H:%M").to_string())
            .collect()
    }

    #[test]
    fn a_fixed_time_runs_once_on_the_days_when_clocks_change() {
        assert_eq!(runs("20 2 * * *", "Europe/Paris", "2027-03-27"), ["01:20"]);
        assert_eq!(runs("20 2 * * *", "Europe/Paris", "2027-03-28"), ["01:00"]);
        assert_eq!(runs("20 2 * * *", "Europe/Paris", "2027-10-31"), ["00:20"]);
        assert_eq!(runs("20 2,14 * * *", "Europe/Paris", "2027-03-28"), ["01:00", "12:20"]);
        assert_eq!(runs("20 2,14 * * *", "Europe/Paris", "2027-10-31"), ["00:20", "13:20"]);
        assert_eq!(runs("30 1 * * *", "America/New_York", "2027-11-07"), ["05:30"]);
    }

    #[test]
    fn an_interval_goes_by_the_time_that_passes() {
        for day in ["2027-03-28", "2027-10-31"] {
            assert_eq!(runs("15 * * * *", "Europe/Paris", day).len(), 24);
        }
    }
}
