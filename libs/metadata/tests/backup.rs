//! Backups, and their file.

use std::io::{self, BufReader};
use std::time::Duration;

use daybook_metadata::{Backup, BackupError, BackupFileError, ClusterId, Embedded, Outcome, Store, Txn, Write};

async fn backup_of(keys: usize) -> Backup {
    let store = Embedded::in_memory();
    assert!(matches!(Backup::take(&store).await, Err(BackupError::NoCluster)));
    ClusterId::read_or_found(&store, &mut fastrand::Rng::with_seed(1)).await.unwrap();
    let lease = store.grant(Duration::from_secs(600)).await.unwrap();
    let lasting = (0..keys).map(|key| (format!("key/{key}"), None));
    for (key, lease) in lasting.chain([("leased".into(), Some(lease))]) {
        let writes = vec![Write::Put { key, value: "{\"é\":\n1}".into(), lease }];
        assert_ne!(store.transact(&Txn { guards: Vec::new(), writes }).await.unwrap(), Outcome::Refused);
    }
    Backup::take(&store).await.unwrap()
}

fn file_of(backup: &Backup) -> Vec<u8> {
    let mut file = Vec::new();
    backup.write(&mut file).unwrap();
    file
}

#[tokio::test]
async fn a_file_gives_back_every_page_of_keys_and_none_that_was_leased() {
    let backup = backup_of(1500).await;
    assert_eq!(backup.items().len(), 1501);
    assert!(backup.items().iter().all(|item| item.key != "leased"));
    assert_eq!(Backup::read(&file_of(&backup)[..]).unwrap(), backup);
}

#[tokio::test]
async fn a_file_that_is_cut_or_changed_anywhere_is_refused() {
    let file = file_of(&backup_of(2).await);
    for at in 0..file.len() {
        assert!(Backup::read(&file[..at]).is_err(), "cut at {at}");
        let mut changed = file.clone();
        changed[at] ^= 1;
        assert!(Backup::read(&changed[..]).is_err(), "changed at {at}");
    }
    assert!(matches!(Backup::read(&file.repeat(2)[..]), Err(BackupFileError::Damaged(5))));
}

#[test]
fn another_format_is_refused_by_name_and_another_kind_of_file_at_once() {
    assert!(matches!(Backup::read(&b"{\"daybook_metadata_backup\":2}\n"[..]), Err(BackupFileError::Format(2))));
    assert!(matches!(Backup::read(BufReader::new(io::repeat(0))), Err(BackupFileError::NotABackup)));
}
