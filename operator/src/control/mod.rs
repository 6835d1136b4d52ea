//! What the reconcilers share: reading from watches, and writing children, status and events.
//!
//! - A reconciler reads from a [`Cache`], which may lag. Writes that must not act on an old view carry a precondition.
//! - A reconcile that finds nothing changed writes nothing.
//! - A step that fails is noted in [`Failures`], and the others still run.
//! - A resource that cannot be read or reconciled holds up no other.

mod admin;
mod cache;
mod children;
mod context;
mod error;
mod runner;
mod status;
mod verdict;

pub use cache::{Cache, Object};
pub use context::{Context, Defaults};
pub use error::{Error, Failures};
pub use runner::{run, run_as};
pub use verdict::{Finding, Reason, Verdict};

/// The operator's name as a field manager and as the source of events.
const OPERATOR: &str = "daybook-operator";
