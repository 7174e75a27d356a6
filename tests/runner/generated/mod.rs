//! Cases that a program writes: seeded random ones, whose answers come from a plain model or from the engine itself.

mod awkward;
mod filters;
mod guides;
mod histories;
mod journals;
mod kills;
mod tpch;

use fastrand::Rng;

/// Each case's name and text. `ELTRA_SEED` tries others than the usual ones.
pub(crate) fn cases() -> Vec<(String, String)> {
    let seed = std::env::var("ELTRA_SEED").ok().and_then(|seed| seed.parse().ok()).unwrap_or(1);
    let cases = [
        ("merge", histories::merge(&mut Rng::with_seed(seed))),
        ("scd2", histories::scd2(&mut Rng::with_seed(seed))),
        ("push-down", filters::case(&mut Rng::with_seed(seed))),
        ("awkward-text", awkward::case(&mut Rng::with_seed(seed))),
        ("kills", kills::case(&mut Rng::with_seed(seed))),
        ("journals", journals::case(&mut Rng::with_seed(seed))),
        ("tpch", tpch::case()),
        ("tutorial", guides::tutorial()),
        ("how-to", guides::how_to()),
        ("commands-on-examples", guides::commands_on_examples()),
        ("plugin-guide", guides::plugins()),
        ("connector-guide", guides::connectors()),
    ];
    cases.into_iter().map(|(name, text)| (format!("generated/{name}"), text)).collect()
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
