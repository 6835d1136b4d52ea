//! A copy of every lasting key as of one revision, and the file that holds it.
//!
//! The file is lines of JSON: a [`Head`], a [`Line`] for each key in order, and a [`Tail`] with a checksum of all
//! before.

use std::io::{self, BufRead, Read};

use bytes::Bytes;
use crc_fast::{CrcAlgorithm, Digest};
use serde::{Deserialize, Serialize};

use crate::cluster_id::ClusterId;
use crate::follow::list;
use crate::store::{Error, Item, MAX_REQUEST_BYTES, Revision, Store};

const FORMAT: u32 = 1;
const MAX_HEAD_BYTES: usize = 4096;
/// JSON spells a byte with at most six.
const MAX_LINE_BYTES: usize = 6 * MAX_REQUEST_BYTES;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backup {
    pub cluster: ClusterId,
    pub revision: Revision,
    /// In key order. Every value is text.
    items: Vec<Item>,
}

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("the metadata store holds no cluster: check --metadata and --metadata-prefix")]
    NoCluster,
    #[error("the value at {0:?} is not text: check that nothing else uses this metadata prefix")]
    Foreign(String),
    #[error(transparent)]
    Store(#[from] Error),
}

#[derive(Debug, thiserror::Error)]
pub enum BackupFileError {
    #[error(
        "it was not written by `daybook metadata backup`. For a snapshot of etcd, restore it with etcd's \
         tools, then run this with no FILE"
    )]
    NotABackup,
    #[error("it has format {0}, and this release reads format {FORMAT}: run the release that wrote it")]
    Format(u32),
    #[error("it is damaged or cut short, at line {0}: use another backup, since an older one does as well")]
    Damaged(usize),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Deserialize)]
struct Magic {
    daybook_metadata_backup: u32,
}

#[derive(Serialize, Deserialize)]
struct Head {
    daybook_metadata_backup: u32,
    cluster: ClusterId,
    revision: Revision,
    keys: usize,
}

#[derive(Serialize, Deserialize)]
struct Line {
    key: String,
    created: Revision,
    modified: Revision,
    value: String,
}

#[derive(Serialize, Deserialize)]
struct Tail {
    crc32c: u64,
}

impl Backup {
    /// Leased keys stand for running processes, and are left out.
    pub async fn take(store: &dyn Store) -> Result<Self, BackupError> {
        let snapshot = list(store, "", None).await?;
        let items: Vec<_> = snapshot.items.into_iter().filter(|item| !item.leased).collect();
        if let Some(item) = items.iter().find(|item| str::from_utf8(&item.value).is_err()) {
            return Err(BackupError::Foreign(item.key.clone()));
        }
        let founding = items.iter().find(|item| item.key == ClusterId::KEY).ok_or(BackupError::NoCluster)?;
        Ok(Self { cluster: ClusterId::decode(founding).map_err(Error::from)?, revision: snapshot.revision, items })
    }

    pub fn items(&self) -> &[Item] {
        &self.items
    }

    pub fn write(&self, out: &mut impl io::Write) -> io::Result<()> {
        let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
        let mut put = |line: Vec<u8>| {
            digest.update(&line);
            out.write_all(&line)
        };
        let Self { cluster, revision, ref items } = *self;
        put(line(&Head { daybook_metadata_backup: FORMAT, cluster, revision, keys: items.len() }))?;
        for Item { key, value, created, modified, .. } in items {
            let value = String::from_utf8_lossy(value).into_owned();
            put(line(&Line { key: key.clone(), created: *created, modified: *modified, value }))?;
        }
        out.write_all(&line(&Tail { crc32c: digest.finalize() }))
    }

    /// Returns nothing unless all of it is sound.
    pub fn read(mut from: impl BufRead) -> Result<Self, BackupFileError> {
        let mut next = |limit: usize| {
            let mut line = Vec::new();
            from.by_ref().take(limit as u64).read_until(b'\n', &mut line).map(|_| line)
        };
        let first = next(MAX_HEAD_BYTES)?;
        match serde_json::from_slice(&first).map_err(|_| BackupFileError::NotABackup)? {
            Magic { daybook_metadata_backup: FORMAT } => {}
            Magic { daybook_metadata_backup: other } => return Err(BackupFileError::Format(other)),
        }
        let Head { cluster, revision, keys, .. } =
            serde_json::from_slice(&first).or(Err(BackupFileError::Damaged(1)))?;

        let (mut digest, mut items) = (Digest::new(CrcAlgorithm::Crc32Iscsi), Vec::<Item>::new());
        digest.update(&first);
        while items.len() < keys {
            let (bytes, damaged) = (next(MAX_LINE_BYTES)?, BackupFileError::Damaged(items.len() + 2));
            digest.update(&bytes);
            match serde_json::from_slice(&bytes) {
                Ok(Line { key, created, modified, value }) if items.last().is_none_or(|last| last.key < key) => {
                    items.push(Item { key, value: Bytes::from(value), created, modified, leased: false });
                }
                _ => return Err(damaged),
            }
        }
        let whole = next(MAX_HEAD_BYTES)? == line(&Tail { crc32c: digest.finalize() }) && next(1)?.is_empty();
        let founded = |item: &Item| item.key == ClusterId::KEY && ClusterId::decode(item) == Ok(cluster);
        if !whole || !items.iter().any(founded) {
            return Err(BackupFileError::Damaged(keys + 2));
        }
        Ok(Self { cluster, revision, items })
    }
}

fn line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("a line is a struct with string keys");
    line.push(b'\n');
    line
}
