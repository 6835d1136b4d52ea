//! Starting and stopping a bookie's parts.

use std::sync::Arc;
use std::time::Duration;

use daybook_ledger::BookieId;
use daybook_ledger::registry::{self, Registration};
use daybook_metadata::{ClusterId, SharedStore, Txn};
use daybook_service::{Health, ListenError};
use daybook_transport::SharedTransport;
use tokio::task::JoinSet;

use crate::admission::Admission;
use crate::config::Config;
use crate::disk::{SharedDisk, offload};
use crate::error::StartError;
use crate::follower::RecordFollower;
use crate::identity::{Claim, Survey};
use crate::journal::{Journal, Resumed};
use crate::server::{Reads, Server};
use crate::storage::{Inventory, Storage};
use crate::{metrics, web};

const MEASURE_INTERVAL: Duration = Duration::from_secs(10);

/// A running bookie. Dropping it is as good as a crash: nothing acknowledged is lost, and nothing else is finished.
pub struct Bookie {
    cluster: ClusterId,
    id: BookieId,
    address: String,
    tasks: JoinSet<()>,
    admission: Arc<Admission>,
    reads: Arc<Reads>,
    journals: Vec<Journal>,
    storage: Arc<Storage>,
}

/// All that is on the disks, durable and ready to be served.
struct Recovered {
    id: BookieId,
    former: Vec<BookieId>,
    storage: Arc<Storage>,
    journals: Vec<Resumed>,
}

impl Bookie {
    /// Returns once the bookie is registered and serving. It needs the metadata store to start, and not to go on.
    /// Ids come from `random`, so outside a simulation that must be seeded by the operating system.
    pub async fn start(
        config: Config,
        disk: SharedDisk,
        store: SharedStore,
        transport: SharedTransport,
        health: &Health,
        mut random: fastrand::Rng,
    ) -> Result<Self, StartError> {
        metrics::register();
        let config = Arc::new(config);
        let (its_disk, its_config) = (disk.clone(), config.clone());
        let survey = offload(&*disk, move || Survey::take(&*its_disk, &its_config)).await?;
        let unbound = |cause| ListenError { address: config.listen.clone(), setting: "--listen", cause };
        let listener = transport.listen(&config.listen).await.map_err(unbound)?;
        let cluster = survey.cluster(&*store, &mut random).await?;

        let (its_disk, its_config, its_random) = (disk.clone(), config.clone(), random.fork());
        let Recovered { id, former, storage, journals } =
            offload(&*disk, move || recover(survey, &its_disk, &its_config, cluster, its_random)).await?;

        let address = listener.address();
        let advertised = config.advertise.as_ref().unwrap_or(&address);
        // Port 0 stands for the port that was picked.
        let advertised = match (advertised.strip_suffix(":0"), address.rsplit_once(':')) {
            (Some(host), Some((_, port))) => format!("{host}:{port}"),
            _ => advertised.clone(),
        };
        let registration =
            Registration { id, address: advertised, zone: config.zone.clone(), service: Default::default() };
        let txn = former.into_iter().map(registry::key).fold(Txn::new(), Txn::delete);
        // With no guard, it cannot be refused.
        let _ = store.transact(&txn.put(registry::key(id), &registration)).await?;

        let shelves: Arc<[_]> = journals.iter().map(|journal| journal.shelf.clone()).collect();
        let started = journals.into_iter().map(|journal| journal.start(&config, &*disk, health, &mut random));
        let (journals, queues) = started.collect::<Result<_, _>>()?;
        let admission = Arc::new(Admission::new(&shelves, queues, config.queue_bytes));
        let reads = Arc::new(Reads::new(disk.clone(), shelves.clone(), config.read_bytes));
        let server =
            Server { cluster, id, admission: admission.clone(), reads: reads.clone(), storage: storage.clone() };
        let mut tasks = JoinSet::new();
        tasks.spawn(server.run(listener));
        tasks.spawn(RecordFollower::new(id, store, admission.clone(), shelves).run());
        tasks.spawn(monitor(disk, storage.clone(), health.clone()));
        tracing::info!(%id, %cluster, address, "the bookie is serving");
        Ok(Self { cluster, id, address, tasks, admission, reads, journals, storage })
    }

    pub fn id(&self) -> BookieId {
        self.id
    }

    /// Where it listens, with the port that was picked.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Its part of the HTTP API, with paths relative to `/api/v1`.
    pub fn routes(&self) -> axum::Router {
        web::routes(self.cluster, self.id, self.storage.clone())
    }

    /// Closes the connections, syncs what has been accepted, and unlocks the directories.
    pub async fn stop(mut self) {
        self.tasks.shutdown().await;
        self.admission.close();
        for journal in self.journals {
            journal.stop().await;
        }
        self.reads.drain().await;
        self.storage.directories.unlock();
    }
}

fn recover(
    survey: Survey,
    disk: &SharedDisk,
    config: &Config,
    cluster: ClusterId,
    mut random: fastrand::Rng,
) -> Result<Recovered, StartError> {
    let Claim { id, former, directories, journals } = survey.claim(disk, cluster, &mut random)?;
    let storage = Storage::new(directories, config.index_cache_bytes);
    let directories = &storage.directories;
    let mut inventory = Inventory::take(directories)?;
    let resumed = journals.into_iter().zip(&directories.journals);
    let resumed = resumed.map(|(journal, directory)| journal.resume(directory, &storage, &mut inventory, config));
    let journals = resumed.collect::<Result<_, _>>()?;
    inventory.tidy(directories)?;
    directories.measure();
    Ok(Recovered { id, former, storage, journals })
}

/// Keeps the figures fresh that a ping is answered from, since a ping must not wait for a disk.
///
/// It also notices a last directory that failed under a read's rebuilding of an index. Such a bookie gets no new ledgers,
/// so it might never make the write that would end the process.
async fn monitor(disk: SharedDisk, storage: Arc<Storage>, health: Health) {
    while storage.directories.are_writable() {
        tokio::time::sleep(MEASURE_INTERVAL).await;
        let storage = storage.clone();
        offload(&*disk, move || storage.directories.measure()).await;
    }
    health.fail("the bookie", "a directory that it cannot do without has failed");
}
