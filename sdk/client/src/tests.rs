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
fn a_project_that_could_not_be_read_is_not_written() {
    let folder = tempfile::tempdir().unwrap();
    let misplaced = site().add("p", Package::new().step(Step::run("t").after("u"))).write(folder.path());
    assert!(misplaced.unwrap_err().to_string().contains("has no key `after`"));
    assert!(matches!(site().add("../p", Procedure::new().tool("OdiSleep")).write(folder.path()), Err(Error::Name(_))));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
