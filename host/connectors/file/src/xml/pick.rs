//! Makes a row of each element at the table's path, with the values that its columns' paths lead to.
//!
//! All those paths form one tree, which is followed as the document is parsed. A value of a parent may come after its
//! rows, so these wait until it has come or the parent has ended.

use std::collections::BTreeMap;

use eltra_connector::{Class, Error, Result};

use super::events::{self, Listener};
use super::{NUMBER, Tag, escaped_name};
use crate::format::{MOST_COLUMNS, malformed};
use crate::options::{invalid, option};
use crate::path::{self, Route};
use crate::read::{Records, Span};
use crate::spelling::Mark;
use crate::table::FileTable;
use crate::text::{Input, RECORD_BYTES, too_long};

/// Of rows that wait for a value of their parent.
const WAITING_BYTES: usize = 256 << 20;

/// One step of a path: `name`, or `{namespace}name`. A prefix is the document's own choice, so it does not count.
#[derive(Default, PartialEq)]
struct Step {
    namespace: Option<String>,
    local: String,
}

impl Step {
    fn new(text: &str) -> Result<Self> {
        let (namespace, name) = super::split_step(text);
        if name.contains(['[', '*', '(', '@']) {
            return Err(invalid(format!(
                "a path has only names, `..`, and at its end `@name` or `{NUMBER}`, but this has `{text}`"
            )));
        }
        Ok(Self { namespace: namespace.map(Into::into), local: name.rsplit(':').next().unwrap_or(name).into() })
    }

    #[inline(always)]
    fn is(&self, tag: Tag<'_>, exactly: bool) -> bool {
        (if exactly { self.local == tag.local } else { self.local.eq_ignore_ascii_case(tag.local) })
            && self.namespace.as_ref().is_none_or(|namespace| tag.is_in(namespace))
    }
}

#[derive(Default)]
struct Node {
    step: Step,
    children: Vec<usize>,
    /// The columns that take its text, its number, and each of its attributes.
    text: Vec<usize>,
    number: Vec<usize>,
    attributes: Vec<(Step, usize)>,
    /// The columns whose paths turn down here, so that each such element gives them new values.
    anchors: Vec<usize>,
    count: u64,
}

#[derive(Default)]
struct Value {
    column: String,
    /// Whether it is of a parent, and could come after the rows that it belongs to.
    may_be_late: bool,
    is_inherited: bool,
    is_met: bool,
    is_nil: bool,
    text: String,
    /// Its places among the spans of the rows that wait for it.
    awaited: Vec<usize>,
}

pub(super) struct Plan {
    /// The first is the document.
    nodes: Vec<Node>,
    /// The nodes from the document down to the rows.
    spine: Vec<usize>,
    values: Vec<Value>,
    path: String,
    null: Option<String>,
}

impl Plan {
    pub(super) fn new(table: &FileTable, path: &str) -> Result<Self> {
        let (steps, null) = (path::steps(path), table.options.null.clone());
        if steps.is_empty() || path.starts_with("//") {
            return Err(invalid("the `path` of an XML table leads from the root to its rows, as '/orders/order' does"));
        }
        let mut plan =
            Self { nodes: vec![Node::default()], spine: vec![0], values: Vec::new(), path: path.into(), null };
        for step in &steps {
            let node = plan.child(plan.spine[plan.spine.len() - 1], Step::new(step)?);
            plan.spine.push(node);
        }
        for column in &table.columns {
            let path = option(&column.facts, "path");
            let added =
                path.map(|path| Route::new(path, &steps)).transpose().and_then(|route| plan.add(&column.name, route));
            added.map_err(|error| error.in_column(&column.name))?;
        }
        Ok(plan)
    }

