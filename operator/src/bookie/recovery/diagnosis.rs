//! What has become of the metadata. The bookies tell what etcd holds, since only they are sure to reach a given one.

use daybook_admin::Code;
use k8s_openapi::jiff::SignedDuration;
use kube::ResourceExt;

use super::record;
use crate::bookie::observed::Observed;
use crate::control::{Finding, Reason};
use crate::resources::{Bookie, RESTORE_ANNOTATION};

/// Members on dead nodes cannot be told from slow ones, other than by waiting.
const QUORUM_GRACE: SignedDuration = SignedDuration::from_mins(5);

/// How the etcd that the operator runs is doing. One that is given is never known to be down.
#[derive(Clone, Debug, Default)]
pub(in crate::bookie) struct Members {
    /// It has neither a quorum nor a leader.
    pub(super) are_down: bool,
    /// Why that is certain to last.
    pub(super) lost: Option<String>,
    /// Also while they have a leader, if they are on their way out with their claims.
    pub(super) lack_quorum: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Metadata {
    Whole,
    Frozen(String),
    Empty,
    Foreign,
    /// With the members that held it, for this cause.
    Gone(String),
    Unknown,
}

impl Metadata {
    pub(super) fn of(observed: &Observed, members: &Members) -> Self {
        let pools = || observed.answers.values().flatten().filter_map(|bookie| bookie.pool.as_ref());
        let is_told = |code| observed.recovery.excuses.contains(&code);
        let down_since = observed.recovery.record.as_ref().and_then(|record| record.down_since);
        let has_long_been_down =
            down_since.is_some_and(|since| observed.bookies.now.duration_since(since) > QUORUM_GRACE);
        if let Some(cause) = pools().find_map(|pool| pool.metadata_frozen.clone()) {
            Self::Frozen(cause)
        } else if !members.are_down && pools().any(|pool| pool.audit.is_some()) {
            // A bookie answers from an empty etcd too, for a second before it exits. But it audits only its own cluster.
            Self::Whole
        } else if let Some(cause) = members.lost.clone().filter(|_| members.are_down) {
            Self::Gone(cause)
        } else if members.are_down && has_long_been_down {
            Self::Gone("etcd has long had no quorum".into())
        } else if is_told(Code::MetadataForeign) {
            Self::Foreign
        } else if is_told(Code::MetadataEmpty) {
            Self::Empty
        } else {
            Self::Unknown
        }
    }

    pub(super) fn finding(&self, bookie: &Bookie) -> Option<Finding> {
        let ask = format!("set the annotation {RESTORE_ANNOTATION} to a new value");
        let restore = match bookie.spec.etcd.backup {
            Some(_) => format!("{ask}, to restore the newest backup"),
            None => format!("name a claim that holds a backup in spec.etcd.backup, and {ask}"),
        };
        let message = match self {
            Self::Whole | Self::Unknown => return None,
            Self::Frozen(cause) => format!("Metadata is frozen, since {cause}. To restore it, {ask}."),
            Self::Empty => format!("etcd is empty. Keep the bookies' claims, and {restore}."),
            Self::Gone(cause) => {
                format!("{cause}. If its volumes cannot be brought back, keep the bookies' claims, and {restore}.")
            }
            Self::Foreign => format!(
                "etcd holds another cluster than ConfigMap {} names. See that it is the right etcd. If so, empty it, \
                 and then {restore}.",
                record::name(&bookie.name_any())
            ),
        };
        Some(Finding::new(Reason::MetadataLost, message))
    }
}
