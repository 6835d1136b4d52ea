//! The records, against what Kafka 4.1.2's own classes produce for the same values, and their limits.

use std::time::Instant;

use daybook_coordinator::transactions::{Coordinator, InitRequest, Loader, Partitions, Step, Version};
use daybook_coordinator::{Now, Producer, ProducerId, RecordError};
use daybook_wire::ResponseError;

use super::script::{CONFIG, Script};
use crate::records::hex;

const KEY: &str = "0000 000178";
const EMPTY: &str = "0001 0000000000000001 0000 0000ea60 00 00 0000018bcfe56800 ffffffffffffffff 00";
const ONGOING: &str =
    "0001 0000000000000001 0000 0000ea60 01 020274030000000000000003 00 0000018bcfe56800 0000018bcfe56800 01 02020002";
const PREPARED: &str = "0001 0000000000000001 7fff 0000ea60 02 020274030000000000000003 00 \
                        0000018bcfe56800 0000018bcfe56800 03 01080000000000000002 02020002 904e027ffe";
const COMPLETE: &str = "0001 0000000000000002 0000 0000ea60 04 01 \
                        0000018bcfe56800 0000018bcfe56800 03 00080000000000000001 02020002 904e027ffe";

#[test]
fn records_are_kafkas() {
    let mut script = Script::new();
    for (actions, value) in [
        (&["a starts"][..], Some(EMPTY)),
        (&["a adds t:0 t:3"], Some(ONGOING)),
        (&["the epoch leaps to 32766", "a commits"], Some(PREPARED)),
        (&["the markers land"], Some(COMPLETE)),
        (&["1000s pass"], None),
    ] {
        actions.iter().for_each(|action| _ = script.act(action));
        let record = script.log.last().unwrap();
        assert_eq!((&record.key, &record.value), (&hex(KEY), &value.map(hex)), "after {actions:?}");
    }
}

#[test]
fn a_record_that_cannot_be_read_is_an_error() {
    let replay = |key: &str, value: &[u8]| Loader::default().replay(&hex(key), Some(value));
    let whole = hex(PREPARED);
    assert_eq!(replay(KEY, &whole), Ok(()));
    for length in 0..whole.len() {
        assert!(matches!(replay(KEY, &whole[..length]), Err(RecordError::Malformed(_))), "cut at {length}");
    }
    assert!(matches!(replay(KEY, &hex("0002")), Err(RecordError::UnknownVersion { found: 2, .. })));
    assert!(matches!(replay("0009 000178", &whole), Err(RecordError::UnknownVersion { found: 9, .. })));
}

fn refusal<T>(coordinator: &mut Coordinator, step: Step<T>) -> Option<ResponseError> {
    let Step::Read(held) = step else { return None };
    let durable = std::iter::from_fn(|| coordinator.poll_write()).last().map(|write| write.id);
    held.release(durable.unwrap_or_default()).err()
}

#[test]
fn what_no_record_can_hold_is_refused() {
    let now = Now { instant: Instant::now(), unix_ms: 0 };
    let mut coordinator = Loader::default().finish(CONFIG, now);
    let (request, fresh) = (InitRequest { timeout_ms: 1000, current: None }, Some(ProducerId(1)));
    let (longest, too_long) = ("x".repeat(32767).as_str().into(), "x".repeat(32768).as_str().into());
    let step = coordinator.init(now, &too_long, request, fresh);
    assert_eq!(refusal(&mut coordinator, step), Some(ResponseError::InvalidRequest));
    assert!(matches!(coordinator.init(now, &longest, request, fresh), Step::Wrote(_)));

    let topics: Vec<_> = (0..5000).map(|number| format!("{number:0249}")).collect();
    let partitions = |count| topics[..count].iter().map(|topic| (topic.as_str(), 0)).collect::<Partitions>();
    let mut add = |count| coordinator.add(now, &longest, Producer::new(1, 0), &partitions(count), Version::First);
    assert!(matches!(add(4000), Step::Wrote(_)));
    let step = add(5000);
    assert_eq!(refusal(&mut coordinator, step), Some(ResponseError::InvalidRequest));
}
