//! When certificates expire, and how many handshakes fail.

use std::sync::LazyLock;

use prometheus::{IntCounter, IntGaugeVec, register_int_counter, register_int_gauge_vec};

pub(crate) static EXPIRY: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    let help = "When the first of the certificates in use from a file expires.";
    register_int_gauge_vec!("daybook_tls_certificate_expiry_timestamp_seconds", help, &["file"]).unwrap()
});

pub(crate) static FAILED_HANDSHAKES: LazyLock<IntCounter> = LazyLock::new(|| {
    register_int_counter!("daybook_tls_failed_handshakes_total", "Handshakes that a caller began and failed.").unwrap()
});
