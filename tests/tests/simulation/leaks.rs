//! Retention, compaction and the deletion of a log leave nothing behind, at whichever step someone dies.

use std::time::Duration;

use daybook_ledger::protocol::{Answer, Call, Room};
use daybook_ledger::{LogId, chain};
use daybook_log::{Origin, Partition, PartitionConfig};
use daybook_metadata::{Outcome, list};
use daybook_wire::BatchBuilder;

use crate::rig::{AMPLE, EAGER, FlakyStore, World, append, config, pass, simulate, until, values};

const DOOMED: &str = "a record that is to be deleted";
const LATEST: &str = "a record that takes its place";
const BOOKIES: usize = 2;
/// A file waits one of the rig's flush intervals to be sealed, and another to be rewritten.
const COLLECTION_MS: u64 = 16_000;

#[derive(Clone, Copy, Debug)]
enum Deletion {
    Retention,
    Compaction,
    WholeLog,
}

/// How far a deletion has got.
#[derive(Clone, Copy, Debug)]
enum Step {
    Transactions(u64),
    /// On the first bookie's disk.
    Operations(u64),
}

#[test]
fn retention_leaves_nothing_wherever_it_is_interrupted() {
    interrupt_each_step(Deletion::Retention);
}

#[test]
fn compaction_leaves_nothing_wherever_it_is_interrupted() {
    interrupt_each_step(Deletion::Compaction);
}

#[test]
fn deleting_a_log_in_the_middle_of_its_compaction_leaves_nothing() {
    simulate(async {
        let (world, partition, store) = three_ledgers(Deletion::Compaction).await;
        let deleting = async {
            while !world.records().await.iter().any(|ledger| ledger.record.is_unlinked()) {
                pass(1).await;
            }
            while chain::destroy(&store, &world.log, &[]).await.unwrap() == Outcome::Refused {}
        };
        let (outcome, ()) = tokio::join!(biased; partition.clean(AMPLE, 0), deleting);
        assert!(outcome.is_err());
        Deletion::WholeLog.leaves_nothing(&world).await;
    });
}

#[test]
fn deleting_a_log_leaves_nothing_wherever_it_is_interrupted() {
    interrupt_each_step(Deletion::WholeLog);
}

#[test]
fn neither_retention_nor_deleting_a_log_needs_more_room_than_the_reserve() {
    for deletion in [Deletion::Retention, Deletion::WholeLog] {
        simulate(async {
            let (mut world, partition, store) = three_ledgers(deletion).await;
            // The latest ledger ends with a record, so retention has to open another for its note.
            let last = append(&partition, DOOMED);
            partition.close().await;
            last.await.unwrap();
            for bookie in 0..BOOKIES {
                world.bookies[bookie].disk.set_capacity("/data", 64 << 20);
                world.bookies[bookie].disk.fill("/data", 1500 << 10);
                until("it is read-only", async || {
                    matches!(world.call(bookie, Call::Ping).await, Ok(Answer::Health(it)) if it.room != Room::Plenty)
                })
                .await;
            }
            let partition = world.successor("b", deletion.config()).await;
            let _partition = deletion.begin(partition, store, world.log.clone()).await;
            deletion.leaves_nothing(&world).await;
        });
    }
}

fn interrupt_each_step(deletion: Deletion) {
    let ([transactions, operations], undisturbed) = simulate(async {
        let (world, partition, store) = three_ledgers(deletion).await;
        let before = steps(&world).await;
        let _partition = deletion.begin(partition, store, world.log.clone()).await;
        let files = deletion.leaves_nothing(&world).await;
        let after = steps(&world).await;
        ([after[0] - before[0], after[1] - before[1]], files)
    });
    assert!(transactions > 3 && operations > 3, "{transactions} transactions and {operations} operations");

    for step in (0..transactions).map(Step::Transactions).chain((0..operations).map(Step::Operations)) {
        println!("everyone dies after {step:?}");
        let files = simulate(interrupt(deletion, step));
        assert!(files <= undisturbed, "{files} files are left, and {undisturbed} when nobody dies");
    }
}

