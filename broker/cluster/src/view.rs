//! What one broker knows of the cluster. A change costs time in proportion to the partitions that it touches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use daybook_ledger::Epoch;
use daybook_ledger::chain::{self, Chain, Owner};
use daybook_metadata::{Change, FormatError, Item, Revision, Stored, Value};

use crate::ids::{BrokerId, PartitionId, TopicId};
use crate::keys;
use crate::records::{Broker, Office, Settings, Tombstone, Topic, incarnation};
use crate::settings::Scope;
use crate::unavailable::Unavailable;
use crate::users::Edit;

/// Two watches feed it, so for a moment a chain may be known before its topic or its owner, or the other way round.
#[derive(Default)]
pub struct View {
    pub(crate) catalog: Catalog,
    pub(crate) chains: Chains,
    /// This broker's latest incarnation.
    pub(crate) me: Option<Owner>,
}

#[derive(Clone, Copy, Debug)]
pub struct Leader<'a> {
    pub broker: &'a Broker,
    pub epoch: Epoch,
}

/// A partition that this broker should serve.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ownership {
    pub topic: Arc<Topic>,
    pub owner: Owner,
    pub epoch: Epoch,
}

impl View {
    /// In order of id.
    pub fn brokers(&self) -> impl Iterator<Item = &Broker> {
        self.catalog.brokers.values().map(|broker| &broker.value)
    }

    pub fn broker(&self, id: BrokerId) -> Option<&Broker> {
        self.catalog.brokers.get(&id).map(|broker| &broker.value)
    }

    pub fn controller(&self) -> Option<BrokerId> {
        Some(self.registration(self.catalog.office.as_ref()?.value.holder)?.value.id)
    }

    /// In order of name.
    pub fn topics(&self) -> impl Iterator<Item = &Arc<Topic>> {
        self.catalog.topics.values().map(|topic| &topic.value)
    }

    /// While this stays the same, so do the topics.
    pub fn catalog_revision(&self) -> Revision {
        self.catalog.revision
    }

    pub fn topic(&self, name: &str) -> Option<&Arc<Topic>> {
        self.catalog.topics.get(name).map(|topic| &topic.value)
    }

    pub fn topic_by_id(&self, id: TopicId) -> Option<&Arc<Topic>> {
        self.catalog.topics_by_id.get(&id)
    }

    /// A topic whose name differs from `name` only in periods and underscores, which metric names do not tell apart.
    pub fn topic_colliding_with(&self, name: &str) -> Option<&str> {
        let alike = self.catalog.lookalikes.get(&name.replace('.', "_"))?;
        alike.iter().map(|other| &**other).find(|other| *other != name)
    }

