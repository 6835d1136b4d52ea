//! Many idle partitions confirm their ownership together.

use daybook_ledger::LogId;
use daybook_log::ReadError;
use futures_util::future::join_all;

use crate::rig::{World, config, simulate};

#[test]
fn idle_partitions_share_a_round_and_only_the_one_that_has_moved_is_told_so() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let broker = world.broker("a").await;
        let mut partitions = Vec::new();
        for index in 0..100 {
            world.log = LogId::new(&format!("log-{index}"));
            partitions.push(world.give_to(&broker.for_log(&world.log), config(1, 1)).await);
        }
        let confirm_all = || join_all(partitions.iter().map(|partition| partition.confirm()));

        let calls = broker.store.calls();
        assert!(confirm_all().await.iter().all(Result::is_ok));
        assert!(broker.store.calls() - calls <= 2);

        world.assign().await;
        let mut answers = confirm_all().await;
        assert!(matches!(answers.pop(), Some(Err(ReadError::NotLeader))));
        assert!(answers.iter().all(Result::is_ok));
    });
}
