//! The header keys `watermark` and `lookback`.

use eltra_compiler::Query;
use eltra_project::{Datastore, Diagnostic, Literal, Located, Mapping, Variables, dotted_names};
use eltra_sql::{Name, Type, fact};

use super::mark::{self, Lookback};
use crate::Result;
use crate::select::Source;

#[derive(Clone)]
pub(crate) struct Watermark {
    pub(super) source: Datastore,
    pub(super) column: Name,
    pub(super) lookback: Option<Lookback>,
}

impl Watermark {
    pub(crate) fn of(mapping: &Mapping, variables: &Variables, select: Option<&Query>) -> Result<Option<Self>> {
        let lookback = mapping.lookback.as_ref().map(|written| {
            let parsed =
                if let Literal::Value(value) = &written.value { Lookback::parse(&value.to_string()) } else { None };
            parsed.ok_or_else(|| {
                written.mistyped("lookback", "a time such as \"30s\", \"10m\", \"2h\" or \"3d\", or a whole number")
            })
        });
        let (lookback, Some(text)) = (lookback.transpose()?, &mapping.watermark) else {
            let alone = |written: &Located<Literal>| {
                Diagnostic::invalid("missing-key", "`lookback` needs a `watermark`").at(&written.span)
            };
            return mapping.lookback.as_ref().map_or(Ok(None), |written| Err(alone(written)));
        };
        let fault = |message: String| Diagnostic::invalid("invalid-name", message).at(&text.span);
        let Some([schema, name, column]) = dotted_names(text, variables)? else {
            return Err(fault(
                "`watermark` must be a logical schema, a table and a column, such as \"src.orders.updated_at\"".into(),
            ));
        };
        let watermark = Self { source: Datastore { schema, name, span: text.span.clone() }, column, lookback };
        match select.map(|select| select.sources.iter().filter(|source| watermark.source.means(source)).count()) {
            None | Some(1) => Ok(Some(watermark)),
            Some(0) => Err(fault(format!("the SELECT does not read `{}`", watermark.source))),
            Some(_) => Err(fault(format!("the SELECT spells `{}` in several ways", watermark.source))),
        }
    }

    pub(super) fn column_in(&self, source: &Source) -> Result<usize> {
        let visible =
            || source.table.columns.iter().enumerate().filter(|(_, column)| !column.facts.has(fact::column::HIDDEN));
        let found = self.column.find(visible(), |(_, column)| &column.name).one();
        found.map(|(position, _)| position).ok_or_else(|| {
            let unknown =
                Diagnostic::failed("unknown-column", format!("`{}` has no column `{}`", self.source, self.column));
            unknown.at(&self.source.span).suggesting(&self.column.text, visible().map(|(_, column)| &column.name))
        })
    }

    pub(super) fn check_type(&self, ty: Type) -> Result<()> {
        let why = match self.lookback {
            _ if mark::kind(ty).is_none() => "a watermark must be an integer, a decimal, a date, a timestamp or text",
            Some(lookback) if !lookback.suits(ty) => {
                "`lookback` is a time for dates and timestamps, and a number for integers"
            }
            _ => return Ok(()),
        };
        Err(Diagnostic::failed("position", format!("`{}` is {ty}, and {why}", self.column)).at(&self.source.span))
    }
}
