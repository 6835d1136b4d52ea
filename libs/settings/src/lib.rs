//! Settings: tables of keys, the text that people give for them, and the checked values that result.
//!
//! The tables of a [`broker`], a [`topic`] and a [`bookie`] are here too, so that the operator can refuse a setting in a
//! server's own words before any server has to.
//!
//! - Later wins: the default, the file, the environment, a flag. Every value remembers where it came from.
//! - Nothing is passed over in silence. A key is used, warned about, or refused with the next step.
//! - A message repeats a value only if its key is one of ours, since others may hold passwords.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod address;
pub mod bookie;
pub mod broker;
pub mod cluster;
mod error;
mod given;
mod kafka_only;
mod key;
mod table;
#[cfg(test)]
mod tests;
pub mod topic;
mod values;

pub use address::Address;
pub use error::{Error, Errors, Problem};
pub use given::{Given, Source};
pub use key::{Key, Kind, Unit, Value};
pub use table::{Foreign, Table};
pub use values::{OfListener, Values};
