use eltra_project::{Literal, Object};

use super::*;

fn site() -> Project {
    Project::new().server("local", "sqlite:dw.db").context("dev", [("dw", "local")])
}

#[test]
fn awkward_text_reads_back_as_it_was_given() {
    let (folder, awkward) = (tempfile::tempdir().unwrap(), "a\n*/\n\"b\" \\ ''' \u{7f}");
    let mapping = Mapping::new(Table::new("dw", "order"), Table::new("dw", "a b").into()).option("note", awkward);
    let package = Package::new().step(Step::run("t").with("V", awkward));
    site().add("t", mapping).add("p", package).write(folder.path()).unwrap();

    let project = eltra_project::Project::open(folder.path().into()).unwrap();
    let mapping = project.mapping("t").unwrap();
    assert_eq!(
        (mapping.target.unwrap().as_str(), mapping.select.text()),
        ("dw.\"order\"", "select *\nfrom dw.\"a b\"\n")
    );
    assert!(matches!(&mapping.options[0].value.value, Literal::Value(text) if text.to_string() == awkward));
    assert!(matches!(project.object("p"), Ok(Object::Package(package)) if package.steps.len() == 1));
}

#[test]
fn joins_and_full_options_are_written() {
    let (folder, [own, other]) = (tempfile::tempdir().unwrap(), ["a", "b"].map(|name| Table::new("dw", name)));
    let mapping =
        Mapping::new(own.clone(), Select::from(own).left_join(&other, "a.id = b.id")).full_option("truncate", true);
    site().add("t", mapping).write(folder.path()).unwrap();

    let mapping = eltra_project::Project::open(folder.path().into()).unwrap().mapping("t").unwrap();
    assert_eq!(mapping.select.text(), "select *\nfrom dw.a\nleft join dw.b on a.id = b.id\n");
    assert_eq!(mapping.full_options[0].name.value, "truncate");
}

#[test]
fn a_project_that_could_not_be_read_is_not_written() {
    let folder = tempfile::tempdir().unwrap();
    let misplaced = site().add("p", Package::new().step(Step::run("t").after("u"))).write(folder.path());
    assert!(misplaced.unwrap_err().to_string().contains("has no key `after`"));
    assert!(matches!(site().add("../p", Procedure::new().tool("OdiSleep")).write(folder.path()), Err(Error::Name(_))));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
