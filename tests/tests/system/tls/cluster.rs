//! etcd, bookies and brokers that know each other by the certificates of one CA.

use std::path::PathBuf;

use daybook_test_etcd::{EtcdCluster, EtcdTls};
use daybook_tests::pki::replace;
use daybook_tests::{Authority, Cluster, Issued, eventually, wait_until};

use super::{READYZ, assert_run, in_the_clear, over_tls};

/// What every TLS alert starts with.
const ALERT: [u8; 2] = [0x15, 0x03];

struct Secured {
    cluster: Cluster,
    /// The files that all the servers have.
    cas: PathBuf,
    own: Issued,
}

impl Secured {
    fn start(ca: &Authority) -> Self {
        let (cas, own) = (ca.ca_file().with_file_name("cas.crt"), ca.issue("member"));
        replace(&cas, &[&ca.ca_file()]);
        let tls = EtcdTls { ca: cas.clone(), cert: own.cert.clone(), key: own.key.clone() };
        let mut cluster = Cluster::on(EtcdCluster::start_with(1, Some(tls)));
        let set = |key, file: &PathBuf| format!("--set=cluster.tls.{key}={}", file.display());
        let flags = [
            &set("ca", &cas),
            &set("cert", &own.cert),
            &set("key", &own.key),
            "--https=127.0.0.1:0",
            "--metadata-wait",
        ];
        for _ in 0..2 {
            cluster.add_bookie(&flags);
        }
        for _ in 0..2 {
            // So long that only a closed peer port can end a session.
            cluster.add_broker(&[&flags[..], &["--set=broker.session.timeout.ms=10m"]].concat());
        }
        wait_until("the brokers to meet", || {
            cluster.brokers.iter().all(|it| it.client().metadata(&[]).brokers.len() == 2)
        });
        Self { cluster, cas, own }
    }

    /// One of each kind that is for members only. etcd's comes first.
    fn ports(&self) -> [String; 4] {
        let Cluster { etcd, bookies, brokers, .. } = &self.cluster;
        let etcd = etcd.urls()[0].replace("https://", "");
        [&etcd, bookies[0].announced("listen"), bookies[0].announced("https"), brokers[0].announced("peer-listen")]
            .map(str::to_owned)
    }

    fn flags_for(&self, own: &Issued) -> String {
        format!("--ca {} --cert {} --cert-key {}", self.cas.display(), own.cert.display(), own.key.display())
    }
}

#[test]
#[ignore = "needs etcd"]
fn a_cluster_on_mutual_tls_serves_its_clients_and_opens_to_no_stranger() {
    let (ca, applications) = (Authority::new("cluster"), Authority::new("applications"));
    let (mut site, application) = (Secured::start(&ca), applications.issue("member"));
    // One of the two is not the controller, and passes its request on through the peer port.
    for (broker, topic) in site.cluster.brokers.iter().zip(["a", "b"]) {
        broker.client().create_topic(topic, 1, 2, &[]);
    }
    let (client, large) = (site.cluster.client(), "x".repeat(900_000));
    client.produce("a", 0, &["small", &large]);

    for port in site.ports() {
        over_tls(&port, &site.cas, Some(&site.own), READYZ).unwrap();
        for own in [Some(&application), None] {
            let refusal = over_tls(&port, &site.cas, own, READYZ).expect_err(&port);
            assert!(refusal.contains("certificate"), "{port}: {refusal}");
        }
        let answer = in_the_clear(&port, READYZ);
        assert!(answer.is_empty() || answer.starts_with(&ALERT), "{port}: {answer:?}");
    }
    let bookie = &site.cluster.bookies[0];
    wait_until("the bookie to say why", || bookie.log().contains("is not signed by a CA that this one trusts"));
    assert_eq!([bookie.http_get("/readyz").0, bookie.http_get("/api/v1/status").0], [200, 403]);
    assert_eq!(bookie.http_get("/api/v1/stops").0, 403);
    let stops = over_tls(bookie.announced("https"), &site.cas, Some(&site.own), "GET /api/v1/stops HTTP/1.0\r\n\r\n");
    assert!(stops.as_ref().is_ok_and(|answer| answer.contains("NoSpareCopy")), "{stops:?}");
    assert_eq!(site.cluster.brokers[0].http_get("/api/v1/status").0, 200);

    let (https, etcd, backup) =
        (bookie.announced("https"), &site.cluster.etcd.urls()[0], site.cas.with_file_name("backup"));
    let [as_member, as_stranger] = [&site.own, &application].map(|own| site.flags_for(own));
    assert_run(&format!("health --server https://{https} {as_member}"), 0, "");
    assert_run(&format!("cluster config --server https://{https} {as_member}"), 0, "cluster.tls.ca");
    assert_run(&format!("cluster config --server https://{https} {as_stranger}"), 1, "does not trust the CA");
    assert_run(&format!("metadata backup {} --metadata {etcd} {as_member}", backup.display()), 0, "Saved");
    assert_run(&format!("bookie --data-dir {} --metadata {etcd}", backup.display()), 2, "needs a CA");

    // The survivor finds the port closed, and has nothing of the partition but what it reads from the bookies.
    let leader = client.leader("a", 0).0;
    site.cluster.broker_with_id(leader).kill();
    assert!(client.values("a", 0) == ["small", &large]);

    assert!(site.cluster.broker_with_id(1 - leader).terminate().success());
    assert_run(
        &format!("metadata restore --yes --metadata {} {as_member}", site.cluster.etcd.urls()[0]),
        0,
        "is restored",
    );
}

#[test]
#[ignore = "needs etcd"]
fn the_ca_and_every_certificate_are_replaced_under_running_servers() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let mut site = Secured::start(&old);
    let (client, by_old, by_new) = (site.cluster.client(), old.issue("member"), new.issue("member"));
    client.create_topic("t", 1, 2, &[]);
    client.produce("t", 0, &["before"]);

    replace(&site.cas, &[&old.ca_file(), &new.ca_file()]);
    for port in &site.ports()[1..] {
        eventually("the new CA to be trusted", || over_tls(port, &old.ca_file(), Some(&by_new), READYZ));
    }
    replace(&site.own.cert, &[&by_new.cert]);
    replace(&site.own.key, &[&by_new.key]);
    replace(&site.cas, &[&new.ca_file()]);
    // etcd reads its CAs only as it starts. That also makes every server show its new certificate.
    site.cluster.etcd.restart(0);
    for port in &site.ports()[1..] {
        eventually("the new certificate", || over_tls(port, &new.ca_file(), Some(&by_new), READYZ));
        wait_until("the old CA to be withdrawn", || over_tls(port, &new.ca_file(), Some(&by_old), READYZ).is_err());
    }

    // The brokers call this one anew, and a new ledger needs it and etcd.
    site.cluster.bookies[1].restart();
    client.produce("t", 0, &["after"]);
    assert_eq!(client.values("t", 0), ["before", "after"]);
}
