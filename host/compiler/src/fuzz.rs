//! Damaged files of a project, damaged SELECTs and damaged SQL of Oracle's must be read or refused.

use std::path::Path;

use eltra_project::{Context, Diagnostic, Environment, Faults, Located, Object, Project, Span, Tokens, ToolLine};
use eltra_sql::{Sql, Technology};

use crate::{Query, SourceColumn, oracle};

const SETTINGS: &str =
    "servers.db.url = 'sqlite:x'\nvariables.N.type = 'number'\n[contexts.dev]\ndw = 'db'\nsrc = 'db'\nfiles = 'db'";
const ORACLE: [&str; 4] = [
    "select nvl(a.x, '') || decode(b.y, 1, 'a', #N) v, rownum from dw.a, (select y from dw.b) b where a.x = b.y(+) and rownum < 3",
    "select to_char(add_months(trunc(sysdate, 'MM') - 1, 2), 'fmDD \"of\" Month'), to_date(s, 'DD.MM.RR HH24:MI'), to_number(s, '9G999D99') from dual",
    "select listagg(s, ',') within group (order by instr(s, 'a', -1, 2)), case when s like 'a%' then substr(s, -2) end from dw.t minus select 1, 2 from dual",
    "create table t (n number(9), s varchar2(9 byte)) nologging; delete t where cast(s as date) > dw.seq.nextval / last_value(n ignore nulls) over ()",
];
const SELECTS: [&str; 3] = [
    "with c (n) as (select x * -y from dw.a where id in (1, 2) or name = 'a') select a.*, n / 2 from dw.a left join c on n > a._line order by 1",
    "select case when x + 1 > y then sum(x) over (partition by id) end - 1 z, * from src.t natural join dw.u minus select * from dual",
    "select (select max(b.x) from dw.b where b.id = t.id) + 1 from (select * from src.t join dw.b using (id)) t group by name limit 3 - 1",
];

#[test]
fn damaged_files_of_a_project() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples");
    let found = ["toml", "sql"]
        .into_iter()
        .flat_map(|end| glob::glob(&format!("{}/*/**/*.{end}", examples.display())).unwrap());
    let sample = |path: std::path::PathBuf| {
        let within: std::path::PathBuf = path.strip_prefix(&examples).unwrap().iter().skip(1).collect();
        (within.display().to_string(), std::fs::read(path).unwrap())
    };
    let (paths, texts): (Vec<_>, Vec<_>) = found.flatten().map(sample).unzip();
    eltra_test_inputs::fuzz(&texts, 20, |position, damaged, _| read(&paths[position], damaged).is_ok());
}

#[test]
fn damaged_sql_of_oracle() {
    eltra_test_inputs::fuzz(&ORACLE, 300, |_, damaged, _| {
        let text = String::from_utf8_lossy(damaged);
        let tokens = Tokens::of_span(&Span::of_command_line(&text), oracle::TARGET_SYNTAX, &Default::default());
        tokens.and_then(|tokens| oracle::translate(tokens, oracle::TARGET_SYNTAX, Some(&[]), None)).is_ok()
    });
}

#[test]
fn damaged_selects() {
    let files = std::collections::BTreeMap::from([("eltra.toml".into(), SETTINGS.into())]);
    let project = Project::in_memory("/project".into(), files).unwrap();
    eltra_test_inputs::fuzz(&SELECTS, 300, |_, damaged, _| {
        let tokens =
            Tokens::of_span(&Span::of_command_line(&String::from_utf8_lossy(damaged)), "sqlite", &Default::default());
        tokens.and_then(|tokens| bind(tokens, project.settings.context(None)?)).is_ok()
    });
}

/// Each table has the same columns.
fn bind(tokens: Tokens, context: &Context) -> Result<Sql, Diagnostic> {
    let column = |name: &str| SourceColumn { name: name.into(), spelling: name.into(), hidden: name == "_line" };
    let query = Query::parse(tokens, context, None)?;
    let catalog = vec![["id", "x", "y", "name", "_line"].map(column).to_vec(); query.sources.len()];
    Ok(query.bind(&catalog, &Technology::default()).sql_calling("f", |_| Sql::code("t")))
}

fn read(path: &str, bytes: &[u8]) -> Result<(), Faults> {
    let files = std::collections::BTreeMap::from([
        ("eltra.toml".into(), SETTINGS.into()),
        (path.into(), String::from_utf8_lossy(bytes).into()),
    ]);
    let project = Project::in_memory("/project".into(), files)?;
    let context = project.settings.context(None)?;
    let mut variables = project.settings.variables(context, &Environment::default())?;
    variables.fill_with_samples();
    project.modelled_schemas()?.iter().try_for_each(|schema| project.models(schema, &variables).map(drop))?;
    project.trials()?.into_values().try_for_each(|trial| trial.map(drop))?;
    for name in project.object_names() {
        match project.object(name)? {
            Object::Mapping(mapping) => {
                let tokens = Tokens::of_span(&mapping.select, "generic", &variables)?;
                bind(crate::expand(&tokens, &project.macros(&variables)?.macros, None)?, context)?;
            }
            Object::Package(package) => {
                let lines = package.steps.iter().filter_map(|step| tool_line(&step.action));
                lines.into_iter().try_for_each(|line| ToolLine::parse(line).map(drop))?;
            }
            Object::Procedure(_) | Object::Plan(_) => {}
        }
    }
    Ok(())
}

fn tool_line(action: &eltra_project::package::Action) -> Option<&Located<String>> {
    if let eltra_project::package::Action::Tool(line) = action { Some(line) } else { None }
}
