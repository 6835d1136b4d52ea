//! What each listener asks of its clients, and whether ACLs hold. No file is read here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use daybook_auth::PrincipalRules;
use daybook_auth::sasl::Mechanism;
use daybook_settings::{Error, Problem, Values};
use daybook_tls::{ClientAuth, Identity, ServerOptions, Version};

use super::{Listener, Role};

const PROTOCOL_MAP: &str = "listener.security.protocol.map";
const CLIENT_AUTH: &str = "ssl.client.auth";
const TRUSTSTORE: &str = "ssl.truststore.location";
const MAPPING_RULES: &str = "ssl.principal.mapping.rules";
const AUTHORIZER: &str = "authorizer.class.name";

#[derive(Clone, Debug)]
pub struct SecuritySettings {
    /// In the order of the listeners.
    pub(crate) listeners: Vec<Terms>,
    /// `None` lets everyone do everything.
    pub(crate) acls: Option<AclSettings>,
    pub(crate) cluster_ca: Option<PathBuf>,
    pub(crate) failed_login_delay: Duration,
}

#[derive(Clone, Debug)]
pub(crate) struct Terms {
    pub(crate) tls: Option<ServerOptions>,
    pub(crate) login: Login,
}

#[derive(Clone, Debug)]
pub(crate) enum Login {
    None,
    Certificate(PrincipalRules),
    Sasl(SaslTerms),
}

