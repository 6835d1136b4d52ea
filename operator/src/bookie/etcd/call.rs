//! The calls to etcd that a plan can ask for, and the making of them.

use daybook_etcd::{Maintenance, MaintenanceError, MemberId, Revision};

use super::{observed, peer_url};
use crate::control::{Context, Error, Failures};
use crate::resources::Bookie;
use crate::workload::{Component, Group};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::bookie) struct Call {
    /// The ordinal of the member that is called.
    pub(super) to: i32,
    pub(super) action: Action,
}

/// A member is given by its id, so a late call can never hit its successor. The ordinal is for people.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    AddLearner(i32),
    Promote(i32, MemberId),
    Remove(i32, MemberId),
    MoveLeader(i32, MemberId),
    Compact(Revision),
    Defragment,
    ClearSpaceAlarm(MemberId),
}

impl Call {
    pub(in crate::bookie) async fn make(self, context: &Context, bookie: &Bookie, failures: &mut Failures) {
        let group = Group::of(bookie, Component::Etcd);
        let pod = observed::pod(context, &group, self.to);
        // It has gone since it answered, which brings another reconcile.
        let Some(member) = pod.and_then(|pod| observed::reach(context, &group, &pod)) else { return };
        let step = self.describe(&group);
        match self.send(&member, &group).await {
            // It is asked for again and again while etcd is full.
            Ok(()) if matches!(self.action, Action::Compact(_)) => {}
            Ok(()) => context.announce(bookie, "EtcdMaintenance", format!("Done: {step}.")).await,
            Err(MaintenanceError::TooSoon(why)) => tracing::debug!(step, why, "etcd is not ready for this yet"),
            Err(error) => drop(failures.note(step, Err::<(), _>(Error::other(error)))),
        }
    }

    async fn send(self, member: &Maintenance, group: &Group) -> Result<(), MaintenanceError> {
        match self.action {
            Action::AddLearner(ordinal) => member.add_learner(&peer_url(group, ordinal)).await,
            Action::Promote(_, id) => member.promote(id).await,
            Action::Remove(_, id) => member.remove(id).await,
            Action::MoveLeader(_, id) => member.move_leader(id).await,
            Action::Compact(keep) => member.compact(keep).await,
            Action::Defragment => member.defragment().await,
            Action::ClearSpaceAlarm(id) => member.clear_space_alarm(id).await,
        }
    }

    pub(super) fn describe(self, group: &Group) -> String {
        match self.action {
            Action::AddLearner(ordinal) => format!("add {} as a learner", group.pod_name(ordinal)),
            Action::Promote(ordinal, _) => format!("promote {}", group.pod_name(ordinal)),
            Action::Remove(ordinal, _) => format!("remove the member {}", group.pod_name(ordinal)),
            Action::MoveLeader(ordinal, _) => format!("make {} the leader", group.pod_name(ordinal)),
            Action::Compact(_) => "compact etcd's history".into(),
            Action::Defragment => format!("defragment {}", group.pod_name(self.to)),
            Action::ClearSpaceAlarm(_) => "clear etcd's NOSPACE alarm".into(),
        }
    }
}
