//! The broker's metrics: here those that count events, and in [`State`] those that are read at each scrape.
//!
//! A request that succeeds touches only atomic numbers that it already holds: it looks up no label and takes no lock.

mod cluster;
mod groups;
mod partitions;
mod state;

use std::sync::LazyLock;

use daybook_auth::Quota;
use daybook_wire::{ApiKey, ResponseError};
use prometheus::{
    Counter, CounterVec, Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge, register_counter,
    register_counter_vec, register_histogram, register_histogram_vec, register_int_counter, register_int_counter_vec,
    register_int_gauge,
};

pub(crate) use self::state::State;
use crate::settings::Listener;

/// The errors that speak of the cluster rather than of a client, which alerts are likely to watch.
const WATCHED_ERRORS: [(ApiKey, ResponseError); 8] = [
    (ApiKey::Produce, ResponseError::NotEnoughReplicas),
    (ApiKey::Produce, ResponseError::RequestTimedOut),
    (ApiKey::Produce, ResponseError::NotLeaderOrFollower),
    (ApiKey::Produce, ResponseError::KafkaStorageError),
    (ApiKey::Fetch, ResponseError::KafkaStorageError),
    (ApiKey::Fetch, ResponseError::NotLeaderOrFollower),
    (ApiKey::Fetch, ResponseError::OffsetOutOfRange),
    (ApiKey::OffsetCommit, ResponseError::CoordinatorNotAvailable),
];
const UNIQUE: &str = "a metric's name is valid, and registered once";
const SECONDS: [f64; 12] = [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10.0];

fn seconds(name: &str, help: &str) -> Histogram {
    register_histogram!(name, help, SECONDS.to_vec()).expect(UNIQUE)
}

fn counter(name: &str, help: &str) -> IntCounter {
    register_int_counter!(name, help).expect(UNIQUE)
}

fn gauge(name: &str, help: &str) -> IntGauge {
    register_int_gauge!(name, help).expect(UNIQUE)
}

pub(crate) static ACCEPT_SECONDS: LazyLock<Histogram> =
    LazyLock::new(|| seconds("daybook_request_accept_seconds", "Time that a new connection waited for its place."));

pub(crate) static READ_SECONDS: LazyLock<Histogram> =
    LazyLock::new(|| seconds("daybook_request_read_seconds", "Time that a request took to arrive, from its length."));

pub(crate) static ADMIT_SECONDS: LazyLock<Histogram> =
    LazyLock::new(|| seconds("daybook_request_admit_seconds", "Time that a request waited for memory and a place."));

pub(crate) static HANDLE_SECONDS: LazyLock<HistogramVec> = LazyLock::new(|| {
    let help = "Time from a request's admission to its response, waits for quorums and long polls included.";
    register_histogram_vec!("daybook_request_handle_seconds", help, &["api"], SECONDS.to_vec()).expect(UNIQUE)
});

pub(crate) static RESPOND_SECONDS: LazyLock<Histogram> =
    LazyLock::new(|| seconds("daybook_request_respond_seconds", "Time that ready responses took to be written."));

pub(crate) static ADMITTED_BYTES: LazyLock<IntGauge> =
    LazyLock::new(|| gauge("daybook_request_admitted_bytes", "Bytes that count against queued.max.request.bytes."));

pub(crate) static CONNECTIONS: LazyLock<IntGauge> =
    LazyLock::new(|| gauge("daybook_connections", "Open connections from clients."));

pub(crate) static CONNECTIONS_CLOSED: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!("daybook_connections_closed_total", "Connections ended.", &["reason"]).expect(UNIQUE)
});

pub(crate) static LOGINS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "SASL logins that were accepted, renewed or refused.";
    register_int_counter_vec!("daybook_logins_total", help, &["listener", "outcome"]).expect(UNIQUE)
});

pub(crate) static DENIALS: LazyLock<IntCounter> =
    LazyLock::new(|| counter("daybook_denials_total", "Operations that ACLs have refused."));

pub(crate) static THROTTLED_SECONDS: LazyLock<CounterVec> = LazyLock::new(|| {
    let help = "Time for which quotas have kept connections from being read.";
    register_counter_vec!("daybook_throttled_seconds_total", help, &["quota"]).expect(UNIQUE)
});

pub(crate) static BATCHES_REFUSED: LazyLock<IntCounter> =
    LazyLock::new(|| counter("daybook_batches_refused_total", "Batches that failed validation."));