    /// With no route, a column is the child or the attribute of its name.
    fn add(&mut self, name: &str, route: Option<Route>) -> Result<()> {
        let (column, up) = (self.values.len(), route.as_ref().map_or(0, |route| route.up));
        let anchor = self.spine[self.spine.len() - 1 - up];
        self.nodes[anchor].anchors.push(column);
        let mut down = route.map(|route| route.down).unwrap_or_else(|| {
            let (local, plain) = (escaped_name(name), name.to_owned());
            if local != plain && !plain.contains([':', '[', '*', '(', '@', '{', '#']) {
                let child = self.child(anchor, Step { namespace: None, local: plain });
                self.nodes[child].text.push(column);
            }
            self.nodes[anchor].attributes.push((Step { namespace: None, local: local.clone() }, column));
            vec![local]
        });
        let last = down.pop_if(|last| last.starts_with('@') || last == NUMBER || last == "text()");
        let mut node = anchor;
        for step in &down {
            node = self.child(node, Step::new(step)?);
        }
        match last.as_deref() {
            Some(NUMBER) => self.nodes[node].number.push(column),
            Some(last) if let Some(name) = last.strip_prefix('@') => {
                self.nodes[node].attributes.push((Step::new(name)?, column))
            }
            _ if up > 0 && self.spine.contains(&node) => {
                return Err(invalid("its path leads to a parent of the rows, which has no text of its own"));
            }
            _ => self.nodes[node].text.push(column),
        }
        self.values.push(Value {
            column: name.into(),
            may_be_late: up > 0 && node != anchor,
            is_inherited: up > 0,
            ..Value::default()
        });
        Ok(())
    }

    fn child(&mut self, parent: usize, step: Step) -> usize {
        self.nodes[parent].children.iter().copied().find(|child| self.nodes[*child].step == step).unwrap_or_else(|| {
            self.nodes.push(Node { step, ..Node::default() });
            let child = self.nodes.len() - 1;
            self.nodes[parent].children.push(child);
            child
        })
    }

    pub(super) fn read(self, input: Input, emit: &mut dyn FnMut(Records) -> Result<()>) -> Result<()> {
        let (rows, shown) = (self.spine[self.spine.len() - 1], input.file.shown.clone());
        let records = Records::new(self.values.len());
        let mut picker = Picker {
            plan: self,
            rows,
            open: vec![0],
            levels: vec![0],
            reading: Vec::new(),
            row: (0, None),
            records,
            faults: Vec::new(),
            seen: Seen::default(),
            emit,
        };
        events::parse(input, &mut picker)?;
        picker.check_paths().map_err(|error| error.at(shown))?;
        picker.hand_on()
    }
}

struct Picker<'a> {
    plan: Plan,
    rows: usize,
    /// The nodes that the open elements are, and where those of each element start.
    open: Vec<usize>,
    levels: Vec<usize>,
    /// The columns that take the text at hand, each with the deepest level whose text it takes. That of an element with
    /// no children in the tree takes their text too, so that nothing is lost.
    reading: Vec<(usize, usize)>,
    /// The line of the row at hand, and its fault.
    row: (u64, Option<Error>),
    records: Records,
    faults: Vec<(usize, Error)>,
    seen: Seen,
    emit: &'a mut dyn FnMut(Records) -> Result<()>,
}

/// What tells a wrong path from a document with no rows.
#[derive(Default)]
struct Seen {
    any_value: bool,
    /// Until the first row: the names of the open elements, and the path of one with the rows' name.
    names: Vec<String>,
    namesake: Option<String>,
    /// The other children of the elements on the way to the rows: their depth, their name, and how often they came.
    strangers: BTreeMap<(usize, String), u64>,
}

