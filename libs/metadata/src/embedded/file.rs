//! The embedded store's file: the latest value of every key without a lease, and the revision.

use std::fs::OpenOptions;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use redb::{Database, DatabaseError, ReadableTable, TableDefinition};

use super::state::{Edit, Entry};
use crate::store::{Item, Revision};

const FORMAT: u64 = 1;
/// Reads are served from memory, so the cache only has to hold the pages that commits pass through.
const CACHE_BYTES: usize = 512 * 1024;

/// Holds "format" and "revision".
const HEADER: TableDefinition<&str, u64> = TableDefinition::new("header");
/// A key's revisions of creation and of last change, and its value.
const ITEMS: TableDefinition<&str, (u64, u64, &[u8])> = TableDefinition::new("items");

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{path:?} is locked by another process: stop that process, or choose another data directory")]
    Locked { path: PathBuf },
    #[error("{path:?} has format {found}, and this release reads format {FORMAT}: run the release that wrote it")]
    UnknownFormat { path: PathBuf, found: u64 },
    #[error(
        "cannot open the metadata in {path:?} ({reason}): check the disk and the file's permissions, \
         or choose another data directory"
    )]
    Unreadable { path: PathBuf, reason: String },
}

pub(super) struct File {
    database: Database,
}

enum Contents {
    Known { items: Vec<Item>, revision: Revision },
    UnknownFormat(u64),
}

impl File {
    /// Opens or creates the file, and returns what it holds.
    pub(super) fn open(path: &Path) -> Result<(Self, Vec<Item>, Revision), OpenError> {
        let unreadable = |reason: String| OpenError::Unreadable { path: path.into(), reason };
        let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        std::fs::create_dir_all(directory).map_err(|error| unreadable(error.to_string()))?;
        // It holds the hashes of passwords.
        let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path);
        file.map_err(|error| unreadable(error.to_string()))?;
        let database = Database::builder().set_cache_size(CACHE_BYTES).create(path).map_err(|error| match error {
            DatabaseError::DatabaseAlreadyOpen | DatabaseError::LockProtocolMismatch => {
                OpenError::Locked { path: path.into() }
            }
            error => unreadable(error.to_string()),
        })?;
        sync_directory(directory).map_err(|error| unreadable(error.to_string()))?;

        let file = Self { database };
        match file.load().map_err(|error| unreadable(error.to_string()))? {
            Contents::Known { items, revision } => Ok((file, items, revision)),
            Contents::UnknownFormat(found) => Err(OpenError::UnknownFormat { path: path.into(), found }),
        }
    }

    fn load(&self) -> Result<Contents, redb::Error> {
        let transaction = self.database.begin_write()?;
        let mut header = transaction.open_table(HEADER)?;
        let format = header.get("format")?.map_or(FORMAT, |format| format.value());
        if format != FORMAT {
            return Ok(Contents::UnknownFormat(format));
        }
        // The leased keys have gone, which is a change like any other and takes a revision.
        let revision = header.get("revision")?.map_or(0, |revision| revision.value()) + 1;
        header.insert("format", FORMAT)?;
        header.insert("revision", revision)?;
        drop(header);

        let mut items = Vec::new();
        for row in transaction.open_table(ITEMS)?.iter()? {
            let (key, row) = row?;
            let (created, modified, value) = row.value();
            let (key, value) = (key.value().to_owned(), Bytes::copy_from_slice(value));
            items.push(Item { key, value, created: Revision(created), modified: Revision(modified), leased: false });
        }
        transaction.commit()?;
        Ok(Contents::Known { items, revision: Revision(revision) })
    }

    /// Writes the edits that lead up to `revision`, with one sync.
    pub(super) fn commit(&self, edits: &[Edit], revision: Revision) -> Result<(), redb::Error> {
        let transaction = self.database.begin_write()?;
        let mut items = transaction.open_table(ITEMS)?;
        for Edit { key, after, .. } in edits {
            match after {
                Some(Entry { item, lease: None }) => {
                    items.insert(key.as_str(), (item.created.0, item.modified.0, &item.value[..]))?
                }
                _ => items.remove(key.as_str())?,
            };
        }
        drop(items);
        transaction.open_table(HEADER)?.insert("revision", revision.0)?;
        Ok(transaction.commit()?)
    }
}

/// A new file survives a power cut only once its name does.
fn sync_directory(directory: &Path) -> io::Result<()> {
    std::fs::File::open(directory)?.sync_all()
}
