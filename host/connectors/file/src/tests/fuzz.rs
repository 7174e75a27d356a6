//! The fuzz target: damaged files of every format must be read or refused, and never panic or hang.

use eltra_connector::{Class, Lookup, Purpose};

use super::{Fixture, LAYOUTS, random_row};
use crate::options::set_option;

const DOCUMENT: &str = r#"{"a": {"b": [{"a é": 1, "b é": [{"x": null}]}, {"a é": 2.5e3}, null]}, "c": "\u00e9"}"#;

#[test]
fn damaged_files_are_read_or_refused() {
    let mut random = fastrand::Rng::with_seed(1);
    let sample = |layout| {
        let fixture = Fixture::new(layout);
        fixture
            .append(&[random_row(&mut random, true), random_row(&mut random, true), random_row(&mut random, true)])
            .unwrap();
        (std::fs::read(fixture.path()).unwrap(), fixture)
    };
    let mut samples: Vec<(Vec<u8>, Fixture)> = LAYOUTS.map(sample).into();
    samples.push((DOCUMENT.into(), Fixture::new(("t.json", &[("path", "/a/b")]))));

    let (files, fixtures): (Vec<_>, Vec<_>) = samples.into_iter().unzip();
    eltra_test_inputs::fuzz(&files, 40, |position, damaged, random| {
        let fixture = &fixtures[position];
        std::fs::write(fixture.path(), damaged).unwrap();
        let read = fixture.read(&vary(&fixture.lookup, random));
        match &read {
            Ok((rows, tally)) => assert_eq!(rows.len() as u64, tally.rows),
            // A thread that panicked is reported as a fault of the connector.
            Err(error) => assert_ne!(error.class(), Class::Other, "{error}"),
        }
        read.is_ok()
    });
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