/// The broker dies and every bookie loses power. Gives the number of files once their successors are done.
async fn interrupt(deletion: Deletion, step: Step) -> usize {
    let (mut world, partition, store) = three_ledgers(deletion).await;
    let [transactions, operations] = steps(&world).await;
    let deleting = tokio::spawn(deletion.begin(partition, store, world.log.clone()));
    match step {
        Step::Transactions(more) => {
            while steps(&world).await[0] < transactions + more {
                pass(1).await;
            }
        }
        Step::Operations(more) => {
            world.bookies[0].disk.cut_power_after(more);
            until("the power is cut", async || steps(&world).await[1] >= operations + more).await;
        }
    }
    deleting.abort();
    drop(deleting);
    (0..BOOKIES).for_each(|bookie| world.cut_power(bookie));
    for bookie in 0..BOOKIES {
        // A cut that was due at the next operation comes during the start.
        if world.try_start(bookie).await.is_err() {
            world.start(bookie).await;
        }
    }

    match deletion {
        Deletion::Retention => {
            let partition = world.successor("b", deletion.config()).await;
            partition.expire(i64::MAX);
            let files = deletion.leaves_nothing(&world).await;
            assert_eq!((values(&partition).await.len(), partition.offsets().start), (0, 3));
            files
        }
        Deletion::Compaction => {
            let partition = world.successor("b", deletion.config()).await;
            partition.clean(AMPLE, 0).await.unwrap();
            let files = deletion.leaves_nothing(&world).await;
            assert_eq!(partition.need(0), None);
            assert!((0..BOOKIES).all(|bookie| world.stores(bookie, LATEST)));
            files
        }
        Deletion::WholeLog => {
            assert_ne!(chain::destroy(&*world.store, &world.log, &[]).await.unwrap(), Outcome::Refused);
            deletion.leaves_nothing(&world).await
        }
    }
}

impl Deletion {
    /// Gives the partition back, since its owner has to live on.
    async fn begin(self, partition: Partition, controller: FlakyStore, log: LogId) -> Partition {
        match self {
            Self::Retention => partition.expire(i64::MAX),
            Self::Compaction => drop(partition.clean(AMPLE, 0).await),
            Self::WholeLog => drop(chain::destroy(&controller, &log, &[]).await.unwrap()),
        }
        partition
    }

    /// Waits for that, and gives the number of files on all disks.
    async fn leaves_nothing(self, world: &World) -> usize {
        // A log that lives on keeps its chain, and a ledger with the latest note.
        let (chains, kept) = match self {
            Self::Retention => (1, 1),
            Self::Compaction => (1, 3),
            Self::WholeLog => (0, 0),
        };
        until("the records are gone", async || world.records().await.len() == kept).await;
        assert_eq!(list(&*world.store, chain::PREFIX, None).await.unwrap().items.len(), chains);
        pass(COLLECTION_MS).await;
        for bookie in 0..BOOKIES {
            assert!(!world.stores(bookie, DOOMED), "bookie-{bookie} still has a record");
        }
        world.bookies.iter().map(|bookie| bookie.disk.files("/data").len()).sum()
    }

    fn config(self) -> PartitionConfig {
        let mut config = config(BOOKIES, BOOKIES);
        config.policy.roll_bytes = 1;
        match self {
            Self::Compaction => PartitionConfig { compaction: Some(EAGER), ..config },
            _ => PartitionConfig { retention: Some(Duration::from_secs(1)), ..config },
        }
    }
}

/// Also gives a controller's connection to the store.
async fn three_ledgers(deletion: Deletion) -> (World, Partition, FlakyStore) {
    let mut world = World::new(1, BOOKIES).await;
    let partition = world.successor("a", deletion.config()).await;
    // A compaction takes two swaps, and its log has a third ledger for the latest note.
    let values = if let Deletion::Compaction = deletion { &[DOOMED, LATEST][..] } else { &[DOOMED; 3] };
    for value in values {
        let batch = BatchBuilder::new().record(0, Some(b"key"), Some(value.as_bytes())).build();
        partition.append(batch, &Origin::new(0), 0).unwrap().await.unwrap();
        pass(50).await;
    }
    assert!(world.stores(0, DOOMED));
    let controller = world.flaky_store("controller");
    (world, partition, controller)
}

/// The transactions and the operations so far.
async fn steps(world: &World) -> [u64; 2] {
    let revision = list(&*world.store, chain::PREFIX, None).await.unwrap().revision;
    [revision.0, world.bookies[0].disk.counts().operations]
}