impl Picker<'_> {
    /// The column's value starts here.
    #[inline]
    fn meet(&mut self, column: usize, text: &str) -> Result<()> {
        let value = &mut self.plan.values[column];
        self.seen.any_value = true;
        if std::mem::replace(&mut value.is_met, true) {
            value.text += ", ";
            value.text += text;
            let error = malformed("its element or attribute comes more than once").in_column(&value.column);
            let error =
                error.with_fix("give what repeats a table of its own, as `eltra reverse` does, or the column a `path`");
            return if value.is_inherited { Err(error) } else { Ok(_ = self.row.1.get_or_insert(error)) };
        }
        value.text += text;
        Ok(())
    }

    fn span(&mut self, column: usize) -> Span {
        let value = &self.plan.values[column];
        let is_null = !value.is_met || value.is_nil || self.plan.null.as_ref() == Some(&value.text);
        if is_null { Span::NULL } else { self.records.keep(&value.text) }
    }

    /// The rows that wait for the column get what it now has.
    fn deliver(&mut self, column: usize) {
        if !self.plan.values[column].awaited.is_empty() {
            let span = self.span(column);
            self.plan.values[column].awaited.drain(..).for_each(|place| self.records.spans[place] = span);
        }
    }

    fn end_row(&mut self) -> Result<()> {
        for column in 0..self.plan.values.len() {
            let (span, value) = (self.span(column), &mut self.plan.values[column]);
            if value.may_be_late && !value.is_met {
                value.awaited.push(self.records.spans.len());
            }
            self.records.spans.push(span);
        }
        self.faults.extend(self.row.1.take().map(|error| (self.records.len(), error)));
        self.records.end_record(self.row.0, Span::NULL);
        match self.plan.values.iter().find(|value| !value.awaited.is_empty()) {
            Some(value)
                if self.records.text.len() + (self.records.spans.len() + self.records.len() * 3) * 8
                    > WAITING_BYTES =>
            {
                let message =
                    format!("more than {} MiB of rows wait for this value of their parent", WAITING_BYTES >> 20);
                Err(Error::new(Class::Resource, message)
                    .in_column(&value.column)
                    .with_fix("give the parent a table of its own"))
            }
            _ => Ok(()),
        }
    }

    fn hand_on(&mut self) -> Result<()> {
        (0..self.plan.values.len()).for_each(|column| self.deliver(column));
        let mut records = std::mem::replace(&mut self.records, Records::new(self.plan.values.len()));
        records.reject_rows(std::mem::take(&mut self.faults));
        records.usual_mark = Some(Mark::Point);
        (self.emit)(records)
    }

    fn check_paths(&self) -> Result<()> {
        let (Plan { path, values, nodes, .. }, rows) = (&self.plan, self.plan.nodes[self.rows].count);
        // In place of a step that is never met stands a name much like it, or a list of something else.
        let missing = self.plan.spine.iter().skip(1).position(|node| nodes[*node].count == 0).map(|step| step + 1);
        let is_stand_in = |((depth, name), count): &(&(usize, String), &u64)| {
            let is_optional = *depth > 2 && depth + 1 == self.plan.spine.len();
            Some(*depth) == missing
                && ((**count > 1 && !is_optional)
                    || strsim::osa_distance(name, &nodes[self.plan.spine[*depth]].step.local) == 1)
        };
        let stand_in = self.seen.strangers.iter().find(is_stand_in).map(|((depth, name), _)| {
            path::steps(path)
                .iter()
                .zip(1..)
                .map(|(step, own)| format!("/{}", if own == *depth { name } else { step }))
                .collect()
        });
        match self.seen.namesake.clone().or(stand_in) {
            Some(other) if rows == 0 => {
                Err(malformed(format!("no element is at '{path}'")).with_fix(format!("did you mean '{other}'?")))
            }
            _ if rows > 1 && !self.seen.any_value && !values.is_empty() => {
                let error = malformed(format!(
                    "no `{}` has a child or an attribute for any of the columns",
                    nodes[self.rows].step.local
                ));
                Err(error.with_fix("give each column a `path`, or see what `eltra reverse` finds"))
            }
            _ => Ok(()),
        }
    }
}

