//! The fuzz target: damaged files of every format must be read or refused, and never panic or hang.
//!
//! It is a short run from one seed, or under `cargo xtask fuzz` a long one from a new seed.

use std::time::{Duration, Instant};

use eltra_connector::{Class, Lookup, Purpose};

use super::{Fixture, LAYOUTS, random_row};
use crate::options::set_option;

const SHORT_ROUNDS: usize = 40;
const PATIENCE: Duration = Duration::from_secs(20);
const PIECES: [&[u8]; 20] = [
    b"\"", b"\n", b"\r", b",", b"||", b"~~", b" ", b"{", b"}", b"[", b"]", b"\\", b"<", b"</", b"/>", b"<a>", b"&",
    b"\xc3", b"\xff", b"\0",
];
const DOCUMENT: &str = r#"{"a": {"b": [{"a é": 1, "b é": [{"x": null}]}, {"a é": 2.5e3}, null]}, "c": "\u00e9"}"#;

#[test]
fn damaged_files_are_read_or_refused() {
    let length = std::env::var("ELTRA_FUZZ_SECONDS").ok().map(|seconds| Duration::from_secs(seconds.parse().unwrap()));
    let seed = length.map_or(1, |_| fastrand::u64(..));
    let (mut random, start) = (fastrand::Rng::with_seed(seed), Instant::now());
    let sample = |layout| {
        let fixture = Fixture::new(layout);
        fixture
            .append(&[random_row(&mut random, true), random_row(&mut random, true), random_row(&mut random, true)])
            .unwrap();
        (std::fs::read(fixture.path()).unwrap(), fixture)
    };
    let mut samples: Vec<(Vec<u8>, Fixture)> = LAYOUTS.map(sample).into();
    samples.push((DOCUMENT.into(), Fixture::new(("t.json", &[("path", "/a/b")]))));

    let (mut files, mut read) = (0, 0);
    while length.map_or(files < SHORT_ROUNDS * samples.len(), |length| start.elapsed() < length) {
        let (bytes, fixture) = &samples[files % samples.len()];
        let (damaged, began) = (damage(bytes.clone(), &mut random), Instant::now());
        std::fs::write(fixture.path(), &damaged).unwrap();
        let case = || format!("seed {seed}, {}: {}", fixture.lookup.name, damaged.escape_ascii());
        match fixture.read(&vary(&fixture.lookup, &mut random)) {
            Ok((rows, tally)) => {
                assert_eq!(rows.len() as u64, tally.rows, "{}", case());
                read += 1;
            }
            // A thread that panicked is reported as a fault of the connector.
            Err(error) => assert_ne!(error.class(), Class::Other, "{error}, {}", case()),
        }
        assert!(length.is_none() || began.elapsed() < PATIENCE, "{}", case());
        files += 1;
    }
    println!("seed {seed}: of {files} files, {read} were read and the rest refused");
    assert!(read > files / 20 && read < files);
}

/// With the model or with everything sniffed, and with rejects or without.
fn vary(lookup: &Lookup, random: &mut fastrand::Rng) -> Lookup {
    let (mut lookup, mut model) = (lookup.clone(), lookup.model.clone().unwrap_or_default());
    set_option(&mut model.facts, "on_error", if random.bool() { "reject" } else { "fail" });
    if random.bool() {
        (model.columns, lookup.purpose) = (Vec::new(), Purpose::Reverse);
    }
    Lookup { model: Some(model), ..lookup }
}

fn damage(mut bytes: Vec<u8>, random: &mut fastrand::Rng) -> Vec<u8> {
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..20));
        match random.u8(..6) {
            0 => bytes.truncate(start),
            1 => drop(bytes.drain(start..end)),
            2 => drop(bytes.splice(start..start, bytes[start..end].to_vec())),
            3 => drop(bytes.splice(start..start, PIECES[random.usize(..PIECES.len())].iter().copied())),
            _ => bytes.get_mut(start).into_iter().for_each(|byte| *byte = random.u8(..)),
        }
    }
    bytes
}
