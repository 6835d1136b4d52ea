//! One thread and a paused clock, which jumps whenever every task waits. So sleeping costs nothing and orders exactly.
//!
//! A panic in any task ends the run, as it would end a real process.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::time::Duration;

use tokio::sync::oneshot;

use super::trace;

const MAX_RUN: Duration = Duration::from_hours(1);

thread_local! {
    /// Set during a run, and holds the way to report its first panic until that has come.
    static ALARM: RefCell<Option<Option<oneshot::Sender<String>>>> = const { RefCell::new(None) };
}

pub(crate) fn simulate<T>(test: impl Future<Output = T>) -> T {
    attempt(test).unwrap_or_else(|panic| panic!("{panic}"))
}

/// Fails with what the first panic said.
pub(crate) fn attempt<T>(test: impl Future<Output = T>) -> Result<T, String> {
    listen_for_panics();
    let (alarm, mut raised) = oneshot::channel();
    ALARM.set(Some(Some(alarm)));
    let logs = tracing_subscriber::fmt().without_time().with_max_level(tracing::Level::DEBUG).with_test_writer();
    let _logging = trace::is_printed().then(|| tracing::subscriber::set_default(logs.finish()));

    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let run = async {
        tokio::select! {
            biased;
            panic = &mut raised => Err(panic.unwrap()),
            output = tokio::time::timeout(MAX_RUN, Box::pin(test)) => Ok(output.expect("the run is stuck")),
        }
    };
    let outcome = panic::catch_unwind(AssertUnwindSafe(move || runtime.block_on(run)));
    ALARM.set(None);
    raised.try_recv().map_or_else(|_| outcome.expect("a panic raises the alarm"), Err)
}

fn listen_for_panics() {
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| match ALARM.with_borrow_mut(|run| run.as_mut().map(Option::take)) {
            None => print(panic),
            Some(Some(alarm)) => {
                print(panic);
                let place = panic.location().map(ToString::to_string).unwrap_or_default();
                let _ = alarm.send(format!("{} ({place})", panic.payload_as_str().unwrap_or("a panic")));
            }
            // The first has poisoned a lock.
            Some(None) => {}
        }));
    });
}
