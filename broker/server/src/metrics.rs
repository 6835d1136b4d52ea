//! The broker's metrics.

use std::sync::LazyLock;

use prometheus::{
    Counter, Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge, register_counter, register_histogram,
    register_histogram_vec, register_int_counter, register_int_counter_vec, register_int_gauge,
};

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

pub(crate) static PARTITIONS_OPEN: LazyLock<IntGauge> =
    LazyLock::new(|| gauge("daybook_partitions_open", "Partitions that this broker serves."));

pub(crate) static PRODUCED_BYTES: LazyLock<IntCounter> =
    LazyLock::new(|| counter("daybook_produced_bytes_total", "Bytes of valid batches that producers have sent."));

pub(crate) static FETCHED_BYTES: LazyLock<IntCounter> =
    LazyLock::new(|| counter("daybook_fetched_bytes_total", "Bytes of batches that consumers have been given."));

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
