//! Concurrent writers of a journaled table, and loads that are killed at random moments.

use fastrand::Rng;

use super::pick;

const WRITERS: usize = 3;
/// More than a writer has time for.
const TRANSACTIONS: usize = 2000;
const TURNS: usize = 30;
/// So many that a lost change is seldom made good by a later one.
const KEYS: u32 = 400;

pub(super) fn case(rng: &mut Rng) -> String {
    let mut writer = |number| {
        let transactions: String = (0..TRANSACTIONS).map(|_| transaction(rng)).collect();
        format!("=== writers/{number}\n{transactions}")
    };
    let writers: String = (0..WRITERS).map(&mut writer).collect();
    let turns = (0..TURNS).map(|_| format!("{}:{}", pick(rng, &["all", "even", "history"]), rng.usize(1..1500)));
    include_str!("journals.case").replace("TURNS", &turns.collect::<Vec<_>>().join(" ")).replace("WRITERS\n", &writers)
}

/// A fraction stands for a pause of so many seconds. One that breaks the key is rolled back.
fn transaction(rng: &mut Rng) -> String {
    let statements = (0..rng.usize(1..4)).map(|_| {
        let [key, other, value] = [(); 3].map(|()| rng.u32(..KEYS));
        match rng.u8(..6) {
            0..3 => format!("insert into t values ({key}, {value});"),
            3 => format!("update t set n = {value} where id between {key} and {key} + 3;"),
            4 => format!("update t set id = {other} where id = {key};"),
            _ => format!("delete from t where id between {key} and {key} + 1;"),
        }
    });
    let statements: String = statements.collect();
    let (pause, end) =
        (pick(rng, &["0.0", "0.02", "0.05", "0.1", "0.6"]), pick(rng, &["commit", "commit", "commit", "rollback"]));
    format!("begin; {statements} {pause}; {end}\n")
}
