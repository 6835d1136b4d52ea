//! The server's side of PLAIN (RFC 4616) and SCRAM (RFC 5802), one message at a time.
//!
//! A client's first message gives a [`Claim`]. The caller finds the credential for it, which is a decoy if there is
//! none, and the exchange goes on in the same way with either.

mod scram;
#[cfg(test)]
mod tests;

pub use scram::{Challenge, Hello};

use crate::{Credential, Decoys, Hash, User};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mechanism {
    Plain,
    Scram(Hash),
}

/// Its words are for the client as well as for the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoginError {
    #[error("the user name or the password is wrong")]
    Wrong,
    #[error("the message is not as its SASL mechanism has it: {0}")]
    Malformed(&'static str),
    #[error("a user cannot act as another: leave out the authorization id")]
    ActsAsAnother,
}

/// Who a client says that it is, and how it will show that.
pub struct Claim {
    pub name: String,
    pub evidence: Evidence,
}

pub enum Evidence {
    /// See [`Credential::takes`].
    Password(Vec<u8>),
    Scram(Hello),
}

impl Mechanism {
    pub const ALL: [Self; 3] = [Self::Plain, Self::Scram(Hash::Sha256), Self::Scram(Hash::Sha512)];

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::Scram(hash) => hash.mechanism(),
        }
    }

    /// Reads a client's first message.
    pub fn claim(self, message: &[u8]) -> Result<Claim, LoginError> {
        match self {
            Self::Plain => plain(text(message)?),
            Self::Scram(_) => scram::hello(text(message)?),
        }
    }

    /// The credential that a login as `user` is checked against, if it has one.
    pub fn credential_of(self, user: &User) -> Option<&Credential> {
        match self {
            Self::Plain => user.credentials().last(),
            Self::Scram(hash) => user.credential(hash),
        }
    }

    /// What takes its place otherwise.
    pub fn decoy(self, decoys: &Decoys, name: &str) -> Credential {
        decoys.credential(name, if let Self::Scram(hash) = self { hash } else { Hash::Sha512 })
    }
}

fn plain(message: &str) -> Result<Claim, LoginError> {
    let mut parts = message.split('\0');
    let [Some(acting_as), Some(name), Some(password), None] = [(); 4].map(|()| parts.next()) else {
        return Err(LoginError::Malformed("it needs three parts, with a NUL between them"));
    };
    if name.is_empty() || password.is_empty() {
        return Err(LoginError::Malformed("the user name or the password is empty"));
    }
    if !acting_as.is_empty() && acting_as != name {
        return Err(LoginError::ActsAsAnother);
    }
    Ok(Claim { name: name.into(), evidence: Evidence::Password(password.into()) })
}

fn text(message: &[u8]) -> Result<&str, LoginError> {
    str::from_utf8(message).map_err(|_| LoginError::Malformed("it is not UTF-8"))
}
