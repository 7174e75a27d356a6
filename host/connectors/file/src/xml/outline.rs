//! Finds the tables of a document: one for each element that repeats, with the values below it that do not.

use std::collections::{HashMap, HashSet};

use eltra_connector::Result;
use eltra_sql::{Column, Constraint, Reference, Rule, TableName};

use super::events::{self, Listener};
use super::{NUMBER, Tag, escaped_name, unescaped_name};
use crate::folder::DataFile;
use crate::format::{MOST_COLUMNS, Survey, malformed, too_wide, untyped};
use crate::options::set_option;
use crate::path;
use crate::table::FileTable;

/// With a `path`, or with just one table, the survey has its columns. The keys are those that link
/// it to the others.
pub(crate) fn survey(table: &FileTable, with_keys: bool) -> Result<Survey> {
    let (outline, mut survey) = (Outline::of(table, &table.files)?, Survey::default());
    let tables = outline.tables();
    let own = match &table.options.path {
        Some(path) => outline.find(path)?,
        None => {
            tables
                .iter()
                .filter(|_| tables.len() > 1)
                .for_each(|(node, name)| survey.add_part(name, "path", &outline.path(*node)));
            let [only] = outline.rows()[..] else { return Ok(survey) };
            only
        }
    };
    set_option(&mut survey.facts, "path", outline.path(own));
    let mut columns = Vec::new();
    if let Some((_, name)) = tables.iter().find(|(node, _)| *node == own).filter(|_| with_keys && tables.len() > 1) {
        columns.push((format!("{name}_pk"), NUMBER.into()));
        survey.constraints.push(Constraint { name: None, rule: Rule::PrimaryKey(vec![columns[0].0.clone()]) });
        let mut above = outline.lineage(own).zip(0..).skip(1);
        if let Some((parent, up)) =
            above.find_map(|(node, up)| Some((&tables.iter().find(|(own, _)| *own == node)?.1, up)))
        {
            columns.push((format!("{parent}_fk"), "../".repeat(up) + NUMBER));
            let (other_table, other_columns) =
                (TableName { schema: None, name: parent.clone() }, vec![format!("{parent}_pk")]);
            let reference =
                Reference { columns: vec![columns[1].0.clone()], other_table, other_columns, cascades: false };
            survey.constraints.push(Constraint { name: None, rule: Rule::References(reference) });
        }
    }
    outline.values(own, "", "", &mut columns);
    survey.columns = with_paths(columns);
    Ok(survey)
}

/// For a model that has columns but no `path`.
pub(super) fn only_path(table: &FileTable, file: &DataFile) -> Result<String> {
    let outline = Outline::of(table, std::slice::from_ref(file))?;
    let named =
        outline.tables().into_iter().find(|(_, name)| name.eq_ignore_ascii_case(&table.name)).map(|(node, _)| node);
    match outline.rows()[..] {
        [only] => Ok(outline.path(only)),
        ref several => named.map(|node| outline.path(node)).ok_or_else(|| {
            let paths: Vec<String> = several.iter().map(|node| format!("'{}'", outline.path(*node))).collect();
            malformed("several of its elements repeat")
                .with_fix(format!("in the model, set `path` to {}", paths.join(" or ")))
        }),
    }
}

/// Each gets a name of its own, and states its path unless its name tells that.
fn with_paths(columns: Vec<(String, String)>) -> Vec<Column> {
    let (mut taken, paths) =
        (HashSet::new(), columns.iter().map(|(_, path)| path.to_lowercase()).collect::<HashSet<_>>());
    let column = |(name, path): (String, String)| {
        let mut candidates = [name.clone()].into_iter().chain((2..).map(|number| format!("{name}_{number}")));
        let mut column = untyped(candidates.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default());
        if escaped_name(&column.name) != path || paths.contains(&format!("@{}", path.to_lowercase())) {
            set_option(&mut column.facts, "path", path);
        }
        column
    };
    columns.into_iter().map(column).collect()
}

#[derive(Default)]
struct Element {
    namespace: String,
    local: String,
    parent: usize,
    children: Vec<usize>,
    attributes: Vec<(String, String)>,
    has_text: bool,
    repeats: bool,
    count: u64,
    /// The parent's count when this was last met.
    met_in: u64,
}

/// All elements at one path are one here. The first is the document.
struct Outline {
    elements: Vec<Element>,
    by_name: HashMap<(usize, String), Vec<usize>>,
    current: usize,
    /// The last that ended, whose follower is likely to be next.
    previous: usize,
    size: usize,
}

impl Outline {
    fn of(table: &FileTable, files: &[DataFile]) -> Result<Self> {
        let mut outline =
            Self { elements: vec![Element::default()], by_name: HashMap::new(), current: 0, previous: 0, size: 0 };
        for file in files {
            outline.elements[0].count += 1;
            events::parse(events::input(table, file)?, &mut outline)?;
        }
        Ok(outline)
    }

    /// The elements that are rows. Where none repeats, the root's only child may be the one row of a list.
    fn rows(&self) -> Vec<usize> {
        let repeating: Vec<usize> = (1..self.elements.len()).filter(|node| self.elements[*node].repeats).collect();
        let is_record = |element: &Element| !element.children.is_empty() || !element.attributes.is_empty();
        match self.elements[1].children[..] {
            _ if !repeating.is_empty() => repeating,
            [only] if is_record(&self.elements[only]) => vec![only],
            _ => vec![1],
        }
    }

