//! A fuzzer that damages samples. It is a short run from one seed, or under `cargo xtask fuzz` a long one from a new seed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use fastrand::Rng;

const PATIENCE: Duration = Duration::from_secs(60);
/// With `|` between them.
const PIECES: &[u8] =
    b"\"|'|\n|\r|,|;|.|~~| |{|}|[|]|(|)|\\|<|</|/>|<a>|<%|%>|&|#|=|-|*|\xc3|\xc3\xa9|\xff|\0|99999999999999999999";

/// `attempt` gets the position of a sample and its damaged bytes, and says whether they were accepted. It must not panic or hang.
pub fn fuzz(
    samples: &[impl AsRef<[u8]>],
    short_rounds: usize,
    mut attempt: impl FnMut(usize, &[u8], &mut Rng) -> bool,
) {
    let length =
        std::env::var("ELTRA_FUZZ_SECONDS").ok().and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
    let seed = length.map_or(1, |_| fastrand::u64(..));
    let (mut random, start, (watchdog, cases)) = (Rng::with_seed(seed), Instant::now(), channel());
    std::thread::spawn(move || {
        let mut last = String::new();
        loop {
            match cases.recv_timeout(PATIENCE) {
                Ok(case) => last = case,
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => break,
            }
        }
        eprintln!("this hangs, from {last}");
        std::process::abort();
    });
    let (mut tried, mut accepted) = (0, 0);
    while length.map_or(tried < short_rounds * samples.len(), |length| start.elapsed() < length) {
        let (position, other) = (tried % samples.len(), random.usize(..samples.len()));
        let damaged = damage(samples[position].as_ref().to_vec(), samples[other].as_ref(), &mut random);
        let case = format!("seed {seed}, sample {position}: {}", damaged.escape_ascii());
        watchdog.send(case.clone()).ok();
        let outcome = catch_unwind(AssertUnwindSafe(|| attempt(position, &damaged, &mut random)));
        (tried, accepted) = (tried + 1, accepted + usize::from(outcome.unwrap_or_else(|_| panic!("from {case}"))));
    }
    println!("seed {seed}: of {tried} inputs, {accepted} were accepted and the rest refused");
    assert!(accepted > tried / 20 && accepted < tried);
}

fn damage(mut bytes: Vec<u8>, other: &[u8], random: &mut Rng) -> Vec<u8> {
    let some_of = |bytes: &[u8], random: &mut Rng| {
        let start = random.usize(..=bytes.len());
        start..bytes.len().min(start + random.usize(..20))
    };
    let pieces: Vec<&[u8]> = PIECES.split(|byte| *byte == b'|').chain([b"||".as_slice()]).collect();
    for _ in 0..random.usize(1..4) {
        let part = some_of(&bytes, random);
        let at = part.start;
        match random.u8(..8) {
            0 => bytes.truncate(at),
            1 => drop(bytes.drain(part)),
            2 => drop(bytes.splice(at..at, bytes[part].to_vec())),
            3 => drop(bytes.splice(at..at, pieces[random.usize(..pieces.len())].iter().copied())),
            4 => drop(bytes.splice(part, other[some_of(other, random)].iter().copied())),
            // Where digits are keys, this makes references that dangle or go round.
            5 => bytes[at..]
                .iter_mut()
                .filter(|byte| byte.is_ascii_digit())
                .take(1)
                .for_each(|digit| *digit = random.u8(b'0'..=b'9')),
            _ => bytes.get_mut(at).into_iter().for_each(|byte| *byte = random.u8(..)),
        }
    }
    bytes
}