#[derive(Clone, Debug)]
pub(crate) struct SaslTerms {
    /// At least one.
    pub(crate) mechanisms: Vec<Mechanism>,
    pub(crate) lifetime: Option<Duration>,
    pub(crate) max_request_bytes: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct AclSettings {
    pub(crate) super_users: BTreeSet<String>,
    pub(crate) uncovered_is_open: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Protocol {
    tls: bool,
    sasl: bool,
}

impl SecuritySettings {
    pub(super) fn new(values: &mut Values, listeners: &[Listener], role: &Role) -> Result<Self, Error> {
        check_listeners_are_known(values, listeners)?;
        let protocols = protocols(values, listeners)?;
        let terms = listeners.iter().map(|listener| Terms::new(values, &listener.name, protocols[&*listener.name]));
        let settings = Self {
            listeners: terms.collect::<Result<_, _>>()?,
            acls: AclSettings::new(values)?,
            cluster_ca: values.text("cluster.tls.ca").map(PathBuf::from),
            failed_login_delay: values.duration("connection.failed.authentication.delay.ms"),
        };
        if *role != Role::Standalone && settings.cluster_ca.is_none() {
            check_peers_may_be_plain(values, &protocols, settings.authenticates())?;
        }
        settings.warn_of_idle_keys(values);
        Ok(settings)
    }

    /// Whether any listener learns who its clients are.
    pub fn authenticates(&self) -> bool {
        self.listeners.iter().any(|terms| !matches!(terms.login, Login::None))
    }

    pub fn enforces_acls(&self) -> bool {
        self.acls.is_some()
    }

    /// The files of the CAs that listeners trust.
    pub fn client_cas(&self) -> Vec<PathBuf> {
        self.listeners.iter().filter_map(Terms::client_ca).cloned().collect()
    }

    pub fn first_identity(&self) -> Option<Identity> {
        self.listeners.iter().find_map(|terms| Some(terms.tls.as_ref()?.identity.clone()))
    }

    /// Kafka takes these in silence, and their author may well believe that they protect something.
    fn warn_of_idle_keys(&self, values: &mut Values) {
        let has = |wanted: fn(&Terms) -> bool| self.listeners.iter().any(wanted);
        let needs: [(bool, &[&str], &str); 5] = [
            (
                has(|it| it.tls.is_some()),
                &["ssl.keystore.location", "ssl.key.location"],
                "no listener is SSL or SASL_SSL",
            ),
            (has(|it| it.client_ca().is_some()), &[TRUSTSTORE], "no listener's ssl.client.auth asks for a certificate"),
            (
                has(|it| matches!(it.login, Login::Certificate(_))),
                &[CLIENT_AUTH, MAPPING_RULES],
                "no SSL listener asks for a certificate. For SASL_SSL, set listener.name.NAME.ssl.client.auth",
            ),
            (
                has(|it| matches!(it.login, Login::Sasl(_))),
                &["sasl.enabled.mechanisms", "connections.max.reauth.ms"],
                "no listener is SASL_SSL or SASL_PLAINTEXT",
            ),
            (
                self.enforces_acls(),
                &["super.users", "allow.everyone.if.no.acl.found"],
                "without authorizer.class.name, everyone may do everything",
            ),
        ];
        for (_, keys, reason) in needs.into_iter().filter(|(is_met, ..)| !is_met) {
            for key in keys.iter().filter(|key| values.get(key) != values.default(key)).collect::<Vec<_>>() {
                values.disregard(key, reason);
            }
        }
    }
}

impl Terms {
    fn new(all: &Values, name: &str, protocol: Protocol) -> Result<Self, Error> {
        let values = &all.for_listener(name);
        // As in Kafka, where the key for all listeners came before SASL listeners could have it.
        let is_own = all.of_listeners().iter().any(|own| own.is_for(name) && own.key == CLIENT_AUTH);
        let client_auth = values.text(CLIENT_AUTH).filter(|&auth| auth != "none" && (is_own || !protocol.sasl));
        for own in all.of_listeners().iter().filter(|own| own.is_for(name) && all.default(own.key) != Some(&own.value))
        {
            let lacks = match own.key {
                key if key.starts_with("ssl.") && !protocol.tls => "has no TLS",
                key if !key.starts_with("ssl.") && !protocol.sasl => "has no SASL",
                TRUSTSTORE | MAPPING_RULES if client_auth.is_none() => "asks for no certificate: see ssl.client.auth",
                MAPPING_RULES if protocol.sasl => "names its users by SASL",
                _ => continue,
            };
            return Err(values.invalid(own.key, format!("the listener {name} {lacks}")));
        }
        let tls = protocol.tls.then(|| tls(values, name, client_auth)).transpose()?;
        let login = if protocol.sasl {
            Login::Sasl(SaslTerms::new(values, protocol.tls)?)
        } else if protocol.tls && client_auth.is_some() {
            let rules = PrincipalRules::parse(values.text(MAPPING_RULES).unwrap_or_default());
            Login::Certificate(rules.map_err(|error| values.invalid(MAPPING_RULES, error.to_string()))?)
        } else {
            Login::None
        };
        Ok(Self { tls, login })
    }

    pub(crate) fn client_ca(&self) -> Option<&PathBuf> {
        match &self.tls.as_ref()?.clients {
            ClientAuth::None => None,
            ClientAuth::Requested(files) | ClientAuth::Required(files) => files.first(),
        }
    }
}

fn tls(values: &Values, name: &str, client_auth: Option<&str>) -> Result<ServerOptions, Error> {
    const VERSIONS: &str = "ssl.enabled.protocols";
    let file = |key, needs: &str| {
        let missing = || values.invalid(key, format!("the listener {name} {needs}. Give the path of a PEM file"));
        values.text(key).map(PathBuf::from).ok_or_else(missing)
    };
    let cert = file("ssl.keystore.location", "needs a certificate")?;
    let key = values.text("ssl.key.location").map_or_else(|| cert.clone(), PathBuf::from);
    let cas = || file(TRUSTSTORE, "needs the CAs of its clients").map(|file| vec![file]);
    let clients = match client_auth {
        None => ClientAuth::None,
        Some("requested") => ClientAuth::Requested(cas()?),
        Some(_) => ClientAuth::Required(cas()?),
    };
    let versions = [("TLSv1.2", Version::Tls12), ("TLSv1.3", Version::Tls13)].into_iter();
    let versions: Vec<_> = versions.filter(|(name, _)| values.list(VERSIONS).any(|it| it == *name)).collect();
    if versions.is_empty() {
        return Err(values.invalid(VERSIONS, "it needs at least one version"));
    }
    let versions = versions.into_iter().map(|(_, version)| version).collect();
    Ok(ServerOptions { identity: Identity { cert, key }, clients, versions })
}

impl SaslTerms {
    fn new(values: &Values, is_encrypted: bool) -> Result<Self, Error> {
        const KEY: &str = "sasl.enabled.mechanisms";
        let is_enabled = |mechanism: &Mechanism| match values.get(KEY) {
            Some(_) => values.list(KEY).any(|name| name == mechanism.name()),
            None => is_encrypted || *mechanism != Mechanism::Plain,
        };
        let mechanisms: Vec<_> = Mechanism::ALL.into_iter().filter(is_enabled).collect();
        if mechanisms.is_empty() {
            return Err(values.invalid(KEY, "it needs at least one mechanism"));
        }
        Ok(Self {
            mechanisms,
            lifetime: Some(values.duration("connections.max.reauth.ms")).filter(|lifetime| !lifetime.is_zero()),
            max_request_bytes: values.number("sasl.server.max.receive.size"),
        })
    }
}

impl AclSettings {
    fn new(values: &Values) -> Result<Option<Self>, Error> {
        const KEY: &str = "super.users";
        let listed = values.text(KEY).unwrap_or_default().split(';').map(str::trim).filter(|user| !user.is_empty());
        // A subject has commas in it, so they cannot separate users.
        let name = |user: &str| Some(user.strip_prefix("User:").filter(|it| !it.contains("User:"))?.to_owned());
        let super_users: Option<_> = listed.map(name).collect();
        let super_users = super_users.ok_or_else(|| values.invalid(KEY, "expected User:NAME;User:NAME and so on"))?;
        let uncovered_is_open = values.flag("allow.everyone.if.no.acl.found");
        Ok(values.text(AUTHORIZER).map(|_| Self { super_users, uncovered_is_open }))
    }
}

impl Protocol {
    fn named(name: &str) -> Option<Self> {
        let (tls, sasl) = match &*name.trim().to_ascii_uppercase() {
            "PLAINTEXT" => (false, false),
            "SSL" => (true, false),
            "SASL_PLAINTEXT" => (false, true),
            "SASL_SSL" => (true, true),
            _ => return None,
        };
        Some(Self { tls, sasl })
    }
}

/// A listener that the map leaves out has the protocol that it is named for. Failing that it is plain, but only where
/// no other is secured: a slip in the map must not open a port to everyone.
fn protocols<'a>(values: &Values, listeners: &'a [Listener]) -> Result<BTreeMap<&'a str, Protocol>, Error> {
    let entry = |item: &str| {
        let (listener, protocol) = item.split_once(':')?;
        Some((listener.trim().to_ascii_uppercase(), Protocol::named(protocol)?))
    };
    let expected = "expected a list of NAME:PROTOCOL, with PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL";
    let map: Option<BTreeMap<_, _>> = values.list(PROTOCOL_MAP).map(entry).collect();
    let map = map.ok_or_else(|| values.invalid(PROTOCOL_MAP, expected))?;
    let stated = |name: &str| map.get(name).copied().or_else(|| Protocol::named(name));
    let mut known = map.values().copied().chain(listeners.iter().filter_map(|listener| stated(&listener.name)));
    let unstated = known.all(|protocol| protocol == Protocol::default()).then(Protocol::default);
    let protocol = |Listener { name, .. }: &'a Listener| {
        let missing = || values.invalid(PROTOCOL_MAP, format!("it lacks the listener {name}. Add its protocol"));
        Ok((name.as_str(), stated(name).or(unstated).ok_or_else(missing)?))
    };
    listeners.iter().map(protocol).collect()
}

