//! Writes the statement of a model.

use eltra_sql::{Column, Constraint, Facts, Name, Rule, Table, Technology, fact};

use super::parser::{COLUMN_OPTIONS, CONSTRAINT_WORDS, TABLE_OPTIONS};

/// With no semicolon.
pub fn model_text(table: &Table) -> String {
    let name = |name: &str| {
        let has_twin =
            table.columns.iter().any(|other| other.name != name && Name::unquoted(name).matches(&other.name));
        Name { quoted: has_twin || needs_quotes(name), text: name.into() }.to_string()
    };
    let width = table
        .columns
        .iter()
        .map(|column| name(&column.name).chars().count())
        .filter(|width| *width <= 30)
        .max()
        .unwrap_or(0);
    let columns = table.columns.iter().map(|column| format!("{:width$} {}", name(&column.name), definition(column)));
    let elements: Vec<String> = columns.chain(table.constraints.iter().map(|own| constraint(own, &name))).collect();
    let list = if elements.is_empty() { String::new() } else { format!(" (\n  {}\n)", elements.join(",\n  ")) };
    let options = options("with", &table.facts, &TABLE_OPTIONS);
    format!(
        "create table {}{list}{}",
        plain(&table.name.name),
        if list.is_empty() && options.is_empty() { " ()" } else { &options }
    )
}

/// Case counts only where a name has both.
fn needs_quotes(name: &str) -> bool {
    let is_keyword = CONSTRAINT_WORDS.iter().chain(&["if", "with"]).any(|word| word.eq_ignore_ascii_case(name));
    !Name::is_plain(name) || is_keyword || (name.contains(char::is_uppercase) && name.contains(char::is_lowercase))
}

fn plain(name: &str) -> String {
    Name { quoted: needs_quotes(name), text: name.into() }.to_string()
}

fn definition(column: &Column) -> String {
    let ty = column.facts.get(fact::column::NATIVE_TYPE).map_or_else(|| column.ty.to_string(), String::from);
    format!(
        "{ty}{}{}",
        if column.nullable { "" } else { " not null" },
        options("options", &column.facts, &COLUMN_OPTIONS)
    )
}

fn constraint(Constraint { name, rule }: &Constraint, column: &dyn Fn(&str) -> String) -> String {
    let list = |names: &[String], spell: &dyn Fn(&str) -> String| {
        names.iter().map(|name| spell(name)).collect::<Vec<_>>().join(", ")
    };
    let rule = match rule {
        Rule::PrimaryKey(columns) => format!("primary key ({})", list(columns, column)),
        Rule::Unique(columns) => format!("unique ({})", list(columns, column)),
        Rule::Check(condition) => format!("check ({})", condition.render(&Technology::default()).unwrap_or_default()),
        Rule::References(reference) => {
            let parent: Vec<String> = reference
                .other_table
                .schema
                .iter()
                .chain([&reference.other_table.name])
                .map(|name| plain(name))
                .collect();
            let key = if reference.other_columns.is_empty() {
                String::new()
            } else {
                format!(" ({})", list(&reference.other_columns, &plain))
            };
            format!("foreign key ({}) references {}{key}", list(&reference.columns, column), parent.join("."))
        }
    };
    name.as_ref().map_or(rule.clone(), |name| format!("constraint {} {rule}", plain(name)))
}

/// In the order of the `usual` ones.
fn options(word: &str, facts: &Facts, usual: &[&str]) -> String {
    let mut options: Vec<(&str, &str)> = facts.under(fact::OPTION).collect();
    options.sort_by_key(|(name, _)| usual.iter().position(|own| own == name));
    let each = options.into_iter().map(|(name, value)| match value.parse::<u32>() {
        Ok(number) if number.to_string() == value => format!("{} = {value}", plain(name)),
        _ => format!("{} = '{}'", plain(name), value.replace('\'', "''")),
    });
    let each: Vec<String> = each.collect();
    if each.is_empty() { String::new() } else { format!(" {word} ({})", each.join(", ")) }
}
