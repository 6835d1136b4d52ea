//! Defragmenting, and a database at its quota.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::super::space::quota;
use super::model::Model;
use super::{NOTHING, bookie};
use crate::control::Reason;
use crate::resources::Volume;
use crate::workload::fixture::assert_says;

/// Sizes are in hundredths of the quota. The leader is the member in the middle.
fn using(size: u64, in_use: u64) -> Model {
    let (mut model, percent) = (Model::running(3), quota(&bookie(3)) / 100);
    model.leader = 1;
    model.live_bytes = in_use * percent;
    for volume in model.volumes.values_mut() {
        (volume.bytes, volume.bytes_in_use) = (size * percent, in_use * percent);
    }
    model
}

fn full(live: u64) -> Model {
    let mut model = using(100, 100);
    model.live_bytes = quota(&bookie(3)) / 100 * live;
    model.space_alarms = vec![model.members[&0].id, model.members[&2].id];
    model
}

fn defragmentation() -> Vec<String> {
    [0, 2, 1].map(|ordinal| format!("defragment main-etcd-{ordinal}")).into()
}

#[test]
fn the_quota_is_a_quarter_of_the_volume_up_to_what_etcd_recommends() {
    for (size, expected) in [("1Gi", 256 << 20), ("8Gi", 2 << 30), ("1Ti", 8 << 30)] {
        let mut bookie = bookie(3);
        bookie.spec.etcd.storage = Some(Volume { size: Quantity(size.into()), storage_class_name: None });
        assert_eq!(quota(&bookie), expected);
    }
    assert!(Model::running(1).observed.etcd.has_argument("main-etcd-0", "--quota-backend-bytes=2147483648"));
}

#[test]
fn members_are_defragmented_when_it_is_worth_it_and_the_leader_last() {
    for (size, in_use, is_worth_it) in [(4, 0, false), (20, 5, true), (60, 40, false), (85, 75, true), (85, 83, false)]
    {
        let expected = if is_worth_it { defragmentation() } else { Vec::new() };
        assert_eq!(using(size, in_use).settle(&bookie(3)), expected, "{in_use} of {size}");
    }
}

#[test]
fn none_is_defragmented_while_another_is_unwell_or_a_bookie_restarts() {
    let faults: [fn(&mut Model); 3] = [
        |it| it.lose_node(2),
        |it| it.behind.extend([2]),
        |it| it.observed.bookies.edit_pod("main-bookie-0").status = None,
    ];
    for fault in faults {
        let mut model = using(50, 5);
        fault(&mut model);
        assert_eq!(model.settle(&bookie(3)), NOTHING);
    }
}

#[test]
fn an_alarm_is_cleared_once_every_member_has_room() {
    let mut model = full(10);
    let clearing = vec!["clear etcd's NOSPACE alarm".into(); 2];
    assert_eq!(model.settle(&bookie(3)), [vec!["compact etcd's history".into()], defragmentation(), clearing].concat());
    model.assert_whole(&bookie(3));
}

#[test]
fn without_room_the_alarm_stays_and_the_status_gives_the_size_to_set() {
    let mut model = full(97);
    assert!(model.settle(&bookie(3)).iter().all(|done| done == "compact etcd's history"));
    assert_says(&model.plan(&bookie(3)).verdict.stalled, Reason::DiskFull, "Raise spec.etcd.storage.size to 16Gi");
    assert_says(&using(85, 83).plan(&bookie(3)).verdict.degraded, Reason::DiskFull, "close to etcd's quota");

    let mut larger = bookie(3);
    larger.spec.etcd.storage = Some(Volume { size: Quantity("16Gi".into()), storage_class_name: None });
    model.settle(&larger);
    assert!(model.space_alarms.is_empty());
    assert!(model.observed.etcd.has_argument("main-etcd-0", "--quota-backend-bytes=4294967296"));
}
