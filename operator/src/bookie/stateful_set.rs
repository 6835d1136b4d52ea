//! The StatefulSets of the bookies: one for each zone.

use std::path::Path;

use k8s_openapi::api::apps::v1::StatefulSet;

use super::removal::Shares;
use super::{claims, etcd};
use crate::control::Defaults;
use crate::resources::Bookie;
use crate::workload::pod::{DAYBOOK, Probes, Server};
use crate::workload::settings::{self, Settings};
use crate::workload::{Group, secrets, stateful_set};

const PORT: u16 = 3181;
const HTTP_PORT: u16 = 3281;
pub(super) const HTTPS_PORT: u16 = 3282;
pub(super) const PORTS: &[(&str, u16)] = &[("bookie", PORT), ("http", HTTP_PORT), ("https", HTTPS_PORT)];
/// Each volume is mounted in here, under its own name.
const DATA_DIR: &str = "/var/lib/daybook";
const JOURNAL_VOLUME: &str = "journal";
/// With a number after it.
const LEDGER_VOLUME: &str = "ledgers";
const RESERVED: &[(&[&str], &str)] =
    &[(&["journalDirectories", "ledgerDirectories", "indexDirectories"], "Use spec.storage and spec.journal")];

pub(super) fn all(
    bookie: &Bookie,
    group: &Group,
    defaults: &Defaults,
    shares: &Shares,
) -> Result<Vec<StatefulSet>, String> {
    let check = |settings: &Settings| daybook_settings::bookie::check("spec.config", settings);
    let mut settings = settings::checked(&bookie.spec.config, RESERVED, check)?;
    settings.extend(directories(bookie));
    shares.iter().map(|(zone, count)| one(bookie, group, defaults, &settings, zone, *count)).collect()
}

fn one(
    bookie: &Bookie,
    group: &Group,
    defaults: &Defaults,
    settings: &Settings,
    zone: &Option<String>,
    count: i32,
) -> Result<StatefulSet, String> {
    let (spec, group) = (&bookie.spec, group.in_zone(zone.as_deref()));
    let ledgers = ledger_volumes(bookie).map(|name| (name, &spec.storage.volume));
    let volumes: Vec<_> = ledgers.chain(spec.journal.iter().map(|volume| (JOURNAL_VOLUME.into(), volume))).collect();
    let mut arguments = vec![
        "bookie".into(),
        format!("--data-dir={DATA_DIR}"),
        format!("--listen=0.0.0.0:{PORT}"),
        format!("--http=0.0.0.0:{HTTP_PORT}"),
        format!("--https=0.0.0.0:{HTTPS_PORT}"),
        // A bookie is known by the id on its volumes, so it can do without a name, and brokers without DNS.
        format!("--advertise=[$(POD_IP)]:{PORT}"),
        // Without zones, it is bookies on one node that fail together.
        format!("--zone={}", zone.as_deref().unwrap_or("$(NODE_NAME)")),
    ];
    arguments
        .extend(etcd::client_flags(bookie).into_iter().chain(secrets::member_flags()).chain(settings::flags(settings)));
    let mounts = volumes.iter().map(|(name, _)| (name.clone(), format!("{DATA_DIR}/{name}")));
    let server = Server {
        image: spec.image.as_ref().unwrap_or(&defaults.image),
        pull_secrets: &defaults.image_pull_secrets,
        program: DAYBOOK,
        arguments,
        variables: secrets::member_variables(HTTPS_PORT),
        annotations: Vec::new(),
        ports: PORTS,
        probes: Probes::DAYBOOK,
        mounts: mounts.chain([secrets::member_mount()]).collect(),
        volumes: vec![secrets::member_volume(group.resource_name())],
        zones: zone.as_slice(),
        resources: spec.resources.as_ref(),
        overlay: spec.pod_template.as_ref(),
    };
    let template = server.template(&group).map_err(|why| format!("spec.podTemplate: {why}."))?;
    let claims: Vec<_> = volumes.iter().map(|(name, volume)| claims::template(bookie, &group, name, volume)).collect();
    Ok(stateful_set::build(&group, count, &template, &claims))
}

pub(super) fn is_on_the_journal_volume(directory: &str) -> bool {
    Path::new(directory).starts_with(Path::new(DATA_DIR).join(JOURNAL_VOLUME))
}

/// A claim is named for its volume and then its pod.
pub(super) fn pod_of_claim(claim: &str) -> Option<&str> {
    match claim.split_once('-')? {
        (JOURNAL_VOLUME, pod) => Some(pod),
        (LEDGER_VOLUME, rest) => Some(rest.split_once('-')?.1),
        _ => None,
    }
}

fn ledger_volumes(bookie: &Bookie) -> impl Iterator<Item = String> {
    (0..bookie.spec.storage.volumes).map(|index| format!("{LEDGER_VOLUME}-{index}"))
}

/// Without a volume for it, every ledger volume has a journal, whose files are renamed and never copied.
fn directories(bookie: &Bookie) -> Settings {
    let on_each = |kind| ledger_volumes(bookie).map(|name| format!("{name}/{kind}")).collect::<Vec<_>>().join(",");
    let journals = if bookie.spec.journal.is_some() { format!("{JOURNAL_VOLUME}/journal") } else { on_each("journal") };
    Settings::from([
        ("journalDirectories".into(), journals),
        ("ledgerDirectories".into(), on_each("ledgers")),
        ("indexDirectories".into(), on_each("index")),
    ])
}
