//! Record batches to and from trees, so that the producer id inside one is mapped like any other.

use bytes::Bytes;
use daybook_wire::{Batch, BatchBuilder, Codec, HEAD_BYTES, Header};
use serde_json::{Value, json};

use super::read::Read;

/// Where each field of a batch's header starts.
const BASE_OFFSET: usize = 0;
const LENGTH: usize = 8;
const LEADER_EPOCH: usize = 12;
const MAGIC: usize = 16;
const CHECKSUM: usize = 17;
const ATTRIBUTES: usize = 21;
const LAST_OFFSET_DELTA: usize = 23;
const MAX_TIMESTAMP: usize = 35;
const RECORD_COUNT: usize = 57;

/// The byte of the attributes that has the codec and the flags.
const FLAGS: usize = ATTRIBUTES + 1;
const TRANSACTIONAL: u8 = 1 << 4;

type Fault = fn(&mut Vec<u8>);

/// What may be odd about a batch, by the name that its tree gives in `Fault`. Brokers put up with some of these.
pub(crate) const FAULTS: [(&str, Fault); 18] = [
    ("checksum", |batch| batch[CHECKSUM] ^= 1),
    ("nothing", Vec::clear),
    ("cut in the header", |batch| batch.truncate(30)),
    ("cut in the records", |batch| batch.truncate(batch.len() - 1)),
    ("two batches", |batch| batch.extend_from_within(..)),
    ("stray bytes", |batch| batch.extend([0; 3])),
    ("negative length", |batch| batch[LENGTH] = 0xff),
    ("format 1", |batch| batch[MAGIC] = 1),
    ("format 3", |batch| batch[MAGIC] = 3),
    ("base offset", |batch| batch[BASE_OFFSET + 7] = 5),
    ("leader epoch", |batch| batch[LEADER_EPOCH..MAGIC].fill(7)),
    ("control", |batch| sealed(batch, |batch| batch[FLAGS] |= 1 << 5)),
    ("append time", |batch| sealed(batch, |batch| batch[FLAGS] |= 1 << 3)),
    ("last offset", |batch| sealed(batch, |batch| batch[LAST_OFFSET_DELTA + 3] += 1)),
    ("no largest timestamp", |batch| sealed(batch, |batch| batch[MAX_TIMESTAMP..][..8].fill(0xff))),
    ("a record too few", |batch| {
        sealed(batch, |batch| [LAST_OFFSET_DELTA, RECORD_COUNT].into_iter().for_each(|at| batch[at + 3] += 1));
    }),
    // The fourth byte of a first record that is short and not compressed.
    ("record offset", |batch| sealed(batch, |batch| batch[HEAD_BYTES + 3] = 2)),
    ("scrambled records", |batch| sealed(batch, |batch| batch[HEAD_BYTES..].fill(0x7e))),
];

pub(super) fn write(tree: &Value) -> Vec<u8> {
    fn bytes(value: &Value) -> Option<&[u8]> {
        value.as_str().map(str::as_bytes)
    }
    let number = |name| tree[name].as_i64().unwrap_or(-1);
    let codec = [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd][number("Codec") as usize];
    let (epoch, sequence) = (number("ProducerEpoch") as i16, number("BaseSequence") as i32);
    let mut builder = BatchBuilder::new().codec(codec).producer(number("ProducerId"), epoch, sequence);
    for record in tree["Records"].as_array().unwrap() {
        let headers = record["Headers"].as_array().unwrap().iter();
        let headers: Vec<_> =
            headers.map(|pair| Header { key: bytes(&pair[0]).unwrap(), value: bytes(&pair[1]) }).collect();
        let timestamp = record["Timestamp"].as_i64().unwrap();
        builder = builder.record_with_headers(timestamp, bytes(&record["Key"]), bytes(&record["Value"]), &headers);
    }
    let mut batch = builder.build().to_bytes().to_vec();
    if tree["Transactional"] == true {
        sealed(&mut batch, |batch| batch[FLAGS] |= TRANSACTIONAL);
    }
    if let Some((_, fault)) = FAULTS.iter().find(|(name, _)| tree["Fault"] == *name) {
        fault(&mut batch);
    }
    batch
}

/// Like any client, it passes over a last batch that is cut short.
pub(super) fn read(fetched: Bytes) -> Read<Value> {
    Batch::split_fetched(fetched)?.iter().map(read_batch).collect()
}

fn read_batch(batch: &Batch) -> Read<Value> {
    let whole = batch.to_bytes();
    if whole[CHECKSUM..ATTRIBUTES] != checksum(&whole) {
        return Err("a batch has a wrong checksum".into());
    }
    let text = |bytes: Option<&[u8]>| bytes.map(|bytes| bytes.escape_ascii().to_string());
    let mut records = Vec::new();
    for record in batch.records()?.iter() {
        let record = record?;
        let headers: Vec<_> = record.headers().map(|header| [text(Some(header.key)), text(header.value)]).collect();
        records.push(json!({
            "Offset": record.offset, "Timestamp": record.timestamp, "Key": text(record.key),
            "Value": text(record.value), "Headers": headers,
        }));
    }
    Ok(json!({
        "BaseOffset": batch.base_offset(), "LastOffsetDelta": batch.last_offset_delta(),
        "LeaderEpoch": batch.leader_epoch(), "Attributes": whole[ATTRIBUTES..LAST_OFFSET_DELTA],
        "MaxTimestamp": batch.max_timestamp(), "ProducerId": batch.producer_id(),
        "ProducerEpoch": batch.producer_epoch(), "BaseSequence": batch.base_sequence(), "Records": records,
    }))
}

/// Makes a change, and then the checksum right.
fn sealed(batch: &mut [u8], change: fn(&mut [u8])) {
    change(batch);
    let checksum = checksum(batch);
    batch[CHECKSUM..ATTRIBUTES].copy_from_slice(&checksum);
}

fn checksum(batch: &[u8]) -> [u8; 4] {
    crc_fast::crc32_iscsi(&batch[ATTRIBUTES..]).to_be_bytes()
}
