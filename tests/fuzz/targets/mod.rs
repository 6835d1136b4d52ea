//! One fuzz target for each family of parsers. An input's first bytes pick the parser, and the rest is what it reads.
//!
//! - A target panics if a parser does, or if what was parsed breaks a promise that other code relies on.
//! - It supplies checksums, nonces and proofs where the input asks for them, since no fuzzer could guess those.
//! - Its seeds come from the code that writes the format, so there is no corpus to keep up.

mod batches;
mod bookie;
mod frames;
mod sasl;
mod stored;

pub(crate) struct Target {
    pub(crate) name: &'static str,
    pub(crate) seeds: fn() -> Vec<Vec<u8>>,
    /// Says whether the input was accepted.
    pub(crate) run: fn(&[u8]) -> bool,
}

pub(crate) const TARGETS: [Target; 7] = [
    Target { name: "frames", seeds: frames::seeds, run: frames::run },
    Target { name: "batches", seeds: batches::seeds, run: batches::run },
    Target { name: "sasl", seeds: sasl::seeds, run: sasl::run },
    Target { name: "bookie-protocol", seeds: bookie::protocol::seeds, run: bookie::protocol::run },
    Target { name: "journal", seeds: bookie::journal::seeds, run: bookie::journal::run },
    Target { name: "index", seeds: bookie::index::seeds, run: bookie::index::run },
    Target { name: "stored", seeds: stored::seeds, run: stored::run },
];

/// Divides an input into messages, records or blocks. Lengths would do too, but each insertion would spoil them.
const DIVIDER: &[u8; 3] = b"\xfd\xfd|";

fn pieces(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(input);
    std::iter::from_fn(move || {
        let input = rest?;
        let end = input.array_windows().position(|window| window == DIVIDER);
        rest = end.map(|end| &input[end + DIVIDER.len()..]);
        Some(&input[..end.unwrap_or(input.len())])
    })
}

/// The input that has these first bytes and these [`pieces`].
fn input<P: AsRef<[u8]>>(first: &[u8], pieces: impl IntoIterator<Item = P>) -> Vec<u8> {
    let pieces: Vec<_> = pieces.into_iter().map(|piece| piece.as_ref().to_vec()).collect();
    [first, &pieces.join(&DIVIDER[..])].concat()
}

/// Runs `work` on a paused clock, on which a wait that would never end fails at once.
fn simulate<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async { tokio::time::timeout(std::time::Duration::from_mins(5), work).await.expect("it hangs") })
}
