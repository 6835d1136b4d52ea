//! The pods of etcd. Nothing in them depends on who the members are, so a change of members restarts none.
//!
//! etcd reads its certificate for each connection, but its CAs only when it starts. So its pods note which CAs they
//! trust, which restarts them when those change, and only then.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret};
use kube::ResourceExt;
use serde_json::json;

use super::{CLIENT_PORT, PEER_PORT, PLACES, charter, space, url};
use crate::bookie::claims;
use crate::control::Defaults;
use crate::pki::{self, CA, CERT, Certificate, Identity, KEY};
use crate::resources::Bookie;
use crate::workload::pod::{Probes, Server};
use crate::workload::{Component, Group, secrets, stateful_set, typed};

/// Health and metrics, in plain text, since the kubelet has no certificate.
const HTTP_PORT: u16 = 2381;
pub(in crate::bookie) const PORTS: &[(&str, u16)] =
    &[("client", CLIENT_PORT), ("peer", PEER_PORT), ("http", HTTP_PORT)];
const TRUST_ANNOTATION: &str = "daybook.dev/trusted-cas";
const VOLUME: &str = "data";
const MOUNT: &str = "/var/lib/etcd";

pub(in crate::bookie) fn trusts_just(pod: &Pod, bundle: &str) -> bool {
    pod.annotations().get(TRUST_ANNOTATION) == Some(&key_ids(bundle))
}

/// Whether it refuses the certificate that all members now have, as it does after a CA was replaced at once. It may
/// still be Ready over its old connections, but no pod that was restarted before it could ever join it.
pub(in crate::bookie) fn is_cut_off(pod: &Pod, member: &Secret) -> bool {
    let signer = || {
        let certificate = Identity::of(member)?.certificate().ok()?;
        Certificate::all_in(pki::text(member, CA)?)?.into_iter().find(|ca| certificate.is_signed_by(ca))
    };
    let trusted = pod.annotations().get(TRUST_ANNOTATION);
    trusted.zip(signer()).is_some_and(|(trusted, signer)| !trusted.contains(&signer.key_id()))
}

fn key_ids(bundle: &str) -> String {
    Vec::from_iter(Certificate::all_in(bundle).iter().flatten().map(Certificate::key_id)).join(",")
}

pub(in crate::bookie) fn stateful_set(
    bookie: &Bookie,
    group: &Group,
    defaults: &Defaults,
    bundle: &str,
) -> Result<StatefulSet, String> {
    let etcd = &bookie.spec.etcd;
    // Every release from 3.4 to 3.6 has these. A member that finds its data passes over the `initial` ones.
    let mut arguments = vec![
        "--name=$(POD_NAME)".into(),
        format!("--data-dir={MOUNT}/data"),
        format!("--listen-client-urls=https://0.0.0.0:{CLIENT_PORT}"),
        format!("--listen-peer-urls=https://0.0.0.0:{PEER_PORT}"),
        format!("--listen-metrics-urls=http://0.0.0.0:{HTTP_PORT}"),
        format!("--advertise-client-urls={}", url(group, "$(POD_NAME)", CLIENT_PORT)),
        format!("--initial-advertise-peer-urls={}", url(group, "$(POD_NAME)", PEER_PORT)),
        format!("--quota-backend-bytes={}", space::quota(bookie)),
        // Off by default in 3.4, where a member that returns would otherwise depose the leader.
        "--pre-vote=true".into(),
        "--auto-compaction-mode=periodic".into(),
        "--auto-compaction-retention=1h".into(),
        "--logger=zap".into(),
        // The certificate is proof enough. Looking a caller up in DNS would refuse a pod that has just moved.
        "--experimental-peer-skip-client-san-verification=true".into(),
    ];
    arguments.extend(charter::FLAGS.map(|flag| format!("--{flag}=$({})", variable_name(flag))));
    for port in ["", "peer-"] {
        let files = [("trusted-ca", CA), ("cert", CERT), ("key", KEY)];
        arguments.extend(files.map(|(name, key)| format!("--{port}{name}-file={}", secrets::member_file(key))));
        arguments.push(format!("--{port}client-cert-auth=true"));
    }
    let server = Server {
        image: &defaults.etcd_image,
        pull_secrets: &defaults.image_pull_secrets,
        program: "/usr/local/bin/etcd",
        arguments,
        variables: Vec::new(),
        annotations: vec![(TRUST_ANNOTATION, key_ids(bundle))],
        ports: PORTS,
        // A member that waits for a quorum answers nothing, and a restart would not help it. A full one serves reads.
        probes: Probes { port: "http", live: None, ready: "/health?exclude=NOSPACE" },
        mounts: vec![(VOLUME.into(), MOUNT.into()), secrets::member_mount()],
        volumes: vec![secrets::member_volume(group.resource_name())],
        // A zone can be taken from the spec, and a member whose volume lies there could then never start.
        zones: &[],
        resources: etcd.resources.as_ref(),
        overlay: etcd.pod_template.as_ref(),
    };
    let mut template = server.template(group).map_err(|why| format!("spec.etcd.podTemplate: {why}."))?;
    // The kubelet reads these anew for each start of the container, and a change of them restarts nothing.
    let from_the_charter = charter::FLAGS.map(|flag| {
        let source = json!({"configMapKeyRef": {"name": group.name(), "key": flag}});
        typed(json!({"name": variable_name(flag), "valueFrom": source}))
    });
    let pod = template.spec.as_mut().expect("an overlay leaves the server's container");
    pod.containers[0].env.get_or_insert_default().extend(from_the_charter);
    let claim = claims::template(bookie, group, VOLUME, &etcd.volume());
    Ok(stateful_set::build(group, etcd.members(), &template, &[claim]))
}

/// The CRD refuses fewer members too, but cannot for a Bookie that was deleted and applied again.
pub(in crate::bookie) fn check_size(bookie: &Bookie, kept: &[Arc<PersistentVolumeClaim>]) -> Result<(), String> {
    let group = Group::of(bookie, Component::Etcd);
    let is_kept = |name: &String| kept.iter().any(|claim| claim.name_any() == *name && claims::has_volume(claim));
    let left_out = (bookie.spec.etcd.members()..PLACES.end).map(|ordinal| claim_name(&group, ordinal)).find(is_kept);
    left_out.map_or(Ok(()), |claim| {
        Err(format!("spec.etcd.replicas leaves out the member whose claim is {claim}. Set it to {}.", PLACES.end))
    })
}

pub(super) fn claim_name(group: &Group, ordinal: i32) -> String {
    format!("{VOLUME}-{}", group.pod_name(ordinal))
}

/// Without `ETCD_` in front, since etcd refuses to be told a thing both by a flag and by its variable.
fn variable_name(flag: &str) -> String {
    flag.to_uppercase().replace('-', "_")
}
