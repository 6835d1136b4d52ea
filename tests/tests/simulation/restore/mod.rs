//! A metadata store that is lost, or goes back in time.

mod adopting;
mod noticing;
mod outputs;
mod swappable;

use std::collections::BTreeSet;
use std::sync::Arc;

use daybook_ledger::era::{self, Witness};
use daybook_ledger::restore::{Plan, Restore, RestoreError};
use daybook_ledger::{BookieId, Client, ClientConfig};
use daybook_log::{Partition, PartitionConfig};
use daybook_metadata::{Embedded, SharedStore};

use crate::rig::{FlakyStore, World, append, config, pass, until};
use swappable::Swappable;

/// A world whose bookies go on running while their store is replaced.
struct Stage {
    world: World,
    address: Swappable,
    /// Every value that was acknowledged.
    written: Vec<String>,
}

/// Each record has a ledger of its own.
fn rolling(copies: usize, minimum_copies: usize) -> PartitionConfig {
    let mut config = config(copies, minimum_copies);
    config.policy.roll_bytes = 1;
    config
}

impl Stage {
    async fn new(seed: u64, bookies: usize) -> Self {
        let world = World::new(seed, 0).await;
        let mut stage = Self { address: Swappable::new(world.store.clone()), world, written: Vec::new() };
        for _ in 0..bookies {
            stage.add_bookie().await;
        }
        stage
    }

    async fn add_bookie(&mut self) {
        let (world, address) = (&mut self.world, Arc::new(self.address.clone()));
        let name = format!("bookie-{}", world.bookies.len());
        let config = daybook_bookie::Config::new(&name, "/data".as_ref());
        let bookie = world.add_machine(daybook_bookie::Config { file_bytes: 256 << 10, ..config });
        world.bookies[bookie].store = FlakyStore::new(&name, address, world.random.fork(), world.trace.clone());
        world.start(bookie).await;
    }

    async fn write(&mut self, partition: &Partition, count: usize) {
        for _ in 0..count {
            let value = format!("record-{}", self.written.len());
            append(partition, &value).await.unwrap();
            self.written.push(value);
            pass(100).await;
        }
    }

    /// A broker that writes, and is then killed.
    async fn visit(&mut self, config: PartitionConfig, count: usize) {
        let partition = self.world.successor("broker", config).await;
        self.write(&partition, count).await;
    }

    fn swap(&mut self, store: Arc<Embedded>) {
        self.world.store = store.clone();
        self.address.swap(store);
    }

    async fn restart_bookies(&mut self) {
        for bookie in 0..self.world.bookies.len() {
            self.world.kill(bookie);
            self.world.start(bookie).await;
        }
    }

    async fn witness(&self) -> Option<Witness> {
        era::read(&*self.world.store).await.unwrap().era.frozen
    }

    async fn until_frozen(&self) -> Witness {
        until("a bookie freezes the store", async || self.witness().await.is_some()).await;
        self.witness().await.unwrap()
    }

    /// A restore with no file, up to where a person confirms it. It borrows nothing, so that the world can go on beside
    /// it.
    fn prepare(
        &mut self,
        store: SharedStore,
        give_up: &[usize],
    ) -> impl Future<Output = Result<(Restore, Client, Plan), RestoreError>> + use<> {
        let world = &mut self.world;
        let give_up: BTreeSet<BookieId> = give_up.iter().map(|&bookie| world.bookies[bookie].id).collect();
        let (transport, cluster, random) = (world.network.from("restore"), world.cluster, world.random.fork());
        async move {
            let restore = Restore::begin(store.clone(), Vec::new()).await?;
            let client = Client::start(ClientConfig::default(), store, transport, cluster, random).await;
            let plan = Plan::new(&restore.survey(&client, &give_up, |_| {}).await?);
            Ok((restore, client, plan))
        }
    }

    fn restore(
        &mut self,
        store: SharedStore,
        give_up: &[usize],
    ) -> impl Future<Output = Result<Plan, RestoreError>> + use<> {
        let prepared = self.prepare(store, give_up);
        async move {
            let (restore, client, plan) = prepared.await?;
            restore.finish(&client, &plan, Vec::new()).await?;
            Ok(plan)
        }
    }

    async fn restore_plainly(&mut self, give_up: &[usize]) -> Plan {
        self.restore(self.world.store.clone(), give_up).await.unwrap()
    }
}
