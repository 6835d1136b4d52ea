//! Backups on disk: a single file, or a folder of dated ones.
//!
//! A dated file is named after its cluster, and only that cluster's backups replace it. They are ordered by their
//! dates, since a restored etcd counts its revisions anew.

use std::fs::{self, DirEntry, File};
use std::io::{self, BufReader, BufWriter};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use daybook_metadata::{Backup, ClusterId};

use crate::failure::Failure;
use crate::terminal::tell;

const UNFINISHED_PREFIX: &str = ".daybook-backup-";
const ABANDONED_AFTER: Duration = Duration::from_hours(1);
const SUFFIX: &str = ".backup";
/// The shape of a date in a name, where 0 is any digit.
const DATE: &str = "00000000T000000Z";

/// A crash leaves the old file or the new one.
pub(super) fn save(backup: &Backup, file: &Path) -> io::Result<()> {
    // The rename would put a plain file in the place of a device or a link, such as /dev/stdout.
    if file.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it is not a plain file. For a folder of dated files, add --keep"));
    }
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut out = BufWriter::new(tempfile::Builder::new().prefix(UNFINISHED_PREFIX).tempfile_in(folder)?);
    backup.write(&mut out)?;
    let unfinished = out.into_inner().map_err(io::IntoInnerError::into_error)?;
    unfinished.as_file().sync_all()?;
    unfinished.persist(file)?;
    File::open(folder)?.sync_all()
}

/// Adds a file to the folder, and only once that is synced deletes the cluster's oldest, to leave `keep`.
pub(super) fn save_dated(backup: &Backup, folder: &Path, keep: NonZero<usize>, now: SystemTime) -> io::Result<PathBuf> {
    let date = humantime::format_rfc3339_seconds(now).to_string().replace(['-', ':'], "");
    let file = folder.join(format!("{date}-{}{SUFFIX}", backup.cluster));
    save(backup, &file)?;
    // The new one stays whatever its date, since a clock can go back.
    let others = dated(folder)?.into_iter().filter(|(cluster, other)| *cluster == backup.cluster && *other != file);
    for old in others.map(|(_, old)| old).skip(keep.get() - 1).chain(abandoned(folder, now)?) {
        match fs::remove_file(old) {
            // Another run was quicker.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            outcome => outcome?,
        }
    }
    Ok(file)
}

/// Reads the file, or the folder's newest that is sound, and says which that was.
pub(super) fn open(path: &Path, pinned: Option<ClusterId>) -> Result<(Backup, PathBuf), Failure> {
    if !path.is_dir() {
        return Ok((read(path, pinned)?, path.into()));
    }
    let mut files = dated(path).map_err(|error| Failure::Failed(format!("cannot read {path:?}: {error}")))?;
    files.retain(|(cluster, _)| pinned.is_none_or(|pinned| pinned == *cluster));
    if let Some(pair) = files.windows(2).find(|pair| pair[0].0 != pair[1].0) {
        let (one, other) = (&pair[0].1, &pair[1].1);
        return Err(Failure::Failed(format!("{one:?} and {other:?} are of different clusters: name the file to use")));
    }
    for (cluster, file) in files {
        match read(&file, Some(cluster)) {
            Ok(backup) => return Ok((backup, file)),
            Err(failure) => tell(&[format!("Passing over a backup: {failure}.")]),
        }
    }
    let whose = pinned.map(|cluster| format!(" of cluster {cluster}")).unwrap_or_default();
    Err(Failure::Failed(format!("{path:?} holds no sound, dated backup{whose}: name the file to use")))
}

fn read(file: &Path, pinned: Option<ClusterId>) -> Result<Backup, Failure> {
    let backup = File::open(file).map_err(Into::into).and_then(|file| Backup::read(BufReader::new(file)));
    let backup = backup.map_err(|error| Failure::Failed(format!("cannot read {file:?}: {error}")))?;
    match pinned.filter(|pinned| *pinned != backup.cluster) {
        Some(ours) => Err(Failure::Failed(format!("{file:?} is of cluster {}, and not of {ours}", backup.cluster))),
        None => Ok(backup),
    }
}

