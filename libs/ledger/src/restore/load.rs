//! Putting a backup's keys into an empty store.
//!
//! The freeze goes in first, and the cluster's id last. A bookie starts only on a store with that id, so it never sees
//! half of a backup, nor the whole of one that is not frozen.

use daybook_metadata::{Backup, ClusterId, Guard, Item, KeyRange, Revision, SharedStore, Txn, Value, Write};
use serde::{Deserialize, Serialize};

use super::{Restore, RestoreError, patiently};
use crate::era::{self, Era};
use crate::record::{self, Ledger, Record};

const SOURCE_KEY: &str = "restored-from";

/// Which backup the store was filled from, so that a run can tell the work of an earlier one from anything else.
#[derive(PartialEq, Serialize, Deserialize)]
struct Source {
    cluster: ClusterId,
    revision: Revision,
}

impl Value for Source {
    const KIND: &'static str = "note of a restore's backup";
    const FORMAT: u32 = 1;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loaded {
    /// The keys are in, and the rest of the restore is to come.
    Frozen,
    /// An earlier run with this backup went all the way.
    AlreadyRestored,
}

pub async fn load(store: &SharedStore, backup: &Backup) -> Result<Loaded, RestoreError> {
    let source = Source { cluster: backup.cluster, revision: backup.revision };
    let earlier = patiently(|| store.get(SOURCE_KEY)).await?.as_ref().map(Source::decode).transpose()?;
    let resumes = earlier.as_ref().is_some_and(|earlier| earlier.value == source);
    match patiently(|| ClusterId::read(&**store)).await? {
        Some(found) if found != backup.cluster => {
            return Err(RestoreError::OtherCluster { backup: backup.cluster, store: found });
        }
        Some(_) if resumes => {
            let frozen = patiently(|| era::read(&**store)).await?.era.frozen;
            return Ok(if frozen.is_some() { Loaded::Frozen } else { Loaded::AlreadyRestored });
        }
        None if resumes => {}
        None if earlier.is_some() => return Err(RestoreError::OtherBackup),
        _ => {
            let everything = KeyRange::prefix("");
            if let Some(item) = patiently(|| store.range(&everything, 1, None)).await?.items.pop() {
                return Err(RestoreError::NotEmpty(item.key));
            }
        }
    }

    let (mut writes, mut founding, mut backed_up) = (Vec::new(), None, Era::default());
    for item in backup.items() {
        match item.key.as_str() {
            ClusterId::KEY => founding = Some(put(item)?),
            era::KEY => backed_up = Era::decode(item)?.value,
            SOURCE_KEY => {}
            _ => writes.push(put(item)?),
        }
    }
    let unfounded = vec![Guard::Modified(ClusterId::KEY.into(), Revision::ABSENT)];
    let amend = |era| Era { generation: backed_up.generation, ..era };
    let restore = Restore::begin_with(store.clone(), unfounded, Txn::new().put(SOURCE_KEY, &source), amend).await?;
    restore.write(writes).await?;
    match restore.write(founding).await {
        // A try whose answer was lost has landed.
        Err(RestoreError::Disturbed) if patiently(|| ClusterId::read(&**store)).await? == Some(backup.cluster) => {}
        outcome => outcome?,
    }
    Ok(Loaded::Frozen)
}

/// A ledger's id came from the revision that created its record, which will now be another.
fn put(item: &Item) -> Result<Write, RestoreError> {
    let mut value = item.value.clone();
    if item.key.starts_with(record::PREFIX) {
        let Ledger { id, record, .. } = Ledger::decode(item)?;
        value = Record { id: Some(id), ..record }.encode();
    }
    Ok(Write::Put { key: item.key.clone(), value, lease: None })
}
