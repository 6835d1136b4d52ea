//! ConsumerGroupHeartbeat: the one request by which a member joins, stays, is assigned partitions and leaves.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use daybook_wire::ResponseError;
use uuid::Uuid;

use super::admit::Admission;
use super::{Assignor, ConsumerGroup, Partitions, Timer, Topics, Viewer};
use crate::classic::Client;
use crate::config::Config;
use crate::coordinator::Context;
use crate::ids::{Epoch, GroupId, Identity, InstanceId, MemberId};
use crate::outbox::TooLarge;
use crate::records::MAX_STRING_BYTES;

/// A field that is `None` has not changed since the member's last heartbeat. In a join, topics, a pattern or an
/// assignor that is `None` is not wanted.
#[derive(Clone, Debug)]
pub struct ConsumerHeartbeat {
    pub group: GroupId,
    pub sender: Identity,
    pub epoch: Epoch,
    pub client: Client,
    /// Said in every heartbeat. `None` is a sender from whom no topic is hidden.
    pub viewer: Option<Viewer>,
    pub rack: Option<String>,
    pub rebalance_timeout_ms: Option<i32>,
    pub topics: Option<BTreeSet<Arc<str>>>,
    /// An empty one takes the member's pattern away.
    pub pattern: Option<String>,
    pub assignor: Option<String>,
    /// The partitions that the member is reading.
    pub owned: Option<Vec<(Uuid, Vec<i32>)>>,
    /// The client makes up its own member id, as all must from version 1.
    pub brings_id: bool,
}

#[derive(Debug)]
pub struct ConsumerAnswer {
    pub member: MemberId,
    pub epoch: Epoch,
    /// Zero for a member that has left.
    pub interval: Duration,
    /// `None` if the member knows it already.
    pub assignment: Option<Partitions>,
}

#[derive(Debug)]
pub struct ConsumerRefusal {
    pub error: ResponseError,
    pub message: String,
}

pub type ConsumerResult = Result<ConsumerAnswer, ConsumerRefusal>;

impl ConsumerRefusal {
    pub(crate) fn new(error: ResponseError, message: impl Into<String>) -> Self {
        Self { error, message: message.into() }
    }
}

impl From<TooLarge> for ConsumerRefusal {
    fn from(TooLarge: TooLarge) -> Self {
        let message = "A member's subscription or assignment is too large to store: subscribe to fewer topics.";
        Self::new(ResponseError::UnknownServerError, message)
    }
}

impl ConsumerHeartbeat {
    /// The checks that need no group.
    pub(crate) fn check(&self, config: &Config) -> Result<(), ConsumerRefusal> {
        if let Some(fault) = self.fault() {
            return Err(ConsumerRefusal::new(ResponseError::InvalidRequest, fault));
        }
        let offered = &config.consumers.assignors;
        match &self.assignor {
            Some(name) if !offered.iter().any(|assignor| assignor.name() == name) => {
                let offered: Vec<_> = offered.iter().copied().map(Assignor::name).collect();
                let message = format!("Set group.remote.assignor to one of {}, or unset it.", offered.join(", "));
                Err(ConsumerRefusal::new(ResponseError::UnsupportedAssignor, message))
            }
            _ => Ok(()),
        }
    }

    fn fault(&self) -> Option<&'static str> {
        let is_blank = |text: &str| text.bytes().all(|byte| byte <= b' ');
        let (group, member) = (self.group.as_str(), self.sender.member.as_str());
        let instance = self.sender.instance.as_ref().map(InstanceId::as_str);
        let needs_id = self.brings_id || self.epoch.0 > 0 || self.epoch == Epoch::LEAVE;
        let joins = self.epoch == Epoch::JOIN;
        let faults = [
            (needs_id && is_blank(member), "The member id is empty."),
            (is_blank(group), "The group id is empty."),
            (instance.is_some_and(is_blank), "The instance id is empty."),
            (self.rack.as_deref().is_some_and(is_blank), "The rack is empty."),
            (group.len().max(member.len()) > MAX_STRING_BYTES, "The group id or the member id is too long."),
            (joins && self.rebalance_timeout_ms.is_none(), "A member that joins must give its rebalance timeout."),
            (joins && !self.owned.as_ref().is_some_and(Vec::is_empty), "A member that joins must list no partitions."),
            (joins && self.topics.is_none() && self.pattern.is_none(), "A member that joins must subscribe."),
            (self.epoch == Epoch::STEP_OUT && instance.is_none(), "Only a static member may leave with epoch -2."),
            (self.epoch.0 < Epoch::STEP_OUT.0, "The member epoch is below -2."),
        ];
        faults.into_iter().find_map(|(is_at_fault, fault)| is_at_fault.then_some(fault))
    }

    /// The partitions that the member is reading, if it says.
    pub(super) fn owned(&self) -> Option<impl Iterator<Item = (Uuid, i32)>> {
        Some(self.owned.as_ref()?.iter().flat_map(|(topic, indexes)| indexes.iter().map(|index| (*topic, *index))))
    }

    /// A client says everything when it joins, and again whenever it may have missed an answer.
    fn is_full(&self) -> bool {
        self.rebalance_timeout_ms.is_some() && (self.topics.is_some() || self.pattern.is_some()) && self.owned.is_some()
    }
}

impl ConsumerGroup {
    pub(crate) fn heartbeat(
        &mut self,
        cx: &mut Context,
        topics: &Topics,
        heartbeat: &ConsumerHeartbeat,
    ) -> ConsumerResult {
        if matches!(heartbeat.epoch, Epoch::LEAVE | Epoch::STEP_OUT) {
            return self.leave(cx, topics, heartbeat);
        }
        let admission = self.admit(cx, heartbeat)?;
        self.carry_on(cx, topics, heartbeat, admission)
    }

    /// Takes the group, and then the member, as far as each can go now.
    pub(crate) fn carry_on(
        &mut self,
        cx: &mut Context,
        topics: &Topics,
        heartbeat: &ConsumerHeartbeat,
        Admission { id, change }: Admission,
    ) -> ConsumerResult {
        match change {
            Some(change) => self.apply(cx, topics, &id, change),
            None => self.follow_topics(cx, topics),
        }
        self.renew_session(cx, &id);
        if self.assignment_epoch != self.epoch {
            self.assign(cx)?;
        }
        let is_news = self.reconcile(cx, &id, heartbeat)?;
        let standing = &self.members.known(&id).standing;
        Ok(ConsumerAnswer {
            epoch: standing.epoch,
            interval: cx.config.consumers.heartbeat_interval,
            assignment: (is_news || heartbeat.is_full()).then(|| standing.assigned.clone()),
            member: id,
        })
    }

    pub(super) fn renew_session(&mut self, cx: &Context, id: &MemberId) {
        self.deadlines.set(Timer::Session(id.clone()), cx.now.instant + cx.config.consumers.session_timeout);
    }
}
