//! Users and quotas: how they are stored and changed. A user's password and ACLs are one value, and change together.

use std::sync::RwLockReadGuard;

use daybook_auth::{Decoys, Directory, Entity, Limits, User};
use daybook_metadata::{Change, Error, FormatError, Item, Revision, Txn, Value};
use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::keys;
use crate::topics::MAX_ATTEMPTS;

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct UserRecord(User);

#[derive(Serialize, Deserialize)]
struct QuotaRecord {
    entity: Entity,
    limits: Limits,
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct DecoysRecord(Decoys);

impl Value for UserRecord {
    const KIND: &'static str = "user";
    const FORMAT: u32 = 1;
}

impl Value for QuotaRecord {
    const KIND: &'static str = "quota";
    const FORMAT: u32 = 1;
}

impl Value for DecoysRecord {
    const KIND: &'static str = "secret for decoy logins";
    const FORMAT: u32 = 1;
}

/// What a change in the store does to a [`Directory`]. An empty user, or no limits, is a deletion.
pub(crate) enum Edit {
    User(User),
    Limits(Entity, Limits),
}

impl Edit {
    pub(crate) fn of(change: &Change) -> Result<Option<Self>, FormatError> {
        Ok(match change {
            Change::Put(item) if item.key.starts_with(keys::USERS) => {
                Some(Self::User(UserRecord::decode(item)?.value.0))
            }
            Change::Put(item) if item.key.starts_with(keys::QUOTAS) => {
                let QuotaRecord { entity, limits } = QuotaRecord::decode(item)?.value;
                Some(Self::Limits(entity, limits))
            }
            Change::Put(_) => None,
            Change::Delete { key } => match key.strip_prefix(keys::USERS) {
                Some(name) => Some(Self::User(User::named(name))),
                None => keys::entity_of(key).map(|entity| Self::Limits(entity, Limits::new())),
            },
        })
    }

    pub(crate) fn apply(self, directory: &mut Directory) {
        match self {
            Self::User(user) => directory.set_user(user),
            Self::Limits(entity, limits) => directory.set_limits(entity, limits),
        }
    }
}

impl Cluster {
    /// It is as fresh as the view, and may be taken while that is held, but not the other way round.
    pub fn directory(&self) -> RwLockReadGuard<'_, Directory> {
        self.mirror().directory()
    }

    /// While this stays the same, so does the directory.
    pub fn directory_edits(&self) -> u64 {
        self.mirror().directory_edits()
    }

    /// Stores what `change` makes of a user and of the limits on it as a whole, which are empty if there are none.
    /// `change` runs again if someone else gets in first.
    pub async fn change_user<T, E: From<Error>>(
        &self,
        name: &str,
        change: impl FnMut(&mut User, &mut Limits) -> Result<T, E>,
    ) -> Result<T, E> {
        self.change_directory(Some(name), &Entity::user(name), change).await
    }

    pub async fn change_limits(&self, entity: &Entity, mut change: impl FnMut(&mut Limits)) -> Result<(), Error> {
        self.change_directory(None, entity, |_, limits| {
            change(limits);
            Ok(())
        })
        .await
    }

    /// The first broker that asks makes them.
    pub async fn decoys(&self) -> Result<Decoys, Error> {
        loop {
            if let Some(item) = self.store().get(keys::DECOYS).await? {
                return Ok(DecoysRecord::decode(&item)?.value.0);
            }
            let txn = Txn::new().if_absent(keys::DECOYS).put(keys::DECOYS, &DecoysRecord(Decoys::generate()));
            let _whoever_won = self.store().transact(&txn).await?;
        }
    }

    async fn change_directory<T, E: From<Error>>(
        &self,
        name: Option<&str>,
        entity: &Entity,
        mut change: impl FnMut(&mut User, &mut Limits) -> Result<T, E>,
    ) -> Result<T, E> {
        // Tools that make a user's ACLs side by side would otherwise use up each other's attempts.
        let _turn = self.directory_writer().lock().await;
        let (user_key, quota_key) = (keys::user(name.unwrap_or_default()), keys::quota(entity));
        for _ in 0..MAX_ATTEMPTS {
            let (user, quota) = tokio::try_join!(self.store().get(&user_key), self.store().get(&quota_key))?;
            let ((user, user_at), (quota, quota_at)) = (read::<UserRecord>(user)?, read::<QuotaRecord>(quota)?);
            let old_user = user.map_or_else(|| User::named(name.unwrap_or_default()), |record| record.0);
            let old_limits = quota.map(|record| record.limits).unwrap_or_default();
            let (mut user, mut limits) = (old_user.clone(), old_limits.clone());
            let outcome = change(&mut user, &mut limits)?;

            let mut txn = Txn::new().if_unchanged(&user_key, user_at).if_unchanged(&quota_key, quota_at);
            if user != old_user {
                txn = if user.is_empty() { txn.delete(&user_key) } else { txn.put(&user_key, &UserRecord(user)) };
            }
            if limits != old_limits {
                let record = QuotaRecord { entity: entity.clone(), limits };
                txn = if record.limits.is_empty() { txn.delete(&quota_key) } else { txn.put(&quota_key, &record) };
            }
            if txn.writes.is_empty() || self.commit(txn).await? {
                return Ok(outcome);
            }
        }
        Err(Error::Unavailable("too many other changes to the user got in first".into()).into())
    }
}

fn read<V: Value>(item: Option<Item>) -> Result<(Option<V>, Revision), Error> {
    let stored = item.as_ref().map(V::decode).transpose()?;
    Ok(stored.map_or((None, Revision::ABSENT), |stored| (Some(stored.value), stored.modified)))
}
