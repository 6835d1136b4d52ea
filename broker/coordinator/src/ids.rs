//! The names by which clients and groups know each other.

use std::fmt;
use std::sync::Arc;

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// Clients choose this text, so it has no `Display`: in a log it always appears quoted.
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

text_id! {
    /// A group's name.
    GroupId
}

text_id! {
    /// One run of one client in a group. The coordinator hands it out; a client that has none sends an empty one.
    MemberId
}

text_id! {
    /// A static member's `group.instance.id`, which outlives its member ids.
    InstanceId
}

text_id! {
    /// A producer's `transactional.id`, which outlives its runs.
    TransactionalId
}

/// The partition of an internal topic that holds a group or a transactional id: Java's `String.hashCode`, as in Kafka.
pub fn partition_for(key: &str, partitions: i32) -> i32 {
    let hash = key.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    hash.checked_abs().unwrap_or(0) % partitions
}

impl MemberId {
    /// The longest part of a client's own name that goes into its member id, in bytes.
    const MAX_PREFIX_BYTES: usize = 1024;

    pub(crate) fn generate(prefix: &str, rng: &mut fastrand::Rng) -> Self {
        let prefix = &prefix[..prefix.floor_char_boundary(Self::MAX_PREFIX_BYTES)];
        let unique = uuid::Builder::from_random_bytes(rng.u128(..).to_be_bytes()).into_uuid();
        Self(format!("{prefix}-{unique}").into())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Counts a group's rebalances. A negative one is sent by a client that is not a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Generation(pub i32);

impl Generation {
    pub(crate) fn next(self) -> Self {
        Self(self.0.checked_add(1).unwrap_or(1))
    }
}

/// Counts the changes to a consumer group. A member has the epoch that it has caught up with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Epoch(pub i32);

impl Epoch {
    /// Comes before all others. A member sends it to join.
    pub const JOIN: Self = Self(0);
    pub const LEAVE: Self = Self(-1);
    /// A static member sends it to leave for a restart, and keeps its partitions meanwhile.
    pub const STEP_OUT: Self = Self(-2);

    pub(crate) fn next(self) -> Self {
        Self(self.0.checked_add(1).unwrap_or(1))
    }
}

/// Who a request says it comes from.
#[derive(Clone, Debug)]
pub struct Identity {
    pub member: MemberId,
    pub instance: Option<InstanceId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProducerId(pub i64);

/// One incarnation of a producer. Each fences those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Producer {
    pub id: ProducerId,
    pub epoch: i16,
}