    /// `None` while the partition has no owner that is still registered.
    pub fn leader(&self, partition: PartitionId) -> Option<Leader<'_>> {
        let chain = &self.chain(partition)?.value;
        Some(Leader { broker: &self.registration(chain.owner?)?.value, epoch: chain.epoch })
    }

    pub fn epoch(&self, partition: PartitionId) -> Option<Epoch> {
        Some(self.chain(partition)?.value.epoch)
    }

    /// The brokers that a person has asked to own the partition, in order of preference. Most have none.
    pub fn assigned(&self, partition: PartitionId) -> &[BrokerId] {
        self.topic_by_id(partition.topic).and_then(|topic| topic.assignment.get(&partition.index)).map_or(&[], |it| it)
    }

    /// The broker that the partition has to leave, as it is not among those assigned, and the one that it will go to.
    pub fn reassignment(&self, partition: PartitionId) -> Option<(BrokerId, BrokerId)> {
        let (from, to) = (self.leader(partition)?.broker.id, BrokerId(self.assigned_owner(partition)?.node));
        (!self.assigned(partition).contains(&from)).then_some((from, to))
    }

    /// `None` if there are none.
    pub fn settings(&self, scope: Scope) -> Option<&BTreeMap<String, String>> {
        self.catalog.settings.get(&keys::settings(scope)).map(|settings| &settings.values)
    }

    /// A lost lease takes nothing away here. Fencing keeps the log safe, so a broker serves until it is replaced.
    pub fn owned(&self, partition: PartitionId) -> Option<Ownership> {
        let chain = &self.chain(partition)?.value;
        let owner = chain.owner.filter(|&owner| Some(owner) == self.me)?;
        let topic = self.topic_by_id(partition.topic).filter(|topic| partition.index < topic.partitions)?;
        Some(Ownership { topic: topic.clone(), owner, epoch: chain.epoch })
    }

    /// What each registered broker has said that it cannot open.
    pub fn unavailable(&self) -> impl Iterator<Item = &Unavailable> {
        // An evicted broker's lease, and so its record, outlasts its registration.
        self.catalog.brokers.iter().filter_map(|(&id, registration)| {
            let said = self.catalog.unavailable.get(&keys::unavailable(id))?;
            (said.modified > registration.created).then_some(&said.value)
        })
    }

    pub(crate) fn chain(&self, partition: PartitionId) -> Option<&Stored<Chain>> {
        self.chains.by_partition.get(&partition)
    }

    pub(crate) fn registration(&self, owner: Owner) -> Option<&Stored<Broker>> {
        self.catalog.brokers.get(&BrokerId(owner.node)).filter(|broker| incarnation(broker) == owner)
    }

    /// The brokers that take on work.
    pub(crate) fn staying(&self) -> impl Iterator<Item = Owner> {
        self.catalog.brokers.values().filter(|broker| !broker.value.leaving).map(incarnation)
    }

    /// Those that may be given partitions.
    pub(crate) fn takers(&self) -> impl Iterator<Item = Owner> {
        self.catalog.brokers.values().filter(|broker| broker.value.takes_partitions()).map(incarnation)
    }

    /// The first of the partition's assigned brokers that takes on work.
    pub(crate) fn assigned_owner(&self, partition: PartitionId) -> Option<Owner> {
        let mut registered = self.assigned(partition).iter().filter_map(|id| self.catalog.brokers.get(id));
        registered.find(|broker| broker.value.takes_partitions()).map(incarnation)
    }

    /// Whether the partition has a leader, which its assignment is not about to replace.
    pub(crate) fn is_settled(&self, partition: PartitionId) -> bool {
        let wanted = self.assigned_owner(partition);
        self.leader(partition).is_some_and(|leader| wanted.is_none_or(|owner| owner.node == leader.broker.id.0))
    }

    /// The present term, which is [`Revision::ABSENT`] between controllers.
    pub(crate) fn term(&self) -> Revision {
        self.catalog.office.as_ref().map_or(Revision::ABSENT, |office| office.modified)
    }

    pub(crate) fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        self.topics().flat_map(|topic| topic.partition_ids())
    }
}

/// The part of a view that follows one prefix.
pub(crate) trait Part: Default {
    const PREFIX: &'static str;

    fn of(view: &mut View) -> &mut Self;

    /// Adds to `touched` the partitions whose owner, epoch, topic or settings the change bears on.
    fn apply(&mut self, change: &Change, touched: &mut Vec<PartitionId>) -> Result<(), FormatError>;

    fn partitions(&self) -> impl Iterator<Item = PartitionId>;

    fn reach(&mut self, revision: Revision);

    /// Takes what the changes so far mean for the directory, if this is the part that follows that.
    fn take_edits(&mut self) -> Option<Vec<Edit>> {
        None
    }
}

#[derive(Default)]
pub(crate) struct Catalog {
    pub revision: Revision,
    pub brokers: BTreeMap<BrokerId, Stored<Broker>>,
    pub office: Option<Stored<Office>>,
    pub topics: BTreeMap<Arc<str>, Stored<Arc<Topic>>>,
    topics_by_id: BTreeMap<TopicId, Arc<Topic>>,
    /// Topic names, by what they become when every period is made an underscore.
    lookalikes: BTreeMap<String, BTreeSet<Arc<str>>>,
    /// By key.
    pub tombstones: BTreeMap<String, Tombstone>,
    /// By key.
    unavailable: BTreeMap<String, Stored<Unavailable>>,
    /// By key.
    settings: BTreeMap<String, Settings>,
    edits: Vec<Edit>,
}

