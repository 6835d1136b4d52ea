//! What can be done to a node. Each is undone when its handle is dropped, so also after a failure.

use std::process::Command;

use daybook_tests::Process;

use super::command::{Run, condition, kubectl};
use super::environment::ENVIRONMENT;
use super::wait::eventually;

/// A `kubectl drain`, which may still be under way.
pub(crate) struct Drain<'a> {
    node: &'a str,
    process: Process,
}

impl<'a> Drain<'a> {
    /// `--force` is for the suite's own pods, which have no controller. It overrides no budget.
    pub(crate) fn start(node: &'a str) -> Self {
        let mut command = kubectl(&format!("drain {node} --ignore-daemonsets --delete-emptydir-data --force"));
        Self { node, process: Process::spawn(&mut command) }
    }

    /// Waits until a budget has refused the eviction of this pod.
    #[track_caller]
    pub(crate) fn await_refusal_of(&mut self, pod: &str) {
        eventually(&format!("a budget to hold {pod}"), || {
            let (status, errors) = (self.process.status(), self.process.stderr());
            assert!(!self.process.stdout().contains(&format!("pod/{pod} evicted")), "{pod} was evicted");
            assert_eq!(status, None, "the drain of {} has ended", self.node);
            let is_refusal = |line: &str| line.contains(&format!("\"{pod}\"")) && line.contains("disruption budget");
            if errors.lines().any(is_refusal) { Ok(()) } else { Err(errors) }
        });
    }

    #[track_caller]
    pub(crate) fn await_end(&mut self) {
        let last_error = |process: &Process| process.stderr().lines().last().unwrap_or_default().to_owned();
        let status = eventually(&format!("the drain of {}", self.node), || {
            self.process.status().ok_or_else(|| last_error(&self.process))
        });
        assert!(status.success(), "the drain of {} failed", self.node);
    }
}

impl Drop for Drain<'_> {
    fn drop(&mut self) {
        self.process.kill();
        if let Err(error) = kubectl(&format!("uncordon {}", self.node)).attempt("") {
            println!("cannot uncordon {}: {error}", self.node);
        }
    }
}

/// Nothing says goodbye: the node's pods just fall silent.
pub(crate) struct StoppedNode<'a>(&'a str);

impl<'a> StoppedNode<'a> {
    pub(crate) fn stop(node: &'a str) -> Self {
        on_node(&ENVIRONMENT.stop_node, node).run();
        Self(node)
    }
}

impl Drop for StoppedNode<'_> {
    fn drop(&mut self) {
        if let Err(error) = on_node(&ENVIRONMENT.start_node, self.0).attempt("") {
            println!("cannot start {}: {error}", self.0);
        }
    }
}

fn on_node(script: &str, node: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).env("NODE", node);
    command
}

/// Waits until the node's `Ready` condition has this status.
#[track_caller]
pub(crate) fn await_readiness(node: &str, status: &str) {
    eventually(&format!("Ready={status} of {node}"), || {
        let found = serde_json::from_str(&kubectl(&format!("get node/{node} --output=json")).attempt("")?).unwrap();
        let ready = condition(&found, "Ready");
        if ready["status"] == status { Ok(()) } else { Err(ready.to_string()) }
    });
}
