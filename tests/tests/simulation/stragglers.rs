//! Nodes that are slow, silent or asleep, and never say so.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use daybook_ledger::{ClientConfig, EntryId};
use daybook_log::{AppendError, Origin, Partition, PartitionConfig};
use daybook_wire::{Batch, BatchBuilder};
use tokio::time::Instant;

use crate::rig::{Path, World, append, config, pass, simulate, until, values, within};

/// The bytes of a batch, which count themselves in `_alive` until the last reference to them is dropped.
struct Counted {
    bytes: Bytes,
    _alive: Arc<()>,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

async fn append_counted(partition: &Partition, size: usize, alive: &Arc<()>) {
    let bytes = BatchBuilder::new().record(0, None, Some(&vec![0; size])).build().to_bytes();
    let batch = Batch::from_stored([Bytes::from_owner(Counted { bytes, _alive: alive.clone() }), Bytes::new()]);
    partition.append(batch.unwrap(), &Origin::new(size), 0).unwrap().await.unwrap();
}

#[test]
fn a_bookie_at_a_hundredth_of_its_speed_costs_the_broker_neither_memory_nor_time() {
    const BATCH_BYTES: usize = 100;
    const LAG_BATCHES: usize = 50;
    simulate(async {
        let mut world = World::new(1, 3).await;
        let bounded = ClientConfig { max_lag_bytes: LAG_BATCHES * BATCH_BYTES, ..Default::default() };
        let broker = world.broker_with("a", bounded, 0).await;
        let partition = world.give_to(&broker, config(3, 2)).await;
        append(&partition, "first").await.unwrap();
        // A frame takes at most 1 ms on a clear path.
        world.network.set("a", "bookie-2", Path::Slow(100));

        // Bursts, for long enough that the bookie is taken back and tried again.
        let (alive, mut most_alive, mut slowest) = (Arc::new(()), 0, Duration::ZERO);
        for _ in 0..4 {
            for _ in 0..3 * LAG_BATCHES {
                let began = Instant::now();
                append_counted(&partition, BATCH_BYTES, &alive).await;
                (most_alive, slowest) = (most_alive.max(Arc::strong_count(&alive)), slowest.max(began.elapsed()));
            }
            pass(60_000).await;
        }
        assert!((LAG_BATCHES / 4..LAG_BATCHES).contains(&most_alive), "{most_alive} batches were in memory");
        assert!(slowest < Duration::from_millis(50), "a write took {slowest:?}");
        assert!(world.ledgers().await.len() > 3, "the bookie was never tried again");
    });
}

#[test]
fn a_bookie_that_falls_silent_is_found_at_its_new_address_within_seconds() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let partition = world.successor("a", config(3, 3)).await;
        append(&partition, "before").await.unwrap();
        // Its answer is held for ever, and the close of its connection is behind that.
        world.network.set("bookie-2", "a", Path::Held);
        let mut waiting = append(&partition, "during");
        assert_eq!(within(1000, &mut waiting).await, None);

        world.kill(2);
        let machine = &mut world.bookies[2];
        (machine.name, machine.config.listen) = ("elsewhere".into(), "elsewhere".into());
        world.start(2).await;
        assert_eq!(within(4000, &mut waiting).await.unwrap().unwrap().base_offset, 1);
    });
}

#[test]
fn a_leader_that_wakes_after_its_ledger_was_fenced_deleted_and_collected_is_never_acknowledged() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let broker = world.broker("a").await;
        let sleeper = world.give_to(&broker, config(3, 2)).await;
        append(&sleeper, "an old record").await.unwrap();
        let ledger = world.last_ledger().await.id;
        world.network.set_paused("a", true);
        // It wakes to the bookies alone, so that only they can stop it.
        broker.store.set_paused(true);

        let owner = world.successor("b", PartitionConfig { retention: Some(Duration::ZERO), ..config(3, 2) }).await;
        owner.expire(i64::MAX);
        until("it is collected", async || (0..3).all(|bookie| !world.stores(bookie, "an old record"))).await;
        pass(30_000).await;
        for bookie in 0..3 {
            world.cut_power(bookie);
            world.start(bookie).await;
        }

        world.network.set_paused("a", false);
        pass(5000).await;
        let mut stale = append(&sleeper, "stale");
        assert!(within(10_000, &mut stale).await.is_none_or(|outcome| outcome == Err(AppendError::OutcomeUnknown)));
        for bookie in 0..3 {
            assert_eq!(world.holding(bookie, ledger).await.entries, EntryId::FIRST);
        }
        broker.store.set_paused(false);
        sleeper.ended().await;
        assert_eq!(append(&owner, "fresh").await.unwrap().base_offset, 1);
        assert_eq!(values(&owner).await, ["fresh"]);
    });
}

#[test]
fn recovery_takes_no_word_from_a_wiped_member_and_waits_for_a_late_one() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let old = world.successor("a", config(3, 2)).await;
        world.network.set("a", "bookie-2", Path::Cut);
        append(&old, "acknowledged").await.unwrap();
        drop(old);
        world.wipe(0);
        world.start(0).await;

        let (broker, epoch) = (world.broker("b").await, world.assign().await);
        world.network.set_paused("bookie-1", true);
        let mut opening = Box::pin(broker.open_patiently(epoch, config(3, 2)));
        assert!(within(20_000, &mut opening).await.is_none());
        world.network.set_paused("bookie-1", false);
        assert_eq!(values(&opening.await.unwrap()).await, ["acknowledged"]);
    });
}
