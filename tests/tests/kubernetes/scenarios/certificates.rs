//! Mutual TLS between the servers, listeners with TLS, and certificates that change or run out.

use std::fs;
use std::time::{SystemTime, UNIX_EPOCH};

use daybook_tests::{Authority, Issued};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::harness::command::{Run, items, kubectl, name_of, text};
use crate::harness::helm_route::listeners;
use crate::harness::install::{BOOKIE, BROKER, BROKERS, Install};
use crate::harness::kcat::Kcat;
use crate::harness::load::under_load;
use crate::harness::manifest_route::zones;
use crate::harness::namespace::tls_secret;
use crate::harness::pods::{Watch, nodes, replace, restarts_of};
use crate::harness::wait::{await_eq, await_refusal, eventually};
use crate::harness::writes::sum;

const ETCD: [&str; 3] = ["main-etcd-0", "main-etcd-1", "main-etcd-2"];
/// The pods of brokers and bookies.
const DAYBOOKS: &str = "pods --selector=daybook.dev/component,daybook.dev/component!=etcd";

fn in_a_broker(install: &Install, line: &str) -> Result<String, String> {
    install.home.kubectl(&format!("exec main-broker-0 -- daybook {line}")).attempt("")
}

fn restarts(install: &Install) -> u64 {
    install.home.list(DAYBOOKS).iter().map(restarts_of).sum()
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names
}

pub(crate) fn a_client_outside_is_served_over_tls(install: &Install) {
    a_new_topic_is_served_over_tls(install, "encrypted");
}

pub(crate) fn only_members_get_in_between_the_servers(install: &Install) {
    eventually("daybook status with no flags", || in_a_broker(install, "status"));
    let call =
        format!("health --server=https://main-bookie-{}-0.main-bookie:3282 --tls-server-name=localhost", zones()[0]);
    eventually("a member's call", || in_a_broker(install, &call));
    let as_a_listener = "--cert=/etc/daybook-listeners/tls.crt --cert-key=/etc/daybook-listeners/tls.key";
    await_refusal("a listener's call", "refuses this one's certificate", || {
        in_a_broker(install, &format!("{call} {as_a_listener}"))
    });

    let etcdctl = |flags: &str| {
        let call = "etcdctl --endpoints=https://localhost:2379 --cacert=/etc/daybook-cluster/ca.crt get /";
        install.home.kubectl(&format!("exec main-etcd-0 -- {call} {flags}")).attempt("")
    };
    eventually("a member's read", || etcdctl("--cert=/etc/daybook-cluster/tls.crt --key=/etc/daybook-cluster/tls.key"));
    // etcdctl seldom says why it was refused, but etcd does.
    await_eq("etcd's refusal", true, || {
        etcdctl("--command-timeout=2s").expect_err("etcd serves a caller that has no certificate");
        install.home.kubectl("logs main-etcd-0").run().contains("client didn't provide a certificate")
    });
}

/// Once a listener has logins, the HTTP API asks for one too. The members' certificate is that login.
pub(crate) fn a_broker_s_pod_needs_no_flags_though_listeners_have_logins(install: &Install) {
    eventually("daybook status with no flags", || install.daybook("status").attempt(""));
    eventually("the chart's user, which only an administrator may see", || {
        let users = install.daybook("user list").attempt("")?;
        if users.contains("charted") { Ok(()) } else { Err(users) }
    });
}

/// The operator keeps nothing in memory, so a stop is as good as a kill, and spares the wait for its lease.
pub(crate) fn a_change_of_ca_goes_on_after_the_operator_is_stopped_in_each_step(install: &Install) {
    let home = install.home;
    let ca = |key| home.secret_text("main-cluster-ca", key);
    let (old, watch, restarts_before) = (ca("signer.crt"), Watch::start(home), restarts(install));
    under_load(install, "new-ca", |load| {
        home.kubectl(&format!("annotate {BOOKIE} daybook.dev/change-ca=once")).run();
        // Each of these stays true once it is, so no step can pass unseen.
        let steps: [(&str, &dyn Fn() -> bool); 3] = [
            ("a new CA", &|| ca("ca.crt") != old),
            ("the new CA to sign", &|| ca("signer.crt") != old),
            ("the old CA to be dropped", &|| !ca("ca.crt").contains(&old)),
        ];
        for (step, is_reached) in steps {
            await_eq(step, true, is_reached);
            install.scale_operator(0);
            load.await_writes(&format!("after {step}"));
            install.operator.kubectl("scale deployment --all --replicas=1").run();
        }
        await_eq("etcd's second roll", true, || watch.so_far().deleted.len() >= 2 * ETCD.len());
        install.await_settled();
        load.await_writes("after the change");
    });

    let history = watch.catch_up();
    assert_eq!((history.most_down, restarts(install)), (1, restarts_before));
    assert_eq!(sorted(history.deleted), ETCD.map(|pod| [pod; 2]).concat(), "only etcd restarts");
    assert_eq!(ca("ca.crt"), ca("signer.crt"));
    a_new_topic_is_served_over_tls(install, "under-the-new-ca");
}

