//! Calls between peers, over a network in memory and on a clock that jumps.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use bytes::{Buf, Bytes};
use daybook_cluster::Caller;
use daybook_transport::{Memory, SharedTransport};
use daybook_wire::ApiKey;
use daybook_wire::messages::{HeartbeatRequest, HeartbeatResponse, LeaveGroupRequest};
use futures_util::future::join_all;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::link::Target;
use super::links::Links;
use super::serve::Server;
use super::{CALL_TIMEOUT, CallError, MAX_FRAME_BYTES, MAX_IDLE, MAX_IN_FLIGHT};
use crate::api::{Context, Route, Table};

const NAME: &str = "cluster/1";
const SECOND: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Counts {
    connections: AtomicUsize,
    begun: AtomicUsize,
    finished: AtomicUsize,
}

/// Waits for as many seconds as the generation says, and answers with that number and with the version.
async fn heartbeat(counts: Arc<Counts>, context: Context, request: HeartbeatRequest) -> HeartbeatResponse {
    counts.begun.fetch_add(1, SeqCst);
    sleep(SECOND * request.generation_id as u32).await;
    counts.finished.fetch_add(1, SeqCst);
    HeartbeatResponse::default().with_throttle_time_ms(request.generation_id).with_error_code(context.version)
}

struct World {
    network: SharedTransport,
    links: Links,
    counts: Arc<Counts>,
}

impl World {
    fn new() -> Self {
        Self { network: Arc::new(Memory::default()), links: Links::default(), counts: Arc::default() }
    }

    /// Serves versions 1 to 4 of Heartbeat, until the task is dropped.
    async fn peer(&self, address: &str) -> AbortOnDropHandle<()> {
        let (mut port, counts) = (self.network.listen(address).await.unwrap(), self.counts.clone());
        let own = self.network.listen(&format!("{address}, for itself")).await.unwrap();
        let server = Server::new(NAME.into(), Table::new(vec![Route::new(1..=4, counts.clone(), heartbeat)]));
        let (callers, calling) = mpsc::channel(1);
        let accept = async move {
            while let Ok(mut connection) = port.accept().await {
                counts.connections.fetch_add(1, SeqCst);
                let mut frame = connection.receiver.receive(MAX_FRAME_BYTES).await.unwrap().unwrap();
                callers.send(Caller { connection, greeting: frame.copy_to_bytes(frame.remaining()) }).await.unwrap();
            }
        };
        AbortOnDropHandle::new(tokio::spawn(async { _ = tokio::join!(accept, server.run(calling, own)) }))
    }

    /// A call that takes the peer `seconds`.
    async fn call(&self, address: &str, seconds: i32) -> Result<i32, CallError> {
        let request = HeartbeatRequest::default().with_generation_id(seconds);
        Ok(self.links.call(&self.network, &target(address), 1..=4, &request).await?.throttle_time_ms)
    }

    fn connections(&self) -> usize {
        self.counts.connections.load(SeqCst)
    }
}

fn target(address: &str) -> Target {
    Target { name: NAME.into(), address: address.into() }
}

