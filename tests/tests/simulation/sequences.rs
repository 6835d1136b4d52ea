//! What an idempotent producer is told when a batch is missing from its sequence.

use daybook_log::{Origin, Partition};
use daybook_wire::ResponseError::{self, NotEnoughReplicas, OutOfOrderSequenceNumber};

use crate::rig::{World, batch, config, simulate};

async fn send(partition: &Partition, sequence: i32) -> Result<i64, ResponseError> {
    let appending = partition.append(batch(1, sequence, "record"), &Origin::new(0), 0).map_err(|error| error.code())?;
    Ok(appending.await.unwrap().base_offset)
}

#[test]
fn batches_behind_one_that_missed_the_owner_are_only_told_to_come_again() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let partition = world.successor("a", config(1, 1)).await;
        assert_eq!(send(&partition, 0).await, Ok(0));
        // Batch 3 is early twice, but for two different gaps.
        for behind in [[2, 3], [3, 4]] {
            for sequence in behind {
                assert_eq!(send(&partition, sequence).await, Err(NotEnoughReplicas));
            }
            assert!(send(&partition, behind[0] - 1).await.is_ok());
        }
    });
}

#[test]
fn a_gap_that_the_producer_does_not_fill_is_out_of_order() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let partition = world.successor("a", config(1, 1)).await;
        assert_eq!(send(&partition, 0).await, Ok(0));
        // The first is a late copy, from a connection that the producer has given up.
        for sequence in [3, 2, 3] {
            assert_eq!(send(&partition, sequence).await, Err(NotEnoughReplicas));
        }
        assert_eq!(send(&partition, 2).await, Err(OutOfOrderSequenceNumber));
        assert_eq!(partition.offsets().high_watermark, 1);
    });
}
