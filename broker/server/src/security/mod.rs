//! A broker's guard: who a client is, what it may do and how fast. The rules are `daybook-auth`'s, and this applies them
//! to the cluster's users as they are now.
//!
//! - Nobody is refused before the broker has caught up with metadata, so what an admin call has granted holds at once.
//! - Nothing is cached for a connection, so what is withdrawn ends as soon as the mirror shows that.
//! - A request that is allowed makes no call to the metadata store.

mod access;
mod denials;
mod doors;
mod login;
mod meter;

use std::net::IpAddr;
use std::num::NonZero;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

pub use access::Access;
use daybook_auth::{Buckets, Decoys};
use daybook_cluster::Cluster;
pub use doors::DoorError;
pub(crate) use doors::{Door, Doors};
pub(crate) use login::{Exchange, Pass, Step};
pub(crate) use meter::Meter;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use self::denials::Denials;
use crate::settings::SecuritySettings;

/// Cheap to clone.
#[derive(Clone)]
pub struct Security(Arc<Shared>);

struct Shared {
    cluster: Cluster,
    settings: SecuritySettings,
    doors: Doors,
    /// There if any listener authenticates.
    decoys: Option<Decoys>,
    /// The threads that may hash passwords at once. Strangers can ask for that work, so it never gets every core.
    hashers: Arc<Semaphore>,
    buckets: Mutex<Buckets>,
    denials: Denials,
}

/// One user on one connection.
pub(crate) struct Session {
    security: Security,
    user: Arc<str>,
    host: IpAddr,
    /// The settings exempt it from ACLs.
    is_exempt: bool,
    /// Until then, a quota keeps its next request from being read.
    muted_until: Mutex<Option<Instant>>,
    has_fetched: AtomicBool,
}

impl Security {
    /// With a listener that authenticates, this needs the metadata store now, so that logins need it no more.
    pub(crate) async fn start(
        cluster: Cluster,
        settings: SecuritySettings,
        doors: Doors,
    ) -> Result<Self, daybook_metadata::Error> {
        let decoys = if settings.authenticates() { Some(cluster.decoys().await?) } else { None };
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let (hashers, (buckets, denials)) = (Arc::new(Semaphore::new(cores.div_ceil(4))), Default::default());
        Ok(Self(Arc::new(Shared { cluster, settings, doors, decoys, hashers, buckets, denials })))
    }

    pub fn settings(&self) -> &SecuritySettings {
        &self.0.settings
    }

    pub(crate) fn session(&self, user: &str, host: IpAddr) -> Arc<Session> {
        let is_exempt = self.0.settings.acls.as_ref().is_none_or(|acls| acls.super_users.contains(user));
        let (user, host) = (user.into(), host.to_canonical());
        let (muted_until, has_fetched) = Default::default();
        Arc::new(Session { security: self.clone(), user, host, is_exempt, muted_until, has_fetched })
    }

    /// The rights of a user that is already known to be who it says.
    pub fn access_of(&self, user: &str, host: IpAddr) -> Access {
        self.session(user, host).access()
    }
}

impl Session {
    pub(crate) fn user(&self) -> &str {
        &self.user
    }

    fn shared(&self) -> &Shared {
        &self.security.0
    }
}