fn check_listeners_are_known(values: &Values, listeners: &[Listener]) -> Result<(), Error> {
    let names = || listeners.iter().map(|listener| &*listener.name).chain(values.list("controller.listener.names"));
    match values.of_listeners().iter().find(|own| !names().any(|name| own.is_for(name))) {
        Some(own) => {
            let problem = Problem::Unsupported { key: own.name(), reason: "no listener has that name" };
            Err(Error { place: own.source.clone(), problem })
        }
        None => Ok(()),
    }
}

fn check_peers_may_be_plain(
    values: &Values,
    protocols: &BTreeMap<&str, Protocol>,
    has_logins: bool,
) -> Result<(), Error> {
    if has_logins {
        let reason = "a listener asks for a login, which open ports for peers and bookies would let anyone go round. \
                      Set cluster.tls.ca, cluster.tls.cert and cluster.tls.key";
        return Err(values.invalid("cluster.tls.ca", reason));
    }
    let of_listener = |name: &str| protocols.get(&*name.to_ascii_uppercase()).copied();
    let asked = [
        ("security.inter.broker.protocol", values.text("security.inter.broker.protocol").and_then(Protocol::named)),
        ("inter.broker.listener.name", values.text("inter.broker.listener.name").and_then(of_listener)),
    ];
    match asked.into_iter().find(|(_, protocol)| protocol.is_some_and(|protocol| protocol != Protocol::default())) {
        Some((key, _)) => {
            Err(values.invalid(key, "brokers secure their peers by cluster.tls.ca, .cert and .key. Set those"))
        }
        None => Ok(()),
    }
}
