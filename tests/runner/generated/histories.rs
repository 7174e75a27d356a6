//! Random histories of a source, with NULLs, returns, rejects and reruns, and what `merge` and `scd2` must make of them.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::pick;

const ENGINES: &str = "on: sqlite postgres mysql duckdb";
const RUNS: usize = 16;
const OPEN: usize = usize::MAX;
/// Texts that a collation may take for one.
const TEXTS: [Text; 4] = [None, Some("x"), Some("X"), Some("x ")];
const COLUMNS: &str = "a integer, b varchar(3), v varchar(3), w varchar(3), n integer check (n > 0)";

type Text = Option<&'static str>;
type Key = (Option<u8>, Text);

#[derive(Clone, Copy, PartialEq)]
struct Values {
    v: Text,
    w: Text,
    n: Option<u8>,
}

struct Run {
    rows: Vec<(Key, Values)>,
    removes_missing: bool,
}

impl Run {
    /// Each is mostly the one before it, and now and then just that.
    fn series(rng: &mut Rng) -> Vec<Self> {
        let mut rows: Vec<(Key, Values)> = Vec::new();
        let mut next = || {
            for _ in 0..pick(rng, &[0, 3, 3, 6]) {
                let key = (pick(rng, &[None, Some(1)]), pick(rng, &TEXTS));
                let values = Values {
                    v: pick(rng, &TEXTS),
                    w: pick(rng, &TEXTS),
                    n: pick(rng, &[None, Some(0), Some(1), Some(1), Some(1)]),
                };
                let last = rows.iter().find(|row| row.0 == key).map(|row| row.1);
                match rng.u8(..8) {
                    0 => rows.push((key, values)),
                    choice => {
                        rows.retain(|row| row.0 != key);
                        rows.extend((choice > 2).then(|| {
                            (key, last.filter(|_| choice > 5).map_or(values, |last| Values { w: values.w, ..last }))
                        }));
                    }
                }
            }
            Self { rows: rows.clone(), removes_missing: rng.bool() }
        };
        (0..RUNS).map(|_| next()).collect()
    }

    fn passed(&self) -> Vec<(Key, Values)> {
        let is_single = |key: &Key| self.rows.iter().filter(|row| row.0 == *key).count() == 1;
        self.rows.iter().filter(|(key, values)| is_single(key) && values.n != Some(0)).copied().collect()
    }

    fn removes(&self, key: &Key) -> bool {
        self.removes_missing && self.rows.iter().all(|row| row.0 != *key)
    }

    fn step(&self, number: usize, [inserts, updates, deletes]: [usize; 3], mut table: Vec<String>) -> String {
        let errors = self.rows.len() - self.passed().len();
        let counts = [("inserts", inserts), ("updates", updates), ("deletes", deletes), ("errors", errors)];
        let counts: String =
            counts.iter().filter(|(_, count)| *count > 0).map(|(name, count)| format!(" {name}={count}")).collect();
        let file: String = self.rows.iter().map(|row| fields(row, "", ",") + ",.\\n").collect();
        table.sort();
        format!(
            "$ printf 'a,b,v,w,n,end\\n{file}' > data/t.csv; load t --var REMOVES={} --var 'DAY={}' | cut -d: -f1; show\n{}{counts}\n{}",
            self.removes_missing,
            day(number),
            if errors > 0 { "warning" } else { "done" },
            table.into_iter().map(|row| row + "\n").collect::<String>(),
        )
    }
}

pub(super) fn merge(rng: &mut Rng) -> String {
    let mut table = BTreeMap::new();
    let steps = Run::series(rng).into_iter().enumerate().map(|(number, run)| {
        let before = table.len();
        table.retain(|key, _| !run.removes(key));
        let mut counts = [0, 0, before - table.len()];
        for (key, values) in run.passed() {
            match table.insert(key, values) {
                None => counts[0] += 1,
                Some(old) => counts[1] += usize::from(old != values),
            }
        }
        run.step(number, counts, table.iter().map(|(key, values)| fields(&(*key, *values), "NULL", "|")).collect())
    });
    project("merge", "", "'delete_missing = \"#REMOVES\"'", "") + &steps.collect::<String>()
}

struct Version {
    row: (Key, Values),
    start: usize,
    end: usize,
}

pub(super) fn scd2(rng: &mut Rng) -> String {
    let mut table: Vec<Version> = Vec::new();
    let steps = Run::series(rng).into_iter().enumerate().map(|(now, run)| {
        let mut counts = [0; 3];
        for version in table.iter_mut().filter(|version| version.end == OPEN && run.removes(&version.row.0)) {
            (version.end, counts[1]) = (now, counts[1] + 1);
        }
        for row @ (key, values) in run.passed() {
            match table.iter_mut().find(|version| version.end == OPEN && version.row.0 == key) {
                Some(current) if Values { w: values.w, ..current.row.1 } == values => {
                    counts[1] += usize::from(std::mem::replace(&mut current.row, row) != row);
                    continue;
                }
                Some(current) => (current.end, counts[1]) = (now, counts[1] + 1),
                None => {}
            }
            table.push(Version { row, start: now, end: OPEN });
            counts[0] += 1;
        }
        let shown = |Version { row, start, end }: &Version| {
            format!("{}|{}|{}|{}", fields(row, "NULL", "|"), day(*start), day(*end), u8::from(*end == OPEN))
        };
        run.step(now, counts, table.iter().map(shown).collect())
    });
    let history = ", valid_from timestamp(0), valid_to timestamp(0), is_current smallint";
    let options = "'close_missing = \"#REMOVES\"' 'overwrite = [\"w\"]' 'effective = \"#DAY\"'";
    project("scd2", history, options, ", valid_from, valid_to, is_current") + &steps.collect::<String>()
}

fn project(ikm: &str, more_columns: &str, options: &str, more_shown: &str) -> String {
    format!(
        "{ENGINES}
=== eltra.toml
variables = {{ REMOVES.type = 'boolean', DAY.type = 'timestamp' }}
=== models/dw.sql
create table t ({COLUMNS}{more_columns});
$ show() {{ dw 'select a, b, v, w, n{more_shown} from t' | LC_ALL=C sort; }}
$ mapping t 'ikm = \"{ikm}\"' '[options]' 'key = [\"a\", \"b\"]' 'flow_control = true' 'allow_empty = true' {options} \\
> 'select a, b, v, w, n from files.t'
"
    )
}

fn fields(((a, b), Values { v, w, n }): &(Key, Values), null: &str, separator: &str) -> String {
    let [a, n] = [a, n].map(|number| number.map(|number| number.to_string()));
    [a.as_deref(), *b, *v, *w, n.as_deref()].map(|field| field.unwrap_or(null)).join(separator)
}

fn day(number: usize) -> String {
    if number == OPEN { "2400-01-01 00:00:00".into() } else { format!("2026-01-{:02} 00:00:00", number + 1) }
}
