//! The transaction coordinator's behaviour. `script.rs` explains how to read its transcripts.

mod ending;
mod exhaustion;
mod fencing;
mod random;
mod records;
mod script;
mod time;
