//! The verbs that look after a secured cluster as a whole, in the order of its life.

use super::secured::Site;
use super::{Run, id_of};

#[test]
#[ignore = "needs etcd"]
fn a_secured_cluster_is_shown_shrunk_backed_up_and_restored() {
    // So that a quiet ledger is soon closed, when it should lie elsewhere.
    let mut site = Site::start(&["--set=replica.lag.time.max.ms=1s"]);
    site.client().create_topic("t", 3, 2, &[]);
    site.client().produce("t", 0, &["kept"]);
    show(&site);
    remove_a_bookie(&mut site);
    back_up_and_restore(&mut site);
}

fn show(site: &Site) {
    Run::of(site.command_in_a_pod().arg("status")).assert(0, &["3 brokers, 3 bookies", "1 topic, 3 partitions"]);
    Run::of(site.command_as_nobody().arg("status")).assert(1, &["Give --user"]);
    Run::of(site.command_as_nobody().arg("health")).assert(0, &[]);
    let nodes = site.json("cluster nodes");
    assert_eq!(["brokers", "bookies"].map(|kind| nodes[kind].as_array().unwrap().len()), [3, 3]);
    site.run("cluster config").assert(0, &["authorizer.class.name"]);
    for partition in 0..3 {
        site.run(&format!("cluster force-close t:{partition}")).assert(0, &["needs no force"]);
    }
}

fn remove_a_bookie(site: &mut Site) {
    let id = id_of(&site.cluster.bookies[0]);
    let (slip, meant) =
        (format!("{}{}", if id.starts_with('0') { 1 } else { 0 }, &id[1..]), format!("Did you mean {id}"));
    site.run(&format!("cluster retire {slip} --yes")).assert(1, &[&meant]);
    site.run(&format!("cluster drain {}", &id[..8])).assert(2, &[&meant]);
    site.add_user("ann", &[]);
    // A login counts for more than the pod's certificate, which may do anything.
    let file = site.file("ann", super::secured::PASSWORD);
    let as_ann = ["cluster", "drain", &id, "--user=ann", "--password-file", &file];
    Run::of(site.command_in_a_pod().args(as_ann)).assert(1, &["ann"]);
    assert_eq!(site.json(&format!("cluster drain {id} --cancel"))["service"], "Active");

    let drained = Run::of(site.command().env("DAYBOOK_CANCEL", "true").args(["cluster", "drain", &id]));
    drained.assert(0, &["is drained"]);
    assert!(!drained.stderr.contains(['\r', '\u{1b}']), "a bar was drawn with no terminal: {drained:?}");
    site.cluster.bookies[0].kill();
    site.run(&format!("cluster retire {id} --yes")).assert(0, &["It holds nothing", "is retired"]);
    site.run(&format!("inspect {}", site.cluster.bookies[0].data_dir().display())).assert(0, &["No damage"]);
}

fn back_up_and_restore(site: &mut Site) {
    let file = site.file("backup", "");
    let reach = format!("--metadata {} {}", site.cluster.etcd.urls()[0], site.tls_flags());
    let run = |line: &str| Run::of(daybook_tests::daybook().args(line.split(' ')));
    run(&format!("metadata backup {file} {reach}")).assert(0, &["Saved"]);
    run(&format!("metadata verify {file}")).assert(0, &["Verified"]);

    site.cluster.brokers.iter_mut().for_each(|broker| assert!(broker.terminate().success()));
    run(&format!("metadata restore {reach}")).assert(2, &["Bookies heard", "Add --yes"]);
    run(&format!("metadata restore --yes {reach}")).assert(0, &["is restored"]);
    site.cluster.brokers[0].restart();
    assert_eq!(site.client().values("t", 0), ["kept"]);
}
