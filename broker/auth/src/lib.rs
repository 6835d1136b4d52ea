//! Who a client is, what it may do and how fast: logins, ACLs and quotas. No I/O, and time is an argument.
//!
//! - No password is kept. A [`Credential`] can check one, and cannot be used to log in.
//! - A wrong password and an unknown user take the same steps, and end in the same error.
//! - No error and no `Debug` output holds a secret, or anything that a client sent in a login.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod acl;
mod credential;
mod directory;
mod principal;
mod quota;
pub mod sasl;
mod user;

pub use acl::{
    Acl, AclFilter, Asker, CLUSTER_NAME, Effect, InvalidAcl, MAX_NAME_BYTES, NameFilter, Operation, Pattern, Resource,
    ResourceType, WILDCARD,
};
pub use credential::{Credential, Decoys, Hash, ITERATIONS, MAX_SALT_BYTES};
pub use directory::Directory;
pub use principal::{PrincipalRules, RuleError};
pub use quota::{Buckets, Entity, Limits, Party, Quota, Rate};
pub use user::{ANONYMOUS, InvalidUser, MAX_PASSWORD_BYTES, User};
