//! `--cluster-id-file`: keeping a server off a metadata store that is not its cluster's.
//!
//! A broker has no disk to remember its cluster by, nor has a new bookie, so either would found another on an empty
//! etcd. The id is in a file so that it can be given to a cluster that already runs, with no restart.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use daybook_admin::serve::Api;
use daybook_admin::{Code, Error as Refusal};
use daybook_ledger::era::{self, Witness};
use daybook_metadata::{ClusterId, Error, Store};

use crate::failure::Failure;
use crate::links::MetadataFlags;

const LOOK_INTERVAL: Duration = Duration::from_millis(250);
const SEE_ETCD: &str = "See that the right etcd runs at that address";

#[derive(Args)]
pub(crate) struct PinFlags {
    /// Once this file exists it holds the cluster's id, and metadata or a backup of any other is refused
    #[arg(long, value_name = "FILE")]
    cluster_id_file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Entrant {
    Bookie,
    Broker,
}

/// `None` without the flag, or while its file does not exist.
pub(crate) fn pinned(flags: &PinFlags) -> Result<Option<ClusterId>, Failure> {
    let Some(file) = &flags.cluster_id_file else { return Ok(None) };
    let unusable = |why: &dyn std::fmt::Display| Failure::Usage(format!("--cluster-id-file {file:?}: {why}"));
    let text = match std::fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        outcome => outcome.map_err(|error| unusable(&error))?,
    };
    let id = ClusterId::try_from(text.trim().to_owned()).ok().filter(|_| text.trim().len() == 32);
    id.map(Some).ok_or_else(|| unusable(&"a cluster's id is 32 hexadecimal digits"))
}

/// Returns once the server may start, and meanwhile has `api` say why not. Without `--metadata-wait` it fails instead.
pub(crate) async fn await_cluster(
    flags: &MetadataFlags,
    store: &dyn Store,
    api: &Api,
    entrant: Entrant,
) -> Result<(), Failure> {
    if flags.pin.cluster_id_file.is_none() {
        return Ok(());
    }
    let mut reported = None;
    loop {
        let objection = match look(store).await {
            // The file is read each time, since a person may correct it meanwhile.
            Ok((found, frozen)) => objection(entrant, pinned(&flags.pin)?, found, frozen),
            Err(error) if error.is_transient() => Some(Refusal::new(Code::Unavailable, error.to_string(), SEE_ETCD)),
            Err(error) => return Err(Failure::failed(error)),
        };
        api.excuse(objection.clone());
        let Some(why) = objection else { return Ok(()) };
        if !flags.metadata_wait {
            return Err(Failure::failed(why));
        }
        if reported.as_ref() != Some(&why) {
            tracing::warn!("waiting to start, since {why}");
            reported = Some(why);
        }
        tokio::time::sleep(LOOK_INTERVAL).await;
    }
}

/// A restore freezes the store before it writes the id. So in this order, half of one is never taken for a whole.
async fn look(store: &dyn Store) -> Result<(Option<ClusterId>, Option<Witness>), Error> {
    Ok((ClusterId::read(store).await?, era::read(store).await?.era.frozen))
}

fn objection(
    entrant: Entrant,
    pinned: Option<ClusterId>,
    found: Option<ClusterId>,
    frozen: Option<Witness>,
) -> Option<Refusal> {
    let (code, message, hint) = match (pinned, found) {
        (Some(ours), None) => {
            let message = format!("the metadata store is empty, and should hold cluster {ours}");
            (Code::MetadataEmpty, message, "Restore it from a backup")
        }
        (Some(ours), Some(other)) if ours != other => {
            (Code::MetadataForeign, format!("the metadata store holds cluster {other}, and not {ours}"), SEE_ETCD)
        }
        // A restore needs the bookies, and must do without the brokers.
        _ if entrant == Entrant::Bookie => return None,
        // Only a bookie can tell, by its disks, whether there has been a cluster before.
        (None, None) => (Code::Unavailable, "the metadata store holds no cluster yet".into(), "Start a bookie"),
        _ => (Code::Unavailable, format!("metadata is frozen, because {}", frozen?), "Restore it"),
    };
    Some(Refusal::new(code, message, hint))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unpinned_bookie_founds_a_cluster_and_no_broker_joins_a_frozen_one() {
        let (ours, other, frozen) = (Some(ClusterId(1)), Some(ClusterId(2)), Some(Witness::Restore));
        for (pinned, found, frozen, admitted) in [
            (None, None, None, [true, false]),
            (None, other, None, [true, true]),
            (ours, ours, None, [true, true]),
            (ours, None, None, [false, false]),
            (ours, other, None, [false, false]),
            (ours, ours, frozen.clone(), [true, false]),
            (None, ours, frozen, [true, false]),
        ] {
            let admits = |entrant| objection(entrant, pinned, found, frozen.clone()).is_none();
            assert_eq!([Entrant::Bookie, Entrant::Broker].map(admits), admitted, "{pinned:?} {found:?} {frozen:?}");
        }
    }
}
