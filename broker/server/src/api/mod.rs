//! Kafka's APIs, a file for each, and the one table that says which are served.
//!
//! A handler takes only the parts that it uses. Framing, admission, metrics and the containment of panics happen once,
//! in the pipeline around it.

pub(crate) mod admin;
mod api_versions;
pub(crate) mod data;
mod errors;
pub(crate) mod groups;
mod rights;
mod route;
pub(crate) mod security;
mod table;
pub(crate) mod transactions;

use errors::Errors;
pub(crate) use rights::Denied;
pub(crate) use route::{Context, Handled, Reply, Route};
pub(crate) use table::{Lookup, Table, Unserved};
