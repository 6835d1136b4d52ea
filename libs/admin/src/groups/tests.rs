use super::*;

/// It runs from 0 to 1,000.
fn partition(index: usize, lag: Option<i64>, owner: Option<&str>) -> GroupPartition {
    GroupPartition {
        topic: "t".into(),
        partition: index as i32,
        committed: Some(1000 - lag.unwrap_or(0)),
        start: lag.map(|_| 0),
        end: lag.map(|_| 1000),
        lag_records: lag,
        lag_seconds: lag.map(i64::unsigned_abs),
        owner: owner.map(Into::into),
    }
}

/// A stable group, from the lag and the owner of each partition. A dash is nobody.
fn group(lags: &[(i64, &str)]) -> Group {
    let each = lags.iter().enumerate();
    let partitions: Vec<_> =
        each.map(|(index, &(lag, owner))| partition(index, Some(lag), Some(owner).filter(|&it| it != "-"))).collect();
    let ids: std::collections::BTreeSet<_> = partitions.iter().filter_map(|it| it.owner.clone()).collect();
    let members = ids.into_iter().map(|id| Member {
        lag: Lag::over(partitions.iter().filter(|it| it.owner.as_ref() == Some(&id))),
        client_id: id.clone(),
        id,
        instance_id: None,
        host: "10.0.0.1".into(),
        assignment: Vec::new(),
    });
    Group {
        name: "g".into(),
        state: GroupState::Stable,
        protocol: GroupProtocol::Classic,
        protocol_type: "consumer".into(),
        assignor: None,
        coordinator: 1,
        lag: Lag::over(&partitions),
        members: members.collect(),
        partitions,
    }
}

#[track_caller]
fn assert_why(group: &Group, opening: &str) {
    let why = group.why_behind().unwrap_or_default();
    assert!(why.starts_with(opening), "{why:?}");
}

#[test]
fn a_total_with_unknown_parts_is_a_lower_bound_and_never_zero() {
    let total = |lags: &[Option<i64>]| {
        let Lag { records, seconds, partial } =
            Lag::over(&lags.iter().map(|&lag| partition(0, lag, None)).collect::<Vec<_>>());
        (records, seconds, partial)
    };
    assert_eq!(total(&[Some(2), Some(3)]), (Some(5), Some(3), false));
    assert_eq!(total(&[Some(0), Some(0)]), (Some(0), Some(0), false));
    assert_eq!(total(&[Some(2), None]), (Some(2), Some(2), true));
    assert_eq!(total(&[Some(0), None]), (None, None, true));
    assert_eq!(total(&[]), (None, None, false));
}

#[test]
fn the_cause_that_stands_out_is_named() {
    assert_why(&group(&[(5, "-"), (5, "-")]), "It has no members.");
    assert_why(&Group { state: GroupState::Reconciling, ..group(&[(90, "a"), (10, "b")]) }, "It is rebalancing");
    assert_why(&group(&[(20, "a"), (30, "-"), (50, "-")]), "80% of the lag is where no member reads, as in t:2.");
    assert_why(&group(&[(10, "a"), (90, "b")]), "Partition t:1 holds 90% of the lag.");
    assert_why(&group(&[(45, "a"), (10, "b"), (45, "a")]), r#"The member "a" at 10.0.0.1 holds 90% of the lag."#);
    assert_why(&group(&[(1001, "-")]), "Its commit in t:0 is -1, before the start at 0");
    assert_why(&group(&[(-1, "a")]), "Its commit in t:0 is 1001, past the end at 1000.");
}

#[test]
fn no_cause_is_made_up() {
    for lags in [&[(0, "-")][..], &[(60, "a"), (40, "b")], &[(100, "a")], &[(50, "a"), (50, "a")]] {
        assert_eq!(group(lags).why_behind(), None, "{lags:?}");
    }
}

#[test]
fn lag_that_is_unknown_is_said_to_be() {
    let mut group = group(&[(0, "a")]);
    group.partitions[0].committed = None;
    assert_why(&group, "It has no commit in t:0");
    group.partitions.push(partition(1, None, Some("a")));
    assert_why(&group, "The leader of t:1 does not answer");
}

#[test]
fn every_name_has_a_segment_of_its_own() {
    for name in ["", ".", "..", "...", "....", "...a", "a/../b"] {
        let segment = group_segment(name);
        assert!(!matches!(&*segment, "" | "." | ".."));
        assert_eq!(group_name(&segment), name);
    }
}
