//! Transactions.

mod verifier;

pub(crate) use self::verifier::{Check, Verifier};