    /// The rows, and the root if it has values besides, each with a name of its own.
    fn tables(&self) -> Vec<(usize, String)> {
        let (mut nodes, mut values, mut taken) = (self.rows(), Vec::new(), HashSet::new());
        if self.elements[nodes[0]].repeats {
            self.values(1, "", "", &mut values);
            nodes.splice(0..0, (!values.is_empty()).then_some(1));
        }
        let name = |node: usize| unescaped_name(&self.elements[node].local);
        let named = nodes.into_iter().map(|node| {
            let long = format!("{}_{}", name(self.elements[node].parent), name(node));
            let mut candidates =
                [name(node).into(), long.clone()].into_iter().chain((2..).map(|number| format!("{long}_{number}")));
            (node, candidates.find(|name: &String| taken.insert(name.to_lowercase())).unwrap_or_default())
        });
        named.collect()
    }

    /// Adds the name and the path of each value at or below an element, down to those that repeat.
    fn values(&self, node: usize, name: &str, path: &str, out: &mut Vec<(String, String)>) {
        let element = &self.elements[node];
        let below = |local: &str, step: String| match name {
            "" => (unescaped_name(local).into(), step),
            _ => (format!("{name}_{}", unescaped_name(local)), format!("{path}/{step}")),
        };
        let is_bare = element.children.is_empty() && element.attributes.is_empty() && element.parent != 0;
        if element.has_text || is_bare {
            out.push(if name.is_empty() { below(&element.local, ".".into()) } else { (name.into(), path.into()) });
        }
        for (namespace, local) in &element.attributes {
            let is_shared = element.attributes.iter().filter(|(_, other)| other == local).count() > 1;
            out.push(below(local, format!("@{}", step(namespace, local, is_shared))));
        }
        for child in element.children.iter().filter(|child| !self.elements[**child].repeats) {
            let (name, path) = below(&self.elements[*child].local, self.step(*child));
            self.values(*child, &name, &path, out);
        }
    }

    fn step(&self, node: usize) -> String {
        let Element { namespace, local, parent, .. } = &self.elements[node];
        step(namespace, local, self.by_name[&(*parent, local.clone())].len() > 1)
    }

    /// The element, its parent, and so on up to the root.
    fn lineage(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |node| Some(self.elements[*node].parent)).take_while(|node| *node != 0)
    }

    fn path(&self, node: usize) -> String {
        self.lineage(node).fold(String::new(), |below, node| format!("/{}{below}", self.step(node)))
    }

    fn find(&self, path: &str) -> Result<usize> {
        let child = |parent: usize, step: &String| {
            let local = step.rsplit([':', '}']).next().unwrap_or(step);
            let children = || self.elements[parent].children.iter().copied();
            children()
                .find(|child| self.step(*child) == *step)
                .or_else(|| children().find(|child| self.elements[*child].local.eq_ignore_ascii_case(local)))
        };
        path::steps(path).iter().try_fold(0, child).filter(|node| *node != 0).ok_or_else(|| {
            let paths: Vec<String> =
                self.rows().into_iter().take(10).map(|node| format!("'{}'", self.path(node))).collect();
            malformed(format!("no element is at '{path}'")).with_fix(format!("it has rows at {}", paths.join(", ")))
        })
    }

    fn grow(&mut self) -> Result<()> {
        self.size += 1;
        if self.size > MOST_COLUMNS { Err(too_wide()) } else { Ok(()) }
    }
}

fn step(namespace: &str, local: &str, is_shared: bool) -> String {
    if is_shared { format!("{{{namespace}}}{local}") } else { local.into() }
}

impl Listener for Outline {
    #[inline]
    fn start(&mut self, tag: Tag<'_>, _: impl FnOnce() -> u64) -> Result<()> {
        let parent = self.current;
        let is_it = |node: &usize| {
            self.elements.get(*node).is_some_and(|own| {
                *node != 0 && own.parent == parent && own.local == tag.local && tag.is_in(&own.namespace)
            })
        };
        let likely = [self.previous + 1, self.previous, parent + 1].into_iter().find(is_it);
        self.current =
            match likely.or_else(|| self.by_name.get(&(parent, tag.local.into()))?.iter().copied().find(is_it)) {
                Some(known) => known,
                None => {
                    self.grow()?;
                    let node = self.elements.len();
                    self.elements.push(Element {
                        namespace: tag.namespace.into(),
                        local: tag.local.into(),
                        parent,
                        ..Element::default()
                    });
                    self.elements[parent].children.push(node);
                    self.by_name.entry((parent, tag.local.into())).or_default().push(node);
                    node
                }
            };
        let (parents, element) = (self.elements[parent].count, &mut self.elements[self.current]);
        element.repeats |= std::mem::replace(&mut element.met_in, parents) == parents;
        element.count += 1;
        Ok(())
    }

    fn attribute(&mut self, name: Tag<'_>, _: &str) -> Result<()> {
        let attributes = &mut self.elements[self.current].attributes;
        if attributes.iter().any(|(namespace, local)| local == name.local && name.is_in(namespace)) {
            return Ok(());
        }
        attributes.push((name.namespace.into(), name.local.into()));
        self.grow()
    }

    #[inline]
    fn text(&mut self, text: &str) -> Result<()> {
        let element = &mut self.elements[self.current];
        element.has_text = element.has_text || !text.trim_ascii().is_empty();
        Ok(())
    }

    #[inline]
    fn end(&mut self) -> Result<()> {
        (self.previous, self.current) = (self.current, self.elements[self.current].parent);
        Ok(())
    }
}