#[tokio::test(start_paused = true)]
async fn a_call_takes_the_highest_version_that_both_ends_have() {
    let world = World::new();
    let (_peer, target, request) =
        (world.peer("a").await, target("a"), HeartbeatRequest::default().with_generation_id(0));
    let unserved = Err(CallError::Unserved(ApiKey::Heartbeat));
    for (versions, expected) in [(0..=9, Ok(4)), (0..=2, Ok(2)), (5..=9, unserved.clone()), (0..=0, unserved)] {
        let response = world.links.call(&world.network, &target, versions, &request).await;
        assert_eq!(response.map(|response| response.error_code), expected);
    }
    let other = world.links.call(&world.network, &target, 0..=5, &LeaveGroupRequest::default()).await;
    assert_eq!(other, Err(CallError::Unserved(ApiKey::LeaveGroup)));
    assert_eq!(world.connections(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_slow_call_holds_up_no_other_and_its_timeout_spares_the_connection() {
    let world = World::new();
    let (_peer, began) = (world.peer("a").await, Instant::now());
    let timed = async |seconds| (world.call("a", seconds).await, began.elapsed());
    let answers = join_all([15, 3, 1].map(&timed)).await;
    assert_eq!(answers, [(Err(CallError::TimedOut), CALL_TIMEOUT), (Ok(3), 3 * SECOND), (Ok(1), SECOND)]);
    assert_eq!(world.call("a", 8).await, Ok(8), "the late answer to the first call is not taken for this one's");
    assert_eq!(world.connections(), 1);
}

#[tokio::test(start_paused = true)]
async fn calls_past_the_bound_wait_their_turn() {
    let world = World::new();
    let _peer = world.peer("a").await;
    let calls = join_all((0..MAX_IN_FLIGHT + 10).map(|_| world.call("a", 2)));
    let (answers, begun) = tokio::join!(calls, async {
        sleep(SECOND).await;
        world.counts.begun.load(SeqCst)
    });
    assert_eq!(begun, MAX_IN_FLIGHT);
    assert_eq!(answers, vec![Ok(2); MAX_IN_FLIGHT + 10]);
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_dies_fails_its_calls_at_once_and_is_found_again_on_another_address() {
    let world = World::new();
    let (peer, began) = (world.peer("a").await, Instant::now());
    let (waiting, ()) = tokio::join!(world.call("a", 5), async {
        sleep(SECOND).await;
        drop(peer);
    });
    assert!(matches!(waiting, Err(CallError::Broken(_))), "{waiting:?}");
    assert!(matches!(world.call("a", 0).await, Err(CallError::Broken(_))));
    assert_eq!(began.elapsed(), SECOND);

    let _peer = world.peer("b").await;
    assert_eq!(world.call("b", 0).await, Ok(0));
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_never_answers_the_greeting_fails_all_its_calls_together() {
    let world = World::new();
    let (_frozen, began) = (world.network.listen("a").await.unwrap(), Instant::now());
    assert_eq!(join_all([0; 3].map(|seconds| world.call("a", seconds))).await, vec![Err(CallError::TimedOut); 3]);
    assert!(began.elapsed() < CALL_TIMEOUT);
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_falls_silent_is_replaced_and_the_handler_still_finishes() {
    let world = World::new();
    let _peer = world.peer("a").await;
    assert_eq!(world.call("a", 15).await, Err(CallError::TimedOut));
    assert_eq!(world.call("a", 8).await, Ok(8));
    assert_eq!((world.connections(), world.counts.finished.load(SeqCst)), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn a_call_succeeds_after_any_time_of_idleness() {
    let world = World::new();
    let _peer = world.peer("a").await;
    for idle in [Duration::ZERO, MAX_IDLE / 2, MAX_IDLE, 2 * MAX_IDLE] {
        sleep(idle).await;
        assert_eq!(world.call("a", 0).await, Ok(0), "after {idle:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_for_another_broker_or_cluster_is_not_handled() {
    let world = World::new();
    let (_peer, other) = (world.peer("a").await, Target { name: "another/1".into(), address: "a".into() });
    let answer = world.links.call(&world.network, &other, 1..=3, &HeartbeatRequest::default()).await;
    assert!(matches!(answer, Err(CallError::Broken(_))), "{answer:?}");
    assert_eq!(world.counts.begun.load(SeqCst), 0);
}

#[tokio::test(start_paused = true)]
async fn an_oversized_request_or_a_bad_greeting_harms_no_other_call() {
    let world = World::new();
    let _peer = world.peer("a").await;
    let mut stranger = world.network.connect("a").await.unwrap();
    stranger.sender.send(Bytes::from("hello").into()).await.unwrap();
    assert!(stranger.receiver.receive(100).await.unwrap().is_none());

    let mut huge = HeartbeatRequest::default();
    huge.group_id.0 = "g".repeat(MAX_FRAME_BYTES).into();
    let (refused, other) =
        tokio::join!(async { world.links.call(&world.network, &target("a"), 1..=4, &huge).await }, world.call("a", 1));
    assert!(matches!(refused, Err(CallError::TooLarge(_))), "{refused:?}");
    assert_eq!(other, Ok(1));
}
