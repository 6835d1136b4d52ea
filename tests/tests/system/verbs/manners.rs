//! How the program behaves towards a shell, a pipe and a terminal, whatever the verb.

use std::io::Write;
use std::process::Command;

use daybook_tests::{Process, Server, binary, daybook, wait_until};

use super::{Run, run};

#[test]
fn a_slip_gets_a_suggestion_and_exit_code_2() {
    for (line, meant) in [
        ("topci list", "'topic'"),
        ("topic descibe t", "'describe'"),
        ("topic create t --partitons 3", "'--partitions'"),
        ("topic create t --set retention.mss=1d", "retention.ms"),
        ("topic alter t --unset retension.ms", "retention.ms"),
        ("standalone --ephemerel", "'--ephemeral'"),
    ] {
        // Each is refused before any call, and none could be made to this server.
        Run::of(daybook().env("DAYBOOK_SERVER", "no://server").args(line.split(' '))).assert(2, &[meant]);
    }
}

#[test]
fn a_closed_pipe_ends_a_verb_quietly_and_a_servers_variables_mean_nothing_to_it() {
    let server = Server::standalone(&[]);
    for line in ["status", "topic create t -o json", "topic list", "completions bash", "--help"] {
        let (mut command, (reader, writer)) = (daybook(), std::io::pipe().unwrap());
        drop(reader);
        command.env("DAYBOOK_SERVER", format!("http://{}", server.announced("http")));
        command.envs([("DAYBOOK_SET", "num.partitions=2"), ("DAYBOOK_PARTITIONS", "7"), ("DAYBOOK_OUTPUT", "yaml")]);
        let output = command.args(line.split(' ')).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
    }
    assert_eq!(super::json(&server, "topic describe t")["topic"]["partitions"], 1);
}

/// Runs `line` on a terminal of its own. Once it asks, `meanwhile` runs, and then `reply` is typed.
pub(super) fn on_a_terminal(server: &Server, line: &str, reply: &str, meanwhile: impl FnOnce()) -> Run {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let mut script = Command::new("script");
    script.env_clear().env("TERM", "xterm").env("PROGRAM", binary());
    script.env("DAYBOOK_SERVER", format!("http://{}", server.announced("http")));
    script.args(["--quiet", "--return", "--command", &format!("\"$PROGRAM\" {line}"), "/dev/null"]);
    let process = Process::spawn_reading(&mut script, reader);
    if !reply.is_empty() {
        wait_until("the question", || process.stdout().contains("[y/N]"));
        meanwhile();
        writer.write_all(reply.as_bytes()).unwrap();
    }
    Run::finish(process)
}

#[test]
#[ignore = "needs script, of util-linux"]
fn a_terminal_is_shown_progress_and_its_yes_covers_only_what_it_was_shown() {
    let mut server = Server::standalone(&["--topic=t"]);
    server.client().produce("t", 0, &["a"]);
    on_a_terminal(&server, "topic delete t", "\n", || ()).assert(1, &["nothing was changed"]);

    let write = || _ = server.client().produce("t", 0, &["never shown"]);
    on_a_terminal(&server, "topic trim t --before end", "y\n", write).assert(0, &["Deleted 1 offset of"]);
    let replace =
        || ["topic delete t --yes", "topic create t"].into_iter().for_each(|it| run(&server, it).assert(0, &[]));
    on_a_terminal(&server, "topic delete t", "y\n", replace).assert(1, &["created again"]);

    server.kill();
    let inspect = format!("inspect {}", server.data_dir().display());
    on_a_terminal(&server, &inspect, "", || ()).assert(0, &["Verifying files [", "No damage"]);
    assert_eq!(run(&server, &inspect).stderr, "");
}
