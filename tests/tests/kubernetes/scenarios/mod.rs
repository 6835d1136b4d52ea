//! The scenarios, by subject. `main.rs` gives their order.
//!
//! Each has topics of its own, and leaves its install settled, as it found it, unless it is the install's last.
//! A chore is a scenario that makes a cluster of its own.

pub(crate) mod budgets;
pub(crate) mod certificates;
pub(crate) mod definitions;
pub(crate) mod deletion;
pub(crate) mod disks;
pub(crate) mod etcd;
pub(crate) mod faults;
pub(crate) mod gitops;
pub(crate) mod mistakes;
pub(crate) mod monitoring;
pub(crate) mod nodes;
pub(crate) mod restore;
pub(crate) mod rolling;
pub(crate) mod rules;
pub(crate) mod serving;
pub(crate) mod topics;
pub(crate) mod users;

use crate::harness::runner::Scenario;
use crate::harness::site::Site;

/// Those of `nodes` come first, since they sweep away what another's failure has left.
pub(crate) const CHORES: &[(&str, &[Scenario<Site>])] = &[
    ("nodes", nodes::CHORES),
    ("faults", faults::CHORES),
    ("disks", disks::CHORES),
    ("etcd", etcd::CHORES),
    ("budgets", budgets::CHORES),
    ("restore", restore::CHORES),
];
