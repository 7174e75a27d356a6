//! What names mean at one place in a query.

use eltra_sql::Name;

use crate::Output;

/// A column of a table, a sub-query or a result.
#[derive(Clone, Default)]
pub(super) struct Field {
    pub(super) output: Output,
    /// The name that the engine knows it by.
    pub(super) spelling: String,
    pub(super) hidden: bool,
    /// A USING or NATURAL join has made it one with its twin, so only a qualified name finds it.
    pub(super) merged: bool,
}

impl Field {
    pub(super) fn name(&self) -> &str {
        self.output.name.as_ref().map_or("", |name| &name.text)
    }
}

#[derive(Clone, Default)]
pub(super) struct Shape {
    pub(super) fields: Vec<Field>,
    /// Whether it may have columns that the binder does not know.
    pub(super) open: bool,
}

impl Shape {
    /// Those whose values it hands on.
    pub(super) fn sources(&self) -> impl Iterator<Item = usize> {
        self.fields.iter().flat_map(|field| &field.output.origins).map(|origin| origin.source)
    }

    pub(super) fn unknown() -> Self {
        Self { fields: Vec::new(), open: true }
    }

    /// The positions of the fields that the name means: one, unless it is ambiguous.
    pub(super) fn find(&self, name: &Name) -> Vec<usize> {
        let positions = || 0..self.fields.len();
        let by_name = name.find(self.fields.iter().enumerate(), |(_, field)| field.name());
        match by_name {
            eltra_sql::Match::One((position, _)) => vec![position],
            eltra_sql::Match::Ambiguous((one, _), (other, _)) => vec![one, other],
            eltra_sql::Match::None => {
                positions().filter(|&position| self.fields[position].spelling == name.text).collect()
            }
        }
    }
}

/// One item of a FROM clause.
#[derive(Clone, Default)]
pub(super) struct Item {
    /// The logical schema, while the table has no alias.
    pub(super) schema: Option<String>,
    pub(super) name: String,
    pub(super) spelling: String,
    pub(super) shape: Shape,
    /// Where the query names it, if it is a source.
    pub(super) mention: Option<usize>,
    /// Whether an outer join may put NULLs in its place.
    pub(super) optional: bool,
}

#[derive(Default)]
pub(super) struct Scope {
    pub(super) items: Vec<Item>,
    /// What `*` gives, in order, each by its item and its position there.
    pub(super) star: Vec<(usize, usize)>,
    /// The SELECT's own columns, which some clauses may name.
    pub(super) results: Shape,
}

impl Scope {
    pub(super) fn add(&mut self, item: Item) {
        let visible = item.shape.fields.iter().enumerate().filter(|(_, field)| !field.hidden);
        self.star.extend(visible.map(|(position, _)| (self.items.len(), position)));
        self.items.push(item);
    }

    pub(super) fn field(&self, (item, position): (usize, usize)) -> &Field {
        &self.items[item].shape.fields[position]
    }

    /// The fields that an unqualified name means among some of the items.
    pub(super) fn find(&self, name: &Name, items: std::ops::Range<usize>) -> Vec<(usize, usize)> {
        let found =
            items.flat_map(|item| self.items[item].shape.find(name).into_iter().map(move |position| (item, position)));
        found.filter(|place| !self.field(*place).merged).collect()
    }

    /// The item that `emp` or `files.emp` means.
    pub(super) fn item(&self, qualifier: &[Name]) -> Option<&Item> {
        self.items.iter().find(|item| match qualifier {
            [name] => name.matches(&item.name) || name.text == item.spelling,
            [schema, name] => item.schema.as_ref().is_some_and(|own| schema.matches(own)) && name.matches(&item.name),
            _ => false,
        })
    }
}
