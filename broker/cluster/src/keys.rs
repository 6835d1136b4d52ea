//! Where the brokers keep their records.

use daybook_auth::Entity;

use crate::ids::{BrokerId, TopicId};
use crate::settings::Scope;

/// Every key here lies under this, so that one watch shows them all in the order in which they changed.
pub(crate) const CATALOG: &str = "kafka/";

pub(crate) const BROKERS: &str = "kafka/brokers/";
pub(crate) const LAST_ADDRESSES: &str = "kafka/last-addresses/";
pub(crate) const CONTROLLER: &str = "kafka/controller";
pub(crate) const TOPICS: &str = "kafka/topics/";
pub(crate) const TOMBSTONES: &str = "kafka/deleted-topics/";
pub(crate) const UNAVAILABLE: &str = "kafka/unavailable/";
pub(crate) const SETTINGS: &str = "kafka/settings/";
pub(crate) const USERS: &str = "kafka/users/";
pub(crate) const QUOTAS: &str = "kafka/quotas/";
pub(crate) const DECOYS: &str = "kafka/decoys";
pub(crate) const PRODUCER_IDS: &str = "kafka/producer-ids";

/// A watch cannot say that it has seen everything. These two keys can: each is written together with every change of
/// its kind, so its revision is the one that a mirror has to reach.
pub(crate) const MARKS: &str = "kafka/changed/";
pub(crate) const CATALOG_MARK: &str = "kafka/changed/catalog";
pub(crate) const OWNERS_MARK: &str = "kafka/changed/owners";

pub(crate) fn broker(id: BrokerId) -> String {
    format!("{BROKERS}{id}")
}

pub(crate) fn last_address(id: BrokerId) -> String {
    format!("{LAST_ADDRESSES}{id}")
}

pub(crate) fn unavailable(id: BrokerId) -> String {
    format!("{UNAVAILABLE}{id}")
}

pub(crate) fn settings(scope: Scope) -> String {
    match scope {
        Scope::Cluster => format!("{SETTINGS}cluster"),
        Scope::Broker(id) => format!("{SETTINGS}brokers/{id}"),
    }
}

pub(crate) fn user(name: &str) -> String {
    format!("{USERS}{name}")
}

/// In JSON, since the two names may hold any separator.
pub(crate) fn quota(entity: &Entity) -> String {
    format!("{QUOTAS}{}", serde_json::to_string(entity).expect("an entity is a plain struct"))
}

pub(crate) fn entity_of(key: &str) -> Option<Entity> {
    serde_json::from_str(key.strip_prefix(QUOTAS)?).ok()
}

pub(crate) fn topic(name: &str) -> String {
    format!("{TOPICS}{name}")
}

pub(crate) fn tombstone(id: TopicId) -> String {
    format!("{TOMBSTONES}{id}")
}
