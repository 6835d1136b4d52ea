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
mod finalizer;
mod runner;
mod status;
mod verdict;

pub(crate) use cache::{Cache, Object};
pub(crate) use context::{Context, Defaults};
pub(crate) use error::{Error, Failures, unless_gone};
pub(crate) use finalizer::has_finalizer;
pub(crate) use runner::{run, run_as};
pub(crate) use verdict::{Finding, Reason, Verdict};

/// The operator's name as a field manager and as the source of events.
const OPERATOR: &str = "daybook-operator";
