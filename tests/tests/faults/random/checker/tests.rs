//! Each kind of violation is caught, and what only looks like one is not.

use super::Checker;
use super::Violation::{self, *};

/// Records 0 and 1 of producer 7, in partition 3, with checksums 100 and 101.
const SENT: &str = "sent 7 0 3 100; sent 7 1 3 101";
const ACKNOWLEDGED: &str = "acknowledged 7 0 0; acknowledged 7 1 1";
const READ: &str = "read 0 7 0 3 100 0; read 0 7 1 3 101 1";
const STORED: &str = "stored 7 0 3 100 0; stored 7 1 3 101 1";
/// Consumer 0 commits offset 5 of partition 3, then offset 9.
const COMMITTED: &str = "committing 0 3 5; committed 0; committing 0 3 9; committed 0";

/// Transaction 1 holds both records' first results, and sets key 5 to 0 and then to 1. Transaction 2 holds their second.
const PIPED: &str = "proposed 1 0 2 5 1; decided 1; seen 1; proposed 2 1 2";
const RESULTS: &str = "result 1 7 0; result 1 7 1; result 2 7 0; result 2 7 1";

fn replay(history: &[&str]) -> Result<Checker, Violation> {
    let mut checker = Checker::default();
    history.iter().flat_map(|lines| lines.split("; ")).try_for_each(|line| checker.check(line))?;
    Ok(checker)
}

fn check(history: &[&str]) -> Result<(), Violation> {
    replay(history)?.finish_records()
}

/// Of a run in which both records are stored.
fn check_pipeline(history: &[&str]) -> Result<(), Violation> {
    replay(&[&[SENT, READ, STORED], history].concat())?.finish()
}

macro_rules! assert_finds {
    ($violation:pat, $history:expr) => {
        let found = check(&$history);
        assert!(matches!(found, Err($violation)), "{found:?}");
    };
}

#[test]
fn a_sound_history_passes() {
    assert_eq!(check(&[SENT, "# a fault", ACKNOWLEDGED, READ, COMMITTED, "fetching 1; fetched 1 3 9", STORED]), Ok(()));
}

#[test]
fn a_record_that_was_not_acknowledged_may_be_stored_or_not() {
    assert_eq!(check(&[SENT]), Ok(()));
    assert_eq!(check(&[SENT, READ, STORED]), Ok(()));
}

#[test]
fn a_record_that_was_acknowledged_or_read_must_be_stored() {
    assert_finds!(Lost(_), [SENT, ACKNOWLEDGED, "read 0 7 0 3 100 0; stored 7 0 3 100 0"]);
    assert_finds!(Lost(_), [SENT, "acknowledged 7 0 -1"]);
    assert_finds!(Lost(_), [SENT, READ, "stored 7 0 3 100 0"]);
}

#[test]
fn a_record_that_gave_its_offset_to_another_is_lost() {
    assert_finds!(Lost(_), [SENT, "acknowledged 7 0 0; acknowledged 7 1 0; read 0 7 1 3 101 0; stored 7 1 3 101 0"]);
}

#[test]
fn a_record_is_stored_once() {
    assert_finds!(Doubled(_), [SENT, READ, STORED, "stored 7 1 3 101 2"]);
}

#[test]
fn order_holds_within_a_producer_and_not_between_two() {
    assert_finds!(Reordered { .. }, [SENT, "stored 7 1 3 101 0; stored 7 0 3 100 1"]);
    let other = ["sent 6 0 3 1; read 0 6 0 3 1 2", "stored 6 0 3 1 2"];
    assert_eq!(check(&[SENT, READ, other[0], STORED, other[1]]), Ok(()));
}

#[test]
fn a_record_must_have_been_sent_to_its_partition_with_its_content() {
    for record in ["7 2 3 100", "7 0 4 100", "7 0 3 999"] {
        assert_finds!(Phantom(_), [SENT, &format!("read 0 {record} 0")]);
        assert_finds!(Phantom(_), [SENT, &format!("stored {record} 0")]);
    }
}

#[test]
fn an_offset_never_changes() {
    assert_finds!(OffsetChanged { was: 1, now: 0, .. }, [SENT, ACKNOWLEDGED, "stored 7 1 3 101 0"]);
    assert_finds!(OffsetChanged { was: 1, now: 2, .. }, [SENT, READ, "acknowledged 7 1 2"]);
    assert_finds!(OffsetChanged { was: 1, now: 2, .. }, [SENT, READ, "read 1 7 1 3 101 2"]);
}

