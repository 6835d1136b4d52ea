//! Tests of real `daybook` processes, through the interfaces that their users have.

mod acls;
mod admin;
mod clients;
mod console;
mod data;
mod groups;
mod http;
mod manual;
mod metrics;
mod outages;
mod program;
mod restore;
mod security;
mod small_disks;
mod stored;
mod tls;
mod transactions;
mod verbs;
