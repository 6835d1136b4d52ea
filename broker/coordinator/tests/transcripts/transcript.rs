//! What every kind of transcript has in common.
//!
//! A line that starts with `<` is an effect, and one with `#` is a comment. Any other is an action, whose effects are
//! exactly the lines that follow it.

use std::time::Duration;

/// Has `act` take each action, and compares the effects that it gives with what the transcript says.
#[track_caller]
pub(crate) fn play(transcript: &str, mut act: impl FnMut(&str) -> Vec<String>) {
    let lines = transcript.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut lines = lines.peekable();
    while let Some(action) = lines.next() {
        let expected: Vec<_> = std::iter::from_fn(|| lines.next_if(|line| line.starts_with('<'))).collect();
        let actual: Vec<_> = act(action).iter().map(|effect| format!("< {effect}")).collect();
        assert_eq!(actual, expected, "after `{action}`, with {} lines to go", lines.count());
    }
}

/// `10s`
pub(crate) fn time(word: &str) -> Duration {
    Duration::from_secs(word.trim_end_matches('s').parse().unwrap())
}
