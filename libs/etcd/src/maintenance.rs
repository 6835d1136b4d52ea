//! Looking after a cluster: who its members are, and the space that each has.
//!
//! Each call goes to one member and is made once. One that fails may still have been carried out, so look again.

use std::time::Duration;

use daybook_metadata::Revision;
use daybook_tls::Connector;
use tokio::time::timeout;
use tonic::transport::Channel;
use tonic::{Code, Response, Status};

use crate::connect::{ConnectError, parse};
use crate::endpoints::{self, needing_a_leader};
use crate::failure;
use crate::proto::alarm_request::Action;
use crate::proto::cluster_client::ClusterClient;
use crate::proto::kv_client::KvClient;
use crate::proto::maintenance_client::MaintenanceClient;
use crate::proto::{AlarmKind, AlarmRequest, CompactRequest, MemberAddRequest, MemberRequest, Nothing, RangeRequest};

const ASKING_TIMEOUT: Duration = Duration::from_secs(2);
const CHANGING_TIMEOUT: Duration = Duration::from_secs(10);
/// For calls that go through the whole database.
const REWRITING_TIMEOUT: Duration = Duration::from_secs(120);

/// The way to one member. It connects when it is first used.
#[derive(Clone)]
pub struct Maintenance {
    channel: Channel,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemberId(pub u64);

/// A member, as its cluster lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub id: MemberId,
    pub peer_url: String,
    /// It is sent every change, but has no vote and serves no client.
    pub is_learner: bool,
    /// Whether it has ever run.
    pub has_started: bool,
}

/// What a member says of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MemberStatus {
    pub id: MemberId,
    pub is_leader: bool,
    /// It has just served a linearizable read: it votes, reaches a quorum, and has applied all that was committed.
    pub is_current: bool,
    pub revision: Revision,
    /// Of its database's file, which is what the quota bounds.
    pub bytes: u64,
    /// What would be left of that if it were defragmented.
    pub bytes_in_use: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MaintenanceError {
    /// etcd wants its members to have been in touch for some seconds, and a learner to have caught up.
    #[error("{0}")]
    TooSoon(String),
    #[error("{0}")]
    Failed(String),
}

type Outcome<T> = Result<T, MaintenanceError>;

impl Maintenance {
    /// The URL is https:// if there is `tls`, and http:// if not.
    pub fn new(url: &str, tls: Option<&Connector>) -> Result<Self, ConnectError> {
        Ok(Self { channel: endpoints::Member::new(url, parse(url, tls.is_some())?, tls.cloned()).channel })
    }

    /// A learner answers too, and so does a member that has no leader.
    pub async fn status(&self) -> Outcome<MemberStatus> {
        let status = within(ASKING_TIMEOUT, self.maintenance().status(Nothing {})).await?;
        let any_key = RangeRequest { start: vec![0], keys_only: true, ..RangeRequest::default() };
        let read = within(ASKING_TIMEOUT, self.kv().range(needing_a_leader(any_key))).await;
        let header = status.header.unwrap_or_default();
        Ok(MemberStatus {
            id: MemberId(header.member),
            is_leader: status.leader == header.member,
            is_current: read.is_ok(),
            revision: Revision(header.revision),
            bytes: status.size,
            bytes_in_use: status.size_in_use,
        })
    }

    /// As far as this member knows, so ask one that is current.
    pub async fn members(&self) -> Outcome<Vec<Member>> {
        let listed = within(ASKING_TIMEOUT, self.cluster().member_list(Nothing {})).await?.members;
        let members = listed.into_iter().map(|member| Member {
            id: MemberId(member.id),
            peer_url: member.peer_urls.join(","),
            is_learner: member.is_learner,
            has_started: !member.client_urls.is_empty(),
        });
        Ok(members.collect())
    }

    pub async fn add_learner(&self, peer_url: &str) -> Outcome<()> {
        let request = MemberAddRequest { peer_urls: vec![peer_url.into()], is_learner: true };
        within(CHANGING_TIMEOUT, self.cluster().member_add(request)).await.map(drop)
    }

    pub async fn promote(&self, learner: MemberId) -> Outcome<()> {
        within(CHANGING_TIMEOUT, self.cluster().member_promote(MemberRequest { member: learner.0 })).await.map(drop)
    }

    /// The cluster refuses that id ever after.
    pub async fn remove(&self, member: MemberId) -> Outcome<()> {
        within(CHANGING_TIMEOUT, self.cluster().member_remove(MemberRequest { member: member.0 })).await.map(drop)
    }

    /// Only the leader takes this.
    pub async fn move_leader(&self, to: MemberId) -> Outcome<()> {
        within(CHANGING_TIMEOUT, self.maintenance().move_leader(MemberRequest { member: to.0 })).await.map(drop)
    }

    /// Discards the history of every key before `keep`, whoever may be using it.
    pub async fn compact(&self, keep: Revision) -> Outcome<()> {
        // Pages count as free only after a later commit, and a full etcd makes no other. So it takes two steps.
        for keep in [keep.0.saturating_sub(1), keep.0] {
            match within(REWRITING_TIMEOUT, self.kv().compact(CompactRequest { keep, waits: true })).await {
                Err(MaintenanceError::Failed(why)) if why.ends_with("has been compacted") => {}
                outcome => drop(outcome?),
            }
        }
        Ok(())
    }

    /// Rewrites this member's database without its free pages. It serves no client meanwhile.
    pub async fn defragment(&self) -> Outcome<()> {
        within(REWRITING_TIMEOUT, self.maintenance().defragment(Nothing {})).await.map(drop)
    }

    /// The members that have reached their quota. Until every such alarm is cleared, the cluster takes no writes.
    pub async fn space_alarms(&self) -> Outcome<Vec<MemberId>> {
        let alarms = within(ASKING_TIMEOUT, self.maintenance().alarm(AlarmRequest::default())).await?.alarms;
        let of_space = alarms.into_iter().filter(|alarm| alarm.kind() == AlarmKind::NoSpace);
        Ok(of_space.map(|alarm| MemberId(alarm.member)).collect())
    }

    pub async fn clear_space_alarm(&self, of: MemberId) -> Outcome<()> {
        let request = AlarmRequest { action: Action::Clear.into(), member: of.0, kind: AlarmKind::NoSpace.into() };
        within(CHANGING_TIMEOUT, self.maintenance().alarm(request)).await.map(drop)
    }

    fn kv(&self) -> KvClient<Channel> {
        KvClient::new(self.channel.clone())
    }

    fn cluster(&self) -> ClusterClient<Channel> {
        ClusterClient::new(self.channel.clone())
    }

    fn maintenance(&self) -> MaintenanceClient<Channel> {
        MaintenanceClient::new(self.channel.clone())
    }
}

async fn within<T>(limit: Duration, call: impl Future<Output = Result<Response<T>, Status>>) -> Outcome<T> {
    let answer = timeout(limit, call).await;
    let answer = answer.map_err(|_| MaintenanceError::Failed(format!("no answer within {limit:?}")))?;
    answer.map(Response::into_inner).map_err(|status| {
        let why = failure::reason(&status);
        match status.code() {
            Code::Unavailable if why.ends_with("unhealthy cluster") => MaintenanceError::TooSoon(why),
            Code::FailedPrecondition if why.ends_with("in sync with leader") => MaintenanceError::TooSoon(why),
            _ => MaintenanceError::Failed(why),
        }
    })
}
