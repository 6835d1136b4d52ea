//! The data in `tests/stored`, which earlier builds wrote and every later one must open.
//!
//! A set is never made again, since that would hide the very change that it is kept to find. A new format adds a set.

mod contents;
mod recipe;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use daybook_test_etcd::EtcdCluster;
use daybook_tests::{AUTHORIZER, Authority, Cluster, Process, Server, daybook, repository, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

const STANDALONE: &str = "standalone.tar.gz";
const BOOKIE: &str = "bookie.tar.gz";
const BACKUP: &str = "metadata.backup";

/// Each set's folder, and the CRC32C of those three files, one after the other.
const SETS: [(&str, u32); 1] = [("1", 678_060_054)];

/// A backup holds its bookie's address, and a restore calls there. So that is one which no other test listens on.
const BOOKIE_ADDRESS: &str = "127.68.66.1:13181";

/// No member's session ends while a test runs, and nothing expires, however old it is by now.
const TIMELESS: [&str; 4] = [
    "--set=group.consumer.session.timeout.ms=1d",
    "--set=group.consumer.max.session.timeout.ms=1d",
    "--set=log.retention.check.interval.ms=1d",
    "--set=offsets.retention.check.interval.ms=1d",
];

fn sets() -> impl Iterator<Item = PathBuf> {
    SETS.iter().map(|(name, _)| repository().join("tests/stored").join(name))
}

/// Keeps [`BOOKIE_ADDRESS`] from other tests, those of another checkout too, until it is dropped.
fn reserve_the_address() -> File {
    let lock = File::create(std::env::temp_dir().join("daybook-stored.lock")).unwrap();
    lock.lock().unwrap();
    lock
}

#[track_caller]
fn succeed(mut process: Process) -> String {
    assert!(process.wait().success(), "{}", process.stdout());
    process.stdout()
}

fn data_dir_flag(folder: &TempDir) -> String {
    format!("--data-dir={}", folder.path().display())
}

fn metadata(cluster: &Cluster, verb: &str, file: &Path, flags: &[&str]) -> Process {
    let etcd = cluster.etcd.urls().join(",");
    Process::spawn(daybook().args(["metadata", verb]).arg(file).args(["--metadata", &etcd]).args(flags))
}

/// A copy of a data directory, in which `daybook inspect` has found no damage.
fn unpack(archive: &Path) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    succeed(Process::spawn(Command::new("tar").arg("-xzf").arg(archive).arg("-C").arg(copy.path())));
    succeed(Process::spawn(daybook().arg("inspect").arg(copy.path())));
    for (directory, extension) in [("journal", "journal"), ("ledgers", "log"), ("index", "index")] {
        assert!(!files(&copy.path().join(directory), extension).is_empty(), "no {extension} file is stored");
    }
    copy
}

/// Those of one kind in a bookie's directory.
fn files(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let children = |path: &Path| path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let files = children(directory).flat_map(|folder| Vec::from_iter(children(&folder)));
    files.filter(|file| file.extension().is_some_and(|found| found == extension)).collect()
}

fn open_standalone(set: &Path) {
    let copy = unpack(&set.join(STANDALONE));
    let data_dir = data_dir_flag(&copy);
    let server = Server::standalone(&[&TIMELESS[..], &[&data_dir]].concat());
    contents::check(&server);
    drop(server);

    let authority = Authority::new("stored");
    let identity = authority.issue("broker");
    contents::check_login(&Server::standalone(&[
        &data_dir,
        "--set=listeners=SASL_PLAINTEXT://127.0.0.1:0",
        "--set=sasl.enabled.mechanisms=PLAIN",
        "--https=127.0.0.1:0",
        &format!("--set=authorizer.class.name={AUTHORIZER}"),
        &format!("--set=https.tls.cert={}", identity.cert.display()),
        &format!("--set=https.tls.key={}", identity.key.display()),
    ]));
}

fn open_cluster(set: &Path) {
    let (_reserved, copy) = (reserve_the_address(), unpack(&set.join(BOOKIE)));
    let mut cluster = Cluster::on(EtcdCluster::start(1));
    let restore = metadata(&cluster, "restore", &set.join(BACKUP), &["--yes", "--output=json"]);
    wait_until("the backup to be loaded", || restore.stderr().contains("Waiting for bookie"));
    let id = cluster.add_bookie(&[&data_dir_flag(&copy), "--listen", BOOKIE_ADDRESS]).announced("id").to_owned();
    assert!(restore.stderr().contains(&id), "the bookie has taken a new id");

    let done: Value = serde_json::from_str(&succeed(restore)).unwrap();
    // That topic is known only from the first note of its ledger.
    assert_eq!([&done["topicsBroughtBack"], &done["losses"]], [&json!(["late"]), &json!([])]);
    contents::check(cluster.add_broker(&TIMELESS));
}

#[test]
fn no_set_has_been_made_again() {
    for (set, (name, checksum)) in sets().zip(SETS) {
        let bytes = [STANDALONE, BOOKIE, BACKUP].map(|file| fs::read(set.join(file)).unwrap()).concat();
        assert_eq!(crc_fast::crc32_iscsi(&bytes), checksum, "set {name} has changed. Put it back, and add a new one");
    }
}

#[test]
#[ignore = "needs tar"]
fn every_stored_standalone_directory_opens_with_all_that_it_holds() {
    sets().for_each(|set| open_standalone(&set));
}

#[test]
#[ignore = "needs tar and etcd"]
fn every_stored_backup_and_its_bookie_are_restored_with_all_that_they_hold() {
    sets().for_each(|set| open_cluster(&set));
}

/// With `NEW_STORED_SET=NAME`, the set is kept under that name.
#[test]
#[ignore = "needs tar and etcd"]
fn the_recipe_makes_a_set_that_opens() {
    let scratch = tempfile::tempdir().unwrap();
    let kept = std::env::var_os("NEW_STORED_SET").map(|name| repository().join("tests/stored").join(name));
    let set = kept.unwrap_or_else(|| scratch.path().join("set"));
    fs::create_dir(&set).expect("a set is made once, under a new name");
    recipe::standalone(&set);
    recipe::cluster(&set);
    open_standalone(&set);
    open_cluster(&set);
}
