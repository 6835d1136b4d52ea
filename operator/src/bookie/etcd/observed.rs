//! The charter and the claims of etcd, and what its members say.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use daybook_etcd::{Maintenance, Member, MemberId, MemberStatus};
use daybook_tls::Connector;
use futures_util::future::join_all;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod};

use super::{CLIENT_PORT, PLACES};
use crate::bookie::member_secret;
use crate::control::Context;
use crate::pki::{self, CA, CERT, KEY};
use crate::resources::Bookie;
use crate::workload::member::State;
use crate::workload::{Component, Group};

#[derive(Clone, Default)]
pub(in crate::bookie) struct Observed {
    pub(super) charter: Option<Arc<ConfigMap>>,
    /// With those that are being deleted.
    pub(super) claims: Vec<Arc<PersistentVolumeClaim>>,
    /// Names a restore that needs a new, empty etcd.
    pub(in crate::bookie) restore: Option<String>,
    /// `None` if etcd was not asked. The plan then only says how things stand.
    pub(in crate::bookie) survey: Option<Survey>,
}

#[derive(Clone, Debug, Default)]
pub(in crate::bookie) struct Survey {
    /// By ordinal. `None` for a pod that was Ready, and yet did not answer.
    pub(super) answers: BTreeMap<i32, Option<MemberStatus>>,
    pub(super) roster: Option<Roster>,
}

/// What a leader that has a quorum says.
#[derive(Clone, Debug, Default)]
pub(super) struct Roster {
    pub(super) leader: i32,
    pub(super) members: Vec<Member>,
    pub(super) space_alarms: Vec<MemberId>,
}

impl Observed {
    pub(in crate::bookie) fn read(context: &Context, group: &Group) -> Self {
        let charter = group.child(&context.config_maps, &group.name());
        Self { charter, claims: group.children(&context.claims), ..Self::default() }
    }
}

impl Survey {
    pub(in crate::bookie) async fn take(context: &Context, bookie: &Bookie) -> Self {
        let group = &Group::of(bookie, Component::Etcd);
        let ask = async |ordinal| {
            let pod = pod(context, group, ordinal).filter(|pod| State::of(pod) != State::Stopping)?;
            let member = reach(context, group, &pod)?;
            match member.status().await {
                Ok(status) => Some((ordinal, Some((member, status)))),
                Err(error) => {
                    tracing::debug!(pod = group.pod_name(ordinal), %error, "a member of etcd does not answer");
                    (State::of(&pod) == State::Ready).then_some((ordinal, None))
                }
            }
        };
        let mut survey = Self::default();
        for (ordinal, answer) in join_all(PLACES.map(ask)).await.into_iter().flatten() {
            if let Some((leader, _)) = answer.as_ref().filter(|(_, status)| status.is_leader && status.is_current)
                && let (Ok(members), Ok(space_alarms)) = tokio::join!(leader.members(), leader.space_alarms())
            {
                survey.roster = Some(Roster { leader: ordinal, members, space_alarms });
            }
            survey.answers.insert(ordinal, answer.map(|(_, status)| status));
        }
        survey
    }

    /// One that is has a quorum behind it.
    pub(super) fn is_any_current(&self) -> bool {
        self.answers.values().flatten().any(|status| status.is_current)
    }

    pub(super) fn status(&self, ordinal: i32) -> Option<&MemberStatus> {
        self.answers.get(&ordinal)?.as_ref()
    }
}

pub(super) fn pod(context: &Context, group: &Group, ordinal: i32) -> Option<Arc<Pod>> {
    group.child(&context.pods, &group.pod_name(ordinal))
}

/// With the members' own certificate. One that the operator signed might be of a CA that etcd has yet to restart for.
pub(super) fn reach(context: &Context, group: &Group, pod: &Pod) -> Option<Maintenance> {
    let address = SocketAddr::new(pod.status.as_ref()?.pod_ip.as_ref()?.parse().ok()?, CLIENT_PORT);
    let secret = member_secret(context, &group.namespace, group.resource_name())?;
    let [ca, cert, key] = [CA, CERT, KEY].map(|file| pki::text(&secret, file).map(str::as_bytes));
    let tls = Connector::cluster_from_pem(ca?, cert?, key?).ok()?;
    Maintenance::new(&format!("https://{address}"), Some(&tls)).ok()
}