impl Listener for Picker<'_> {
    #[inline]
    fn start(&mut self, element: Tag<'_>, line: impl FnOnce() -> u64) -> Result<()> {
        let (parents, own) = (self.levels[self.levels.len() - 1]..self.open.len(), self.open.len());
        for exactly in [true, false] {
            for parent in parents.clone() {
                let nodes = &self.plan.nodes;
                self.open.extend(
                    nodes[self.open[parent]].children.iter().filter(|child| nodes[**child].step.is(element, exactly)),
                );
            }
            if self.open.len() > own {
                break;
            }
        }
        self.levels.push(own);
        if self.plan.nodes[self.rows].count == 0 {
            let is_on_way = |nodes: &[usize]| nodes.iter().any(|node| self.plan.spine.contains(node));
            if is_on_way(&self.open[parents])
                && !is_on_way(&self.open[own..])
                && self.seen.strangers.len() < MOST_COLUMNS
            {
                *self.seen.strangers.entry((self.levels.len() - 1, element.local.into())).or_default() += 1;
            }
            self.seen.names.push(element.local.into());
            if self.seen.namesake.is_none() && self.plan.nodes[self.rows].step.is(element, false) {
                self.seen.namesake = Some(format!("/{}", self.seen.names.join("/")));
            }
        }
        if self.levels.len() == 2 && !self.open[own..].contains(&self.plan.spine[1]) {
            let message = format!("the root is `{}`, but the table's `path` is '{}'", element.local, self.plan.path);
            return Err(malformed(message));
        }
        if self.open[own..].contains(&self.rows) {
            self.row = (line(), None);
        }
        for position in own..self.open.len() {
            let (index, Plan { nodes, values, .. }) = (self.open[position], &mut self.plan);
            nodes[index].count += 1;
            for column in &nodes[index].anchors {
                let value = &mut values[*column];
                (value.is_met, value.is_nil) = (false, false);
                value.text.clear();
            }
            for taker in 0..self.plan.nodes[index].number.len() {
                self.meet(self.plan.nodes[index].number[taker], &self.plan.nodes[index].count.to_string())?;
            }
            for taker in 0..self.plan.nodes[index].text.len() {
                let column = self.plan.nodes[index].text[taker];
                let is_own_only = index == self.rows || !self.plan.nodes[index].children.is_empty();
                self.reading.push((column, if is_own_only { self.levels.len() } else { usize::MAX }));
                self.meet(column, "")?;
            }
        }
        Ok(())
    }

    fn attribute(&mut self, name: Tag<'_>, value: &str) -> Result<()> {
        for position in self.levels[self.levels.len() - 1]..self.open.len() {
            let node = self.open[position];
            let exactly = self.plan.nodes[node].attributes.iter().any(|(step, _)| step.is(name, true));
            for taker in 0..self.plan.nodes[node].attributes.len() {
                let (step, column) = &self.plan.nodes[node].attributes[taker];
                if step.is(name, exactly) {
                    self.meet(*column, value)?;
                }
            }
        }
        Ok(())
    }

    fn nil(&mut self) {
        for node in &self.open[self.levels[self.levels.len() - 1]..] {
            self.plan.nodes[*node].text.iter().for_each(|column| self.plan.values[*column].is_nil = true);
        }
    }

    #[inline]
    fn text(&mut self, text: &str) -> Result<()> {
        for (column, _) in self.reading.iter().filter(|(_, deepest)| self.levels.len() <= *deepest) {
            let value = &mut self.plan.values[*column];
            value.text += text;
            if value.text.len() > RECORD_BYTES {
                return Err(too_long());
            }
        }
        Ok(())
    }

    #[inline]
    fn end(&mut self) -> Result<()> {
        let own = self.levels.pop().unwrap_or_default();
        self.seen.names.pop();
        while self.open.len() > own
            && let Some(node) = self.open.pop()
        {
            self.reading.truncate(self.reading.len() - self.plan.nodes[node].text.len());
            if node == self.rows {
                self.end_row()?;
            } else {
                (0..self.plan.nodes[node].anchors.len())
                    .for_each(|anchor| self.deliver(self.plan.nodes[node].anchors[anchor]));
            }
            let is_known = |value: &Value| value.awaited.is_empty() || value.is_met;
            if self.plan.spine.contains(&node) && self.records.is_full() && self.plan.values.iter().all(is_known) {
                self.hand_on()?;
            }
        }
        Ok(())
    }
}
