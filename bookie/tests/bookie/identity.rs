//! When a bookie keeps its id, when it takes a new one, and when it refuses to start.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use daybook_bookie::{Caching, Mode, StartError};
use daybook_ledger::protocol::{HandshakeError, VERSIONS, greet};
use daybook_ledger::registry::{Registration, Service};
use daybook_ledger::{BookieId, LedgerId, checksum};
use daybook_metadata::{ClusterId, Embedded, Store, Txn, Write, list};
use daybook_settings::Address;
use daybook_transport::Transport;

use crate::peer::{fenced, open};
use crate::rig::{INDEX, JOURNAL, LEDGERS, Rig, collect, settle};

const A: LedgerId = LedgerId(1000);

/// A stopped bookie that has entries in its journal and in entry logs, and a fence.
async fn used(mut rig: Rig) -> (Rig, BookieId) {
    let mut peer = rig.start().await;
    peer.interleave(&[A], 0..20, 7000).await;
    peer.fence(A).await;
    settle().await;
    let id = rig.id();
    rig.stop().await;
    (rig, id)
}

async fn expect_same(rig: &mut Rig, id: BookieId) {
    let mut peer = rig.start().await;
    assert_eq!((rig.id(), peer.probe(A).await), (id, fenced(20)));
    peer.check(A, 0..20, 7000).await;
}

/// A duplicate in whose store the id is not retired by what another duplicate does.
async fn with_own_store(original: &Rig, seed: u64) -> Rig {
    let store = Arc::new(Embedded::in_memory());
    let items = list(&*original.store, "", None).await.unwrap().items.into_iter().filter(|item| !item.leased);
    let writes = items.map(|item| Write::Put { key: item.key, value: item.value, lease: None }).collect();
    let _ = store.transact(&Txn { writes, ..Txn::new() }).await.unwrap();
    Rig { store, ..original.duplicate(seed) }
}

async fn is_retired(rig: &Rig, id: BookieId) -> bool {
    rig.registrations().await.iter().any(|found| found.id == id && found.service == Service::Retired)
}

/// Expects a refusal that has changed nothing.
async fn refusal(rig: &mut Rig) -> StartError {
    let before = rig.disk.counts().operations;
    let error = rig.try_start().await.unwrap_err();
    assert_eq!(rig.disk.counts().operations, before, "{error}");
    error
}

fn put(rig: &Rig, path: &Path, contents: &[u8]) {
    let disk = rig.disk.boot();
    disk.create_directory(path.parent().unwrap()).unwrap();
    disk.open(path, Mode::Create, Caching::Cached).unwrap().write_at(contents, 0).unwrap();
}

