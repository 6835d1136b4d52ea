//! Each way in which a start can fail gets a message with the next step, and the right exit code.

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;

use daybook_tests::{Cluster, Process, Server, daybook};
use rustix::net::{AddressFamily, SocketType};

const USAGE: i32 = 2;
const FAILED: i32 = 1;

/// Runs the program in `folder`, and expects it to give up with this code and all these words.
#[track_caller]
fn assert_refused(folder: &Path, arguments: &[&str], code: i32, words: &[&str]) {
    let mut command = daybook();
    command.current_dir(folder).env("DAYBOOK_LISTEN", "127.0.0.1:0").env("DAYBOOK_HTTP", "127.0.0.1:0");
    let mut process = Process::spawn(command.args(arguments));
    assert_eq!(process.wait().code(), Some(code));
    assert_eq!(process.stdout(), "", "it is never ready");
    for word in words {
        assert!(process.stderr().contains(word), "{word:?} is missing");
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn bad_settings_and_flags_are_refused_before_anything_is_created() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("f"), "# ours\nnum.partitons=3\nlog.retention.ms=soon\n").unwrap();
    let both_mistakes = ["f:2", "Did you mean num.partitions?", "f:3", "a time such as 30s or 7d"];
    let etcd = "--metadata=http://127.0.0.1:0";
    for (arguments, words) in [
        (&["standalone", "--config=f"][..], &both_mistakes[..]),
        (&["standalone", "--config=missing"], &["missing: No such file", "--config"]),
        (&["standalone", "--set", "ssl.keystore.password=x"], &["PEM files with no password"]),
        (&["standalone", "--set", "log.cleanup.policy=archive"], &["any of compact, delete"]),
        (&["standalone", "--set", "log.dirs=a,b"], &["set ledgerDirectories"]),
        (&["standalone", "--set", "nonsense"], &["KEY=VALUE"]),
        (&["standalone", "--listen=9092"], &["--listen", "such as 127.0.0.1:9092"]),
        (&["standalone", "--http=host:http"], &["--http", "not a port"]),
        (&["standalone", "--ephemeral", "--data-dir=d"], &["Drop one"]),
        (&["standalone", "--topic=orders:0"], &["from 1 up"]),
        (&["standalone", "--topic=a b"], &["--topic \"a b\"", "only ASCII letters"]),
        (&["standalone", "--topic=orders:10001"], &["at most 10000"]),
        (&["standalone", "--https=127.0.0.1:0"], &["--https has no certificate"]),
        (&["broker"], &["--metadata"]),
        (&["broker", "--metadata=127.0.0.1:0"], &["--metadata http://"]),
        (&["broker", etcd, "--id=one"], &["--id", "whole number"]),
        (&["bookie", etcd, "--data-dir=d", "--set", "diskUsageThreshold=0.8"], &["Set both"]),
        (&["bookie", etcd, "--data-dir=d", "--advertise=0.0.0.0:1"], &["Give a host that they can reach"]),
    ] {
        assert_refused(folder.path(), arguments, USAGE, words);
        assert_eq!(names_in(folder.path()), ["f"], "{arguments:?}");
    }
}

#[test]
fn a_topic_that_cannot_be_created_fails_the_start() {
    let folder = tempfile::tempdir().unwrap();
    assert_refused(folder.path(), &["standalone", "--topic=a.b,a_b"], USAGE, &["--topic \"a_b\"", "collides"]);
}

#[test]
fn a_port_in_use_is_refused_with_the_flag_that_moves_it() {
    let (folder, taken) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap().to_string();
    for flag in ["--listen", "--http"] {
        assert_refused(folder.path(), &["standalone", flag, &address], FAILED, &[&address, "in use", flag]);
    }
}

#[test]
#[ignore = "needs etcd"]
fn so_is_the_port_of_a_bookie_or_of_a_peer() {
    let (cluster, folder) = (Cluster::start(0, 0, &[]), tempfile::tempdir().unwrap());
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, etcd) = (taken.local_addr().unwrap().to_string(), &cluster.etcd.urls()[0]);
    let bookie = ["bookie", "--metadata", etcd, "--data-dir=d", "--listen", &address];
    assert_refused(folder.path(), &bookie, FAILED, &[&address, "in use", "--listen"]);
    let broker = ["broker", "--metadata", etcd, "--peer-listen", &address];
    assert_refused(folder.path(), &broker, FAILED, &[&address, "in use", "--peer-listen"]);
}

