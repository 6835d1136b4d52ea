//! What every Daybook process does around its real work: start, stop, probes and metrics.
//!
//! - Parts start in dependency order and stop in reverse. A failed start undoes itself.
//! - A vital task that ends, ends the process with a non-zero code. So does a panic, unless it is contained.
//! - A part that hangs fails `/livez`.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod health;
mod http;
mod lifecycle;
mod limits;
mod listen;
pub mod metrics;
mod panics;
mod probes;

pub use health::{Death, Health, Pulse};
pub use http::{Https, Origin};
pub use lifecycle::{Parts, RunError, run, stop_signal};
pub use limits::{memory_limit, raise_open_files_limit};
pub use listen::{ListenError, listen};
pub use panics::{Panicked, contain, contain_call, exit_on_panic};
pub use probes::Probes;