pub(crate) static FETCH_SESSIONS: LazyLock<IntGauge> =
    LazyLock::new(|| gauge("daybook_fetch_sessions", "Fetch sessions in the cache."));

pub(crate) static PEER_CALLS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Calls that this broker has made to brokers, itself included.";
    register_int_counter_vec!("daybook_peer_calls_total", help, &["outcome"]).expect(UNIQUE)
});

pub(crate) static TRANSACTIONS_OPEN: LazyLock<IntGauge> =
    LazyLock::new(|| gauge("daybook_transactions_open", "Transactions that have begun and still lack a marker."));

pub(crate) static TRANSACTIONS_COMMITTED: LazyLock<IntCounter> =
    LazyLock::new(|| counter("daybook_transactions_committed_total", "Commits whose markers are all written."));

pub(crate) static TRANSACTIONS_ABORTED: LazyLock<IntCounter> =
    LazyLock::new(|| counter("daybook_transactions_aborted_total", "Aborts whose markers are all written."));

pub(crate) static TRANSACTIONS_TIMED_OUT: LazyLock<IntCounter> =
    LazyLock::new(|| counter("daybook_transactions_timed_out_total", "Transactions that outlived their timeout."));

pub(crate) static COMPACTION_ROUNDS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Turns that the cleaner has given to partitions.";
    register_int_counter_vec!("daybook_compaction_rounds_total", help, &["outcome"]).expect(UNIQUE)
});

pub(crate) static COMPACTION_SECONDS: LazyLock<Counter> = LazyLock::new(|| {
    register_counter!("daybook_compaction_seconds_total", "Time that the cleaner has been busy.").expect(UNIQUE)
});

pub(crate) static COMPACTION_WAITING: LazyLock<IntGauge> =
    LazyLock::new(|| gauge("daybook_compaction_waiting_partitions", "Partitions left in the cleaner's present pass."));

pub(crate) static COMPACTION_FAILING: LazyLock<IntGauge> =
    LazyLock::new(|| gauge("daybook_compaction_failing_partitions", "Partitions whose last compaction failed."));

static REQUEST_ERRORS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Responses that carried an error, for the whole request or for any of its parts.";
    register_int_counter_vec!("daybook_request_errors_total", help, &["api", "error"]).expect(UNIQUE)
});

/// The error is spelt as Kafka spells it: `NOT_ENOUGH_REPLICAS`.
pub(crate) fn request_errors(api: ApiKey, error: ResponseError) -> IntCounter {
    let mut name = String::new();
    for letter in format!("{error:?}").chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_uppercase());
    }
    REQUEST_ERRORS.with_label_values(&[format!("{api:?}"), name])
}

/// Makes every series that can be foreseen appear at zero. Prometheus sees no increase in one that is born at 1.
pub(crate) fn register(listeners: &[Listener]) {
    daybook_log::metrics::register();
    for histogram in [&ACCEPT_SECONDS, &READ_SECONDS, &ADMIT_SECONDS, &RESPOND_SECONDS] {
        LazyLock::force(histogram);
    }
    for gauge in
        [&ADMITTED_BYTES, &CONNECTIONS, &FETCH_SESSIONS, &TRANSACTIONS_OPEN, &COMPACTION_WAITING, &COMPACTION_FAILING]
    {
        LazyLock::force(gauge);
    }
    for counter in [&DENIALS, &BATCHES_REFUSED, &TRANSACTIONS_COMMITTED, &TRANSACTIONS_ABORTED, &TRANSACTIONS_TIMED_OUT]
    {
        LazyLock::force(counter);
    }
    LazyLock::force(&COMPACTION_SECONDS);

    let start =
        |family: &IntCounterVec, values: &[&str]| values.iter().for_each(|it| _ = family.with_label_values(&[it]));
    start(
        &CONNECTIONS_CLOSED,
        &["client", "idle", "limit", "tls", "login", "stalled", "malformed", "unserved", "failed"],
    );
    start(&PEER_CALLS, &["answered", "failed"]);
    start(&COMPACTION_ROUNDS, &["done", "interrupted", "failed"]);
    for quota in Quota::ALL {
        THROTTLED_SECONDS.with_label_values(&[quota.name()]);
    }
    for (api, error) in WATCHED_ERRORS {
        request_errors(api, error);
    }
    LOGINS.with_label_values(&["https", "refused"]);
    for listener in listeners {
        for outcome in ["accepted", "renewed", "refused"] {
            LOGINS.with_label_values(&[listener.name.as_str(), outcome]);
        }
    }
}
