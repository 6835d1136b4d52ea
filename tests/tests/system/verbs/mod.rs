//! The client verbs, run as a person runs them, against real servers.

mod draining;
mod force_close;
mod inspecting;
mod showing;

use daybook_tests::{Process, Server, daybook, eventually};
use serde_json::Value;

#[derive(Debug)]
struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Run {
    /// The words may be on either stream.
    #[track_caller]
    fn assert(&self, code: i32, phrases: &[&str]) {
        let has = |phrase: &&str| self.stdout.contains(phrase) || self.stderr.contains(phrase);
        assert!(self.code == code && phrases.iter().all(has), "expected {code} and {phrases:?}: {self:#?}");
    }
}

/// It has no terminal.
fn run(server: &Server, line: &str) -> Run {
    let url = format!("http://{}", server.announced("http"));
    let mut process = Process::spawn(daybook().env("DAYBOOK_SERVER", url).args(line.split(' ')));
    Run { code: process.wait().code().unwrap(), stdout: process.stdout(), stderr: process.stderr() }
}

#[track_caller]
fn json(server: &Server, line: &str) -> Value {
    let run = run(server, &format!("{line} -o json"));
    run.assert(0, &[]);
    serde_json::from_str(&run.stdout).unwrap()
}

/// It polls the route, which costs far less than a process each time.
#[track_caller]
fn await_answer(server: &Server, route: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    eventually(&format!("an answer from {route}"), || {
        let answer: Value = serde_json::from_str(&server.http_get(&format!("/api/v1/{route}")).1).unwrap();
        if wanted(&answer) { Ok(answer) } else { Err(answer.to_string()) }
    })
}

fn id_of(bookie: &Server) -> String {
    bookie.announced("id").into()
}
