//! Whole removals and replacements, by an operator that is killed after each write.

mod replacing;
mod shrinking;
mod world;
