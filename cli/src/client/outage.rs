//! Riding out a broker's restart or a leader's move, in the middle of a stream of records or of a drain.

use std::time::Duration;

use daybook_admin::CallError;
use tokio::time::{Instant, sleep};

use crate::progress::Progress;
use crate::terminal::tell;

const RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// A leader's move is over sooner, and is not worth a word.
const QUIET_FOR: Duration = Duration::from_secs(2);
/// Long enough for a pod to be started again.
const MAX_OUTAGE: Duration = Duration::from_secs(60);

/// Repeats `call` for as long as `may_repeat` allows, within a bound.
pub(super) async fn outlast<T>(
    progress: Option<&Progress>,
    may_repeat: impl Fn(&CallError) -> bool,
    call: impl AsyncFn() -> Result<T, CallError>,
) -> Result<T, CallError> {
    let (mut began, mut has_told) = (None, false);
    loop {
        let error = match call().await {
            Err(error) if may_repeat(&error) => error,
            outcome => return outcome,
        };
        let lasted = began.get_or_insert_with(Instant::now).elapsed();
        if lasted > MAX_OUTAGE {
            return Err(error);
        }
        if lasted > QUIET_FOR && !std::mem::replace(&mut has_told, true) {
            let lines = [format!("Trying again for up to {} s: {error}", MAX_OUTAGE.as_secs())];
            progress.map_or_else(|| tell(&lines), |progress| progress.tell(&lines));
        }
        sleep(RETRY_INTERVAL).await;
    }
}
