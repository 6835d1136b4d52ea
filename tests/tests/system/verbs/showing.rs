//! The verbs that change nothing, and what all of them refuse.

use daybook_tests::{Cluster, Server};

use super::{await_answer, id_of, json, run};
use crate::http::{ask, send, tell};

#[test]
fn a_standalone_server_is_shown_and_bad_usage_is_refused() {
    let mut server = Server::standalone(&["--topic=t:3", "--zone=a\u{1b}[2Jb"]);
    run(&server, "status").assert(0, &["1 broker, 1 bookie (1 writable), 1 topic, 3 partitions", "All is well."]);
    assert_eq!(json(&server, "status")["partitions"]["total"], 3);
    for verb in ["cluster nodes", "cluster config"] {
        let shown = run(&server, verb);
        shown.assert(0, &[r"a\u{1b}[2Jb"]);
        assert!(!shown.stdout.contains('\u{1b}'));
    }
    assert_eq!(json(&server, "cluster config"), ask(&server, "GET /config").of(200));
    run(&server, "cluster force-close t:2").assert(0, &["t:2 needs no force"]);

    let id = json(&server, "cluster nodes")["bookies"][0]["id"].as_str().unwrap().to_owned();
    for (line, code, words) in [
        (format!("cluster drain {id}").as_str(), 1, "standalone"),
        (&format!("cluster retire {id} --yes"), 1, "standalone"),
        ("cluster force-close t:3 --yes", 1, "its last is 2"),
        ("cluster force-close u/v:0 --yes", 1, "does not exist"),
        ("cluster force-close t", 2, "such as orders:0"),
        ("cluster drain main-bookie-0", 2, "16 hexadecimal digits"),
        ("status --server ftp://127.0.0.1:1", 2, "expected http://HOST:PORT"),
        ("status -o yaml", 2, "text, json"),
    ] {
        run(&server, line).assert(code, &[words]);
    }
    let drain = format!("POST /bookies/{id}/drain");
    tell(&server, &drain, serde_json::json!({"cancle": true})).assert_refused(400, "BadRequest", "cancle");
    send(&server, &drain, "", r#"{"cancel": true}"#).assert_refused(415, "NotJson", "");
    ask(&server, "GET /bookies/zz").assert_refused(400, "BadRequest", "");
    ask(&server, "GET /bookies/00000000000000ab").assert_refused(404, "UnknownBookie", "");

    server.pause();
    run(&server, "status").assert(1, &["no answer from", "--server"]);
}

#[test]
#[ignore = "needs etcd"]
fn the_status_names_a_full_disk_and_a_bookie_that_is_away() {
    let mut cluster = Cluster::start(1, 0, &[]);
    let full = id_of(cluster.add_bookie(&["--set=diskUsageThreshold=0.0002", "--set=diskUsageWarnThreshold=0.0001"]));
    cluster.add_broker(&[]);
    cluster.bookies[0].kill();
    let (broker, away) = (&cluster.brokers[0], id_of(&cluster.bookies[0]));
    await_answer(broker, "status", |status| status["bookies"]["troubled"] == 2);

    let (is_full, is_away) =
        (format!("Bookie {full} at {} is full", cluster.bookies[1].address()), format!("retire {away}"));
    run(broker, "status").assert(0, &["2 bookies (0 writable)", &is_full, "daybook-data/ledgers is at", &is_away]);
    run(broker, "cluster nodes").assert(0, &["read-only", "away"]);
    let own = ask(&cluster.bookies[1], "GET /status").of(200);
    assert_eq!((&own["writable"], &own["disks"][0]["state"]), (&false.into(), &"Full".into()));
    run(&cluster.bookies[1], "status").assert(1, &["address of a running broker"]);
}
