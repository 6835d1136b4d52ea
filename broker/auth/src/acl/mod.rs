//! ACLs with Kafka's meaning. The numbers of the enums are those of its protocol.

mod filter;
mod index;
#[cfg(test)]
mod tests;

use std::fmt;
use std::net::IpAddr;

pub use filter::{AclFilter, NameFilter};
pub(crate) use index::Index;
use serde::{Deserialize, Serialize};

/// As a literal name, a user or a host, it stands for all of them.
pub const WILDCARD: &str = "*";
pub const CLUSTER_NAME: &str = "kafka-cluster";
/// Of a user, of a client id in a quota, and of the resource in an ACL.
pub const MAX_NAME_BYTES: usize = 512;

macro_rules! coded {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $code:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $name {
            $($variant = $code,)*
        }

        impl $name {
            pub fn of_code(code: i8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

coded!(ResourceType { Topic = 2, Group = 3, Cluster = 4, TransactionalId = 5, DelegationToken = 6, User = 7, });
coded!(Pattern { Literal = 3, Prefixed = 4, });
coded!(Effect { Deny = 2, Allow = 3, });
coded!(Operation {
    All = 2,
    Read = 3,
    Write = 4,
    Create = 5,
    Delete = 6,
    Alter = 7,
    Describe = 8,
    ClusterAction = 9,
    DescribeConfigs = 10,
    AlterConfigs = 11,
    IdempotentWrite = 12,
    CreateTokens = 13,
    DescribeTokens = 14,
    TwoPhaseCommit = 15,
});

/// One rule about the user that holds it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Acl {
    pub resource: ResourceType,
    pub pattern: Pattern,
    pub name: String,
    pub operation: Operation,
    pub effect: Effect,
    /// An IP address as it was written, or [`WILDCARD`].
    pub host: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Resource<'a> {
    pub kind: ResourceType,
    pub name: &'a str,
}

/// Whose request it is.
#[derive(Clone, Copy, Debug)]
pub struct Asker<'a> {
    pub user: &'a str,
    pub host: IpAddr,
    /// Whether it may use what no ACL of anyone's covers.
    pub may_use_uncovered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidAcl {
    #[error("the name of an ACL's resource has from 1 to {MAX_NAME_BYTES} bytes")]
    Name,
    #[error("the name of the cluster in an ACL is {CLUSTER_NAME}")]
    ClusterName,
    #[error("the host of an ACL is one IP address, or {WILDCARD}. No client would match anything else")]
    Host,
}

impl<'a> Resource<'a> {
    pub const CLUSTER: Self = Self { kind: ResourceType::Cluster, name: CLUSTER_NAME };

    pub fn topic(name: &'a str) -> Self {
        Self { kind: ResourceType::Topic, name }
    }

    pub fn group(name: &'a str) -> Self {
        Self { kind: ResourceType::Group, name }
    }

    pub fn transactional_id(name: &'a str) -> Self {
        Self { kind: ResourceType::TransactionalId, name }
    }
}

/// The name is a client's text, so it is quoted and cut short.
impl fmt::Display for Resource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:?}", self.kind, &self.name[..self.name.floor_char_boundary(MAX_NAME_BYTES)])
    }
}

impl ResourceType {
    /// Those that mean something for it.
    pub fn operations(self) -> &'static [Operation] {
        use Operation::*;
        match self {
            Self::Topic => &[Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs],
            Self::Group => &[Read, Delete, Describe, DescribeConfigs, AlterConfigs],
            Self::Cluster => &[Create, Alter, Describe, ClusterAction, DescribeConfigs, AlterConfigs, IdempotentWrite],
            Self::TransactionalId => &[Write, Describe, TwoPhaseCommit],
            Self::DelegationToken => &[Describe],
            Self::User => &[CreateTokens, DescribeTokens],
        }
    }
}

impl Acl {
    pub fn check(&self) -> Result<(), InvalidAcl> {
        if !(1..=MAX_NAME_BYTES).contains(&self.name.len()) {
            Err(InvalidAcl::Name)
        } else if self.resource == ResourceType::Cluster && self.name != CLUSTER_NAME {
            Err(InvalidAcl::ClusterName)
        } else if self.host != WILDCARD && self.host.parse::<IpAddr>().is_err() {
            Err(InvalidAcl::Host)
        } else {
            Ok(())
        }
    }

    /// Whether its pattern takes in the resource of this name.
    pub(crate) fn covers(&self, name: &str) -> bool {
        match self.pattern {
            Pattern::Literal => self.name == name || self.name == WILDCARD,
            Pattern::Prefixed => name.starts_with(&self.name),
        }
    }

    /// Whether it bears on `operation` from `host`. To allow some operations is to allow describing, too.
    pub(crate) fn bears_on(&self, operation: Operation, host: IpAddr) -> bool {
        use Operation::*;
        let implied = matches!(
            (self.operation, operation),
            (Read | Write | Delete | Alter, Describe) | (AlterConfigs, DescribeConfigs)
        );
        (self.operation == operation || self.operation == All || implied && self.effect == Effect::Allow)
            && (self.host == WILDCARD || self.host.parse::<IpAddr>().is_ok_and(|own| own.to_canonical() == host))
    }
}
