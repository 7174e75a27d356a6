use eltra_project::{Project, SourceFile, Span, Tokens, Variables};
use eltra_sql::{Sql, Technology, fact};

use crate::{Binding, Query, SourceColumn};

/// The sources' columns. `_line` is hidden, and the staging engine has the others in lower case.
const TABLES: [(&str, &[&str]); 3] =
    [("emp", &["ID", "Name", "dept", "sal", "_line"]), ("dept", &["dept", "city", "user"]), ("t", &["id", "v"])];

struct Bound {
    binding: Binding,
    tables: Vec<(&'static str, &'static [&'static str])>,
}

fn technology() -> Technology {
    Technology { facts: [(fact::UNQUOTED_CASE, "lower")].into_iter().collect() }
}

fn bind(text: &str) -> Result<Bound, String> {
    let folder = tempfile::tempdir().unwrap();
    let settings = "servers.s.url = 'x:'\ncontexts.dev = { src = 's', dw = 's' }";
    std::fs::write(folder.path().join("eltra.toml"), settings).unwrap();
    let project = Project::open(folder.path().into()).unwrap();
    let tokens =
        Tokens::of_span(&Span::whole(SourceFile::new("q", text).into()), "postgresql", &Variables::default()).unwrap();
    let query =
        Query::parse(tokens, project.settings.context(None).unwrap(), None).map_err(|fault| fault.to_string())?;
    let table = |name: &eltra_sql::Name| TABLES.into_iter().find(|(table, _)| name.matches(table)).unwrap();
    let tables: Vec<_> = query.sources.iter().map(|source| table(&source.name)).collect();
    let column =
        |name: &&str| SourceColumn { name: name.to_string(), spelling: name.to_lowercase(), hidden: *name == "_line" };
    let catalog: Vec<Vec<_>> = tables.iter().map(|(_, columns)| columns.iter().map(column).collect()).collect();
    Ok(Bound { binding: query.bind(&catalog, &technology()), tables })
}

impl Bound {
    fn names<'a>(&self, origins: impl IntoIterator<Item = &'a crate::Origin>) -> String {
        origins.into_iter().map(|origin| self.tables[origin.source].1[origin.column]).collect::<Vec<_>>().join(" ")
    }

    fn sql(&self) -> String {
        self.binding.sql(|source| Sql::code(format!("w{source}"))).render(&technology()).unwrap().replace('"', "`")
    }
}

#[test]
fn only_the_columns_that_are_named_are_needed() {
    for (text, needed) in [
        ("select name from src.emp where sal > 1", "Name sal"),
        ("select count(*) from src.emp", ""),
        ("select e.* from src.emp e join src.dept d on d.dept = e.dept", "ID Name dept sal dept"),
        ("select city from src.emp join src.dept using (dept)", "dept dept city"),
        ("select id from src.emp natural join src.dept", "ID dept dept"),
        (
            "select id from src.emp e where exists (select 1 from src.dept d where d.dept = e.dept and sal > 0)",
            "ID dept sal dept",
        ),
        ("with a (x) as (select sal from src.emp) select x from a order by x", "sal"),
        ("select id as sal, rank() over (order by dept) from src.emp order by sal", "ID dept"),
        ("select to_json(t) from dw.t", "id v"),
        ("select x from dw.t as u (x, y)", "id v"),
        ("select name from src.emp where this is not sql", "ID Name dept sal"),
    ] {
        let bound = bind(text).unwrap();
        assert_eq!(bound.names(bound.binding.uses.keys()), needed, "{text}");
    }
}

#[test]
fn a_result_is_traced_to_the_columns_that_arrive_in_it_unchanged() {
    for (text, lineage) in [
        ("select (sal) as pay, sal + 1 as more from src.emp", "pay: sal, more: "),
        ("select x.* from (select id, name as who from src.emp) x", "id: ID, who: Name"),
        ("select name from src.emp union select city from src.dept minus select v from dw.t", "name: Name city"),
        (
            "select * from src.emp join src.dept using (dept)",
            "dept: dept dept, ID: ID, Name: Name, sal: sal, city: city, user: user",
        ),
        ("select user from src.dept", "user: user"),
    ] {
        let bound = bind(text).unwrap();
        let outputs = bound.binding.outputs.iter().flatten();
        let traced =
            outputs.map(|output| format!("{}: {}", output.name.as_ref().unwrap().text, bound.names(&output.origins)));
        assert_eq!(traced.collect::<Vec<_>>().join(", "), lineage, "{text}");
    }
}

#[test]
fn only_names_change_in_the_authors_text() {
    for (text, sql) in [
        ("select EMP.\"Name\", 'it''s', 0x10 from src.EMP;", "select `emp`.`name`, 'it''s', 0x10 from w0 as `emp`"),
        ("select *, _line from src.emp e", "select `e`.`id`, `e`.`name`, `e`.`dept`, `e`.`sal`, `_line` from w0 e"),
        ("select 1 from dual", "select 1 from (select 'X' as dummy) as `dual`"),
        (
            "select 1 from src.t where exists (select from dw.t where dw.t.id = src.t.id)",
            "select 1 from w0 as `src.t` where exists (select from w1 as `dw.t` where `dw.t`.`id` = `src.t`.`id`)",
        ),
        ("select 1 from src.emp e, dw.t where this is not sql", "select 1 from w0 e, w1 as `t` where this is not sql"),
    ] {
        assert_eq!(bind(text).unwrap().sql(), sql);
    }
}

#[test]
fn rows_stream_only_where_nothing_but_columns_is_chosen() {
    for text in ["select * from src.emp", "select e.id as a, name b, _line from src.emp as e"] {
        assert!(bind(text).unwrap().binding.only_picks, "{text}");
    }
    for rest in [
        "distinct id from src.emp",
        "id from src.emp limit 1",
        "id from src.emp where true",
        "id, true from src.emp",
        "sal * id from src.emp",
        "id from src.emp, dual",
        "id from src.emp cross join dual",
    ] {
        assert!(!bind(&format!("select {rest}")).unwrap().binding.only_picks, "{rest}");
    }
}

#[test]
fn anything_but_one_select_over_logical_schemas_is_refused() {
    for (text, message) in [
        ("delete from dw.t", "a SELECT is expected"),
        ("select 1; drop table t", "only one statement"),
        ("select 1) x, (select 2", "closes nothing"),
        ("select * from emp", "write one of: src.emp, dw.emp"),
        ("select * from scr.emp", "did you mean `src`?"),
    ] {
        let fault = bind(text).err().unwrap();
        assert!(fault.contains(message), "{text}: {fault}");
    }
}
