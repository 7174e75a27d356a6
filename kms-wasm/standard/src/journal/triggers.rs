//! JKM `triggers`.

use eltra_plugin::prelude::*;
use eltra_plugin::sql::{Rule, TableName, journal};

use super::{Capture, Journal};
use crate::options::names;

pub(crate) fn module() -> Module {
    super::module("triggers", "Has triggers note the key of each changed row.")
}

pub(crate) fn plan(mapping: &Mapping) -> Result<Plan> {
    if !mapping.technology.facts.has(fact::DROP_TRIGGER) {
        return Err(Failure::new(format!("{} has no triggers", mapping.technology.name())));
    }
    super::plan(mapping, &Triggers)
}

struct Triggers;

struct Trigger {
    name: String,
    moment: &'static str,
    each: &'static str,
    condition: Sql,
    statement: Sql,
}

impl Capture for Triggers {
    fn start(&self, plan: &mut Plan, journal: &Journal<'_>) -> Result<()> {
        for trigger in triggers(journal).into_iter().filter(|_| journal.is_of_use()) {
            for (_, template) in journal.mapping.technology.facts.under(fact::CREATE_TRIGGER) {
                plan.apply(Task::execute("Create trigger", trigger.fill(template, journal)?));
            }
        }
        Ok(())
    }

    fn stop(&self, plan: &mut Plan, journal: &Journal<'_>) {
        let template = journal.mapping.technology.facts.get(fact::DROP_TRIGGER).unwrap_or_default();
        for drop in triggers(journal).iter().flat_map(|trigger| trigger.fill(template, journal)) {
            plan.apply(Task::execute("Drop trigger", drop));
        }
    }

    fn state(&self, journal: &Journal<'_>) -> Option<Sql> {
        let triggers: Vec<Value> = triggers(journal).into_iter().map(|trigger| Value::Text(trigger.name)).collect();
        let [schema, name] = journal.place();
        let arguments: [(&str, &dyn ToSql); 3] = [("triggers", &triggers), ("schema", &schema), ("name", &name)];
        journal.mapping.technology.facts.sql(fact::TRIGGER_STATE, &arguments)
    }
}

fn triggers(Journal { mapping, table, key }: &Journal<'_>) -> Vec<Trigger> {
    let Mapping { technology, target, .. } = mapping;
    let local = |table: &Table| match technology.facts.has(fact::UNQUALIFIED_REFERENCES) {
        true => Sql::name(&table.name.name),
        false => table.to_sql(),
    };
    let insert =
        |columns: Sql, rows: Sql| sql!("insert into {table} ({columns}) {rows}", table = local(table), columns, rows);
    let note = |row: &str| {
        insert(key.to_sql(), sql!("values ({key})", key = Sql::join(", ", key.iter().map(|column| column.of(row)))))
    };
    let trigger = |tag: &str, moment, statement| Trigger {
        name: technology.shorten_apart(format!("t$_{tag}_{}", target.name.name)),
        moment,
        each: "row",
        condition: Sql::all([]),
        statement,
    };
    let mut all = vec![
        trigger("i", "after insert", note("new")),
        trigger("u", "after update", note("new")),
        Trigger { condition: technology.differ(key, "old", "new"), ..trigger("k", "after update", note("old")) },
        trigger("d", "after delete", note("old")),
    ];
    if technology.facts.has(fact::TRUNCATE_TRIGGERS) {
        let statement = insert(Sql::name(journal::NOTE), sql!("values ({why})", why = Value::from(journal::TRUNCATED)));
        all.push(Trigger { each: "statement", ..trigger("t", "after truncate", statement) });
    }
    if technology.facts.has(fact::SILENT_REPLACE) {
        let rivals = insert(
            key.to_sql(),
            sql!(
                "select {key} from {source} t where {rival}",
                key,
                source = local(target),
                rival = is_rival(target, key)
            ),
        );
        all.extend([trigger("ri", "before insert", rivals.clone()), trigger("ru", "before update", rivals)]);
    }
    all
}

/// The condition that the new row could replace `t`, which is known to the journal by another key.
fn is_rival(source: &Table, key: &[Column]) -> Sql {
    let is_plain_key = |rule: &Rule| rule.is_key(&names(key)) && key.iter().all(|column| column.ty.is_integer());
    let keys = source.constraints.iter().map(|constraint| &constraint.rule);
    let keys = keys.filter(|rule| matches!(rule, Rule::PrimaryKey(_) | Rule::Unique(_)) && !is_plain_key(rule));
    let is_same = |name: &String| sql!("t.{column} = new.{column}", column = Sql::name(name));
    Sql::any(keys.map(|rule| Sql::all(rule.columns().iter().map(is_same))))
}

impl Trigger {
    fn fill(&self, template: &str, journal: &Journal<'_>) -> Result<Sql> {
        let Mapping { technology, target, .. } = journal.mapping;
        let body = technology.facts.sql(fact::TRIGGER_BODY, &[("statement", &self.statement)]).unwrap_or_default();
        let body = Value::Text(body.render(technology).map_err(|error| Failure::new(error.to_string()))?);
        let arguments: [(&str, &dyn ToSql); 10] = [
            ("trigger", &Sql::name(&self.name)),
            ("routine", &TableName { name: self.name.clone(), ..journal.table.name.clone() }),
            ("table", target),
            ("schema", &Sql::name(target.name.schema.as_deref().unwrap_or_default())),
            ("name", &Sql::name(&target.name.name)),
            ("moment", &Sql::code(self.moment)),
            ("each", &Sql::code(self.each)),
            ("condition", &self.condition),
            ("statement", &self.statement),
            ("body", &body),
        ];
        Ok(Sql::fill(template, &arguments))
    }
}
