//! A broker's keys, and the checks on them that do not depend on where it runs.

mod keys;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use crate::cluster::TlsSettings;
pub(crate) use keys::OF_A_LISTENER;

use crate::{Error, Errors, Given, Table, Values, kafka_only, topic};

pub static BROKER_TABLE: Table = Table { keys: keys::KEYS, foreign: kafka_only::BROKER };

/// What a broker would say to these pairs, which stand in `field`, short of the keys for its id and its addresses.
/// Gives its warnings, which are about keys of Kafka's that have no effect.
pub fn check(
    field: &str,
    pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
) -> Result<Vec<String>, Errors> {
    let values = Values::resolve(&[&BROKER_TABLE], Given::from_field(field, pairs))?;
    connection_overrides(&values)?;
    session_timeouts(&values)?;
    check_consumer_protocol(&values)?;
    check_topic_defaults(&values)?;
    TlsSettings::new(&values)?;
    Ok(values.warnings().map(str::to_owned).collect())
}

/// The addresses that have a limit of their own on connections.
pub fn connection_overrides(values: &Values) -> Result<BTreeMap<IpAddr, usize>, Error> {
    const KEY: &str = "max.connections.per.ip.overrides";
    let parse = |item: &str| {
        let (ip, count) = item.rsplit_once(':')?;
        Some((ip.trim().trim_matches(['[', ']']).parse().ok()?, count.trim().parse().ok()?))
    };
    let overrides: Option<_> = values.list(KEY).map(parse).collect();
    overrides.ok_or_else(|| values.invalid(KEY, "expected a list of IP:COUNT, such as 127.0.0.1:200"))
}

/// The session timeouts that a group's member may ask for.
pub fn session_timeouts(values: &Values) -> Result<RangeInclusive<Duration>, Error> {
    const BOUNDS: [&str; 2] = ["group.min.session.timeout.ms", "group.max.session.timeout.ms"];
    check_ascending(values, &BOUNDS)?;
    Ok(values.duration(BOUNDS[0])..=values.duration(BOUNDS[1]))
}

pub fn check_consumer_protocol(values: &Values) -> Result<(), Error> {
    const SESSION: &str = "group.consumer.session.timeout.ms";
    const HEARTBEAT: &str = "group.consumer.heartbeat.interval.ms";
    const ASSIGNORS: &str = "group.consumer.assignors";
    check_ascending(
        values,
        &["group.consumer.min.session.timeout.ms", SESSION, "group.consumer.max.session.timeout.ms"],
    )?;
    check_ascending(
        values,
        &["group.consumer.min.heartbeat.interval.ms", HEARTBEAT, "group.consumer.max.heartbeat.interval.ms"],
    )?;
    if values.duration(HEARTBEAT) >= values.duration(SESSION) {
        return Err(
            values.invalid(values.deciding(&[HEARTBEAT, SESSION]), format!("{HEARTBEAT} must be below {SESSION}"))
        );
    }
    if values.list(ASSIGNORS).next().is_none() {
        return Err(values.invalid(ASSIGNORS, "it needs at least one assignor"));
    }
    Ok(())
}

pub fn check_topic_defaults(values: &Values) -> Result<(), Error> {
    topic::check_together(values, ["log.cleaner.min.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms"])
}

pub(crate) fn check_ascending(values: &Values, times: &[&str]) -> Result<(), Error> {
    match times.windows(2).find(|pair| values.duration(pair[0]) > values.duration(pair[1])) {
        Some(pair) => Err(values.invalid(values.deciding(pair), format!("{} is above {}", pair[0], pair[1]))),
        None => Ok(()),
    }
}
