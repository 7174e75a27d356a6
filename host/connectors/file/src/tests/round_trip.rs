//! What is written reads back equal, or is refused and leaves the file as it was.

use eltra_connector::Class;

use super::{Fixture, LAYOUTS, random_row};

#[test]
fn rows_that_are_appended_one_by_one_read_back_or_are_refused() {
    for (layout, seed) in LAYOUTS.into_iter().zip(1..) {
        let (fixture, mut random, mut expected) = (Fixture::new(layout), fastrand::Rng::with_seed(seed), Vec::new());
        for round in 0..60 {
            match fixture.append(&[random_row(&mut random, round % 4 == 0)]) {
                Ok(rows) => expected.extend(rows),
                Err(error) => assert!(
                    round % 4 > 0 && error.class() == Class::Value && error.row.is_some(),
                    "{layout:?}: {error}"
                ),
            }
        }
        let holds_any_text = !layout.0.contains(".dat") && !layout.0.contains(".xml");
        assert!(expected.len() == 60 || !holds_any_text, "{layout:?}");
        assert_eq!(fixture.read(&fixture.lookup).unwrap().0, expected, "{layout:?}");
        assert_eq!(std::fs::read_dir(fixture.folder.path()).unwrap().count(), 1, "{layout:?}");
    }
}

#[test]
fn rows_read_back_in_order_across_chunks() {
    for (layout, seed) in LAYOUTS.into_iter().zip(1..) {
        let (fixture, mut random) = (Fixture::new(layout), fastrand::Rng::with_seed(seed));
        let is_tame = layout.0.contains(".dat") || layout.0.contains(".xml");
        let rows: Vec<_> = (0..2000).map(|_| random_row(&mut random, is_tame)).collect();
        let expected = [fixture.append(&rows).unwrap(), fixture.append(&rows).unwrap()].concat();
        assert!(fixture.read(&fixture.lookup).unwrap().0 == expected, "{layout:?}");
    }
}
