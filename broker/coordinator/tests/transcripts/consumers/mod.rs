//! Groups under the consumer protocol. `script.rs` explains how to read their transcripts.

mod fencing;
mod patterns;
mod protocols;
mod random;
mod reconciling;
mod records;
mod rig;
mod script;
mod static_members;
