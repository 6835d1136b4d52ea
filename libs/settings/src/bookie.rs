//! A bookie's keys, under BookKeeper's names.

use crate::Kind::{Bool, Number, Text};
use crate::cluster::{self, TlsSettings};
use crate::key::{INT, LONG, MS};
use crate::{Error, Errors, Foreign, Given, Key, Table, Unit, Values};

pub static BOOKIE_TABLE: Table = Table { keys: KEYS, foreign: BOOKKEEPER_ONLY };

pub const WARNING_THRESHOLD: &str = "diskUsageWarnThreshold";
pub const FULL_THRESHOLD: &str = "diskUsageThreshold";

#[rustfmt::skip]
const KEYS: &[Key] = &[
    Key::new("journalDirectories", Text, "journal",
        "Where entries are first written and synced, as a list. Each has a thread of its own."),
    Key::new("ledgerDirectories", Text, "ledgers",
        "Where sealed files are kept, as a list."),
    Key::new("indexDirectories", Text, "index",
        "Where the indexes of sealed files are kept, as a list."),
    Key::new("flushInterval", Number(MS, 1..=INT), "1m",
        "How often a journal file that is not yet full is considered for sealing."),
    Key::new(WARNING_THRESHOLD, Text, "0.90",
        "The share of a disk above which it is collected at once, and below which a full one is writable again."),
    Key::new(FULL_THRESHOLD, Text, "0.95",
        "The share of a disk above which it is full. The rest is the reserve."),
    Key::new("readOnlyModeEnabled", Bool, "true",
        "Whether a full bookie goes on serving reads and deletions. If not, its process ends."),
    Key::new("entryLogPerLedgerEnabled", Bool, "false",
        "Whether each sealed file is split into a file for each ledger, at the price of a second write."),
    Key::new("lostBookieRecoveryDelay", Number(Unit::SECONDS, 0..=INT), "10m",
        "How long a bookie may be away before its copies are made again elsewhere."),
    Key::new("replicationRateByBytes", Number(Unit::Bytes, 1024..=LONG), "64MiB",
        "The most that this bookie fetches from others in a second, for repair."),
    Key::new("localScrubPeriod", Number(Unit::SECONDS, 0..=INT), "7d",
        "About how long the scrub takes to read and verify every file. 0 turns it off."),
    cluster::CA, cluster::CERT, cluster::KEY,
    cluster::METADATA_CA, cluster::METADATA_CERT, cluster::METADATA_KEY,
    cluster::HTTPS_CERT, cluster::HTTPS_KEY,
];

#[rustfmt::skip]
const BOOKKEEPER_ONLY: &[Foreign] = &[
    Foreign::refused(
        &["journalSyncData"],
        "every write is synced before it is acknowledged. Remove it"),
    Foreign::refused(
        &["bookiePort", "listeningInterface", "advertisedAddress", "httpServerPort"],
        "use --listen, --advertise and --http"),
    Foreign::refused(
        &["zkServers", "metadataServiceUri"],
        "metadata is kept in etcd, which --metadata names"),
    Foreign::refused(
        &["tls*", "bookieAuthProviderFactoryClass"],
        "a bookie lets in the members of its cluster by cluster.tls.ca, cluster.tls.cert and cluster.tls.key"),
];

/// What a bookie would say to these pairs, which stand in `field`, short of the keys for its directories. Gives its
/// warnings.
pub fn check(
    field: &str,
    pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
) -> Result<Vec<String>, Errors> {
    let values = Values::resolve(&[&BOOKIE_TABLE], Given::from_field(field, pairs))?;
    disk_thresholds(&values).map_err(|error| Errors(vec![error]))?;
    TlsSettings::new(&values)?;
    Ok(values.warnings().map(str::to_owned).collect())
}

/// The warning threshold and the full one, as shares of a disk.
pub fn disk_thresholds(values: &Values) -> Result<(f64, f64), Error> {
    let share = |name| {
        let share = values.text(name).and_then(|text| text.parse().ok()).filter(|share| 0.0 < *share && *share < 1.0);
        share.ok_or_else(|| values.invalid(name, "expected a number above 0 and below 1, such as 0.9"))
    };
    let (warning, full) = (share(WARNING_THRESHOLD)?, share(FULL_THRESHOLD)?);
    if warning > full {
        let reason = format!("{WARNING_THRESHOLD} ({warning}) must not be above {FULL_THRESHOLD} ({full}). Set both");
        return Err(values.invalid(values.deciding(&[WARNING_THRESHOLD, FULL_THRESHOLD]), reason));
    }
    Ok((warning, full))
}
