//! The Kubernetes operator: the resources of `daybook.dev`, and a reconciler for each.
//!
//! - A reconciler observes, plans with a pure function, and applies.
//! - Only the holder of the lease watches or writes anything else.
//! - Brokers and bookies never need the operator, or Kubernetes, to go on serving.
//! - No edit or deletion destroys data unless a field of the resource asks for that.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod arguments;
mod bookie;
mod broker;
#[cfg(test)]
mod chart_schema;
mod control;
mod election;
#[cfg(test)]
mod generated;
mod metrics;
mod pki;
mod process;
mod resources;
mod tenancy;
mod topic;
mod user;
mod workload;
mod yaml;

use std::sync::Arc;

pub use process::main;

use crate::control::Context;

/// Ends only if one of them does.
async fn reconcilers(context: Arc<Context>) {
    tokio::select! {
        () = bookie::run(context.clone()) => {}
        () = broker::run(context.clone()) => {}
        () = topic::run(context.clone()) => {}
        () = user::run(context.clone()) => {}
    }
}
