//! A classic group as ListGroups and DescribeGroups show it.

use bytes::Bytes;

use super::{ClassicGroup, Client, GroupState};
use crate::ids::{InstanceId, MemberId};
use crate::membership::{Status, Summary};

/// The protocol and the metadata are empty unless the group is stable: until then they are in flux.
#[derive(Debug, PartialEq, Eq)]
pub struct Description {
    pub state: GroupState,
    pub protocol_type: String,
    pub protocol: String,
    pub members: Vec<MemberDescription>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct MemberDescription {
    pub id: MemberId,
    pub instance: Option<InstanceId>,
    pub client: Client,
    pub metadata: Bytes,
    pub assignment: Bytes,
}

impl GroupState {
    /// The state's name in Kafka's protocol.
    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::PreparingRebalance => "PreparingRebalance",
            Self::CompletingRebalance => "CompletingRebalance",
            Self::Stable => "Stable",
        }
    }
}

impl ClassicGroup {
    pub(crate) fn summary(&self) -> Summary {
        Summary {
            id: self.id.clone(),
            status: Status::Classic(self.state),
            protocol_type: self.protocol_type.clone(),
            members: self.members.len(),
            rebalances: self.generation.0,
        }
    }

    pub(crate) fn describe(&self) -> Description {
        let protocol = self.protocol.as_deref().filter(|_| self.state == GroupState::Stable);
        let members = self.members.iter().map(|(id, member)| MemberDescription {
            id: id.clone(),
            instance: member.instance.clone(),
            client: member.client.clone(),
            metadata: member.metadata(protocol),
            assignment: member.assignment.clone(),
        });
        Description {
            state: self.state,
            protocol_type: self.protocol_type.clone(),
            protocol: protocol.unwrap_or_default().into(),
            members: members.collect(),
        }
    }
}
