//! What a person sees.

use daybook_tests::Server;

use crate::verbs::manners::on_a_terminal;

#[test]
#[ignore = "needs script, of util-linux"]
fn a_terminal_is_shown_whole_records_that_cannot_steer_it() {
    let server = Server::standalone(&["--topic=t"]);
    let shown = |line| on_a_terminal(&server, line, "", || {});
    shown("consume t").assert(0, &["no records in that range"]);
    server.client().produce("t", 0, &["a\u{1b}[2J\u{9b}b"]);
    for (line, words) in [("consume t", r"a\u{1b}[2J\u{9b}b"), ("consume t -o json", r#""offset":0"#)] {
        let run = shown(line);
        run.assert(0, &[words]);
        assert!(!run.stdout.contains(['\u{1b}', '\u{9b}']), "{run:?}");
    }
    shown("consume t --grep c").assert(0, &["No match in 1 record."]);

    // More matches than a page holds, so that the search has a middle.
    server.client().produce("t", 0, &["c"; 10_001]);
    shown("consume t --grep c").assert(0, &["Searching", "partition 0  offset 10001"]);
}
