//! Holds the crates to the code map of `docs/architecture.md`.

use std::fs;

use crate::root;

/// Each crate's folder, with the number of its row.
fn rows() -> Vec<(String, usize)> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let map = page.split("## Code map").nth(1).unwrap().split("\n## ").next().unwrap();
    let cells = map.lines().filter(|line| line.starts_with("| `")).map(|line| line.split('|').nth(1).unwrap());
    cells
        .enumerate()
        .flat_map(|(row, cell)| cell.split('`').skip(1).step_by(2).map(move |path| (path.to_owned(), row)))
        .collect()
}

#[test]
fn a_crate_depends_only_on_those_above_it() {
    let read = |folder: &str| {
        fs::read_to_string(root().join(folder).join("Cargo.toml")).unwrap().parse::<toml::Table>().unwrap()
    };
    let (workspace, rows) = (read("")["workspace"].clone(), rows());
    let row_of = |folder: &str| {
        let covers =
            |path: &str| path == folder || path.strip_suffix('*').is_some_and(|start| folder.starts_with(start));
        rows.iter().find(|(path, _)| covers(path)).unwrap_or_else(|| panic!("the code map lacks {folder}")).1
    };
    let members = workspace["members"].as_array().unwrap().iter().map(|member| member.as_str().unwrap());
    for member in members.filter(|member| *member != "xtask" && !member.starts_with("tests/")) {
        let manifest = read(member);
        let for_targets =
            manifest.get("target").and_then(toml::Value::as_table).into_iter().flat_map(|all| all.values());
        let tables = for_targets.filter_map(toml::Value::as_table).chain([&manifest]);
        let lists =
            tables.flat_map(|table| ["dependencies", "build-dependencies"].map(|kind| table.get(kind)?.as_table()));
        let dependencies: Vec<_> = lists.flatten().flatten().collect();
        assert!(
            dependencies.iter().all(|(_, how)| how.get("path").is_none()),
            "{member} bypasses the workspace's list"
        );
        for used in
            dependencies.iter().filter_map(|(name, _)| workspace["dependencies"].get(name)?.get("path")?.as_str())
        {
            assert!(row_of(used) < row_of(member), "{member} depends on {used}");
            assert!(
                !used.starts_with("host/connectors") || member == "host/cli",
                "{member} knows the connector {used}"
            );
            assert!(!member.starts_with("kms-wasm") || used.starts_with("sdk/"), "the plugin {member} knows {used}");
        }
        let opening = ["src/lib.rs", "src/main.rs"]
            .iter()
            .find_map(|file| fs::read_to_string(root().join(member).join(file)).ok());
        assert!(opening.unwrap().starts_with("//! "), "{member} has no opening comment");
    }
}
