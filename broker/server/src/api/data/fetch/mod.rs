//! Fetch: batches from the tail cache or the bookies, after a wait if there are too few.

mod cache;
mod gather;
mod memory;
mod reader;
mod reading;
mod session;
mod wanted;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use daybook_wire::messages::FetchRequest;
use daybook_wire::messages::fetch_response::{LeaderIdAndEpoch, NodeEndpoint};
use daybook_wire::{ApiKey, Fetched, FetchedPartition, FetchedTopic, Frame, Response, WireError};
use tokio::time::Instant;

use self::cache::{NO_SESSION, SessionCache, Taken};
use self::memory::{Memory, Share};
use self::reader::Reader;
use self::reading::{Gathered, Terms};
use self::wanted::Key;
use super::hints::Hints;
use crate::api::{Context, Errors};
use crate::clock;
use crate::partitions::{Partitions, TopicRef};
use crate::settings::BrokerSettings;

pub(super) const VERSIONS: RangeInclusive<i16> = 4..=18;
/// A client can vanish without closing its connection, so a parked fetch must end by itself.
const MAX_WAIT: Duration = Duration::from_secs(600);

pub(super) struct Fetcher {
    partitions: Partitions,
    sessions: SessionCache,
    memory: Memory,
    max_bytes: usize,
}

impl Fetcher {
    pub(super) fn new(partitions: Partitions, settings: &BrokerSettings, random: fastrand::Rng) -> Self {
        let sessions = SessionCache::new(settings.fetch.session_slots, random);
        // Responses may have as much as requests, which follows the memory limit.
        let memory = Memory::new(settings.network.queued_max_request_bytes);
        Self { partitions, sessions, memory, max_bytes: settings.fetch.max_bytes }
    }
}

/// A response whose frame keeps its share of memory until it is written.
pub(super) struct Counted(Fetched, Arc<Share>);

impl Response for Counted {
    const API: ApiKey = ApiKey::Fetch;

    fn encode(&self, version: i16, correlation_id: i32) -> Result<Frame, WireError> {
        let mut frame = self.0.encode(version, correlation_id)?;
        frame.hold(self.1.clone());
        Ok(frame)
    }

    fn set_throttle(&mut self, milliseconds: i32) {
        self.0.set_throttle(milliseconds);
    }
}

impl Errors for Counted {
    fn each_code(&self, visit: &mut impl FnMut(i16)) {
        self.0.each_code(visit);
    }
}

pub(super) async fn handle(fetcher: Arc<Fetcher>, context: Context, request: FetchRequest) -> Counted {
    let mut share = fetcher.memory.share();
    let fetched = fetch(&fetcher, &context, request, &mut share).await;
    context.meter.charge_fetched(fetched.record_bytes());
    Counted(fetched, Arc::new(share))
}

async fn fetch(fetcher: &Fetcher, context: &Context, request: FetchRequest, share: &mut Share) -> Fetched {
    let mut taken = match fetcher.sessions.take(&request, context.version, context.access.user()) {
        Ok(taken) => taken,
        Err(error) => return Fetched { error_code: error.code(), session_id: NO_SESSION, ..Fetched::default() },
    };
    let Taken { id: session_id, ref mut session, incremental } = taken;
    let terms = Terms {
        min_bytes: request.min_bytes.try_into().unwrap_or(0),
        max_bytes: fetcher
            .max_bytes
            .min(context.meter.max_fetch_bytes())
            .min(request.max_bytes.try_into().unwrap_or(0)),
        deadline: Instant::now() + clock::duration(request.max_wait_ms).min(MAX_WAIT),
        in_session: session_id != NO_SESSION,
    };
    let reader = Reader::new(context, &request);
    drop(request);
    let mut gathered = gather::gather(&fetcher.partitions, reader, session, terms, share, &context.hung_up).await;

    if terms.in_session {
        if let Some(passed_over) = gathered.iter().find(|gathered| gathered.passed_over) {
            session.start_next_at(passed_over.place);
        }
        gathered.retain_mut(|gathered| session.tell(gathered) || !incremental);
        fetcher.sessions.put_back(taken);
    }
    gathered.sort_by_key(|gathered| gathered.place);
    Fetched { session_id, ..respond(gathered, Hints::new(fetcher.partitions.cluster(), &context.listener)) }
}

fn respond(gathered: Vec<Gathered>, mut hints: Hints<'_>) -> Fetched {
    let mut topics: Vec<(TopicRef, Vec<FetchedPartition>)> = Vec::new();
    for Gathered { key: Key { topic, index }, mut fetched, .. } in gathered {
        fetched.current_leader = hints
            .leader(fetched.error_code, &topic, index)
            .map(|(id, epoch)| LeaderIdAndEpoch::default().with_leader_id(id).with_leader_epoch(epoch));
        match topics.last_mut() {
            Some((last, partitions)) if *last == topic => partitions.push(fetched),
            _ => topics.push((topic, vec![fetched])),
        }
    }
    let topics = topics.into_iter().map(|(topic, partitions)| match topic {
        TopicRef::Name(name) => FetchedTopic { name, partitions, ..FetchedTopic::default() },
        TopicRef::Id(id) => FetchedTopic { id, partitions, ..FetchedTopic::default() },
    });
    let endpoints = hints.endpoints().map(|endpoint| {
        let node = NodeEndpoint::default().with_node_id(endpoint.id).with_rack(endpoint.rack);
        node.with_host(endpoint.host).with_port(endpoint.port)
    });
    Fetched { topics: topics.collect(), node_endpoints: endpoints.collect(), ..Fetched::default() }
}
