//! Chooses the type that each untyped column of a source is read as.
//!
//! One that goes straight to a target column is read as that column's kind of value. Any other is sniffed, and where
//! its values leave a choice, the SELECT's use of it decides.

use eltra_compiler::{Expects, Origin, Use};
use eltra_connector::Lookup;
use eltra_sql::{Column, Type, fact};

use super::{Select, is_untyped};
use crate::Result;

impl Select {
    /// `destinations` has the target's column for each result column, as far as there is a target.
    pub(crate) async fn choose_types(&mut self, destinations: &[Option<Column>]) -> Result<()> {
        let is_open =
            |origin: &Origin| self.sources[origin.source].link != self.staging && is_untyped(self.column(*origin));
        let mut to_sniff = Vec::new();
        for origin in self.binding.uses.keys().copied().filter(is_open).collect::<Vec<_>>() {
            match self.destination_of(origin, destinations) {
                Some(destination) => self.read_like(origin, destination),
                None => to_sniff.push(origin),
            }
        }
        for origins in to_sniff.chunk_by(|one, next| one.source == next.source) {
            let source = &mut self.sources[origins[0].source];
            let sniff = origins.iter().map(|origin| source.table.columns[origin.column].name.clone()).collect();
            let sniffed = source.link.table(&Lookup { sniff, ..source.lookup.clone() }, &source.datastore).await?;
            for origin in origins {
                let column = &mut source.table.columns[origin.column];
                *column = sniffed.column(&column.name).unwrap_or(column).clone();
            }
        }
        let settled: Vec<Type> = to_sniff.iter().map(|origin| self.settle(*origin)).collect();
        to_sniff.into_iter().zip(settled).for_each(|(origin, ty)| self.column_mut(origin).ty = ty);
        Ok(())
    }

    /// Of several, one of text, which keeps whatever the others need.
    fn destination_of<'c>(&self, origin: Origin, destinations: &'c [Option<Column>]) -> Option<&'c Column> {
        let reached = self
            .binding
            .outputs
            .iter()
            .flatten()
            .zip(destinations)
            .filter(|(output, _)| output.origins.contains(&origin));
        reached
            .filter_map(|(_, column)| column.as_ref())
            .filter(|column| column.ty != Type::Any)
            .min_by_key(|column| !column.ty.is_text())
    }

    /// Without the destination's limits, which a row that the SELECT leaves out need not keep.
    fn read_like(&mut self, origin: Origin, destination: &Column) {
        let column = self.column_mut(origin);
        column.ty = destination.ty.widened();
        if let (Type::Other | Type::Json, Some(native)) = (column.ty, destination.facts.get(fact::column::NATIVE_TYPE))
        {
            column.facts.set(fact::column::NATIVE_TYPE, native);
        }
    }

    fn settle(&self, origin: Origin) -> Type {
        let column = self.column(origin);
        let suggested =
            self.binding.expects.iter().filter(|(of, _)| *of == origin).map(|(_, expects)| match *expects {
                Expects::Number => Type::Numeric,
                Expects::Moment => Type::TIMESTAMP,
                Expects::Text => Type::TEXT,
                Expects::Like(other) => self.column(other).ty.widened(),
            });
        let suggested: Vec<Type> = suggested.filter(|ty| *ty != Type::Any).collect();
        let would_round = column.facts.has(fact::column::EXCEEDS_DOUBLE)
            && self.staging.technology().facts.has(fact::DECIMALS_ARE_DOUBLES);
        match column.ty {
            // It has no values.
            Type::Any => suggested.first().copied().unwrap_or(Type::TEXT),
            // As text it is kept, but would be compared and added wrongly. So in a computation it is refused.
            _ if would_round && self.binding.uses[&origin] == Use::Picked => Type::TEXT,
            _ if suggested.iter().any(|ty| ty.is_text()) && !suggested.iter().any(|ty| ty.is_number()) => Type::TEXT,
            sniffed => sniffed,
        }
    }

    fn column_mut(&mut self, origin: Origin) -> &mut Column {
        &mut self.sources[origin.source].table.columns[origin.column]
    }
}
