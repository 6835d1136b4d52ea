//! Tests of real `daybook` processes, through the interfaces that their users have.

mod admin;
mod clients;
mod data;
mod groups;
mod http;
mod outages;
mod program;
mod restore;
mod small_disks;
mod transactions;
mod verbs;
