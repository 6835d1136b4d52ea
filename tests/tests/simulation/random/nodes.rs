//! The life of a broker's process, and of a bookie's.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use daybook_bookie::{Bookie, StartError};
use daybook_ledger::chain::{self, Chain, Owner};
use daybook_ledger::protocol::Call;
use daybook_ledger::{Epoch, LogId};
use daybook_log::{CleanError, Partition};
use daybook_metadata::{Change, Follower, Update, Value};
use daybook_service::Health;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::clients::Topic;
use super::watch::Watch;
use crate::rig::{Broker, Observer, pass};

/// Those that have not been forgotten.
pub(super) type Topics = Arc<Mutex<BTreeMap<LogId, Arc<Topic>>>>;

/// Takes up each log that its chain gives to `me`. It gives up none: it carries on for as long as it is let.
pub(super) async fn broker(broker: Broker, me: Owner, topics: Topics) {
    let mut chains = Follower::new(Arc::new(broker.store.clone()), chain::PREFIX);
    let mut owned = BTreeMap::<LogId, (Epoch, AbortOnDropHandle<()>)>::new();
    loop {
        let changes = match chains.next().await {
            Update::Listed { items, .. } => items.into_iter().map(Change::Put).collect(),
            Update::Changed(changes) => changes.changes,
        };
        owned.retain(|log, _| topics.lock().unwrap().contains_key(log));
        for change in changes {
            let Change::Put(item) = change else { continue };
            let (log, chain) = (chain::log_of(&item.key).unwrap(), Chain::decode(&item).unwrap().value);
            let news = chain.owner == Some(me) && owned.get(&log).is_none_or(|(epoch, _)| *epoch < chain.epoch);
            if let Some(topic) = topics.lock().unwrap().get(&log).filter(|_| news) {
                let owning = own(broker.for_log(&log), me.node as usize, chain.epoch, topic.clone());
                owned.insert(log, (chain.epoch, AbortOnDropHandle::new(tokio::spawn(owning))));
            }
        }
    }
}

async fn own(broker: Broker, index: usize, epoch: Epoch, topic: Arc<Topic>) {
    while let Some(partition) = broker.open_patiently(epoch, topic.config()).await.map(Arc::new) {
        topic.instances.lock().unwrap()[index] = Some(partition.clone());
        let upkeep = async {
            loop {
                partition.configure(topic.config());
                partition.expire(topic.now_ms());
                pass(500).await;
            }
        };
        tokio::select! {
            biased;
            () = partition.ended() => {}
            () = upkeep => {}
            () = clean(&topic, &partition) => {}
        }
    }
}

async fn clean(topic: &Topic, partition: &Partition) {
    loop {
        pass(400).await;
        if partition.need(topic.now_ms()).is_some() {
            topic.reach(partition);
            let outcome = partition.clean(topic.habits.allowance, topic.now_ms()).await;
            assert!(!matches!(outcome, Err(CleanError::Batch { .. })), "{} has {outcome:?}", topic.log);
        }
    }
}

/// Returns why the process has ended.
pub(super) async fn bookie(
    starting: impl Future<Output = Result<Bookie, StartError>>,
    health: Health,
    terminated: CancellationToken,
    observer: Observer,
    watch: Watch,
) -> String {
    // The tasks of its last life must have let go of the address.
    pass(1).await;
    let bookie = match starting.await {
        Ok(bookie) => bookie,
        Err(error @ (StartError::Metadata(_) | StartError::Disk(_))) => return error.to_string(),
        Err(error) => panic!("a bookie does not start: {error}"),
    };
    // The checks see only what it says, so it is asked about all that it has ever spoken of.
    let id = bookie.id();
    let probes: Vec<_> = {
        let ledgers = watch.lock();
        let spoken_of = ledgers.truth.ledgers.iter().filter(|(_, story)| story.holders.contains_key(&id));
        spoken_of.map(|(&ledger, _)| Call::Probe(ledger)).collect()
    };
    let asking = async {
        observer.ask(bookie.address(), id, probes).await;
        std::future::pending().await
    };
    tokio::select! {
        biased;
        death = health.died() => return death.to_string(),
        () = terminated.cancelled() => {}
        () = asking => {}
    }
    bookie.leave().await;
    bookie.stop().await;
    "it was told to stop".into()
}
