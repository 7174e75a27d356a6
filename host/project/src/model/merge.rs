//! Merges three versions of a model: the author's, the one that was found last time, and the one that is found now.
//!
//! Where the author's still says what was found, it takes what is found now. Without last time's, nothing is changed or
//! removed: what is missing is added, and the other differences are reported.

use eltra_sql::{Column, Constraint, Rule, fact};

use super::listing::{Item, List, Listing};
use super::{Model, model_in};
use crate::{Diagnostic, Variables};

pub(super) enum Merged {
    Unchanged,
    Changed(String),
    /// Left for the author, and to be tried again next time.
    Refused,
}

pub(super) fn merge(
    own: &Model,
    earlier: Option<&Model>,
    new: &Model,
    variables: &Variables,
    changes: &mut Vec<String>,
) -> Result<Merged, Diagnostic> {
    let (mut listing, found) = (Listing::of(&own.statement, variables)?, Listing::of(&new.statement, variables)?);
    let (before, unchanged) =
        (earlier.map(|model| Listing::of(&model.statement, variables)).transpose()?, listing.text());
    let is_file = new.table.facts.under(fact::OPTION).next().is_some();
    if before.is_none()
        && is_file
        && own.table.columns.iter().any(|column| Column::find(&column.name, &new.table.columns).is_none())
    {
        let names: Vec<&str> = new.table.columns.iter().map(|column| column.name.as_str()).collect();
        changes.push(format!("! the model names its columns itself; the file has {}", names.join(", ")));
        return Ok(Merged::Refused);
    }
    let constraints = found.elements.items.iter().filter(|item| item.is_constraint).zip(&new.table.constraints);
    let stated: Vec<&str> = constraints
        .filter(|(_, new)| own.table.constraints.iter().any(|own| is_same(own, new)))
        .map(|(item, _)| &*item.key)
        .collect();
    let differs = |item: &Item| {
        let [own, new] = [own, new].map(|model| Column::find(&item.key, &model.table.columns).map(|column| column.ty));
        own != new
    };
    let mut done = Vec::new();
    merge_list(
        &mut listing.elements,
        before.as_ref().map(|before| &before.elements),
        &found.elements,
        &stated,
        &differs,
        &mut done,
    );
    if before.is_some() || own.table.columns.is_empty() {
        merge_list(
            &mut listing.options,
            before.as_ref().map(|before| &before.options),
            &found.options,
            &[],
            &|_| false,
            &mut done,
        );
    }
    let text = Some(listing.text()).filter(|text| *text != unchanged);
    if let Some(mut faults) = text.as_ref().and_then(|text| model_in(text, variables).err()) {
        changes.push(format!(
            "! the model is left as it is, since with these changes {}",
            faults.0.swap_remove(0).message
        ));
        changes.extend(done.iter().map(|change| format!("! {change}")));
        return Ok(Merged::Refused);
    }
    changes.append(&mut done);
    Ok(text.map_or(Merged::Unchanged, Merged::Changed))
}

/// `stated` has the keys of what `own` says in other words. With no record, only what `differs` is worth a report.
fn merge_list(
    own: &mut List,
    before: Option<&List>,
    found: &List,
    stated: &[&str],
    differs: &dyn Fn(&Item) -> bool,
    changes: &mut Vec<String>,
) {
    let shown = |item: &Item| item.text.split_whitespace().collect::<Vec<_>>().join(" ");
    let earlier = |item: &Item| before.and_then(|before| before.find(&item.key)).map(|earlier| earlier.essence.clone());
    for item in own.items.clone().iter().filter(|item| found.find(&item.key).is_none()) {
        match earlier(item) {
            Some(earlier) if earlier == item.essence => {
                changes.push(format!("- {}", shown(item)));
                own.remove(&item.key);
            }
            earlier if (earlier.is_some() || before.is_none()) && differs(item) => {
                changes.push(format!("! kept `{}`, which is no longer found", shown(item)));
            }
            _ => {}
        }
    }
    let mut next = 0;
    for item in &found.items {
        let position = own.items.iter().position(|own| own.key == item.key);
        match (position.map(|position| &own.items[position]), earlier(item)) {
            (_, Some(earlier)) if earlier == item.essence => {}
            (Some(current), _) if current.essence == item.essence => {}
            (Some(current), Some(earlier)) if current.essence == earlier => {
                changes.push(format!("~ {}, which was {}", shown(item), shown(current)));
                own.replace(item);
            }
            (Some(current), earlier) if earlier.is_some() || differs(item) => {
                changes.push(format!("! kept `{}`, though `{}` is found", shown(current), shown(item)));
            }
            (None, None) if !stated.contains(&&*item.key) => {
                changes.push(format!("+ {}", shown(item)));
                next = if item.is_constraint { own.items.len() } else { next };
                own.insert(next, item);
                next += 1;
            }
            _ => {}
        }
        next = position.map_or(next, |position| position + 1);
    }
}

fn is_same(own: &Constraint, new: &Constraint) -> bool {
    let columns = |rule: &Rule| rule.columns().join("\0").to_lowercase();
    match (&own.rule, &new.rule) {
        (Rule::PrimaryKey(_), Rule::PrimaryKey(_)) => true,
        (Rule::Check(_), Rule::Check(_)) => own.is_same_condition(new),
        (one, other) => std::mem::discriminant(one) == std::mem::discriminant(other) && columns(one) == columns(other),
    }
}
