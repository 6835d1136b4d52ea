//! Logins by password: finding the credential that a claim is checked against, and keeping the hashing off the runtime.

use std::net::IpAddr;

use daybook_auth::sasl::{Challenge, Claim, Evidence, LoginError, Mechanism};
use daybook_auth::{Credential, User};
use daybook_tls::Peer;
use tokio::time::{Instant, sleep_until};

use super::{Access, Security};
use crate::metrics;

/// One SASL exchange, from the client's first message.
pub(crate) struct Exchange {
    mechanism: Mechanism,
    challenged: Option<(Pass, Challenge)>,
    known_user: Option<String>,
}

/// What to send next.
pub(crate) enum Step {
    Challenge(String),
    Accepted(Pass, String),
}

/// A login, which holds for as long as its user keeps the password.
pub(crate) struct Pass {
    pub(crate) user: String,
    credential: Credential,
    /// The edits of the directory when it was last found to hold.
    checked: u64,
}

impl Exchange {
    pub(crate) fn new(mechanism: Mechanism) -> Self {
        Self { mechanism, challenged: None, known_user: None }
    }

    /// Whose login it is, if there is such a user. Any other name may be a password in the wrong field.
    pub(crate) fn known_user(&self) -> Option<&str> {
        self.known_user.as_deref()
    }

    /// A failure comes a fixed time after the message, which slows guessing and hides how long the hashing took.
    pub(crate) async fn step(&mut self, security: &Security, message: &[u8]) -> Result<Step, LoginError> {
        let failing_at = Instant::now() + security.0.settings.failed_login_delay;
        let step = match (self.challenged.take(), self.mechanism) {
            (Some((pass, challenge)), _) => challenge.judge(message).map(|last| Step::Accepted(pass, last)),
            (None, mechanism) => async { self.begin(security, mechanism.claim(message)?).await }.await,
        };
        if step.is_err() {
            sleep_until(failing_at).await;
        }
        step
    }

    async fn begin(&mut self, security: &Security, Claim { name, evidence }: Claim) -> Result<Step, LoginError> {
        let (cluster, decoys) = (&security.0.cluster, security.0.decoys.as_ref().ok_or(LoginError::Wrong)?);
        // Always, since only the client knows whether its password is newer than ours.
        cluster.refresh().await;
        let (checked, decoy) = (cluster.directory_edits(), self.mechanism.decoy(decoys, &name));
        let user = cluster.directory().user(&name).cloned();
        let credential = user.as_ref().and_then(|user| self.mechanism.credential_of(user)).cloned().unwrap_or(decoy);
        self.known_user = user.map(|user| user.name.clone());
        let pass = Pass { user: name, credential: credential.clone(), checked };
        match evidence {
            Evidence::Password(password) => match security.hash(move || credential.takes(&password)).await {
                true => Ok(Step::Accepted(pass, String::new())),
                false => Err(LoginError::Wrong),
            },
            Evidence::Scram(hello) => {
                let (_, challenge) = self.challenged.insert((pass, hello.challenge(credential)));
                Ok(Step::Challenge(challenge.message().into()))
            }
        }
    }
}

impl Pass {
    pub(crate) fn holds(&mut self, security: &Security) -> bool {
        let cluster = &security.0.cluster;
        let edits = cluster.directory_edits();
        let has_it = |user: &User| user.credentials().contains(&self.credential);
        let holds = edits == self.checked || cluster.directory().user(&self.user).is_some_and(|user| has_it(user));
        if holds {
            self.checked = edits;
        }
        holds
    }
}

impl Security {
    /// For a password that came by HTTPS. It is checked as SASL PLAIN's is, and only where a listener would let the same
    /// caller in by it.
    pub async fn log_in_by_password(
        &self,
        (name, password): (String, String),
        certificate: Option<&Peer>,
        host: IpAddr,
    ) -> Option<Access> {
        let failing_at = Instant::now() + self.0.settings.failed_login_delay;
        let mut exchange = Exchange::new(Mechanism::Plain);
        let reason = if self.0.doors.take_a_password_with(certificate) {
            match exchange.begin(self, Claim { name, evidence: Evidence::Password(password.into()) }).await {
                Ok(Step::Accepted(pass, _)) => return Some(self.access_of(&pass.user, host)),
                _ => LoginError::Wrong.to_string(),
            }
        } else {
            "no listener takes a password, or none without a certificate that it trusts".into()
        };
        metrics::LOGINS.with_label_values(&["https", "refused"]).inc();
        tracing::warn!(user = exchange.known_user(), client = %host, "refused a login by HTTPS: {reason}");
        sleep_until(failing_at).await;
        None
    }

    /// Runs work of some milliseconds on another thread, in turn with all such work.
    pub(crate) async fn hash<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let turn = self.0.hashers.clone().acquire_owned().await.expect("the semaphore is never closed");
        let done = tokio::task::spawn_blocking(move || (work(), turn).0).await;
        done.expect("hashing does not panic")
    }
}
