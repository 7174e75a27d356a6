//! Chooses the type that each untyped column of a source is read as.
//!
//! One that goes straight to a target column is read as that column's kind of value, unless the SELECT uses it as
//! another kind. Any other is sniffed, and where its values leave a choice, the SELECT's use of it decides.

use eltra_compiler::{Expects, Origin, Use};
use eltra_project::Diagnostic;
use eltra_sql::{Column, Type, fact};

use super::Select;
use crate::Result;

impl Select {
    /// `destinations` has the target's column for each result column, as far as there is a target. The rows will be put
    /// in the order of the `ordered` columns.
    pub(crate) async fn choose_types(&mut self, destinations: &[Option<Column>], ordered: &[Origin]) -> Result<()> {
        self.keep_decimals_as_text(destinations, ordered);
        let is_open =
            |origin: &Origin| self.sources[origin.source].link != self.staging && is_untyped(self.column(*origin));
        let (mut to_sniff, mut to_text) = (Vec::new(), Vec::new());
        for origin in self.binding.uses.keys().copied().filter(is_open).collect::<Vec<_>>() {
            let is_computed_with = self.suggested(origin).iter().any(|ty| ty.is_number() || ty.is_calendar());
            match self.destination_of(origin, destinations) {
                Some(destination) if destination.ty.is_text() && is_computed_with => to_sniff.push(origin),
                Some(destination) if destination.ty.is_text() && ordered.contains(&origin) => {
                    to_sniff.push(origin);
                    to_text.push(origin);
                }
                Some(_) if self.binding.expects.contains(&(origin, Expects::Text)) => {
                    self.column_mut(origin).ty = Type::TEXT;
                }
                Some(destination) => self.read_like(origin, destination),
                None => to_sniff.push(origin),
            }
        }
        for origins in to_sniff.chunk_by(|one, next| one.source == next.source) {
            let positions: Vec<usize> = origins.iter().map(|origin| origin.column).collect();
            self.sources[origins[0].source].sniff(&positions).await?;
        }
        let settle =
            |origin: &Origin| if to_text.contains(origin) { self.order_as(*origin) } else { self.settle(*origin) };
        let settled = to_sniff.iter().map(settle).collect::<Result<Vec<Type>>>()?;
        to_sniff.into_iter().zip(settled).for_each(|(origin, ty)| self.column_mut(origin).ty = ty);
        Ok(())
    }

    /// A work table may round or pad a decimal. One that is only handed on to a column of text is spared that.
    fn keep_decimals_as_text(&mut self, destinations: &[Option<Column>], ordered: &[Origin]) {
        let is_united = |origin: &Origin| {
            self.binding.outputs.iter().flatten().any(|output| output.united && output.origins.contains(origin))
        };
        let is_handed_on = |(origin, how): &(&Origin, &Use)| {
            let reached: Vec<_> = self
                .reached(**origin, destinations)
                .map(|column| column.is_some_and(|column| column.ty.is_text()))
                .collect();
            **how == Use::Picked
                && self.column(**origin).ty.is_decimal()
                && self.sources[origin.source].link != self.staging
                && !is_united(origin)
                && !ordered.contains(origin)
                && !reached.is_empty()
                && reached.iter().all(|is_text| *is_text)
        };
        for origin in self.binding.uses.iter().filter(is_handed_on).map(|(origin, _)| *origin).collect::<Vec<_>>() {
            let column = self.column_mut(origin);
            *column = Column { nullable: column.nullable, ..Column::new(&column.name, Type::TEXT) }
                .with(fact::column::UNTYPED, "");
        }
    }

