//! The cases under `tests/cases` play the connector. Cargo builds its program for them only because this test exists.

use std::process::Command;

#[test]
fn it_says_how_it_is_started() {
    let output = Command::new(env!("CARGO_BIN_EXE_eltra-connector-odbc")).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("--socket"));
}
