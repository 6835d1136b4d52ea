//! What a real etcd makes of the charter's flags.

use daybook_etcd::Maintenance;
use daybook_test_etcd::EtcdCluster;

use super::super::charter::{Admission, Charter, FLAGS, TURNED_AWAY};

/// The most of a log that Kubernetes keeps as the reason for an exit.
const KEPT_BYTES: usize = 2048;

fn start(cluster: &mut EtcdCluster, member: usize, admission: Admission) {
    let charter = Charter { token: "token".into(), admission, ..Charter::default() };
    let values = charter.flag_values(|ordinal| (format!("member-{ordinal}"), cluster.peer_url(ordinal as usize)));
    let flags = FLAGS.iter().zip(values).map(|(flag, value)| format!("--{flag}={value}"));
    cluster.restart_with(member, &Vec::from_iter(flags.chain(["--logger=zap".into()])));
}

#[track_caller]
fn assert_turned_away(cluster: &mut EtcdCluster, member: usize, admission: Admission) {
    start(cluster, member, admission);
    let log = cluster.await_exit(member);
    assert!(log[log.floor_char_boundary(log.len().saturating_sub(KEPT_BYTES))..].contains(TURNED_AWAY), "{log}");
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn an_empty_member_exits_unless_it_is_the_one_admitted_and_one_with_data_starts_regardless() {
    let mut cluster = EtcdCluster::start(1);
    let second = cluster.reserve();
    let joiner = || Admission::Joiner { ordinal: 1, members: [0, 1].into() };
    let first = Maintenance::new(&cluster.urls()[0], None).unwrap();
    first.add_learner(&cluster.peer_url(second)).await.unwrap();
    assert_turned_away(&mut cluster, second, Admission::Nobody);

    start(&mut cluster, second, joiner());
    cluster.await_healthy();
    assert!(first.members().await.unwrap().iter().all(|member| member.has_started));
    start(&mut cluster, 0, Admission::Nobody);
    start(&mut cluster, second, Admission::Nobody);
    cluster.await_healthy();

    cluster.wipe(second);
    assert_turned_away(&mut cluster, second, Admission::Nobody);
    cluster.wipe(0);
    assert_turned_away(&mut cluster, 0, Admission::Nobody);
    assert_turned_away(&mut cluster, 0, joiner());
}