#[test]
fn offsets_have_no_gaps_and_a_consumer_goes_back_only_in_a_rebalance() {
    assert_finds!(Jump { offset: 2, expected: 1, .. }, [SENT, "stored 7 0 3 100 0; stored 7 1 3 101 2"]);
    assert_finds!(Jump { offset: 1, expected: 0, .. }, [SENT, "stored 7 1 3 101 1"]);
    assert_finds!(Jump { offset: 0, expected: 2, .. }, [SENT, READ, "rebalanced 1", READ]);
    assert_eq!(check(&[SENT, READ, "rebalanced 0", READ, STORED]), Ok(()));
}

#[test]
fn the_group_reads_every_record() {
    assert_finds!(Unread(_), [SENT, "read 0 7 1 3 101 1", STORED]);
}

#[test]
fn an_acknowledged_commit_is_not_lost() {
    assert_finds!(LostCommit { acknowledged: 9, found: 5, .. }, [COMMITTED, "fetching 1; fetched 1 3 5"]);
    assert_finds!(LostCommit { acknowledged: 9, found: -1001, .. }, [COMMITTED, "fetching 1; fetched 1 3 -1001"]);
    assert_finds!(LostCommit { .. }, ["committing 0 3 5; committed-slowly 0; fetching 1; fetched 1 3 -1"]);
}

#[test]
fn a_fetched_offset_was_committed_for_that_partition() {
    assert_finds!(PhantomCommit { .. }, [COMMITTED, "fetching 1; fetched 1 3 9 4 9"]);
}

#[test]
fn an_older_offset_is_right_when_its_commit_may_have_come_later() {
    let failed = "committing 0 3 5; committing 0 3 9; committed 0";
    let repeated = "committing 0 3 5; committed-slowly 0; committing 0 3 9; committed 0";
    let overlapping = "committing 1 3 5; committing 0 3 9; committed 1; committed 0";
    for commits in [failed, repeated, overlapping] {
        assert_eq!(check(&[commits, "fetching 1; fetched 1 3 5"]), Ok(()), "{commits}");
    }
    assert_eq!(
        check(&["committing 0 3 5; committed 0; fetching 1; committing 0 3 9; committed 0; fetched 1 3 5"]),
        Ok(())
    );
}

#[test]
fn a_sound_pipeline_passes_whether_or_not_it_was_compacted_or_a_commit_was_left_in_doubt() {
    assert_eq!(check_pipeline(&[PIPED, RESULTS, "latest 1 5 0; latest 1 5 1"]), Ok(()));
    assert_eq!(check_pipeline(&["proposed 9 0 2 5 1", PIPED, RESULTS, "latest 1 5 1"]), Ok(()));
}

#[test]
fn nothing_is_read_from_a_transaction_before_its_commit_is_asked_for() {
    assert_eq!(check_pipeline(&["seen 1", PIPED]), Err(AbortedRead(1)));
    assert_eq!(check_pipeline(&[PIPED, RESULTS, "result 3 7 0"]), Err(AbortedRead(3)));
    assert_eq!(check_pipeline(&[PIPED, RESULTS, "latest 3 5 1"]), Err(AbortedRead(3)));
}

#[test]
fn a_transaction_that_was_acknowledged_or_read_is_whole() {
    assert_eq!(check_pipeline(&[PIPED, "result 1 7 0"]), Err(Torn { id: 1, written: 2, found: 1 }));
    assert_eq!(check_pipeline(&["proposed 1 0 2; decided 1"]), Err(Torn { id: 1, written: 2, found: 0 }));
    assert_eq!(check_pipeline(&["proposed 1 0 2 5 1; latest 1 5 1"]), Err(Torn { id: 1, written: 2, found: 0 }));
}

#[test]
fn each_record_has_one_result_in_each_stage() {
    assert!(matches!(check_pipeline(&[PIPED, "result 1 7 0; result 1 7 1"]), Err(LostResult(1, _))));
    assert!(matches!(check_pipeline(&[PIPED, RESULTS, "proposed 3 0 1; result 3 7 1"]), Err(DoubledResult(0, _))));
}

#[test]
fn each_key_ends_with_its_last_committed_value_and_a_deleted_one_stays_deleted() {
    let not_latest = |expected, found| Err(NotLatest { key: 5, expected, found });
    assert_eq!(check_pipeline(&[PIPED, RESULTS]), not_latest(Some(1), None));
    assert_eq!(check_pipeline(&[PIPED, RESULTS, "latest 1 5 0"]), not_latest(Some(1), Some(0)));

    let deleted = "proposed 3 0 0 5 -3; decided 3";
    assert_eq!(check_pipeline(&[PIPED, deleted, RESULTS]), Ok(()));
    assert_eq!(check_pipeline(&[PIPED, deleted, RESULTS, "latest 1 5 1; latest 3 5 -1"]), Ok(()));
    assert_eq!(check_pipeline(&[PIPED, deleted, RESULTS, "latest 1 5 1"]), not_latest(None, Some(1)));
}
