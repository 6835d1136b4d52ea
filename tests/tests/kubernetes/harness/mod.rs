//! What the scenarios stand on: `kubectl`, `helm`, `kcat`, the two installs, and the sites of chores.
//!
//! - Every command names the cluster of `TEST_KUBECONFIG`, and has a time limit.
//! - Every namespace of the suite carries one label, by which it is swept away.

pub(crate) mod application;
pub(crate) mod command;
pub(crate) mod environment;
pub(crate) mod helm_route;
pub(crate) mod install;
pub(crate) mod kcat;
pub(crate) mod load;
pub(crate) mod manifest_route;
pub(crate) mod namespace;
pub(crate) mod nodes;
pub(crate) mod pods;
mod producer;
pub(crate) mod runner;
pub(crate) mod site;
pub(crate) mod wait;
pub(crate) mod writes;
