//! The pods of the brokers' StatefulSet. They have no claims.

use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::json;

use super::config_map::file_name;
use crate::bookie::Pool;
use crate::control::Defaults;
use crate::resources::{BROKER_HTTP_PORT, BROKER_PEER_PORT, Broker};
use crate::workload::Group;
use crate::workload::pod::{DAYBOOK, Probes, Server};
use crate::workload::settings::{self, Settings};

/// Not those of the listeners, which change with a pod's file.
pub(super) const PORTS: &[(&str, u16)] = &[("http", BROKER_HTTP_PORT), ("peer", BROKER_PEER_PORT)];
const VOLUME: &str = "config";
const MOUNT: &str = "/etc/daybook";
const DEFAULT_COPIES: usize = 3;

#[rustfmt::skip]
const RESERVED: &[(&[&str], &str)] = &[
    (&["broker.id", "node.id"], "Remove it: a broker's id is the number of its pod"),
    (&["listeners", "advertised.listeners", "host.name", "port", "listener.security.protocol.map",
        "controller.listener.names", "inter.broker.listener.name"], "Use spec.listeners"),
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
        ("default.replication.factor".into(), copies.clone()),
        ("offsets.topic.replication.factor".into(), copies.clone()),
        ("transaction.state.log.replication.factor".into(), copies),
    ]);
    let check = |settings: &Settings| daybook_settings::broker::check("spec.config", settings);
    settings.extend(settings::checked(&spec.config, RESERVED, check)?);
    let mut arguments = vec![
        "broker".into(),
        format!("--config={MOUNT}/{}", file_name("$(POD_NAME)")),
        format!("--http=0.0.0.0:{BROKER_HTTP_PORT}"),
        format!("--peer-listen=[$(POD_IP)]:{BROKER_PEER_PORT}"),
    ];
    arguments.extend(pool.metadata_flags.iter().cloned().chain(settings::flags(&settings)));
    let server = Server {
        image: image(broker, defaults),
        pull_secrets: &defaults.image_pull_secrets,
        program: DAYBOOK,
        arguments,
        ports: PORTS,
        probes: Probes::DAYBOOK,
        mounts: vec![(VOLUME.into(), MOUNT.into())],
        volumes: vec![json!({"name": VOLUME, "configMap": {"name": group.name()}})],
        zones: &pool.zones,
        resources: spec.resources.as_ref(),
        overlay: spec.pod_template.as_ref(),
    };
    server.template(group).map_err(|why| format!("spec.podTemplate: {why}."))
}

pub(super) fn image<'a>(broker: &'a Broker, defaults: &'a Defaults) -> &'a str {
    broker.spec.image.as_ref().unwrap_or(&defaults.image)
}
