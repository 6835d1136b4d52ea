//! Telling the cluster which of its partitions a broker cannot open, and why, so that any broker can say it.
//!
//! A broker has one record, of bounded size, and only while it has such partitions. It goes with the broker's lease.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use daybook_ledger::chain::{self, Chain};
use daybook_metadata::{Error, Guard, Outcome, Txn, Value};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::cluster::Cluster;
use crate::ids::PartitionId;
use crate::keys;
use crate::records::Mark;
use crate::registration::Session;

const MAX_EXAMPLES: usize = 10;
const MAX_REOPEN_ATTEMPTS: usize = 32;
const MAX_REASON_BYTES: usize = 512;
/// A lost bookie can take thousands of partitions with it, one after another.
const WRITE_INTERVAL: Duration = Duration::from_secs(1);

/// The partitions that one broker owns and cannot open.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unavailable {
    pub count: usize,
    /// The first few, each with its reason.
    pub examples: Vec<(PartitionId, String)>,
}

impl Value for Unavailable {
    const KIND: &'static str = "list of unavailable partitions";
    const FORMAT: u32 = 1;
}

pub(crate) type Reasons = watch::Sender<BTreeMap<PartitionId, String>>;

impl Cluster {
    pub fn report_unavailable(&self, partition: PartitionId, reason: &str) {
        let reason = &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)];
        self.reasons().send_if_modified(|all| all.insert(partition, reason.into()).as_deref() != Some(reason));
    }

    /// The partition has been opened, or is no longer this broker's to open.
    pub fn withdraw_unavailable(&self, partition: PartitionId) {
        self.reasons().send_if_modified(|all| all.remove(&partition).is_some());
    }

    /// Has the partition's owner open it afresh, under a new epoch.
    pub async fn reopen(&self, partition: PartitionId) -> Result<(), Error> {
        let log = partition.log_id();
        for _ in 0..MAX_REOPEN_ATTEMPTS {
            let Some(item) = self.store().get(&chain::key(&log)).await? else { return Ok(()) };
            let current = Chain::decode(&item)?;
            let txn =
                chain::assign(Txn::new().put(keys::OWNERS_MARK, &Mark {}), &log, Some(&current), current.value.owner);
            if self.store().transact(&txn).await? != Outcome::Refused {
                return Ok(());
            }
        }
        Err(Error::Unavailable("the partition's chain keeps changing".into()))
    }
}

pub(crate) async fn publish(cluster: &Cluster, session: &Session) -> Infallible {
    let (id, mut reasons) = (session.broker.id, cluster.reasons().subscribe());
    // What is stored is not known after a write that may not have landed.
    let mut stored = Some(Unavailable::default());
    loop {
        let wanted = summary(&reasons.borrow_and_update());
        if stored.as_ref() == Some(&wanted) {
            reasons.changed().await.expect("the cluster holds the sender");
            continue;
        }
        let txn = Txn::new().guard(Guard::Created(keys::broker(id), session.created));
        let txn = match wanted.count {
            0 => txn.delete(keys::unavailable(id)),
            _ => txn.put_leased(keys::unavailable(id), &wanted, session.lease),
        };
        // A refusal means that the registration is gone, which ends this task.
        stored = cluster.store().transact(&txn).await.is_ok().then_some(wanted);
        sleep(WRITE_INTERVAL).await;
    }
}

fn summary(reasons: &BTreeMap<PartitionId, String>) -> Unavailable {
    let examples = reasons.iter().take(MAX_EXAMPLES).map(|(&partition, reason)| (partition, reason.clone()));
    Unavailable { count: reasons.len(), examples: examples.collect() }
}
