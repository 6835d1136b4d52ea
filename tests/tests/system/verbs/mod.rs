//! The client verbs, run as a person runs them, against real servers.

mod completions;
mod draining;
mod force_close;
mod groups;
mod inspecting;
mod manners;
mod records;
mod secured;
mod showing;
mod topics;
mod users;
mod whole_cluster;

use std::process::Command;

use daybook_tests::{Process, Server, daybook, eventually};
use serde_json::Value;

use crate::http::id_of;

#[derive(Debug)]
struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Run {
    /// It has no terminal.
    fn of(command: &mut Command) -> Self {
        Self::finish(Process::spawn(command))
    }

    fn finish(mut process: Process) -> Self {
        Self { code: process.wait().code().unwrap(), stdout: process.stdout(), stderr: process.stderr() }
    }

    #[track_caller]
    fn json(&self) -> Value {
        self.assert(0, &[]);
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The words may be on either stream.
    #[track_caller]
    fn assert(&self, code: i32, phrases: &[&str]) {
        let has = |phrase: &&str| self.stdout.contains(phrase) || self.stderr.contains(phrase);
        assert!(self.code == code && phrases.iter().all(has), "expected {code} and {phrases:?}: {self:#?}");
    }
}

fn run(server: &Server, line: &str) -> Run {
    let url = format!("http://{}", server.announced("http"));
    Run::of(daybook().env("DAYBOOK_SERVER", url).args(line.split(' ')))
}

#[track_caller]
fn json(server: &Server, line: &str) -> Value {
    run(server, &format!("{line} -o json")).json()
}

/// It polls the route, which costs far less than a process each time.
#[track_caller]
fn await_answer(server: &Server, route: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    eventually(&format!("an answer from {route}"), || {
        let answer: Value = serde_json::from_str(&server.http_get(&format!("/api/v1/{route}")).1).unwrap();
        if wanted(&answer) { Ok(answer) } else { Err(answer.to_string()) }
    })
}
