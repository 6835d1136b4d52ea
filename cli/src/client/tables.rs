//! The listings of `daybook cluster`.

use daybook_admin::{Bookie, Broker, Config, Disk, DiskState};

use super::words::{listed, or_dash};
use crate::terminal::table;

pub(super) fn nodes(brokers: &[Broker], bookies: &[Bookie]) -> Vec<String> {
    let brokers = brokers.iter().map(|broker| {
        let addresses: Vec<_> = broker.listeners.iter().map(|listener| &listener.address).collect();
        let state = match (broker.leaving, broker.warming) {
            (true, _) => "leaving",
            (_, true) => "warming",
            _ => "up",
        };
        [
            broker.id.to_string(),
            or_dash(broker.zone.as_ref()),
            listed(&addresses),
            state.into(),
            broker.partitions.to_string(),
        ]
    });
    let bookies = bookies.iter().map(|bookie| {
        let fullest = bookie.disks.iter().map(Disk::percent_used).max().map(|percent| format!("{percent}%"));
        let service = format!("{:?}", bookie.service).to_lowercase();
        let (zone, address) = (or_dash(bookie.zone.as_ref()), bookie.address.clone());
        [bookie.id.clone(), zone, address, state(bookie).into(), service, or_dash(fullest), or_dash(bookie.ledgers)]
    });
    let brokers = table(["BROKER", "ZONE", "ADDRESS", "STATE", "PARTITIONS"], brokers);
    let bookies = table(["BOOKIE", "ZONE", "ADDRESS", "STATE", "SERVICE", "FULLEST", "LEDGERS"], bookies);
    [brokers, bookies].join(&String::new())
}

pub(super) fn config(config: &Config) -> Vec<String> {
    let rows = config.settings.iter().map(|setting| {
        [setting.name.clone(), format!("{:?}", setting.source).to_lowercase(), or_dash(setting.value.as_ref())]
    });
    table(["NAME", "SOURCE", "VALUE"], rows)
}

fn state(bookie: &Bookie) -> &'static str {
    match (bookie.connected, bookie.writable) {
        (false, _) => "away",
        (true, false) => "read-only",
        _ if bookie.disks.iter().any(|disk| disk.state == DiskState::Failed) => "disk-failed",
        _ => "up",
    }
}