/// Mounts the journal directory of `from` at `/other` on `to`.
fn lend_journal(from: &Rig, to: &Rig) {
    for file in from.disk.files(JOURNAL) {
        put(to, &Path::new("/other").join(file.strip_prefix(JOURNAL).unwrap()), &from.disk.contents(&file));
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_address_keeps_the_id_and_is_registered() {
    let (mut rig, id) = used(Rig::new(1)).await;
    assert_eq!(
        rig.registrations().await,
        [Registration { id, address: "bookie".into(), zone: None, service: Default::default() }]
    );
    (rig.config.listen, rig.config.advertise, rig.config.zone) =
        ("moved".into(), Address::parse("named", 1).ok(), Some("b".into()));
    expect_same(&mut rig, id).await;
    assert_eq!(
        rig.registrations().await,
        [Registration { id, address: "named:1".into(), zone: Some("b".into()), service: Default::default() }]
    );
}

#[tokio::test(start_paused = true)]
async fn a_bookie_that_may_have_forgotten_never_answers_under_its_old_id() {
    let (original, old) = used(Rig::new(1)).await;
    let (journal_folder, ledger_folder) = (format!("{JOURNAL}/{old}"), format!("{LEDGERS}/{old}"));
    for (seed, lost) in
        (0..).zip(["/data", JOURNAL, LEDGERS, &journal_folder, &ledger_folder, "/data/ledgers/identity"])
    {
        let mut rig = with_own_store(&original, seed).await;
        rig.disk.wipe(lost);
        let mut kept = rig.snapshot();
        kept.retain(|(_, file)| file.extension().is_some_and(|extension| extension == "log"));

        let mut peer = rig.start().await;
        assert_ne!(rig.id(), old, "{lost}");
        assert_eq!(peer.probe(A).await, open(0));
        let mut connection = rig.network.connect("bookie").await.unwrap();
        let greeting = greet(&mut connection, VERSIONS, rig.cluster().await, old).await;
        assert!(matches!(greeting, Err(HandshakeError::Identity { .. })), "{greeting:?}");

        // The new id lasts, data that no record accounts for is left alone, and the old id is retired.
        collect(&rig).await;
        rig.reboot().await;
        assert!(kept.iter().all(|(bytes, file)| rig.disk.contents(file) == *bytes), "{lost}");
        assert!(is_retired(&rig, old).await, "{lost}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_directory_taken_off_the_list_is_lost_and_its_return_does_not_bring_the_old_id_back() {
    let mut rig = Rig::new(1);
    rig.config.ledger_directories.push("/second".into());
    let (mut rig, old) = used(rig).await;
    rig.config.ledger_directories.pop();
    let new = rig.try_start().await.unwrap();
    assert_ne!(new, old);
    rig.config.ledger_directories.push("/second".into());
    assert_eq!(rig.try_start().await.unwrap(), new);
}

#[tokio::test(start_paused = true)]
async fn directories_may_be_added_and_reordered_with_a_power_cut_at_any_step() {
    let (mut original, id) = used(Rig::new(1)).await;
    original.config.journal_directories.insert(0, "/new/journal".into());
    original.config.ledger_directories.extend(["/volume".into(), "/new/journal".into()]);
    original.config.index_directories.push("/volume/index".into());
    original.disk.boot().create_directory(Path::new("/volume/lost+found")).unwrap();
    for step in 0.. {
        let mut finished = false;
        for seed in 0..4 {
            let mut rig = original.duplicate(step * 4 + seed);
            rig.disk.cut_power_after(step);
            finished = rig.try_start().await.is_ok();
            rig.disk.heal();
            rig.cut_power();
            expect_same(&mut rig, id).await;
        }
        if finished {
            break;
        }
    }

    // From now on the added ones count too.
    original.start().await;
    original.stop().await;
    original.disk.wipe("/volume");
    assert_ne!(original.try_start().await.unwrap(), id);
}

#[tokio::test(start_paused = true)]
async fn new_volumes_with_a_lost_and_found_are_taken_for_empty() {
    let (mut rig, old) = used(Rig::new(1)).await;
    rig.disk.wipe("/data");
    for volume in [JOURNAL, LEDGERS, INDEX] {
        put(&rig, &Path::new(volume).join("lost+found/#12"), b"left by fsck");
    }
    rig.start().await.write(A, 0..1, 100).await;
    assert_ne!(rig.id(), old);
    assert_eq!(rig.disk.contents(Path::new(LEDGERS).join("lost+found/#12")), b"left by fsck");
    rig.reboot().await.check(A, 0..1, 100).await;
}

#[tokio::test(start_paused = true)]
async fn a_first_start_may_be_cut_short_at_any_step() {
    for step in 0.. {
        let mut finished = false;
        for seed in 0..8 {
            let mut rig = Rig::new(step * 8 + seed);
            rig.disk.cut_power_after(step);
            finished = rig.try_start().await.is_ok();
            rig.disk.heal();
            let mut peer = rig.start().await;
            settle().await;
            let ours = Path::new(JOURNAL).join(rig.id().to_string());
            assert!(rig.files("journal").iter().all(|file| file.starts_with(&ours)), "step {step} has left files");
            peer.write(A, 0..1, 100).await;
            rig.reboot().await.check(A, 0..1, 100).await;
            assert_eq!(rig.registrations().await.len(), 1);
        }
        if finished {
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_first_start_that_was_killed_leaves_nothing_unsynced_to_rely_on() {
    for (seed, directory) in (0..40).zip(["/", "/data", JOURNAL, LEDGERS, INDEX].into_iter().cycle()) {
        let mut rig = Rig::new(seed);
        rig.disk.fail(directory, daybook_bookie::Fault::Sync);
        assert!(matches!(rig.try_start().await, Err(StartError::Disk(_))));
        rig.disk.heal();
        rig.start().await.write(A, 0..1, 100).await;
        rig.reboot().await.check(A, 0..1, 100).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_of_id_may_be_cut_short_at_any_step() {
    let (original, old) = used(Rig::new(1)).await;
    original.disk.flip_bit(&original.files("journal")[0], 0);
    for step in 0.. {
        let mut rig = with_own_store(&original, step).await;
        rig.disk.cut_power_after(step);
        let finished = rig.try_start().await.is_ok();
        rig.disk.heal();
        assert_ne!(rig.try_start().await.unwrap(), old);
        settle().await;
        assert!(is_retired(&rig, old).await);
        if finished {
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn one_directory_may_serve_as_all_three() {
    let mut rig = Rig::new(1);
    let config = &mut rig.config;
    for directories in [&mut config.journal_directories, &mut config.ledger_directories, &mut config.index_directories]
    {
        *directories = vec!["/all".into(), "/all/".into()];
    }
    let (mut rig, id) = used(rig).await;
    expect_same(&mut rig, id).await;
}

#[tokio::test(start_paused = true)]
async fn an_empty_or_foreign_metadata_store_is_refused() {
    let (mut rig, id) = used(Rig::new(1)).await;
    let own = std::mem::replace(&mut rig.store, Arc::new(Embedded::in_memory()));
    assert!(matches!(refusal(&mut rig).await, StartError::EmptyMetadata { .. }));
    assert_eq!(ClusterId::read(&*rig.store).await, Ok(None));

    ClusterId::read_or_found(&*rig.store, &mut rig.random).await.unwrap();
    assert!(matches!(refusal(&mut rig).await, StartError::OtherCluster { .. }));
    assert_eq!(rig.registrations().await, []);

    rig.store = own;
    expect_same(&mut rig, id).await;
}

#[tokio::test(start_paused = true)]
async fn a_volume_of_another_cluster_or_bookie_is_refused() {
    let (mut rig, _) = used(Rig::new(1)).await;
    rig.config.journal_directories.extend(["/new".into(), "/other".into()]);
    lend_journal(&used(Rig::new(2)).await.0, &rig);
    let error = refusal(&mut rig).await;
    assert!(
        matches!(&error, StartError::OtherCluster { directory, .. } if directory == Path::new("/other")),
        "{error}"
    );

    lend_journal(&used(Rig { store: rig.store.clone(), ..Rig::new(3) }).await.0, &rig);
    assert!(matches!(refusal(&mut rig).await, StartError::Mixed(_)));

    lend_journal(&rig, &rig);
    assert!(matches!(refusal(&mut rig).await, StartError::Twins(_)));
}

#[tokio::test(start_paused = true)]
async fn directories_listed_as_the_wrong_kind_or_not_at_all_are_refused() {
    let (mut rig, _) = used(Rig::new(1)).await;
    std::mem::swap(&mut rig.config.journal_directories, &mut rig.config.ledger_directories);
    assert!(matches!(refusal(&mut rig).await, StartError::Role { .. }));
    rig.config.index_directories.clear();
    assert!(refusal(&mut rig).await.to_string().ends_with("name at least one in indexDirectories"));
}

#[tokio::test(start_paused = true)]
async fn a_directory_with_other_files_in_it_is_refused() {
    let mut rig = Rig::new(1);
    put(&rig, &Path::new(LEDGERS).join("meta.properties"), b"version=1");
    let message = refusal(&mut rig).await.to_string();
    assert!(message.contains("meta.properties") && message.ends_with("choose an empty directory"), "{message}");
}

#[tokio::test(start_paused = true)]
async fn a_newer_format_is_refused_by_name_and_a_damaged_identity_too() {
    let (original, id) = used(Rig::new(1)).await;
    // Each file's format lies at `at`, under a checksum of the bytes before `end`.
    let (identity, checkpoint) =
        (Path::new(INDEX).join("identity"), Path::new(JOURNAL).join(format!("{id}/checkpoint")));
    let journal = original.files("journal").remove(0);
    for (file, at, end) in [(&identity, 8, None), (&checkpoint, 8, None), (&journal, 4, Some(28))] {
        let mut rig = original.duplicate(1);
        rig.disk.tamper(file, |bytes| {
            let end = end.unwrap_or(bytes.len() - 4);
            bytes[at] = 2;
            let sum = checksum(&bytes[..end]);
            bytes[end..end + 4].copy_from_slice(&sum.to_le_bytes());
        });
        let message = refusal(&mut rig).await.to_string();
        assert!(
            message.ends_with("has format 2, and this release reads format 1: run the release that wrote it"),
            "{message}"
        );
    }

    let mut rig = original.duplicate(1);
    rig.disk.flip_bit(&identity, 8 * 8 + 1);
    assert!(matches!(refusal(&mut rig).await, StartError::DamagedIdentity(_)));
}

#[tokio::test(start_paused = true)]
async fn a_locked_directory_or_a_taken_address_is_refused() {
    let (rig, _) = used(Rig::new(1)).await;
    let (disk, before) = (rig.disk.boot(), rig.disk.counts().operations);
    let network = Arc::new(rig.network.clone());
    let start = || {
        let (config, random) = (rig.config.clone(), rig.random.clone());
        daybook_bookie::Bookie::start(config, disk.clone(), rig.store.clone(), network.clone(), &rig.health, random)
    };

    let lock = disk.lock(Path::new(INDEX)).unwrap();
    assert!(matches!(start().await, Err(StartError::Locked(path)) if path == Path::new(INDEX)));
    drop(lock);
    let listener = network.listen("bookie").await.unwrap();
    assert!(matches!(start().await, Err(StartError::Listen(error)) if error.cause.kind() == ErrorKind::AddrInUse));
    assert_eq!(rig.disk.counts().operations, before);

    // Neither failed start has kept a lock.
    drop(listener);
    start().await.unwrap();
}
