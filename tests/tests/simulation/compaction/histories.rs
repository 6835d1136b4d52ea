//! Random histories of writes, transactions, rounds and crashes, with small key maps and small ledgers.

use daybook_wire::Codec;
use fastrand::Rng;

use super::*;
use crate::rig::{simulate, within};

const STEPS: usize = 120;
const PRODUCERS: i64 = 3;

#[test]
fn any_history_comes_down_to_the_latest_committed_values() {
    for seed in crate::random::seeds::given().unwrap_or(0..6) {
        println!("seed {seed}");
        simulate(run(seed, Rng::with_seed(seed)));
    }
}

async fn run(seed: u64, mut random: Rng) {
    let (delete_retention, min_lag) = (milliseconds(random.u64(..3) * 500), milliseconds(random.u64(..2) * 3000));
    let mut config = compacted(Compaction { delete_retention, min_lag, ..EAGER });
    config.policy.roll_bytes = [1500, 4000, 50_000][random.usize(..3)];
    let (mut stage, keys) = (Stage::new(seed, config).await, random.u8(2..30));
    stage.allowance.key_map_bytes = [0, 150, 1 << 20][random.usize(..3)];

    for step in 0..STEPS {
        stage.now_ms += random.i64(0..200);
        let mut record = |_| match (random.u8(..keys), random.u8(..4)) {
            (key, 0) => key.to_string(),
            (key, _) => format!("{key}={step}"),
        };
        let records = (0..=step % 4).map(&mut record).collect::<Vec<_>>().join(" ");
        let (builder, producer) = (BatchBuilder::new().codec(Codec::ALL[step % 5]), random.i64(0..PRODUCERS));
        match random.u8(..20) {
            0..4 => stage.append(stage.batch(builder, &records)).await,
            4..8 => stage.append(stage.batch(builder.producer(producer, 0, 0).transactional(), &records)).await,
            8..13 => stage.end(producer, if random.bool() { Outcome::Commit } else { Outcome::Abort }).await,
            13..16 => stage.roll().await,
            16 => {
                within(random.u64(..150), &mut Box::pin(stage.clean())).await;
                stage.take_over().await;
            }
            _ => {
                stage.round().await;
                stage.stored().await;
                stage.consume(random.usize(..1000)).await;
            }
        }
    }

    for producer in 0..PRODUCERS {
        stage.end(producer, Outcome::Commit).await;
    }
    // The last batch would keep its tombstones, or be a marker that stays.
    stage.write("last=1").await;
    stage.roll().await;
    stage.allowance.key_map_bytes += 500;
    // For the minimum lag, then for tombstones, and then for the markers that those kept.
    for _ in 0..3 {
        stage.now_ms += 3000;
        stage.clean().await;
    }
    let stored = stage.stored().await;
    assert_eq!(stored.iter().flat_map(model::rows).collect::<Vec<_>>(), stage.model.latest());
    assert_eq!(stage.consume(1 << 20).await, stage.model.latest());
    let mut with_records = std::collections::BTreeSet::new();
    for batch in stored.iter().filter(|batch| batch.is_transactional() && batch.record_count() > 0) {
        if batch.is_control() {
            assert!(with_records.remove(&batch.producer_id()), "the marker at {} ends nothing", batch.base_offset());
        } else {
            with_records.insert(batch.producer_id());
        }
    }
    assert_eq!(stage.partition.need(i64::MAX), None);
}
