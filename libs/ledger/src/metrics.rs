//! What the ledger client counts.

use std::sync::LazyLock;

use prometheus::{
    IntCounter, IntCounterVec, IntGauge, register_int_counter, register_int_counter_vec, register_int_gauge,
};

const ROLL_REASONS: [&str; 9] =
    ["quorum_lost", "size", "age", "member_lost", "member_leaving", "ensemble", "trim", "idle", "closing"];

pub(crate) static ROLLS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!("daybook_ledger_rolls_total", "Ledgers that their writer closed.", &["reason"]).unwrap()
});

pub(crate) static RECOVERIES: LazyLock<IntCounter> = LazyLock::new(|| {
    register_int_counter!("daybook_ledger_recoveries_total", "Ledgers that a new owner fenced and closed.").unwrap()
});

pub(crate) static READ_BYTES: LazyLock<IntCounter> = LazyLock::new(|| {
    register_int_counter!("daybook_ledger_read_bytes_total", "Bytes of entries read from bookies.").unwrap()
});

pub(crate) static WRITABLE_BOOKIES: LazyLock<IntGauge> = LazyLock::new(|| {
    register_int_gauge!("daybook_ledger_writable_bookies", "Bookies that answer and take new ledgers.").unwrap()
});

/// Makes every metric appear, even before it has counted anything.
pub(crate) fn register() {
    for reason in ROLL_REASONS {
        ROLLS.with_label_values(&[reason]);
    }
    LazyLock::force(&RECOVERIES);
    LazyLock::force(&READ_BYTES);
    LazyLock::force(&WRITABLE_BOOKIES);
}