impl Catalog {
    fn put(&mut self, item: &Item, touched: &mut Vec<PartitionId>) -> Result<(), FormatError> {
        if item.key.starts_with(keys::BROKERS) {
            let broker = Broker::decode(item)?;
            self.brokers.insert(broker.value.id, broker);
        } else if item.key == keys::CONTROLLER {
            self.office = Some(Office::decode(item)?);
        } else if item.key.starts_with(keys::TOMBSTONES) {
            self.tombstones.insert(item.key.clone(), Tombstone::decode(item)?.value);
        } else if item.key.starts_with(keys::UNAVAILABLE) {
            self.unavailable.insert(item.key.clone(), Unavailable::decode(item)?);
        } else if item.key.starts_with(keys::SETTINGS) {
            self.settings.insert(item.key.clone(), Settings::decode(item)?.value);
            touched.extend(self.partitions());
        } else if item.key.starts_with(keys::TOPICS) {
            let Stored { value, created, modified } = Topic::decode(item)?;
            let topic = Arc::new(value);
            touched.extend(topic.partition_ids());
            self.topics_by_id.insert(topic.id, topic.clone());
            self.lookalikes.entry(topic.name.replace('.', "_")).or_default().insert(topic.name.clone());
            self.topics.insert(topic.name.clone(), Stored { value: topic, created, modified });
        }
        Ok(())
    }

    fn delete(&mut self, key: &str, touched: &mut Vec<PartitionId>) {
        if let Some(id) = key.strip_prefix(keys::BROKERS).and_then(|id| id.parse().ok()) {
            self.brokers.remove(&BrokerId(id));
        } else if key == keys::CONTROLLER {
            self.office = None;
        } else if key.starts_with(keys::TOMBSTONES) {
            self.tombstones.remove(key);
        } else if key.starts_with(keys::UNAVAILABLE) {
            self.unavailable.remove(key);
        } else if self.settings.remove(key).is_some() {
            touched.extend(self.partitions());
        } else if let Some(topic) = key.strip_prefix(keys::TOPICS).and_then(|name| self.topics.remove(name)) {
            let topic = topic.value;
            touched.extend(topic.partition_ids());
            self.topics_by_id.remove(&topic.id);
            let look = topic.name.replace('.', "_");
            if self.lookalikes.get_mut(&look).is_some_and(|names| names.remove(&topic.name) && names.is_empty()) {
                self.lookalikes.remove(&look);
            }
        }
    }
}

impl Part for Catalog {
    const PREFIX: &'static str = keys::CATALOG;

    fn of(view: &mut View) -> &mut Self {
        &mut view.catalog
    }

    fn apply(&mut self, change: &Change, touched: &mut Vec<PartitionId>) -> Result<(), FormatError> {
        match change {
            Change::Put(item) => self.put(item, touched)?,
            Change::Delete { key } => self.delete(key, touched),
        }
        self.edits.extend(Edit::of(change)?);
        Ok(())
    }

    fn take_edits(&mut self) -> Option<Vec<Edit>> {
        Some(std::mem::take(&mut self.edits))
    }

    fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        self.topics_by_id.values().flat_map(|topic| topic.partition_ids())
    }

    fn reach(&mut self, revision: Revision) {
        self.revision = revision;
    }
}

#[derive(Default)]
pub(crate) struct Chains {
    pub revision: Revision,
    by_partition: BTreeMap<PartitionId, Stored<Chain>>,
}

impl Part for Chains {
    const PREFIX: &'static str = chain::PREFIX;

    fn of(view: &mut View) -> &mut Self {
        &mut view.chains
    }

    fn apply(&mut self, change: &Change, touched: &mut Vec<PartitionId>) -> Result<(), FormatError> {
        let (Change::Put(Item { key, .. }) | Change::Delete { key }) = change;
        let Some(partition) = chain::log_of(key).and_then(|log| PartitionId::of_log(&log)) else { return Ok(()) };
        let before = match change {
            Change::Put(item) => self.by_partition.insert(partition, Chain::decode(item)?),
            Change::Delete { .. } => self.by_partition.remove(&partition),
        };
        // Most writes of a chain are its owner's rolls, which are news to nobody.
        let assignment = |chain: Option<&Stored<Chain>>| chain.map(|chain| (chain.value.owner, chain.value.epoch));
        if assignment(before.as_ref()) != assignment(self.by_partition.get(&partition)) {
            touched.push(partition);
        }
        Ok(())
    }

    fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        self.by_partition.keys().copied()
    }

    fn reach(&mut self, revision: Revision) {
        self.revision = revision;
    }
}
