//! How a user logs in: by which listener, and with a password or a certificate that is kept, given or made anew.

use std::sync::Arc;

use daybook_admin::Password;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use super::secret::{self, Credential, Endpoint, PASSWORD_KEY, is_ours};
use crate::broker::listener_ca;
use crate::control::{Context, Error, Finding, Reason};
use crate::pki::{self, Authority, Identity, Purpose, Request};
use crate::resources::{AuthenticationType, Broker, Listener, LoginType, SecretKey, User};
use crate::tenancy::Claim;

/// As the brokers have it.
const MAX_PASSWORD_BYTES: usize = 1024;

/// What the Secret is made from.
pub(super) struct Sources {
    /// Whatever has its name.
    pub(super) live: Option<Arc<Secret>>,
    /// Ours under the name that it had before.
    pub(super) former: Option<Arc<Secret>>,
    /// The one that `passwordFrom` names.
    pub(super) given: Option<Secret>,
    pub(super) listener_ca: Option<String>,
    pub(super) authority: Option<Authority>,
    pub(super) lifetime: SignedDuration,
    pub(super) now: Timestamp,
}

/// A Secret as it should be.
pub(super) struct Login {
    pub(super) secret: Secret,
    pub(super) live: Option<Arc<Secret>>,
    pub(super) former: Option<Arc<Secret>>,
    pub(super) password: Option<Password>,
    /// When its certificate expires.
    pub(super) expiry: Option<Timestamp>,
    /// Whether it has a certificate, and the namespace has none yet that works for this name.
    pub(super) is_first_certificate: bool,
    /// Whether its listener asks for no login.
    pub(super) is_anonymous: bool,
}

impl Sources {
    fn kept(&self) -> Option<&Secret> {
        self.live.as_deref().or(self.former.as_deref())
    }

    fn has_certificate_for(&self, name: &str) -> bool {
        let both = self.authority.as_ref().zip(self.kept().and_then(Identity::of));
        both.is_some_and(|(authority, kept)| authority.vouches_for(&kept, &Request::client(name), self.now))
    }
}

pub(super) async fn observe(context: &Context, resource: &User, broker: &Broker) -> Result<Sources, Error> {
    let (namespace, name) = (resource.own_namespace(), resource.secret_name());
    let api = context.secrets.api(namespace);
    // The cache shows neither one that lacks our label, nor one that we have only just written.
    let live = match context.secrets.get(namespace, &name) {
        Some(live) => Some(live),
        None => api.get_opt(&name).await?.map(Arc::new),
    };
    let former = resource.status.as_ref().and_then(|status| status.facts.secret.as_ref()).filter(|it| **it != name);
    let former = former.and_then(|former| context.secrets.get(namespace, former));
    let given = match &resource.spec.password_from {
        Some(from) => api.get_opt(&from.name).await?,
        None => None,
    };
    let (home, bookie) = (resource.broker_namespace(), &broker.spec.bookie_ref.name);
    let is_certified = resource.spec.authentication.r#type == LoginType::Certificate;
    Ok(Sources {
        live,
        former: former.filter(|former| is_ours(&**former, &resource.name_any())),
        given,
        listener_ca: listener(resource, broker).ok().and_then(|listener| listener_ca(context, broker, listener)),
        authority: is_certified.then(|| Authority::stored(&context.secrets, home, bookie, Purpose::Clients)).flatten(),
        lifetime: context.defaults.lifetimes.certificate,
        now: Timestamp::now(),
    })
}

/// Does no I/O, but draws a password or a key where one is needed.
pub(super) fn prepare(resource: &User, broker: &Broker, sources: Sources) -> Result<Login, Finding> {
    if sources.live.as_ref().is_some_and(|live| !is_ours(&**live, &resource.name_any())) {
        let name = resource.secret_name();
        let message = format!("The Secret {name} belongs to something else. Delete it, or set spec.secret.name.");
        return Err(Finding::new(Reason::Conflict, message));
    }
    let listener = listener(resource, broker)?;
    let mut addresses = broker.status.iter().flat_map(|status| &status.facts.listeners);
    let address = addresses.find(|address| address.name == listener.name);
    let ca = sources.listener_ca.as_deref().filter(|_| listener.is_encrypted());
    let lacks_its_ca = listener.is_encrypted() && listener.tls_secret().is_none() && ca.is_none();
    let Some(address) = address.filter(|_| !lacks_its_ca) else {
        return Err(not_yet(resource, &format!("address or certificate for its listener {}", listener.name)));
    };
    let credential = credential(resource, &sources)?;
    let endpoint = Endpoint { listener, bootstrap: &address.bootstrap, ca };
    let mut secret = secret::build(resource, &endpoint, &credential, sources.live.as_deref());
    let (password, expiry) = match credential {
        Credential::Password(password) => (Some(password), None),
        Credential::Certificate(identity) => {
            // So that a return to passwords brings back the one that applications have.
            let password = sources.kept().and_then(|kept| kept.data.as_ref()?.get(PASSWORD_KEY));
            secret.data.get_or_insert_default().extend(password.map(|it| (PASSWORD_KEY.into(), it.clone())));
            (None, Some(identity.certificate().expect("an authority gives only sound ones").expires()))
        }
    };
    Ok(Login {
        secret,
        password,
        expiry,
        is_first_certificate: expiry.is_some() && !sources.has_certificate_for(resource.user_name()),
        is_anonymous: listener.login() == AuthenticationType::None,
        live: sources.live,
        former: sources.former,
    })
}

