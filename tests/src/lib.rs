//! The harness of the system tests: real `daybook` processes on loopback, and a raw Kafka client.
//!
//! - Every process takes free ports and a folder of its own, so tests run side by side.
//! - Dropping a handle kills and reaps its process, and shows its log if the test is failing.
//! - A test waits for a condition, never for a time.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod binary;
mod client;
mod cluster;
mod connection;
mod kafka;
mod process;
mod server;
mod small_disk;
mod users;
mod wait;

pub use binary::{binary, daybook, installed, java, python, repository};
pub use client::{Client, batch_of, fetch_request, now_ms, produce_request, topic_name};
pub use cluster::Cluster;
pub use connection::{CLIENT_ID, Connection, Pending};
pub use daybook_test_pki::{self as pki, Authority, Issued};
pub use kafka::Kafka;
pub use process::Process;
pub use rustix::process::Signal;
pub use server::{Server, http_get, try_http};
pub use small_disk::SmallDisk;
pub use users::{AUTHORIZER, acl};
pub use wait::{PATIENCE, eventually, eventually_within, wait_until};
