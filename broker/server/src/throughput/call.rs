//! The call for a broker's samples.
//!
//! Kafka has no request for them. So this is a DescribeLogDirs, served in this sense only on the peer port. One tagged
//! field may hold a topic's id. In the answer it holds the samples: a byte for whether each is known, then its amounts.

use std::ops::RangeInclusive;

use bytes::{Buf, BufMut, Bytes};
use daybook_cluster::TopicId;
use daybook_wire::messages::{DescribeLogDirsRequest, DescribeLogDirsResponse};
use uuid::Uuid;

use super::history::Series;
use crate::partitions::Amounts;

/// The first with tagged fields.
pub(super) const VERSIONS: RangeInclusive<i16> = 2..=2;
const TAG: i32 = 100;
const SAMPLE_BYTES: usize = 1 + 4 * size_of::<u64>();

pub(super) fn request(topic: Option<TopicId>) -> DescribeLogDirsRequest {
    let field = topic.map(|topic| (TAG, Bytes::copy_from_slice(topic.0.as_bytes())));
    DescribeLogDirsRequest::default().with_unknown_tagged_fields(field.into_iter().collect())
}

pub(super) fn topic(request: &DescribeLogDirsRequest) -> Option<TopicId> {
    Uuid::from_slice(request.unknown_tagged_fields.get(&TAG)?).ok().map(TopicId)
}

pub(super) fn response(series: &Series) -> DescribeLogDirsResponse {
    let mut field = Vec::with_capacity(series.len() * SAMPLE_BYTES);
    for sample in series {
        field.put_u8(sample.is_some().into());
        let Amounts { produced_bytes, produced_records, fetched_bytes, fetched_records } = sample.unwrap_or_default();
        for amount in [produced_bytes, produced_records, fetched_bytes, fetched_records] {
            field.put_u64(amount);
        }
    }
    DescribeLogDirsResponse::default().with_unknown_tagged_field(TAG, field.into())
}

pub(super) fn series(response: &DescribeLogDirsResponse) -> Option<Series> {
    let sample = |mut bytes: &[u8]| {
        (bytes.get_u8() != 0).then(|| Amounts {
            produced_bytes: bytes.get_u64(),
            produced_records: bytes.get_u64(),
            fetched_bytes: bytes.get_u64(),
            fetched_records: bytes.get_u64(),
        })
    };
    Some(response.unknown_tagged_fields.get(&TAG)?.chunks_exact(SAMPLE_BYTES).map(sample).collect())
}
