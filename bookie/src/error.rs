//! What can go wrong, in words for the person who has to put it right.

use std::io;
use std::path::{Path, PathBuf};

use daybook_ledger::BookieId;
use daybook_metadata::ClusterId;
use daybook_service::ListenError;

use crate::format::FORMAT;

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {path:?}: {cause}")]
pub struct DiskError {
    pub action: &'static str,
    pub path: PathBuf,
    pub cause: io::Error,
}

impl DiskError {
    /// It was refused for want of space, changed nothing, and may be tried again.
    pub(crate) fn is_full(&self) -> bool {
        is_full(&self.cause)
    }
}

pub(crate) fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// Says what was being done when an I/O error came.
pub(crate) trait Doing<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, DiskError>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, DiskError> {
        self.map_err(|cause| DiskError { action, path: path.into(), cause })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("the bookie has no {0} directory: name at least one in {0}Directories")]
    NoDirectory(&'static str),
    #[error(
        "{0:?} is in use by another bookie, or listed under two names: stop that process, or choose another directory"
    )]
    Locked(PathBuf),
    #[error("{directory:?} is not a Daybook directory, since it holds {found:?}: choose an empty directory")]
    NotOurs { directory: PathBuf, found: String },
    #[error("{path:?} has format {found}, and this release reads format {FORMAT}: run the release that wrote it")]
    Format { path: PathBuf, found: u32 },
    #[error(
        "{0:?} is damaged, so nothing says whose data lies beside it: move the directory's contents away, and the bookie will start without them"
    )]
    DamagedIdentity(PathBuf),
    #[error(
        "{directory:?} belongs to cluster {ours}, but the metadata store belongs to cluster {store}: check the metadata address and prefix, or give the bookie an empty directory"
    )]
    OtherCluster { directory: PathBuf, ours: ClusterId, store: ClusterId },
    #[error(
        "{directory:?} belongs to cluster {ours}, but the metadata store is empty: check the metadata address and prefix, or give the bookie empty directories to begin a new cluster"
    )]
    EmptyMetadata { directory: PathBuf, ours: ClusterId },
    #[error(
        "{:?} belongs to bookie {}, and {:?} to bookie {}: give each bookie its own directories",
        .0[0].0, .0[0].1, .0[1].0, .0[1].1
    )]
    Mixed([(PathBuf, BookieId); 2]),
    #[error("{:?} and {:?} are copies of one directory: list only the newer", .0[0], .0[1])]
    Twins([PathBuf; 2]),
    #[error("{directory:?} has been a {role} directory, and may hold data: list it in {role}Directories again")]
    Role { directory: PathBuf, role: &'static str },
    #[error("{0}: check that the metadata store is running, and its address")]
    Metadata(#[from] daybook_metadata::Error),
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error("{0}. Check the directory's permissions, its free space and its device")]
    Disk(#[from] DiskError),
    #[error("cannot start a thread: {0}. Raise the limit on processes")]
    Thread(io::Error),
}