/// The newest first. A file with any other kind of name is a person's.
fn dated(folder: &Path) -> io::Result<Vec<(ClusterId, PathBuf)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        files.extend(entry.file_name().to_str().and_then(cluster_of).map(|cluster| (cluster, entry.path())));
    }
    files.sort_by(|(_, one), (_, other)| other.cmp(one));
    Ok(files)
}

/// What runs that were killed have left half written.
fn abandoned(folder: &Path, now: SystemTime) -> io::Result<Vec<PathBuf>> {
    let is_abandoned = |entry: &DirEntry| {
        entry.file_name().to_string_lossy().starts_with(UNFINISHED_PREFIX)
            && entry.metadata().and_then(|it| it.modified()).is_ok_and(|written| written + ABANDONED_AFTER < now)
    };
    Ok(fs::read_dir(folder)?.flatten().filter(is_abandoned).map(|entry| entry.path()).collect())
}

fn cluster_of(name: &str) -> Option<ClusterId> {
    let (date, id) = name.strip_suffix(SUFFIX)?.split_once('-')?;
    let is_date = date.replace(|it: char| it.is_ascii_digit(), "0") == DATE;
    ClusterId::try_from(id.to_owned()).ok().filter(|cluster| is_date && cluster.to_string() == id)
}

#[cfg(test)]
mod tests {
    use daybook_metadata::Embedded;

    use super::*;

    async fn backup(seed: u64) -> Backup {
        let store = Embedded::in_memory();
        ClusterId::read_or_found(&store, &mut fastrand::Rng::with_seed(seed)).await.unwrap();
        Backup::take(&store).await.unwrap()
    }

    fn save_at(backup: &Backup, folder: &Path, hour: u64) -> PathBuf {
        let now = SystemTime::UNIX_EPOCH + Duration::from_hours(hour);
        save_dated(backup, folder, NonZero::new(2).unwrap(), now).unwrap()
    }

    #[tokio::test]
    async fn a_folder_keeps_the_newest_of_each_cluster_and_whatever_a_person_put_there() {
        let (folder, ours, foreign) = (tempfile::tempdir().unwrap(), backup(1).await, backup(2).await);
        let by_hand = folder.path().join(format!("0-{}.backup", ours.cluster));
        save(&ours, &by_hand).unwrap();
        let files = [1, 2, 3].map(|hour| save_at(&ours, folder.path(), hour));
        assert!(files[0].ends_with(format!("19700101T010000Z-{}.backup", ours.cluster)));
        for hour in 4..8 {
            save_at(&foreign, folder.path(), hour);
        }
        assert_eq!(files.each_ref().map(|file| file.exists()), [false, true, true]);
        assert!(save_at(&ours, folder.path(), 0).exists() && files[2].exists() && by_hand.exists());
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 5);

        let unfinished = folder.path().join(".daybook-backup-x");
        File::create(&unfinished).unwrap().set_modified(SystemTime::UNIX_EPOCH + Duration::from_hours(9)).unwrap();
        assert!(save_at(&ours, folder.path(), 9).exists() && unfinished.exists());
        assert!(save_at(&ours, folder.path(), 11).exists() && !unfinished.exists());
    }

    #[tokio::test]
    async fn a_folder_gives_the_newest_sound_backup_of_the_right_cluster_and_never_guesses() {
        let (folder, ours, foreign) = (tempfile::tempdir().unwrap(), backup(1).await, backup(2).await);
        let (folder, pinned) = (folder.path(), Some(ours.cluster));
        let refusal = |path: &Path, pinned| open(path, pinned).unwrap_err().to_string();
        assert!(refusal(folder, pinned).contains("no sound, dated backup"));
        let files = [1, 2].map(|hour| save_at(&ours, folder, hour));
        assert_eq!(open(folder, None).unwrap().1, files[1]);

        let newest = save_at(&foreign, folder, 3);
        assert_eq!(open(folder, pinned).unwrap().1, files[1]);
        assert!(refusal(folder, None).contains("different clusters"));
        assert!(refusal(&newest, pinned).contains("and not of"));
        fs::write(&files[1], "cut").unwrap();
        assert_eq!(open(folder, pinned).unwrap(), (ours, files[0].clone()));
    }
}
