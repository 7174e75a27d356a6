//! Schedules.

use crate::Importer;
use crate::export::Row;
use crate::keys::{self, Keys};
use crate::names::snake;

/// These narrow when a schedule is active.
const WINDOWS: [&str; 6] = ["SBeginDate", "SEndDate", "SBeginHour", "SEndHour", "SExDaysMonth", "SExDaysWeek"];

impl<'e> Importer<'e> {
    pub(crate) fn schedule(&mut self, row: Row<'e>) {
        let plan = || {
            row.exports
                .distinct("LoadPlan")
                .into_iter()
                .find(|plan| plan.name() == row.name())
                .map(|plan| &self.objects[&plan])
        };
        let Some(object) = self.scenarios.get(&row.name().to_uppercase()).or_else(plan).cloned() else {
            return self.refuse("what it runs is not among the exports");
        };
        let number = |field| row.number(field).unwrap_or(0);
        let (minute, hour, day) =
            (number("SMinute"), number("SHour"), row.number("SMonthDay").unwrap_or(number("SDay")));
        let cron = match row.word("SType") {
            "H" => format!("{minute} * * * *"),
            "D" => format!("{minute} {hour} * * *"),
            // Java's week starts with Sunday as 1.
            "W" => format!("{minute} {hour} * * {}", number("SWeekDay") - 1),
            "M" if row.get("SWeekDayRank").is_none() && (1..=31).contains(&day) => format!("{minute} {hour} {day} * *"),
            "Y" => format!("{minute} {hour} {day} {} *", number("SMonth")),
            kind => return self.refuse(format!("it is of the kind {kind}, which has no cron line")),
        };
        if number("RTime") > 1 || row.get("RDurCycle").is_some() {
            let interval = format!("{}{}", row.word("RDurInterval"), row.word("RIntervalUnit").to_lowercase());
            self.refuse(format!(
                "each run repeats, {interval} after the last has ended: say that in its `cron`, and enable it"
            ));
        }
        if row.word("StatPlan") == "P" || WINDOWS.iter().any(|field| row.get(field).is_some()) {
            self.refuse("it is active only at certain times: say those in its `cron`, and enable it");
        }
        self.note("it goes by UTC until you give it the `timezone` of ODI's agent");
        let mut schedule = keys::one("run", &object);
        schedule.set("cron", if number("SSecond") == 0 { cron } else { format!("{} {cron}", number("SSecond")) });
        let context =
            row.exports.distinct("Context").into_iter().find(|context| Some(context.name()) == row.get("ContextCode"));
        if let (None, Some(code)) = (context, row.get("ContextCode").filter(|code| *code != "GLOBAL")) {
            self.refuse(format!("its context {code} is not among the exports: give it one, and enable it"));
        }
        schedule.maybe("context", context.map(|context| snake(context.name())));
        schedule.maybe("enabled", (row.word("StatPlan") != "E" || !self.entry.reasons.is_empty()).then_some(false));
        let is_free = |name: &String| self.settings.get("schedules").is_none_or(|all| !all.contains_key(name));
        let name =
            std::iter::once(object.clone()).chain((2..).map(|number| format!("{object}_{number}"))).find(is_free);
        self.set("schedules", &name.expect("there is no end of numbers"), schedule);
    }
}
