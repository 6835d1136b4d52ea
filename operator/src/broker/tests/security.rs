//! Listeners with TLS and logins, and their Secret.

use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;

use super::*;
use crate::pki::given::Given;
use crate::pki::{self, CA, CERT, Files, Identity, KEY, Request};
use crate::workload::fixture::{days, secret};

fn listening(listeners: Value) -> Broker {
    let authorization = json!({"type": "Acl", "superUsers": ["root", "CN=$(x)"]});
    broker(json!({"replicas": 2, "listeners": listeners, "authorization": authorization}))
}

fn with_its_own_certificate() -> Broker {
    listening(json!([{"name": "own", "port": 9093, "tls": {"enabled": true, "secretName": "public"}}]))
}

impl Cluster {
    fn stored(&self) -> Files {
        pki::files(self.0.secret.as_ref().unwrap())
    }

    fn names(&self, host: &str) -> bool {
        Identity::of(self.0.secret.as_ref().unwrap()).unwrap().certificate().unwrap().hosts().contains(host)
    }

    fn give(&mut self, files: Option<Files>) {
        self.1.given.insert("public".into(), Given { name: "public".into(), found: Ok(files.map(secret)) });
    }

    /// As cert-manager would write it.
    fn issued_elsewhere(&self) -> Files {
        let now = self.0.brokers.now;
        let authority = Authority::new(Purpose::Clients, now, days(90));
        let mut files = authority.certify(None, &Request::server("public", []), now, days(90)).into_files();
        files.insert(CA.into(), authority.bundle());
        files
    }
}

#[test]
fn each_kind_of_listener_gets_its_settings() {
    let (tls, scram) = (json!({"enabled": true}), json!({"type": "ScramSha512"}));
    let cluster = Cluster::running(&listening(json!([
        {"name": "ssl", "port": 9092},
        {"name": "b", "port": 9093, "authentication": scram},
        {"name": "c", "port": 9094, "authentication": scram, "tls": tls},
        {"name": "d", "port": 9095, "authentication": {"type": "Certificate"}, "tls": tls},
    ])));
    for line in [
        "listener.security.protocol.map=ssl:PLAINTEXT,b:SASL_PLAINTEXT,c:SASL_SSL,d:SSL",
        "listener.name.b.sasl.enabled.mechanisms=SCRAM-SHA-512",
        "listener.name.c.ssl.keystore.location=/etc/daybook-listeners/tls.crt",
        "listener.name.d.ssl.client.auth=required",
        "listener.name.d.ssl.truststore.location=/etc/daybook-cluster/clients-ca.crt",
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    ] {
        assert!(cluster.file("main-broker-0").lines().any(|it| it == line), "{line}");
    }
    assert!(cluster.0.brokers.has_argument("main-broker-0", "--set=super.users=User:root;User:CN=$$(x)"));
}

#[test]
fn the_listeners_certificate_cannot_be_shown_as_a_client_s() {
    let cluster = Cluster::running(&broker(json!({})));
    let (authority, now) = (cluster.1.authority.as_ref().unwrap(), cluster.0.brokers.now);
    let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(der(&authority.bundle())).unwrap();
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.into()).build().unwrap();
    let time = UnixTime::since_unix_epoch(now.as_duration().unsigned_abs());
    let is_let_in = |pem: &str| verifier.verify_client_cert(&der(pem), &[], time).is_ok();
    assert!(is_let_in(&authority.certify(None, &Request::peer("member", []), now, days(1)).cert));
    assert!(!is_let_in(&cluster.stored()[CERT]));
}

