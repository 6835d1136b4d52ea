//! A consumer group as ListGroups and ConsumerGroupDescribe show it.

use std::sync::Arc;

use super::{Assignor, ConsumerGroup, Partitions, Subscription};
use crate::classic::Client;
use crate::config::Config;
use crate::ids::{Epoch, InstanceId, MemberId};
use crate::membership::{Status, Summary};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConsumerState {
    Empty,
    /// The targets are out of date. The next heartbeat works them out.
    Assigning,
    /// Some member has not reached its target.
    Reconciling,
    Stable,
}

#[derive(Debug, PartialEq, Eq)]
pub struct ConsumerDescription {
    pub state: ConsumerState,
    pub epoch: Epoch,
    pub assignment_epoch: Epoch,
    pub assignor: Assignor,
    pub members: Vec<ConsumerMember>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct ConsumerMember {
    pub id: MemberId,
    pub instance: Option<InstanceId>,
    pub rack: Option<String>,
    pub client: Client,
    pub subscription: Arc<Subscription>,
    pub epoch: Epoch,
    pub assigned: Partitions,
    pub target: Partitions,
}

impl ConsumerState {
    /// The state's name in Kafka's protocol.
    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::Assigning => "Assigning",
            Self::Reconciling => "Reconciling",
            Self::Stable => "Stable",
        }
    }
}

impl ConsumerGroup {
    pub(crate) fn summary(&self) -> Summary {
        Summary {
            id: self.id.clone(),
            status: Status::Consumer(self.state()),
            protocol_type: "consumer".into(),
            members: self.members.len(),
            rebalances: self.epoch.0,
        }
    }

    pub(crate) fn describe(&self, config: &Config) -> ConsumerDescription {
        let members = self.members.iter().map(|(id, member)| ConsumerMember {
            id: id.clone(),
            instance: member.profile.instance.clone(),
            rack: member.profile.rack.clone(),
            client: member.profile.client.clone(),
            subscription: member.profile.subscription.clone(),
            epoch: member.standing.epoch,
            assigned: member.standing.assigned.clone(),
            target: member.target.clone(),
        });
        ConsumerDescription {
            state: self.state(),
            epoch: self.epoch,
            assignment_epoch: self.assignment_epoch,
            assignor: self.assignor(config),
            members: members.collect(),
        }
    }

    fn state(&self) -> ConsumerState {
        if self.is_empty() {
            ConsumerState::Empty
        } else if self.assignment_epoch != self.epoch {
            ConsumerState::Assigning
        } else if self.members.iter().all(|(_, member)| member.standing.has_reached(self.assignment_epoch)) {
            ConsumerState::Stable
        } else {
            ConsumerState::Reconciling
        }
    }
}
