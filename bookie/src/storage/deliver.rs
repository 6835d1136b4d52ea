//! Moving a sealed file from its journal directory to a ledger directory. It is served from wherever it is.

use std::io::ErrorKind;
use std::sync::Arc;

use daybook_ledger::protocol::Room;
use daybook_service::Pulse;

use super::log_file::{Damaged, LogFile};
use super::rewrite::{CopyError, Output};
use super::{Shelf, all_failed};
use crate::directory::Directory;
use crate::error::DiskError;
use crate::format::FileKind;

/// Does nothing to a file that has been delivered, and leaves to collection one that there is no room for. Fails if
/// the bookie can no longer write.
pub(crate) async fn deliver(shelf: &Shelf, file: &LogFile, pulse: &mut Pulse) -> Result<(), DiskError> {
    if file.is_released() {
        return Ok(());
    }
    let (storage, source) = (&shelf.storage, file.home().directory);
    loop {
        let target = storage.directories.for_log(Some(&source), file.name.span.last.0);
        let target = target.ok_or_else(|| all_failed(file.name))?;
        if !target.shares_device_with(&source) && target.room(storage.directories.file_bytes()) == Room::None {
            break;
        }
        match carry(file, &source, target, pulse).await {
            // A damaged file stays where it is, until its ledgers are deleted.
            Ok(()) | Err(CopyError::Damaged) => break,
            Err(CopyError::Disk(error)) if error.is_full() => break,
            Err(CopyError::Disk(error)) => storage.outlive(error)?,
        }
        if file.home().kind == FileKind::Log {
            // Only the sync of its new name failed. A crash leaves it under that name or the old, and both are found.
            break;
        }
    }
    file.release();
    shelf.changed.notify_one();
    Ok(())
}

async fn carry(
    file: &LogFile,
    source: &Directory,
    target: &Arc<Directory>,
    pulse: &mut Pulse,
) -> Result<(), CopyError> {
    let (from, to) = (file.name.file(FileKind::Journal), file.name.file(FileKind::Log));
    target.pause().await;
    // Two mounts of one device refuse a rename too, so only trying tells.
    let renamed = pulse.busy(|| {
        target.grow("rename a journal file to", &to, 0, |disk| {
            match file.move_to(target, || disk.rename(&source.path().join(&from), &target.path().join(&to))) {
                Err(error) if error.kind() == ErrorKind::CrossesDevices => Ok(false),
                outcome => outcome.map(|()| true),
            }
        })
    })?;
    if renamed {
        target.pause().await;
        return Ok(pulse.busy(|| target.sync())?);
    }

    let mut output = pulse.busy(|| Output::create(target, file.name))?;
    if let Err(error) = copy(file, &mut output, pulse).await {
        output.abandon();
        return Err(error);
    }
    target.pause().await;
    pulse.busy(|| output.finish())?;
    file.move_to(target, || Ok::<_, DiskError>(()))?;
    source.pause().await;
    // Readers may still have it open. If a crash undoes this, the next start finds both and removes this one again.
    Ok(pulse.busy(|| source.remove(&from))?)
}

/// Group for group, so that the index stays true.
async fn copy(file: &LogFile, output: &mut Output, pulse: &mut Pulse) -> Result<(), CopyError> {
    let mut scanner = file.scan().map_err(|error| file.report(error))?;
    loop {
        output.directory().pause().await;
        let ended = pulse.busy(|| {
            let found = scanner.next().map_err(|error| file.report(error))?;
            let intact = found.filter(|group| group.offset == output.length() && group.whole);
            let group =
                intact.ok_or_else(|| file.report(format_args!("no whole group is at byte {}", output.length())))?;
            group.bad_payloads().try_for_each(|error| Err::<(), Damaged>(file.report(error)))?;
            output.append(&group.records)?;
            Ok::<_, CopyError>(group.ends_file().is_some())
        })?;
        if ended {
            return Ok(());
        }
    }
}