#[test]
fn the_certificate_names_every_address_that_is_given_out() {
    let tls = json!({"enabled": true});
    let at = |pattern: &str| {
        listening(json!([
            {"name": "nodes", "port": 9093, "tls": tls, "expose": {"type": "NodePort"}},
            {"name": "balanced", "port": 9094, "tls": tls, "expose": {"type": "LoadBalancer"}},
            {"name": "named", "port": 9095, "tls": tls, "advertise": {"bootstrap": "k.test:1", "brokers": pattern}},
        ]))
    };
    let mut cluster = Cluster::running(&at("k{id}.test:1"));
    cluster.balance("main-balanced-1", json!([{"ip": "2001:db8:0::1"}]));
    cluster.0.brokers.edit_pod("main-broker-0").status.as_mut().unwrap().host_ip = Some("192.0.2.9".into());
    cluster.settle(&at("k{id}.test:1"));
    let inside = ["main-bootstrap", "main-bootstrap.kafka.svc", "*.main-broker.kafka.svc"];
    for host in inside.into_iter().chain(["192.0.2.1", "192.0.2.9", "2001:db8::1", "k.test", "k0.test", "k1.test"]) {
        assert!(cluster.names(host), "{host}");
    }
    let before = cluster.stored();
    cluster.settle(&at("k{id}.test:1"));
    assert!(cluster.stored() == before);

    cluster.plan(&at("new{id}.test:1")).changes.iter().for_each(|change| cluster.undergo(change));
    assert!(cluster.names("new0.test") && cluster.names("k0.test"), "the pods still give out the old names");
}

#[test]
fn a_given_secret_reaches_the_pods_only_while_it_is_sound_and_restarts_none() {
    let (mut cluster, broker) = (Cluster::running(&broker(json!({"replicas": 2}))), with_its_own_certificate());
    cluster.give(None);
    assert_eq!(cluster.settle(&broker), NOTHING);
    assert_says(&cluster.plan(&broker).verdict.reconciling, Reason::SecretMissing, "own: Secret public does not");

    let first = cluster.issued_elsewhere();
    cluster.give(Some(first.clone()));
    assert_eq!(cluster.settle(&broker).len(), 2);
    assert!(cluster.file("main-broker-0").contains("own.ssl.key.location=/etc/daybook-listeners/own.tls.key\n"));

    let second = cluster.issued_elsewhere();
    for (key, text, words) in [
        (KEY, &*second[KEY], "not that of the first certificate"),
        (KEY, "\n", "no text under the key tls.key"),
        (KEY, &first[CERT], "not an unencrypted private key"),
        (CERT, "text", "not in PEM"),
        (CA, "text", "ca.crt that is not certificates"),
    ] {
        cluster.give(Some(first.clone().into_iter().chain([(key.into(), text.into())]).collect()));
        assert_eq!(cluster.settle(&broker), NOTHING);
        assert_says(&cluster.plan(&broker).verdict.stalled, Reason::BadSecret, words);
        assert!([CERT, KEY, CA].iter().all(|key| cluster.stored()[&format!("own.{key}")] == first[*key]));
    }

    let from_windows = |text: &String| format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    cluster.give(Some([CERT, KEY].map(|key| (key.into(), from_windows(&second[key]))).into()));
    assert_eq!(cluster.settle(&broker), NOTHING);
    assert_eq!(cluster.plan(&broker).verdict.stalled, None);
    assert!(cluster.stored()["own.tls.crt"].replace('\r', "") == second[CERT]);
    assert!(!cluster.stored().contains_key("own.ca.crt"));

    cluster.0.brokers.now += days(90);
    assert_says(&cluster.plan(&broker).verdict.stalled, Reason::BadSecret, "expired");
    cluster.settle(&listening(json!([{"name": "other", "port": 9094}])));
    assert_eq!(Vec::from_iter(cluster.stored().into_keys()), [CA, CERT, KEY]);
}

#[test]
fn the_cluster_s_ca_is_refused_as_that_of_clients() {
    let login = json!({"type": "Certificate", "caSecretName": "public"});
    let secured = listening(json!([{"name": "a", "port": 9093, "tls": {"enabled": true}, "authentication": login}]));
    let mut cluster = Cluster::running(&broker(json!({"replicas": 2})));
    cluster.give(Some(cluster.stored()));
    assert_eq!(cluster.settle(&secured), NOTHING);
    assert_says(&cluster.plan(&secured).verdict.stalled, Reason::BadSecret, "the cluster's own CA");
    cluster.give(Some(cluster.issued_elsewhere()));
    assert_eq!(cluster.settle(&secured).len(), 2);
}

#[test]
fn a_spec_that_is_refused_holds_up_no_renewal() {
    let mut cluster = Cluster::running(&broker(json!({})));
    let before = cluster.stored();
    cluster.0.brokers.now += days(250);
    cluster.0.backing = Backing::Refused;
    assert_eq!(cluster.settle(&broker(json!({"config": {"num.partitons": 1}}))), NOTHING);
    assert!(cluster.stored()[CERT] != before[CERT]);
}
