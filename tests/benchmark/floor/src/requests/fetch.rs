use std::mem;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use tokio::time::timeout;

use super::{NO_ERROR, NO_THROTTLE, OFFSET_BYTES, echo_topic};
use crate::broker::{Broker, Partition, State};
use crate::frames::Pieces;

const MAX_WAIT: Duration = Duration::from_millis(500);
/// The replica id, the wait, the least and most bytes, and the isolation level.
const IGNORED_BYTES: usize = 17;
/// Copying a smaller batch costs less than one more piece in a write.
const MIN_SHARED_BYTES: usize = 2048;

struct Wanted {
    partition: usize,
    offset: i64,
    max_bytes: usize,
}

pub(crate) async fn fetch(broker: &Broker, mut request: Bytes, mut out: Vec<u8>) -> Pieces {
    request.advance(IGNORED_BYTES);
    out.put_i32(NO_THROTTLE);
    let topic = echo_topic(&mut request, &mut out);
    let mut wanted: Vec<_> = (0..request.get_i32())
        .map(|_| Wanted {
            partition: request.get_i32() as usize,
            offset: request.get_i64(),
            max_bytes: request.get_i32() as usize,
        })
        .collect();

    let _ = timeout(MAX_WAIT, news(broker, &wanted)).await;

    let mut state = broker.state();
    // The wait may have outlasted the topic and its consumer, whose offsets must not trim the next topic.
    if state.topic != Some(topic) {
        wanted.clear();
    }
    out.put_i32(wanted.len() as i32);
    let mut pieces = Vec::new();
    for wanted in &wanted {
        put_partition(&mut state.partitions[wanted.partition], wanted, &mut out, &mut pieces);
    }
    pieces.push(out.into());
    pieces
}

async fn news(broker: &Broker, wanted: &[Wanted]) {
    let has_news = |state: &State| {
        let last = |wanted: &Wanted| state.partitions.get(wanted.partition)?.tail.back();
        wanted.iter().any(|wanted| last(wanted).is_some_and(|batch| batch.end() > wanted.offset))
    };
    loop {
        let committed = broker.committed.notified();
        if has_news(&broker.state()) {
            return;
        }
        committed.await;
    }
}

fn put_partition(partition: &mut Partition, wanted: &Wanted, out: &mut Vec<u8>, pieces: &mut Pieces) {
    // There is one consumer, so what it has passed is never asked for again.
    let tail = &mut partition.tail;
    while tail.pop_front_if(|batch| batch.end() <= wanted.offset).is_some() {}
    let (mut count, mut size) = (0, 0);
    while count < tail.len() && size < wanted.max_bytes {
        size += OFFSET_BYTES + tail[count].body.len();
        count += 1;
    }

    let end = tail.back().map_or(wanted.offset, |batch| batch.end());
    out.put_i32(wanted.partition as i32);
    out.put_i16(NO_ERROR);
    out.put_i64(end); // The high watermark.
    out.put_i64(end); // The last stable offset.
    out.put_i32(0); // Aborted transactions.
    out.put_i32(size as i32);
    for batch in tail.range(..count) {
        out.put_i64(batch.offset);
        if batch.body.len() < MIN_SHARED_BYTES {
            out.put_slice(&batch.body);
        } else {
            pieces.extend([mem::take(out).into(), batch.body.clone()]);
        }
    }
}
