//! A classic group to and from its record.

use super::members::{Member, Protocol};
use super::{ClassicGroup, GroupState};
use crate::coordinator::Context;
use crate::outbox::TooLarge;
use crate::records::{GroupValue, MemberValue};

impl ClassicGroup {
    /// Writes the group. Answers given after this are held until it is durable.
    pub(super) fn store(&self, cx: &mut Context) -> Result<(), TooLarge> {
        let members = self.members.iter().map(|(id, member)| MemberValue {
            id: id.clone(),
            instance: member.instance.clone(),
            client: member.client.clone(),
            rebalance_timeout: member.rebalance_timeout,
            session_timeout: member.session_timeout,
            metadata: member.metadata(self.protocol.as_deref()),
            assignment: member.assignment.clone(),
        });
        let value = GroupValue {
            protocol_type: self.protocol_type.clone(),
            generation: self.generation,
            protocol: self.protocol.clone(),
            leader: self.leader.clone(),
            changed_at: cx.now.unix_ms,
            members: members.collect(),
        };
        let record = value.encode(&self.id);
        let (bytes, limit) = (record.size(), cx.config.max_write_bytes);
        cx.outbox.write([record]).inspect_err(|TooLarge| {
            tracing::error!(
                group = ?self.id, bytes, limit,
                "the group's subscriptions and assignments are too large to store: split it into smaller groups"
            );
        })
    }

    pub(crate) fn key(&self) -> Vec<u8> {
        GroupValue::key(&self.id)
    }

    /// Fills a new group from its latest record.
    pub(crate) fn restore(&mut self, cx: &mut Context, value: GroupValue) {
        self.state = if value.members.is_empty() { GroupState::Empty } else { GroupState::Stable };
        self.emptied_at = value.members.is_empty().then_some(value.changed_at);
        self.protocol_type = value.protocol_type;
        self.generation = value.generation;
        self.protocol = value.protocol;
        self.leader = value.leader;
        for stored in value.members {
            let member = Member {
                instance: stored.instance,
                client: stored.client,
                session_timeout: stored.session_timeout,
                rebalance_timeout: stored.rebalance_timeout,
                protocols: Vec::from_iter(
                    self.protocol.clone().map(|name| Protocol { name, metadata: stored.metadata }),
                ),
                assignment: stored.assignment,
                is_new: false,
            };
            self.members.insert(stored.id.clone(), member);
            self.renew_session(cx, &stored.id);
        }
        if self.members.len() > cx.config.max_group_size {
            self.rebalance(cx, format_args!("it has more members than group.max.size now allows"));
        }
    }
}
