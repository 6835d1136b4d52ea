//! Real processes and real clients under faults. A binary of its own, so that no other test competes for the machine.

mod failover;
mod random;
mod restart;
