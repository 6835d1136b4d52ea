//! The pods of the brokers' StatefulSet. They have no claims.

use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::json;

use super::certificates;
use super::config_map::file_name;
use crate::bookie::{DEFAULT_COPIES, Pool};
use crate::control::Defaults;
use crate::pki::{CERT, KEY};
use crate::resources::{BROKER_HTTP_PORT, BROKER_HTTPS_PORT, BROKER_PEER_PORT, Broker};
use crate::workload::pod::{DAYBOOK, Probes, Server};
use crate::workload::settings::{self, Settings};
use crate::workload::{Group, secrets};

/// Not those of the listeners, which change with a pod's file.
pub(super) const PORTS: &[(&str, u16)] =
    &[("http", BROKER_HTTP_PORT), ("https", BROKER_HTTPS_PORT), ("peer", BROKER_PEER_PORT)];
const VOLUME: &str = "config";
const MOUNT: &str = "/etc/daybook";
const LISTENERS_VOLUME: &str = "listeners-tls";

#[rustfmt::skip]
const RESERVED: &[(&[&str], &str)] = &[
    (&["broker.id", "node.id"], "Remove it: a broker's id is the number of its pod"),
    (&["listeners", "advertised.listeners", "host.name", "port", "listener.security.protocol.map",
        "controller.listener.names", "inter.broker.listener.name"], "Use spec.listeners"),
    (&["ssl.keystore.location", "ssl.keystore.type", "ssl.key.location", "ssl.truststore.location",
        "ssl.truststore.type", "ssl.client.auth", "sasl.enabled.mechanisms"], "Use a listener's tls and authentication"),
    (&["ssl.principal.mapping.rules"], "Remove it: a user with a certificate is its subject, as Users expect"),
    (&["authorizer.class.name", "super.users"], "Use spec.authorization"),
    (&["log.dir", "log.dirs"], "Remove it: the data is on the Bookie's volumes"),
];

pub(super) fn template(
    broker: &Broker,
    group: &Group,
    defaults: &Defaults,
    pool: &Pool,
) -> Result<PodTemplateSpec, String> {
    let spec = &broker.spec;
    let copies = pool.bookies.min(DEFAULT_COPIES).to_string();
    let mut settings = Settings::from([
        ("auto.create.topics.enable".into(), "false".into()),
        // A pod comes back on a new address, and CoreDNS and the JVM each remember the old one for up to this long.
        ("broker.warmup.ms".into(), "30s".into()),
        ("default.replication.factor".into(), copies.clone()),
        ("offsets.topic.replication.factor".into(), copies.clone()),
        ("transaction.state.log.replication.factor".into(), copies),
    ]);
    let check = |settings: &Settings| daybook_settings::broker::check("spec.config", settings);
    settings.extend(settings::checked(&spec.config, RESERVED, check)?);
    // Not the members' certificate, which has no name that an application could check.
    settings.insert("https.tls.cert".into(), format!("{}/{CERT}", certificates::MOUNT));
    settings.insert("https.tls.key".into(), format!("{}/{KEY}", certificates::MOUNT));
    let super_users = spec.authorization.iter().flat_map(|it| &it.super_users).map(|name| format!("User:{name}"));
    settings.extend(super_users.reduce(|all, one| format!("{all};{one}")).map(|all| ("super.users".into(), all)));
    let mut arguments = vec![
        "broker".into(),
        format!("--config={MOUNT}/{}", file_name("$(POD_NAME)")),
        format!("--http=0.0.0.0:{BROKER_HTTP_PORT}"),
        format!("--https=0.0.0.0:{BROKER_HTTPS_PORT}"),
        format!("--peer-listen=[$(POD_IP)]:{BROKER_PEER_PORT}"),
    ];
    arguments
        .extend(pool.metadata_flags.iter().cloned().chain(secrets::member_flags()).chain(settings::flags(&settings)));
    let server = Server {
        image: image(broker, defaults),
        pull_secrets: &defaults.image_pull_secrets,
        program: DAYBOOK,
        arguments,
        variables: secrets::member_variables(BROKER_HTTPS_PORT),
        annotations: Vec::new(),
        ports: PORTS,
        probes: Probes::DAYBOOK,
        mounts: vec![
            (VOLUME.into(), MOUNT.into()),
            secrets::member_mount(),
            (LISTENERS_VOLUME.into(), certificates::MOUNT.into()),
        ],
        volumes: vec![
            json!({"name": VOLUME, "configMap": {"name": group.name()}}),
            secrets::member_volume(&spec.bookie_ref.name),
            json!({"name": LISTENERS_VOLUME, "secret": {"secretName": certificates::secret_name(group.resource_name())}}),
        ],
        zones: &pool.zones,
        resources: spec.resources.as_ref(),
        overlay: spec.pod_template.as_ref(),
    };
    server.template(group).map_err(|why| format!("spec.podTemplate: {why}."))
}

pub(super) fn image<'a>(broker: &'a Broker, defaults: &'a Defaults) -> &'a str {
    broker.spec.image.as_ref().unwrap_or(&defaults.image)
}