#[test]
fn an_etcd_that_cannot_be_reached_is_named() {
    // Bound and not listening: it refuses connections, and no other test can be given the port.
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    rustix::net::bind(&socket, &SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let address = SocketAddr::try_from(rustix::net::getsockname(&socket).unwrap()).unwrap();
    let (folder, url) = (tempfile::tempdir().unwrap(), format!("http://{address}"));
    let words = [&url, "check that it is running", "--metadata"];
    std::thread::scope(|scope| {
        scope.spawn(|| assert_refused(folder.path(), &["broker", "--metadata", &url], FAILED, &words));
        assert_refused(folder.path(), &["bookie", "--metadata", &url, "--data-dir=d"], FAILED, &words);
    });
    assert_refused(folder.path(), &["health", "--server", &url], FAILED, &[&url, "Give --server"]);
}

#[test]
fn a_data_directory_in_use_is_refused_and_its_server_goes_on() {
    let server = Server::standalone(&["--topic=orders"]);
    assert_refused(&server.data_dir(), &["standalone", "--data-dir=."], FAILED, &["locked", "stop that process"]);
    assert_eq!(server.client().produce("orders", 0, &["one"]), 0);
}

#[test]
fn a_directory_with_anothers_files_is_refused_and_left_alone() {
    for name in ["journal", "ledgers", "index"] {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join(name)).unwrap();
        fs::write(folder.path().join(name).join("x.txt"), "").unwrap();
        assert_refused(folder.path(), &["standalone", "--data-dir=."], FAILED, &[name, "another directory"]);
        assert_eq!(names_in(folder.path()), [name]);
    }
}

#[test]
fn kafkas_data_directory_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("meta.properties"), "version=1\nnode.id=1\n").unwrap();
    let words = ["Apache Kafka's data", "Give --data-dir another directory"];
    assert_refused(folder.path(), &["standalone", "--set", "log.dirs=."], FAILED, &words);
    assert_eq!(names_in(folder.path()), ["meta.properties"]);
}

#[test]
#[ignore = "needs etcd"]
fn a_bookies_directory_serves_only_its_own_cluster_and_one_process() {
    let mut cluster = Cluster::start(1, 0, &[]);
    let (folder, etcd) = (cluster.bookies[0].data_dir(), &cluster.etcd.urls()[0]);
    let before = names_in(&folder);
    let bookie = ["bookie", "--metadata", etcd, "--data-dir=."];
    assert_refused(&folder, &bookie, FAILED, &["in use", "stop that process"]);

    assert!(cluster.bookies[0].terminate().success());
    let elsewhere = [&bookie[..], &["--metadata-prefix=/another"]].concat();
    assert_refused(&folder, &elsewhere, FAILED, &["belongs to cluster", "check the metadata address and prefix"]);
    assert_refused(&folder, &["standalone", "--data-dir=."], FAILED, &["run `daybook bookie` on it"]);
    assert_eq!(names_in(&folder), before);
    cluster.bookies[0].restart();
}

/// The same file in format 2. Every release writes eight bytes of kind, then the format, and a checksum last.
fn newer(file: &[u8]) -> Vec<u8> {
    let covered = [&file[..8], &2u32.to_le_bytes(), &file[12..file.len() - 4]].concat();
    [&covered[..], &daybook_ledger::checksum(&covered).to_le_bytes()].concat()
}

#[test]
fn a_data_directory_from_a_newer_release_is_refused_and_left_alone() {
    let mut server = Server::standalone(&["--topic=orders"]);
    server.client().produce("orders", 0, &["kept"]);
    assert!(server.terminate().success());

    let identity = server.data_dir().join("journal/identity");
    let ours = fs::read(&identity).unwrap();
    fs::write(&identity, newer(&ours)).unwrap();
    let words = ["has format 2", "run the release that wrote it"];
    assert_refused(&server.data_dir(), &["standalone", "--data-dir=."], FAILED, &words);

    fs::write(&identity, ours).unwrap();
    server.restart();
    assert_eq!(server.client().values("orders", 0), ["kept"]);
}
