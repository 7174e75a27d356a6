//! The order that "first" and "last" go by, where a module keeps one of several rows: the option `order_by`, and then
//! the lines of files. What the SELECT does not give of it is added to its results.

use eltra_compiler::{Origin, Output};
use eltra_plugin::{Failure, Flow};
use eltra_project::{Diagnostic, Located, Token, Tokens};
use eltra_sql::{Name, fact};

use crate::Result;
use crate::job::Job;
use crate::modules::refusal;
use crate::runner::Runner;
use crate::select::Select;

const ORDER_BY: &str = "order_by";
/// Starts the name of each result that is added.
pub(super) const ADDED: &str = "eltra_order_";

#[derive(Default)]
pub(super) struct Order {
    /// Each result's name, and whether it descends.
    keys: Vec<(String, bool)>,
    is_total: bool,
    keeps_last: bool,
}

impl Order {
    pub(super) fn add_to(select: &mut Select, runner: &Runner<'_, '_>, job: &Job<'_>) -> Result<Self> {
        let (mut order, mut added) = (Self::default(), Vec::new());
        if !job.ikm.options.text("duplicates").is_some_and(|rule| rule.starts_with("keep")) {
            return Ok(order);
        }
        order.keeps_last = job.ikm.options.text("duplicates") == Some("keep-last");
        let span = job
            .settings
            .iter()
            .rfind(|setting| setting.name.value == ORDER_BY)
            .map_or(&job.target.span, |setting| &setting.value.span);
        let lex = |text: String| {
            Tokens::of_text(&Located { value: text, span: span.clone() }, select.staging.syntax(), &runner.variables)
        };
        let mut add = |expression: Vec<Token>| {
            added.push((expression, format!("{ADDED}{}", added.len() + 1)));
            format!("{ADDED}{}", added.len())
        };
        let is_result = |name: &Name| {
            let outputs = select.binding.outputs.as_ref();
            outputs.is_none_or(|outputs| {
                outputs.iter().flat_map(|output| &output.name).any(|own| Name::unquoted(&name.text).matches(&own.text))
            })
        };
        let written = lex(job.ikm.options.names(ORDER_BY).join(", "))?;
        written.check_enclosed()?;
        for mut key in written.items() {
            let descends =
                key.pop_if(|last| last.is_word("desc") || last.is_word("asc")).is_some_and(|last| last.is_word("desc"));
            let result = if let [only] = key.as_slice() { only.name().filter(is_result) } else { None };
            order.keys.push((result.map_or_else(|| add(key), |name| name.text), descends));
        }
        let by_option = order.keys.len();
        for (source, qualifier) in select.query.outermost_sources().into_iter().filter(|_| !select.query.is_grouped()) {
            for column in select.sources[source].table.columns_with(fact::column::LOCATES) {
                let name = lex(format!("file.{}", column.name))?.list.split_off(1);
                order.keys.push((add([vec![qualifier.clone()], name].concat()), false));
            }
        }
        order.is_total = order.keys.len() > by_option && select.binding.is_row_wise;
        if !added.is_empty() && !select.add_results(runner, &added)? {
            return Err(unknown_key(job, "beside a union, `order_by` can name only result columns"));
        }
        Ok(order)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(|(name, _)| name.as_str())
    }

    /// For each key, the source columns whose values it has.
    pub(super) fn origins<'s>(&self, select: &'s Select) -> Vec<&'s [Origin]> {
        let origins = |key: &str| {
            let is_it =
                |output: &&Output| output.name.as_ref().is_some_and(|own| Name::unquoted(key).matches(&own.text));
            select.binding.outputs.iter().flatten().find(is_it).map_or(&[][..], |output| &output.origins)
        };
        self.names().map(origins).collect()
    }

    /// Whether the row that is kept is one with the highest value of this column.
    pub(super) fn keeps_highest(&self, select: &Select, column: Origin) -> bool {
        self.keys.first().is_some_and(|(_, descends)| *descends != self.keeps_last)
            && self.origins(select)[0] == [column]
    }

    pub(super) fn mark(&self, flow: &mut Flow, job: &Job<'_>) -> Result<()> {
        for ((name, descends), rank) in self.keys.iter().zip(1..) {
            let column = flow.columns.iter_mut().find(|column| Name::unquoted(name).matches(&column.name));
            let column =
                column.ok_or_else(|| unknown_key(job, &format!("the SELECT gives no column `{name}` to order by")))?;
            if !column.facts.has(fact::column::ORDER) {
                column.facts.set(fact::column::ORDER, (if *descends { -rank } else { rank }).to_string());
            }
        }
        flow.is_totally_ordered = self.is_total;
        Ok(())
    }
}

fn unknown_key(job: &Job<'_>, message: &str) -> Diagnostic {
    refusal(Failure::new(message).in_option(ORDER_BY), &job.settings)
}
