//! The warehouse example, killed at random moments.

use fastrand::Rng;

const KILLS: usize = 50;

/// A kill counts only if it finds the process alive, so more moments are drawn than are needed.
pub(super) fn case(rng: &mut Rng) -> String {
    let moments: Vec<String> = (0..KILLS * 20).map(|_| rng.usize(1..1000).to_string()).collect();
    include_str!("kills.case").replace("KILLS", &KILLS.to_string()).replace("MOMENTS", &moments.join(" "))
}
