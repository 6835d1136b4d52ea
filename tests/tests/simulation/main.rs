//! The product's own partition, ledger and bookie code, in one thread, on a paused clock, from one seed.
//!
//! `rig` stands in for the network, the metadata store's connection and the disks. `random` lets chance pick the
//! faults. The other modules each stage the faults that one group of rules exists for.

mod aborts;
mod commits;
mod compaction;
mod deletion;
mod ensembles;
mod leaks;
mod leaving;
mod loss;
mod notes;
mod random;
mod reads;
mod recovery;
mod repair;
mod restore;
mod rewrites;
mod rig;
mod rolls;
mod sequences;
mod shared_calls;
mod start;
mod stops;
mod stragglers;
mod transactions;
