//! A broker that has just started, whose address clients may not find yet.

use std::time::Duration;

use tokio::time::sleep;

use crate::{AT_ONCE, World, within};

const WARM_UP: Duration = Duration::from_secs(30);

#[tokio::test(start_paused = true)]
async fn a_newcomer_gets_its_share_only_after_its_warm_up() {
    let world = World { warm_up: WARM_UP, ..World::new() };
    let first = world.join(None, "first").await;
    let old = first.create("old", 4).await;
    assert_eq!(first.owns(&old), 4, "an only broker does not wait");

    let second = world.join(None, "second").await;
    let new = second.create("new", 4).await;
    sleep(WARM_UP - Duration::from_secs(1)).await;
    assert_eq!([second.owns(&old), second.owns(&new)], [0, 0]);
    within(Duration::from_secs(1) + AT_ONCE, || [second.owns(&old), second.owns(&new)] == [2, 2]).await;
}

#[tokio::test(start_paused = true)]
async fn a_newcomer_takes_over_at_once_when_no_other_broker_is_left() {
    for crashes in [false, true] {
        let world = World { warm_up: WARM_UP, ..World::new() };
        let first = world.join(None, "first").await;
        let topic = first.create("orders", 4).await;
        let second = world.join(None, "second").await;
        sleep(AT_ONCE).await;
        if crashes {
            drop(first);
        } else {
            assert!(first.membership.hand_over().await);
        }
        within(AT_ONCE, || second.owns(&topic) == 4).await;
    }
}
