//! A standalone server whose journal is damaged, from the inspection to the return of its records.

use std::fs;

use daybook_tests::Server;

use super::{await_answer, json, run};

#[test]
fn inspect_names_a_damaged_journal_whose_records_a_forced_close_then_keeps() {
    let mut server = Server::standalone(&["--topic", "t"]);
    server.client().produce("t", 0, &["a", "b"]);
    let inspect = format!("inspect {}", server.data_dir().display());
    run(&server, &inspect).assert(1, &["stop the bookie first"]);

    server.kill();
    run(&server, &inspect).assert(0, &["No damage was found."]);
    let bookie = &json(&server, &inspect)["bookies"][0];
    assert!(bookie["whole"] == true && bookie["ledgers"][0]["entries"].as_u64() > Some(1), "{bookie}");

    let checkpoint = server.data_dir().join(format!("journal/{}/checkpoint", bookie["id"].as_str().unwrap()));
    fs::write(&checkpoint, "rot").unwrap();
    run(&server, &inspect).assert(1, &["checkpoint does not match its checksum", "will take a new id"]);

    server.restart();
    await_answer(&server, "status", |status| status["partitions"]["unavailable"] == 1);
    daybook_tests::eventually("the old files to be carried over", || {
        let log = server.log();
        if log.contains("has carried over") { Ok(()) } else { Err(log) }
    });
    run(&server, "cluster force-close t:0 --yes").assert(0, &["t:0 was closed by force"]);
    assert_eq!(server.client().produce("t", 0, &["c"]), 2);
    assert_eq!(server.client().values("t", 0), ["a", "b", "c"]);
}
