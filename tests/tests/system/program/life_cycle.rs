//! From the ready line, through the probes, to a clean stop.

use std::net::{TcpListener, TcpStream};

use daybook_tests::{Cluster, Process, Server, Signal, daybook, eventually, wait_until};
use daybook_wire::messages::MetadataRequest;

fn health(http: &str) -> (Option<i32>, String) {
    let mut process = Process::spawn(daybook().args(["health", "--server", &format!("http://{http}")]));
    (process.wait().code(), process.stderr())
}

fn assert_healthy(server: &Server) {
    assert_eq!(server.http_get("/livez"), (200, "ok\n".into()));
    assert_eq!(server.http_get("/readyz"), (200, "ok\n".into()));
}

#[test]
fn a_server_that_says_it_is_ready_is_healthy_and_has_its_topics() {
    let server = Server::standalone(&["--topic", "orders:3", "--topic", "clicks", "--set", "num.partitions=2"]);
    assert_healthy(&server);
    assert_eq!(health(server.announced("http")), (Some(0), String::new()));
    let topics = server.client().metadata(&["orders", "clicks"]).topics;
    assert_eq!(topics.iter().map(|topic| topic.partitions.len()).collect::<Vec<_>>(), [3, 2]);
}

#[test]
fn a_restarted_server_is_ready_only_once_its_partitions_have_leaders() {
    let mut server = Server::standalone(&["--topic", "orders:1000"]);
    server.restart();
    let every_topic = MetadataRequest::default().with_topics(None);
    let partitions = server.connect().call(&every_topic, 12).topics.remove(0).partitions;
    assert_eq!(partitions.iter().filter(|partition| partition.error_code == 0).count(), 1000);
}

#[test]
fn health_fails_while_a_server_is_still_starting() {
    // An etcd that accepts and never answers holds the start up.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let metadata = format!("http://{}", silent.local_addr().unwrap());
    let flags = ["--listen=127.0.0.1:0", "--http=127.0.0.1:0", "--log-level=debug", "--metadata", &metadata];
    let mut broker = Process::spawn(daybook().args(["broker", "--metadata-wait"]).args(flags));
    let logged_address = |log: &str| Some(log.split_once("serving probes address=")?.1.split_once('\n')?.0.to_owned());
    let http = eventually("the probes", || logged_address(&broker.stderr()).ok_or("not logged"));
    let (code, message) = health(&http);
    assert!(code == Some(1) && message.contains("is not ready"), "{code:?}: {message}");
    assert!(broker.terminate().success(), "a signal cuts the start short");
    assert_eq!(broker.stdout(), "");
}

#[test]
fn either_signal_stops_it_cleanly_and_keeps_the_data() {
    let mut server = Server::standalone(&["--topic", "orders"]);
    for signal in [Signal::TERM, Signal::INT] {
        server.client().produce("orders", 0, &["kept"]);
        let _idle_client = TcpStream::connect(server.address()).unwrap();
        server.process().signal(signal);
        assert_eq!(server.process().wait().code(), Some(0));
        assert_eq!(server.process().stdout().lines().count(), 1, "stdout has only the ready line");
        assert!(!server.log().contains("ERROR") && !server.log().contains("WARN"), "{}", server.log());
        server.restart();
    }
    assert_eq!(server.client().values("orders", 0), ["kept", "kept"]);
}

#[test]
fn an_ephemeral_server_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let entries = || folder.path().read_dir().unwrap().count();
    let mut command = daybook();
    // As in a container whose image sets the data directory.
    command.current_dir(&folder).env("TMPDIR", folder.path()).env("DAYBOOK_DATA_DIR", "data");
    command.args(["standalone", "--ephemeral", "--topic=orders", "--listen=127.0.0.1:0", "--http=127.0.0.1:0"]);
    let mut server = Process::spawn(&mut command);
    server.wait_for_line(|line| line.starts_with("daybook standalone ready: "));
    assert_eq!(entries(), 1);
    assert!(server.terminate().success());
    assert_eq!(entries(), 0);
}

#[test]
fn a_json_log_is_json_on_every_line() {
    let mut server = Server::standalone(&["--log-format", "json", "--set", "num.io.threads=8"]);
    assert!(server.terminate().success());
    let lines: Vec<serde_json::Value> = server.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines[0]["level"], "WARN");
    assert_eq!(lines.last().unwrap()["message"], "stopped");
}

#[test]
#[ignore = "needs etcd"]
fn losing_etcd_fails_no_probe_and_does_not_hold_up_a_stop() {
    let mut cluster = Cluster::start(1, 1, &["--set", "broker.session.timeout.ms=2s"]);
    let logged = cluster.brokers[0].log().len();
    cluster.etcd.kill(0);
    wait_until("the broker to notice", || cluster.brokers[0].log()[logged..].contains("WARN"));
    for server in cluster.brokers.iter_mut().chain(&mut cluster.bookies) {
        assert_healthy(server);
        assert_eq!(server.terminate().code(), Some(0));
    }
}
