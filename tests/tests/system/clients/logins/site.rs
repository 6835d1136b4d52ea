//! A broker with a listener for each way in, and what a client must be told to take one.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;

use daybook_tests::Server;
use daybook_tests::pki::{Authority, Issued};

pub(super) const MECHANISMS: [&str; 3] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];
pub(super) const USER: &str = "shop";
pub(super) const PASSWORD: &str = "open-sesame";
pub(super) const ADMIN_PASSWORD: &str = "let-me-in";
/// The programs in `tests/clients` share the first. Kafka's tools write no headers, so they have the second.
pub(super) const TOPICS: [&str; 2] = ["shop.orders", "shop.words"];

/// The last three end each session early. A client that has one to itself shows in that listener's metrics.
const LISTENERS: [(&str, &str); 6] = [
    ("PASSWORD", "SASL_SSL"),
    ("UNENCRYPTED", "SASL_PLAINTEXT"),
    ("CERTIFICATE", "SSL"),
    ("JAVA", "SASL_SSL"),
    ("FRANZGO", "SASL_SSL"),
    ("LIBRDKAFKA", "SASL_SSL"),
];
/// Older releases of franz-go take 2.5 s off a session.
pub(super) const BRIEF_SESSION_MS: u32 = 3000;

pub(super) struct Site {
    server: Server,
    authority: Authority,
    user: Issued,
}

#[derive(Clone, Debug)]
pub(super) struct Login {
    pub(super) address: SocketAddr,
    pub(super) protocol: &'static str,
    pub(super) ca: Option<PathBuf>,
    pub(super) proof: Proof,
}

#[derive(Clone, Debug)]
pub(super) enum Proof {
    Password {
        mechanism: &'static str,
        user: &'static str,
        password: &'static str,
    },
    /// A file with the key and the certificate.
    Certificate(PathBuf),
}

impl Proof {
    pub(super) fn password(mechanism: &'static str) -> Self {
        Self::Password { mechanism, user: USER, password: PASSWORD }
    }

    pub(super) fn wrong_password(mechanism: &'static str) -> Self {
        Self::Password { mechanism, user: USER, password: "open-barley" }
    }
}

impl Site {
    pub(super) fn start() -> Self {
        let authority = Authority::new("clients");
        let (broker, user) = (authority.issue("broker"), authority.issue(USER));
        let admin_password = broker.both.with_file_name("admin-password");
        fs::write(&admin_password, ADMIN_PASSWORD).unwrap();
        let mut flags = vec![
            format!("--listen={}", LISTENERS.map(|(name, _)| format!("{name}://127.0.0.1:0")).join(",")),
            format!("--admin-password-file={}", admin_password.display()),
        ];
        let protocols = LISTENERS.map(|(name, protocol)| format!("{name}:{protocol}")).join(",");
        let settings = [
            &format!("listener.security.protocol.map={protocols}"),
            &format!("ssl.keystore.location={}", broker.both.display()),
            &format!("listener.name.certificate.ssl.truststore.location={}", authority.ca_file().display()),
            "listener.name.certificate.ssl.client.auth=required",
            "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "offsets.topic.num.partitions=1",
        ];
        flags.extend(settings.map(|setting| format!("--set={setting}")));
        for (name, _) in &LISTENERS[3..] {
            let name = name.to_lowercase();
            flags.push(format!("--set=listener.name.{name}.connections.max.reauth.ms={BRIEF_SESSION_MS}"));
        }
        flags.extend(TOPICS.map(|topic| format!("--topic={topic}:1")));
        let server = Server::standalone(&flags.iter().map(String::as_str).collect::<Vec<_>>());
        Self { server, authority, user }
    }

    pub(super) fn login(&self, listener: &str, proof: Proof) -> Login {
        let mut listeners = LISTENERS.iter().zip(self.server.announced("listen").split(','));
        let (&(_, protocol), address) = listeners.find(|((name, _), _)| *name == listener).unwrap();
        let ca = protocol.ends_with("SSL").then(|| self.authority.ca_file());
        Login { address: address.parse().unwrap(), protocol, ca, proof }
    }

    pub(super) fn by_certificate(&self) -> Login {
        self.login("CERTIFICATE", Proof::Certificate(self.user.both.clone()))
    }

    /// Each mechanism over TLS, one without TLS, and a certificate.
    pub(super) fn every_login(&self) -> impl Iterator<Item = Login> {
        let encrypted = MECHANISMS.map(|mechanism| self.login("PASSWORD", Proof::password(mechanism)));
        let unencrypted = self.login("UNENCRYPTED", Proof::password("SCRAM-SHA-256"));
        encrypted.into_iter().chain([unencrypted, self.by_certificate()])
    }

    /// How many times an open connection has logged in again.
    pub(super) fn renewals(&self, listener: &str) -> f64 {
        self.server.metric(&format!(r#"daybook_logins_total{{listener="{listener}",outcome="renewed"}}"#))
    }
}
