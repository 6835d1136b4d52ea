//! What the operator remembers about the users of each `Broker`. Forgetting any of it is safe.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use daybook_admin::Password;
use kube::ResourceExt;
use tokio::sync::RwLock;
use tokio::time::Instant;

use super::register::Register;
use crate::control::Cache;
use crate::resources::Broker;

/// No listing shows that somebody has changed a password, and a broker must hash one to compare it. So each is sent
/// again, but seldom.
const RESEND_INTERVAL: Duration = Duration::from_secs(3600);

/// By the UID of their `Broker`.
#[derive(Default)]
pub(super) struct Rosters(Mutex<BTreeMap<Option<String>, Arc<Roster>>>);

pub(super) struct Roster {
    /// Grants share it, and a withdrawal has it alone. Otherwise a grant could land just after its name had left the
    /// register, and stay for ever.
    pub(super) gate: RwLock<()>,
    pub(super) register: Register,
    /// By user, the password that the brokers last took from us.
    sent: Mutex<BTreeMap<String, (Password, Instant)>>,
}

impl Rosters {
    pub(super) fn of(&self, broker: &Broker) -> Arc<Roster> {
        let new = || Arc::new(Roster { gate: RwLock::new(()), register: Register::of(broker), sent: Mutex::default() });
        self.0.lock().unwrap().entry(broker.uid()).or_insert_with(new).clone()
    }

    pub(super) fn forget_those_gone(&self, brokers: &Cache<Broker>) {
        let brokers = brokers.filter(|_| true);
        self.0.lock().unwrap().retain(|uid, _| brokers.iter().any(|broker| broker.metadata.uid == *uid));
    }
}

impl Roster {
    pub(super) fn sent(&self, user: &str) -> Option<Password> {
        let sent = self.sent.lock().unwrap();
        sent.get(user).filter(|(_, at)| at.elapsed() < RESEND_INTERVAL).map(|(password, _)| password.clone())
    }

    /// With `None`, the user's password is no longer known.
    pub(super) fn note_sent(&self, user: &str, password: Option<Password>) {
        let mut sent = self.sent.lock().unwrap();
        match password {
            Some(password) => sent.insert(user.into(), (password, Instant::now())),
            None => sent.remove(user),
        };
    }
}
