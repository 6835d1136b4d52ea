//! How far long work has got. It is drawn on stderr, only if that is a terminal, and wiped when it is dropped.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::terminal::{plain, tell};

const REDRAW_INTERVAL: Duration = Duration::from_millis(120);

pub(crate) struct Progress(ProgressBar);

impl Progress {
    /// For work whose size is not known.
    pub(crate) fn spinner(text: &str) -> Self {
        Self::start("{spinner} {wide_msg} {elapsed}", text)
    }

    pub(crate) fn bar(text: &str) -> Self {
        Self::start("{msg} [{wide_bar}] {human_pos}/{human_len} {elapsed}", text)
    }

    /// Shows a spinner until `work` is done.
    pub(crate) async fn during<T>(text: &str, work: impl Future<Output = T>) -> T {
        let _spinner = Self::spinner(text);
        work.await
    }

    pub(crate) fn set(&self, done: u64, total: u64) {
        self.0.set_length(total);
        self.0.set_position(done);
    }

    pub(crate) fn say(&self, text: &str) {
        self.0.set_message(plain(text));
    }

    /// Lines that stay, above the bar.
    pub(crate) fn tell(&self, lines: &[String]) {
        self.0.suspend(|| tell(lines));
    }

    /// Takes the bar off the screen while `work` prints.
    pub(crate) fn aside<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.suspend(work)
    }

    pub(crate) fn is_drawn(&self) -> bool {
        !self.0.is_hidden()
    }

    fn start(template: &str, text: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("the template is sound").progress_chars("=> ");
        let progress = Self(ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear));
        progress.say(text);
        if progress.is_drawn() {
            progress.0.enable_steady_tick(REDRAW_INTERVAL);
        }
        progress
    }
}
