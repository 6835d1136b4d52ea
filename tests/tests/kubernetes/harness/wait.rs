//! Waiting for a condition in a cluster, where each look costs a process and things take seconds.

use std::thread::sleep;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(240);
/// A longer wait is reported while it lasts.
const LONG_WAIT: Duration = Duration::from_secs(45);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Tries until it succeeds. If it never does, the scenario fails with the last error.
#[track_caller]
pub(crate) fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    let (mut pause, mut next_report) = (FIRST_PAUSE, LONG_WAIT);
    loop {
        let error = match attempt() {
            Ok(value) => return value,
            Err(error) => error,
        };
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}: {error}");
        if start.elapsed() > next_report {
            println!("    still waiting for {what}: {error}");
            next_report += LONG_WAIT;
        }
        sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Waits until `look` gives what is expected.
#[track_caller]
pub(crate) fn await_eq<T: PartialEq<U> + std::fmt::Debug, U>(what: &str, expected: U, mut look: impl FnMut() -> T) {
    eventually(what, || {
        let found = look();
        if found == expected { Ok(()) } else { Err(format!("found {found:?}")) }
    });
}

/// Waits until `attempt` fails with these words. A refusal can be slow to come, or be lost when its connection is reset.
#[track_caller]
pub(crate) fn await_refusal(what: &str, words: &str, mut attempt: impl FnMut() -> Result<String, String>) {
    eventually(&format!("{words:?} from {what}"), || match attempt() {
        Err(error) if error.contains(words) => Ok(()),
        outcome => Err(format!("{outcome:?}")),
    });
}