fn listener<'a>(resource: &User, broker: &'a Broker) -> Result<&'a Listener, Finding> {
    let (listeners, login) = (&broker.spec.listeners, resource.spec.authentication.r#type);
    let is_open = |listener: &Listener| listener.login() == AuthenticationType::None;
    let fits = |listener: &Listener| match login {
        LoginType::ScramSha512 => listener.login() == AuthenticationType::ScramSha512,
        // One with a CA of its own does not trust ours.
        LoginType::Certificate => listener.login() == AuthenticationType::Certificate && listener.ca_secret().is_none(),
    };
    let named = resource.spec.secret.as_ref().and_then(|secret| secret.listener.as_ref());
    let found = match named {
        Some(name) => listeners.iter().find(|it| it.name == *name && (fits(it) || is_open(it))),
        None if listeners.iter().all(is_open) => listeners.first(),
        None => listeners.iter().find(|it| fits(it)),
    };
    found.ok_or_else(|| {
        let (broker, name) = (resource.broker_path(), named.map_or(String::new(), |name| format!(" {name:?}")));
        let kind = match login {
            LoginType::ScramSha512 => "passwords",
            LoginType::Certificate => "the operator's certificates",
        };
        let message = format!(
            "The Broker {broker} has no listener{name} that takes {kind}. Change spec.authentication or \
             spec.secret.listener, or add such a listener."
        );
        Finding::new(Reason::InvalidSpec, message)
    })
}

fn credential(resource: &User, sources: &Sources) -> Result<Credential, Finding> {
    let kept = sources.kept();
    if resource.spec.authentication.r#type == LoginType::Certificate {
        let authority = sources.authority.as_ref().ok_or_else(|| not_yet(resource, "CA for its clients"))?;
        let (kept, request) = (kept.and_then(Identity::of), Request::client(resource.user_name()));
        return Ok(Credential::Certificate(authority.certify(kept, &request, sources.now, sources.lifetime)));
    }
    let has_one = |secret: &&Secret| secret.data.as_ref().is_some_and(|data| data.contains_key(PASSWORD_KEY));
    let password = match (&resource.spec.password_from, &sources.given, kept.filter(has_one)) {
        (Some(SecretKey { name, .. }), None, _) => {
            let message = format!("There is no Secret {name} in this namespace. Create it, or change passwordFrom.");
            return Err(Finding::new(Reason::SecretMissing, message));
        }
        (Some(from), Some(given), _) => password_in(given, &from.key)?,
        (None, _, Some(kept)) => password_in(kept, PASSWORD_KEY)?,
        (None, _, None) => generated(),
    };
    Ok(Credential::Password(password))
}

/// A Secret is often made from a file, to which an editor has added its marks.
fn password_in(secret: &Secret, key: &str) -> Result<Password, Finding> {
    let text = pki::text(secret, key).unwrap_or_default().trim_start_matches('\u{feff}').trim_matches(['\r', '\n']);
    if text.is_empty() || text.len() > MAX_PASSWORD_BYTES || text.contains(char::is_control) {
        let message = format!(
            "The Secret {} has no password under the key {key:?}. Put one line of UTF-8 there, of at most \
             {MAX_PASSWORD_BYTES} bytes and with no control character.",
            secret.name_any(),
        );
        return Err(Finding::new(Reason::BadSecret, message));
    }
    Ok(Password(text.into()))
}

/// 128 bits, in characters that no shell, URL or settings file has to quote.
fn generated() -> Password {
    let mut bytes = [0; 16];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system gives random bytes");
    Password(format!("{:032x}", u128::from_be_bytes(bytes)))
}

fn not_yet(resource: &User, what: &str) -> Finding {
    let message = format!("The Broker {} has no {what} yet. Its status says why.", resource.broker_path());
    Finding::new(Reason::RefNotReady, message)
}
