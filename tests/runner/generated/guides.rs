//! The guides under `docs` as cases: each `console` block is played, and each block with a `title` is a file to write.

const REGISTRY: &str = r#"
$ printf 'version: 0.1\nstorage: {filesystem: {rootdirectory: registry}}\nhttp: {addr: "127.0.0.1:%s"}\n' $FREE_PORT >../registry.yml
> (cd .. && exec "$DOCKER_REGISTRY" serve registry.yml >registry.log 2>&1) &
> export REGISTRY=localhost:$FREE_PORT DATABASE_URL=$DW
> curl -s --retry 50 --retry-all-errors --retry-delay 1 $REGISTRY/v2/ >/dev/null
$ mkdir ../elsewhere && cd ../elsewhere
"#;

pub(super) fn plugins() -> String {
    let head = "on: postgres\nneeds: docker-registry componentize-py curl ssh-keygen";
    [head, REGISTRY, &transcript(include_str!("../../../docs/plugin-guide.md"))].concat()
}

pub(super) fn connectors() -> String {
    let head =
        "on: postgres\nneeds: componentize-py openssl\n$ export ELTRA=$REPOSITORY PORT=$FREE_PORT DATABASE_URL=$DW\n";
    [head, "$ mkdir ../elsewhere && cd ../elsewhere\n", &transcript(include_str!("../../../docs/connector-guide.md"))]
        .concat()
}

pub(super) fn tutorial() -> String {
    ["on: sqlite\n$ mkdir ../elsewhere && cd ../elsewhere\n", &transcript(include_str!("../../../docs/tutorial.md"))]
        .concat()
}

pub(super) fn how_to() -> String {
    let head = "on: postgres\n$ export DATABASE_URL=$DW; mkdir ../elsewhere && cd ../elsewhere\n";
    [head, &transcript(include_str!("../../../docs/how-to.md"))].concat()
}

/// Each `sh` block of the manual that names an example must succeed as it stands.
pub(super) fn commands_on_examples() -> String {
    let pages = std::fs::read_dir(crate::repository().join("docs")).into_iter().flatten().flatten();
    let manual: String = pages.flat_map(|page| std::fs::read_to_string(page.path())).collect();
    let step = |(_, text): (&str, &str)| format!("$ (set -e\n> {}\n> ) > /dev/null 2>&1\n", text.replace('\n', "\n> "));
    let steps: String =
        blocks(&manual).filter(|(info, text)| *info == "sh" && text.contains("examples/")).map(step).collect();
    assert!(!steps.is_empty(), "the manual has such blocks");
    format!("on: sqlite\n$ cp -r \"$REPOSITORY/examples\" .; rm -rf examples/*/{{.eltra,*.db}}\n{steps}")
}

/// Each with what follows its opening fence.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

fn transcript(guide: &str) -> String {
    let step = |(info, text): (&str, &str)| match info.split_once(" title=") {
        Some((_, path)) => {
            format!("$ mkdir -p $(dirname {path}); cat >{path} <<'END'\n> {}\n> END\n", text.replace('\n', "\n> "))
        }
        None if info == "console" => format!("{text}\n"),
        None => panic!("a block of a guide is neither played nor written: {text}"),
    };
    blocks(guide).map(step).collect()
}
