//! A consumer group's records, against what Kafka 4.1.2's own classes produce for the same values.

use daybook_coordinator::{Loader, Record, RecordError};

use super::script::Script;
use crate::records::hex;

const TOPIC: &str = "00000000000000000000000000000001";

fn record(key: &str, value: &str) -> Record {
    Record { key: hex(key), value: Some(hex(&value.replace('T', TOPIC))) }
}

fn first_join() -> [Record; 5] {
    [
        record("0003 000167", "0000 00000001 01 00 08 e1d715d2b7fb9b6c"),
        record("0005 000167 000161", "0000 046f6e65 00 0261 032f68 02 0274 04782e2a 0000ea60 0672616e6765 00"),
        record("0007 000167 000161", "0000 02 T 03 00000000 00000001 00 00"),
        record("0006 000167", "0000 00000001 00"),
        record("0008 000167 000161", "0000 00000001 00000000 00 02 T 03 00000000 00000001 00 01 00"),
    ]
}

#[test]
fn a_group_is_written_and_read_in_kafkas_formats() {
    let mut script = Script::new().given("topic t has 2 \n a joins instance=one pattern=x.* assignor=range");
    assert_eq!(script.rig.log, first_join());
    script = script.given("b joins \n a heartbeats");
    let revoking = record("0008 000167 000161", "0000 00000001 00000001 01 02 T 02 00000000 00 02 T 02 00000001 00 00");
    assert_eq!(script.rig.log.last(), Some(&revoking));

    let before = script.rig.describe().unwrap();
    script.rig.compact();
    script.rig.log.reverse();
    script.rig.reload();
    assert_eq!(script.rig.describe(), Some(before));
}

#[test]
fn a_log_that_has_lost_a_stretch_still_gives_each_partition_one_owner() {
    let mut script = Script::new().given("a joins \n a acknowledges \n b joins");
    let kept = script.rig.log.len();
    script = script.given("a heartbeats \n a acknowledges");
    let lost = kept..script.rig.log.len();
    script = script.given("b heartbeats \n b acknowledges");
    // What is lost is that `a` let go of what `b` now has.
    script.rig.log.drain(lost);
    script.play(
        "the coordinator moves
         b heartbeats
         < FencedMemberEpoch
         b joins
         < epoch 2 []
         a joins
         < epoch 2 [t:0,1]
         b heartbeats
         < epoch 2 [t:2,3]
         the coordinator moves
         describe
         < Stable in epoch 2: a@2[t:0,1] b@2[t:2,3]",
    );
}

#[test]
fn a_record_cut_at_any_byte_is_refused() {
    for Record { key, value } in first_join() {
        let value = value.unwrap();
        let cut_keys = (0..key.len()).map(|end| (&key[..end], &value[..]));
        // The last byte of most only says that no tagged fields follow, and is not read.
        for (key, value) in cut_keys.chain((0..value.len() - 1).map(|end| (&key[..], &value[..end]))) {
            let result = Loader::default().replay(key, Some(value));
            assert!(matches!(result, Err(RecordError::Malformed(_))), "{key:?} {value:?} gave {result:?}");
        }
    }
}