pub(crate) fn expired_certificates_are_renewed_and_no_server_restarts(install: &Install) {
    const LIFETIME_SECONDS: u64 = 12;
    let home = install.home;
    let (watch, restarts_before) = (Watch::start(home), restarts(install));
    let pods = home.list(DAYBOOKS);
    let await_expiries = |what: &str, wanted: fn(u64, u64) -> bool| {
        for pod in &pods {
            eventually(&format!("{what} in {}", name_of(pod)), || {
                let (expiry, now) = (expiry_in(pod)?, SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs());
                if wanted(expiry, now) { Ok(()) } else { Err(format!("it expires at {expiry}")) }
            });
        }
    };
    let set_lifetime = |how: &str| {
        install
            .operator
            .kubectl(&format!("set env deployment/daybook-operator DAYBOOK_CERTIFICATE_LIFETIME{how}"))
            .run()
    };
    set_lifetime(&format!("={LIFETIME_SECONDS}s"));
    await_expiries("a short-lived certificate", |expiry, now| expiry <= now + LIFETIME_SECONDS);
    install.scale_operator(0);
    set_lifetime("-");
    await_expiries("an expired certificate", |expiry, now| expiry < now);
    await_refusal("daybook status", "expired", || in_a_broker(install, "status"));

    install.scale_operator(1);
    await_expiries("a new certificate", |expiry, now| expiry > now + LIFETIME_SECONDS);
    assert_eq!(restarts(install), restarts_before);
    // Every connection of a new broker is new, so etcd too must have taken up its certificate.
    replace(home, &["main-broker-0"]);
    a_new_topic_is_served_over_tls(install, "renewed");
    assert_eq!(watch.catch_up().deleted, ["main-broker-0"]);
}

/// This is also how CAs are replaced at once, after a key was stolen.
pub(crate) fn a_cluster_that_loses_every_secret_heals(install: &Install) {
    let home = install.home;
    let watch = Watch::start(home);
    home.kubectl(&format!("annotate {BOOKIE} daybook.dev/paused=true")).run();
    home.await_reason(BOOKIE, "Paused");
    home.delete("secrets main-cluster-ca main-clients-ca main-cluster-tls");
    home.kubectl(&format!("annotate {BOOKIE} daybook.dev/paused-")).run();
    await_eq("etcd's restart", true, || watch.so_far().deleted.len() >= ETCD.len());
    install.await_settled();
    a_new_topic_is_served_over_tls(install, "healed");
    assert_eq!(sorted(watch.catch_up().deleted), ETCD);
}

/// It leaves its listener behind, for the next change of listeners to take away.
pub(crate) fn a_listener_s_own_secrets_are_awaited_and_then_followed(install: &Install) {
    let home = install.home;
    let mut listeners = listeners();
    listeners.push(json!({
        "name": "public", "port": 9096, "expose": {"type": "NodePort"},
        "tls": {"enabled": true, "secretName": "public"},
        "authentication": {"type": "Certificate", "caSecretName": "public"},
    }));
    home.patch(BROKER, json!({"spec": {"listeners": listeners}}));
    let message = home.await_reason(BROKER, "SecretMissing");
    assert!(message.contains("Listener public: Secret public does not exist"), "{message}");

    let nodes = nodes();
    let addresses = nodes.iter().flat_map(|node| items(&node["status"]["addresses"]));
    let addresses: Vec<_> = addresses.map(|address| text(&address["address"])).collect();
    let hand_over = |authority: &Authority| {
        home.apply(&[tls_secret("public", authority, &authority.issue_for("brokers", &addresses))]);
    };
    let client_of = |authority: &Authority| -> Kcat {
        let (mut kcat, Issued { cert, key, .. }) =
            (install.outside_over_tls("public", &authority.ca_file()), authority.issue("app"));
        kcat.settings.push(format!("ssl.certificate.location={}", cert.display()));
        kcat.settings.push(format!("ssl.key.location={}", key.display()));
        kcat
    };
    let (first, second) = (Authority::new("first"), Authority::new("second"));
    hand_over(&first);
    install.await_settled();
    install.assert_serves(&client_of(&first), "public");

    let watch = Watch::start(home);
    hand_over(&second);
    // Any change of the Broker has it look now, rather than within half a minute.
    home.kubectl(&format!("annotate {BROKER} renewed=once")).run();
    await_eq("both brokers", BROKERS, || client_of(&second).brokers().len());
    for bootstrap in client_of(&second).brokers() {
        let alone = Kcat { bootstrap, ..client_of(&second) };
        eventually(&format!("the new certificates in {}", alone.bootstrap), || alone.command("-L").attempt(""));
    }
    install.assert_serves(&client_of(&second), "public-renewed");
    assert_eq!(watch.catch_up().deleted, [""; 0]);
}

fn a_new_topic_is_served_over_tls(install: &Install, topic: &str) {
    let ca = NamedTempFile::new().unwrap();
    let bundle = install.home.secret_text("main-cluster-ca", "ca.crt");
    await_eq("the CAs for clients", &*bundle, || install.home.secret_text("main-listeners-tls", "ca.crt"));
    fs::write(&ca, bundle).unwrap();
    install.assert_serves(&install.outside_over_tls("encrypted", ca.path()), topic);
}

/// When the member's certificate that this server has loaded expires, in seconds.
fn expiry_in(pod: &Value) -> Result<u64, String> {
    let ports = items(&pod["spec"]["containers"][0]["ports"]);
    let port = &ports.iter().find(|port| port["name"] == "http").unwrap()["containerPort"];
    let (namespace, name) = (text(&pod["metadata"]["namespace"]), name_of(pod));
    let metrics =
        kubectl(&format!("get --raw=/api/v1/namespaces/{namespace}/pods/{name}:{port}/proxy/metrics")).attempt("")?;
    Ok(sum(&metrics, "daybook_tls_certificate_expiry_timestamp_seconds", "/etc/daybook-cluster/tls.crt"))
}
