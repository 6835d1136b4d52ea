use bytes::{Buf, BufMut, Bytes};
use tokio::sync::oneshot;

use super::{NO_ERROR, NO_THROTTLE, NO_TIMESTAMP, OFFSET_BYTES, echo_topic, string};
use crate::broker::{Append, Batch, Broker};
use crate::frames::Pieces;
use crate::journal::checksum;

// Places in a batch.
const CHECKSUM_AT: usize = 17;
const CHECKED_FROM: usize = 21;
const COUNT_AT: usize = 57;

/// The request is journaled as it came, and its batches are served from the same memory.
pub(crate) fn produce(broker: &Broker, mut request: Bytes, mut out: Vec<u8>, reply: oneshot::Sender<Pieces>) {
    let frame = request.clone();
    let (_transactional_id, _acks, _timeout) = (string(&mut request), request.get_i16(), request.get_i32());
    echo_topic(&mut request, &mut out);
    let mut batches: Vec<_> = (0..request.get_i32()).map(|_| checked_batch(&mut request)).collect();

    out.put_i32(batches.len() as i32);
    let mut state = broker.state();
    for batch in &mut batches {
        let partition = &mut state.partitions[batch.partition];
        batch.offset = partition.next_offset;
        partition.next_offset = batch.end();
        out.put_i32(batch.partition as i32);
        out.put_i16(NO_ERROR);
        out.put_i64(batch.offset);
        out.put_i64(NO_TIMESTAMP);
    }
    out.put_i32(NO_THROTTLE);
    broker.append(&mut state, Append { batches, response: vec![out.into()], reply }, frame);
}

/// Verifies the checksum, and walks the records.
fn checked_batch(request: &mut Bytes) -> Batch {
    let (partition, size) = (request.get_i32() as usize, request.get_i32() as usize);
    let batch = request.split_to(size);
    assert_eq!(checksum(&batch[CHECKED_FROM..]), (&batch[CHECKSUM_AT..]).get_u32());
    let mut rest = &batch[COUNT_AT..];
    let records = rest.get_i32();
    for _ in 0..records {
        let size = record_size(&mut rest);
        rest.advance(size);
    }
    Batch { partition, offset: 0, records: records.into(), body: batch.slice(OFFSET_BYTES..) }
}

/// A zigzag varint that is never negative.
fn record_size(from: &mut &[u8]) -> usize {
    let (mut value, mut shift) = (0, 0);
    loop {
        let byte = from.get_u8();
        value |= usize::from(byte & 0x7f) << shift;
        shift += 7;
        if byte < 0x80 {
            return value >> 1;
        }
    }
}
