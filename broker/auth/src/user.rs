//! All that is kept under one user's name, and the bounds on it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Acl, Credential, Hash, MAX_NAME_BYTES};

/// The user of a client that has not logged in.
pub const ANONYMOUS: &str = "ANONYMOUS";
/// A user is stored as one value, which every change writes again.
const MAX_ACLS: usize = 1000;
pub const MAX_PASSWORD_BYTES: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct User {
    /// Without `User:`. The ACLs of the user `*` are everyone's.
    pub name: String,
    /// At most one for each hash, in their order.
    credentials: Vec<Credential>,
    /// No ACL applies to it. That ends with its password, so that no certificate inherits it.
    super_user: bool,
    pub acls: BTreeSet<Acl>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidUser {
    #[error("a user's name has from 1 to {MAX_NAME_BYTES} bytes, and no control character")]
    Name,
    #[error("a password has from 1 to {MAX_PASSWORD_BYTES} bytes, and no control character")]
    Password,
    #[error("a user has at most {MAX_ACLS} ACLs: let one with a prefix stand for several")]
    TooManyAcls,
}

impl User {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn credentials(&self) -> &[Credential] {
        &self.credentials
    }

    pub fn credential(&self, hash: Hash) -> Option<&Credential> {
        self.credentials.iter().find(|credential| credential.hash == hash)
    }

    pub fn set_credential(&mut self, credential: Credential) {
        self.credentials.retain(|other| other.hash != credential.hash);
        self.credentials.push(credential);
        self.credentials.sort_by_key(|credential| credential.hash);
    }

    /// Says whether there was one.
    pub fn remove_credential(&mut self, hash: Hash) -> bool {
        let had = self.credential(hash).is_some();
        self.credentials.retain(|credential| credential.hash != hash);
        self.super_user &= !self.credentials.is_empty();
        had
    }

    /// A credential for each hash. Those that already take this password stay, and so their connections do. Slow.
    pub fn credentials_for(&self, password: &str) -> Result<[Credential; 2], InvalidUser> {
        if !is_plain_text(password, MAX_PASSWORD_BYTES) {
            return Err(InvalidUser::Password);
        }
        Ok(Hash::ALL.map(|hash| match self.credential(hash) {
            Some(credential) if credential.takes(password.as_bytes()) => credential.clone(),
            _ => Credential::of_password(hash, password.as_bytes()),
        }))
    }

    pub fn is_super_user(&self) -> bool {
        self.super_user
    }

    pub fn make_super_user(&mut self) {
        self.super_user = true;
    }

    /// Whether there is nothing to keep.
    pub fn is_empty(&self) -> bool {
        self.credentials.is_empty() && self.acls.is_empty()
    }

    pub fn check_name(name: &str) -> Result<(), InvalidUser> {
        if is_plain_text(name, MAX_NAME_BYTES) { Ok(()) } else { Err(InvalidUser::Name) }
    }

    pub fn check_size(&self) -> Result<(), InvalidUser> {
        if self.acls.len() > MAX_ACLS { Err(InvalidUser::TooManyAcls) } else { Ok(()) }
    }
}

fn is_plain_text(text: &str, max_bytes: usize) -> bool {
    (1..=max_bytes).contains(&text.len()) && !text.contains(char::is_control)
}
