//! The Secrets that pods mount: writing them, and having the kubelet bring a change to the pods.

use std::sync::Arc;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{Change, Observed};
use crate::pki::{self, CA, CERT, Files, KEY};

/// Where every server has the Secret that makes it a member of its cluster.
pub(crate) const MEMBER_MOUNT: &str = "/etc/daybook-cluster";
const MEMBER_VOLUME: &str = "cluster-tls";
/// The versions of the Secrets of which a pod's kubelet has been told.
pub(super) const VERSIONS_ANNOTATION: &str = "daybook.dev/secret-versions";

pub(crate) fn member_name(bookie: &str) -> String {
    format!("{bookie}-cluster-tls")
}

pub(crate) fn member_mount() -> (String, String) {
    (MEMBER_VOLUME.into(), MEMBER_MOUNT.into())
}

pub(crate) fn member_volume(bookie: &str) -> Value {
    json!({"name": MEMBER_VOLUME, "secret": {"secretName": member_name(bookie)}})
}

pub(crate) fn member_file(key: &str) -> String {
    format!("{MEMBER_MOUNT}/{key}")
}

/// The flags by which a broker or bookie finds those files.
pub(crate) fn member_flags() -> [String; 3] {
    [("ca", CA), ("cert", CERT), ("key", KEY)]
        .map(|(name, key)| format!("--set=cluster.tls.{name}={}", member_file(key)))
}

/// So that `daybook status` and its like need no flags in the pod.
pub(crate) fn member_variables(https_port: u16) -> Vec<(&'static str, String)> {
    [vec![("DAYBOOK_SERVER", format!("https://localhost:{https_port}"))], member_file_variables()].concat()
}

pub(crate) fn member_file_variables() -> Vec<(&'static str, String)> {
    vec![("DAYBOOK_CA", member_file(CA)), ("DAYBOOK_CERT", member_file(CERT)), ("DAYBOOK_CERT_KEY", member_file(KEY))]
}

/// `None` if it is so already. `note` becomes an event.
pub(crate) fn put(
    metadata: ObjectMeta,
    files: Files,
    seen: Option<&Arc<Secret>>,
    note: Option<String>,
) -> Option<Change> {
    if seen.is_some_and(|seen| pki::files(seen) == files && seen.metadata.owner_references == metadata.owner_references)
    {
        return None;
    }
    let data = files.into_iter().map(|(key, text)| (key, ByteString(text.into_bytes()))).collect();
    let secret = Arc::new(Secret { metadata, data: Some(data), ..Secret::default() });
    Some(Change::PutSecret { secret, seen: seen.cloned(), note })
}

/// The kubelet looks at a pod's volumes about once a minute, but at once when the pod changes in any way.
pub(crate) fn refresh(observed: &Observed, mounted: &[&Secret]) -> Vec<Change> {
    let versions = Vec::from_iter(mounted.iter().filter_map(|secret| secret.resource_version())).join(",");
    let staying = observed.pods.values().filter(|pod| pod.metadata.deletion_timestamp.is_none());
    let behind = staying.filter(|pod| pod.annotations().get(VERSIONS_ANNOTATION) != Some(&versions));
    behind.map(|pod| Change::RefreshPod(pod.clone(), versions.clone())).collect()
}
