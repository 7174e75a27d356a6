//! Exports whose rows are damaged must still give a project and a report.

use crate::Status;

const SHOP: &str = include_str!("../../../tests/odi/shop.rows");
const CASES: [&str; 4] = [
    include_str!("../../../tests/cases/odi/interfaces.case"),
    include_str!("../../../tests/cases/odi/mappings.case"),
    include_str!("../../../tests/cases/odi/control-flow.case"),
    include_str!("../../../tests/cases/odi/custom-module.case"),
];

#[test]
fn damaged_rows_are_converted_or_reported() {
    let samples =
        CASES.map(|case| [SHOP, case.split(".rows\n").nth(1).unwrap().split("\n\n").next().unwrap()].concat());
    let file = tempfile::NamedTempFile::new().unwrap();
    eltra_test_inputs::fuzz(&samples, 15, |_, damaged, _| {
        std::fs::write(&file, eltra_test_inputs::odi_export(&String::from_utf8_lossy(damaged))).unwrap();
        crate::import(&[file.path().into()]).is_ok_and(|import| import.report.count(Status::NeedsPerson) == 0)
    });
}
