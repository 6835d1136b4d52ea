//! The etcd that the operator runs: its pods, who its members are, and the space that they have.
//!
//! - A member on an empty volume starts only while the [`charter`] admits it. So none founds a second cluster, or votes
//!   under an id whose promises it has forgotten, whether or not the operator is there.
//! - Members change one at a time, and a new one has no vote until it has caught up.
//! - A volume is deleted only once etcd has removed its member, or for a restore while etcd has no quorum.
//! - Each step follows from what etcd and the charter say now, so any step can be taken up again.

mod call;
mod charter;
mod membership;
mod observed;
mod plan;
mod request;
mod space;
mod stateful_set;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(super) use call::Call;
pub(super) use observed::{Observed, Survey};
pub(super) use plan::{Care, care};
pub(super) use request::is_named_by;
pub(super) use stateful_set::{PORTS, check_size, is_cut_off, stateful_set, trusts_just};

use super::certificates::ETCD_FILES;
use crate::resources::Bookie;
use crate::workload::{Component, Group, secrets};

const CLIENT_PORT: u16 = 2379;
const PEER_PORT: u16 = 2380;
/// The ordinals that a member can ever have.
const PLACES: Range<i32> = 0..3;

/// The flags by which a bookie or a broker finds the cluster's metadata, in this etcd or a given one.
pub(super) fn client_flags(bookie: &Bookie) -> Vec<String> {
    let mut flags = Vec::from(location_flags(bookie));
    // An exit would cost the kubelet's back-off, whenever etcd starts later than they do.
    flags.push("--metadata-wait".into());
    flags.push(super::recovery::cluster_id_flag());
    if bookie.spec.etcd.tls.is_some() {
        flags.extend(ETCD_FILES.map(|(name, key)| format!("--set=metadata.tls.{name}={}", secrets::member_file(key))));
    }
    flags
}

pub(super) fn location_flags(bookie: &Bookie) -> [String; 2] {
    let (etcd, group) = (&bookie.spec.etcd, Group::of(bookie, Component::Etcd));
    let members = (0..etcd.members()).map(|ordinal| url(&group, &group.pod_name(ordinal), CLIENT_PORT));
    let urls: Vec<_> = members.chain(etcd.endpoints.iter().cloned()).collect();
    [format!("--metadata={}", urls.join(",")), format!("--metadata-prefix={}", bookie.metadata_prefix())]
}

/// For the members' certificate. With those that a lone member may yet be joined by, so growing waits for no new one.
pub(super) fn hosts(bookie: &Bookie) -> impl Iterator<Item = String> {
    let (group, is_ours) = (Group::of(bookie, Component::Etcd), bookie.spec.etcd.members() > 0);
    PLACES.filter(move |_| is_ours).map(move |ordinal| group.pod_host(&group.pod_name(ordinal)))
}

fn url(group: &Group, pod: &str, port: u16) -> String {
    format!("https://{}:{port}", group.pod_host(pod))
}

fn peer_url(group: &Group, ordinal: i32) -> String {
    url(group, &group.pod_name(ordinal), PEER_PORT)
}
