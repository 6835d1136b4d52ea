//! Which offsets a classic group still needs. Only here is members' metadata read, and only that of consumers.

use std::collections::BTreeSet;

use super::{ClassicGroup, GroupState};
use crate::membership::{Retention, Subscribed};
use crate::records::read_subscription;

impl ClassicGroup {
    pub(crate) fn is_empty(&self) -> bool {
        self.state == GroupState::Empty
    }

    pub(crate) fn is_of_consumers(&self) -> bool {
        self.protocol_type == "consumer"
    }

    pub(crate) fn subscribed_topics(&self) -> Subscribed {
        let mut topics = BTreeSet::new();
        for (_, member) in self.members.iter() {
            if !self.is_of_consumers()
                || read_subscription(&member.metadata(self.protocol.as_deref()), &mut topics).is_err()
            {
                return Subscribed::Unknown;
            }
        }
        Subscribed::Topics(topics)
    }

    pub(crate) fn retention(&self) -> Retention {
        match self.state {
            GroupState::Empty => self.emptied_at.map_or(Retention::SinceCommit, Retention::Since),
            GroupState::Stable => Retention::SinceCommit,
            GroupState::PreparingRebalance | GroupState::CompletingRebalance => Retention::Suspended,
        }
    }
}