    /// Of several, one of text, which keeps whatever the others need.
    fn destination_of<'c>(&self, origin: Origin, destinations: &'c [Option<Column>]) -> Option<&'c Column> {
        let typed = self.reached(origin, destinations).flatten().filter(|column| column.ty != Type::Any);
        typed.min_by_key(|column| !column.ty.is_text())
    }

    /// The destination of each result that has the column's values.
    fn reached<'c>(
        &self,
        origin: Origin,
        destinations: &'c [Option<Column>],
    ) -> impl Iterator<Item = Option<&'c Column>> {
        let results = self.binding.outputs.iter().flatten().zip(destinations);
        results.filter(move |(output, _)| output.origins.contains(&origin)).map(|(_, column)| column.as_ref())
    }

    /// With no limit of length or scale, since a row that the SELECT leaves out need not fit the target.
    fn read_like(&mut self, origin: Origin, destination: &Column) {
        let column = self.column_mut(origin);
        column.ty = destination.ty.widened();
        if let (Type::Other | Type::Json, Some(native)) = (column.ty, destination.facts.get(fact::column::NATIVE_TYPE))
        {
            column.facts.set(fact::column::NATIVE_TYPE, native);
        }
    }

    /// The types that the SELECT's use of the column suggests.
    fn suggested(&self, origin: Origin) -> Vec<Type> {
        let types = self.binding.expects.iter().filter(|(of, _)| *of == origin).map(|(_, expects)| match *expects {
            Expects::Number => Type::Numeric,
            Expects::Moment => Type::TIMESTAMP,
            Expects::Text => Type::TEXT,
            Expects::Like(other) => self.column(other).ty.widened(),
        });
        types.filter(|ty| *ty != Type::Any).collect()
    }

    fn settle(&self, origin: Origin) -> Result<Type> {
        let (column, suggested) = (self.column(origin), self.suggested(origin));
        let would_round = column.facts.has(fact::column::EXCEEDS_DOUBLE)
            && self.staging.technology().facts.has(fact::DECIMALS_ARE_DOUBLES);
        let is_expected = |expects| self.binding.expects.contains(&(origin, expects));
        Ok(match column.ty {
            // It has no values.
            Type::Any => suggested.first().copied().unwrap_or(Type::TEXT),
            // As text it is kept, but would be compared and added wrongly. So in a computation it is refused.
            _ if would_round && self.binding.uses[&origin] == Use::Picked => Type::TEXT,
            // Some engines would compare it as text without a word. The read refuses what is no number.
            Type::TEXT if is_expected(Expects::Number) => {
                let is_given = self.binding.outputs.iter().flatten().any(|output| output.origins.contains(&origin));
                if is_given || is_expected(Expects::Text) {
                    return Err(self.both_text_and_number(origin));
                }
                Type::Numeric
            }
            _ if suggested.iter().any(|ty| ty.is_text()) && !suggested.iter().any(|ty| ty.is_number()) => Type::TEXT,
            sniffed => sniffed,
        })
    }

    /// For a column that is loaded as text, and ordered by. Only an integer is sure to keep its spelling as a number.
    fn order_as(&self, origin: Origin) -> Result<Type> {
        let (Column { name, ty, .. }, source) = (self.column(origin), &self.sources[origin.source].datastore);
        if ty.is_number() && !ty.is_integer() {
            let message =
                format!("`{name}` of {source} holds fractions but is loaded as text, so its order is unclear");
            return Err(Diagnostic::failed("value", message).at(&source.span).with_fix("give it a type, in a model"));
        }
        Ok(if ty.is_integer() { *ty } else { Type::TEXT })
    }

    fn both_text_and_number(&self, origin: Origin) -> Diagnostic {
        let (name, source) = (&self.column(origin).name, &self.sources[origin.source].datastore);
        let message = format!("`{name}` of {source} holds text, such as `007` or `N/A`, but is used as a number");
        Diagnostic::failed("value", message)
            .at(&source.span)
            .with_fix(format!("write `cast({name} as numeric)` there, or give the file a model with a type or `null`"))
    }

    fn column_mut(&mut self, origin: Origin) -> &mut Column {
        &mut self.sources[origin.source].table.columns[origin.column]
    }
}

/// Whether a column can be read as any type, so that one has to be chosen.
pub(crate) fn is_untyped(column: &Column) -> bool {
    column.facts.has(fact::column::UNTYPED) || column.ty == Type::Any
}
