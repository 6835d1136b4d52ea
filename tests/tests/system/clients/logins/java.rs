//! Kafka's tools manage users, ACLs and quotas. Its console producer and consumer stand for the Java client.

use daybook_tests::{eventually, wait_until};

use super::site::{ADMIN_PASSWORD, BRIEF_SESSION_MS, Login, MECHANISMS, PASSWORD, Proof, Site, TOPICS, USER};
use crate::clients::toolbox::{ACLS, CONFIGS, CONSUMER, PRODUCER, PRODUCER_PERFORMANCE, Tools};

const TOPIC: &str = TOPICS[1];
/// To the user with a password, and to the subject of its certificate.
const RIGHTS: &str = "--allow-principal User:shop --allow-principal User:CN=shop --producer --consumer \
                      --topic shop. --group shop. --resource-pattern-type prefixed";

pub(super) fn administrator(site: &Site) -> Tools {
    let proof = Proof::Password { mechanism: "SCRAM-SHA-512", user: "admin", password: ADMIN_PASSWORD };
    let login = site.login("PASSWORD", proof);
    Tools::start(login.address).configured_by(&properties(&login))
}

pub(super) fn admits_the_user(tools: &mut Tools) {
    // Kafka takes one change for a user in a request.
    for credential in ["SCRAM-SHA-256=[iterations=8192,", "SCRAM-SHA-512=["] {
        let change = format!("--user {USER} --alter --add-config {credential}password={PASSWORD}]");
        tools.expect(CONFIGS, &change, "Completed updating");
    }
    for stored in ["SCRAM-SHA-256=iterations=8192", "SCRAM-SHA-512=iterations=4096"] {
        tools.expect_soon(CONFIGS, &format!("--user {USER} --describe"), stored);
    }

    tools.expect(ACLS, &format!("--add {RIGHTS}"), "Adding ACLs");
    let entry = "(principal=User:CN=shop, host=*, operation=READ, permissionType=ALLOW)";
    for resource in ["--topic shop.orders", "--group shop.any"] {
        tools.expect_soon(ACLS, &format!("--list {resource} --resource-pattern-type match"), entry);
    }
}

pub(super) fn logs_in_every_way(site: &Site, tools: &mut Tools) {
    for (offset, login) in site.every_login().enumerate() {
        tools.run_as_given(&produce(tools, &login, TOPIC, &format!("word-{offset}")));
        // The group has committed what the earlier logins read.
        let place =
            format!("--bootstrap-server {} --consumer.config {}", login.address, tools.file(&properties(&login)));
        let read = format!("{CONSUMER} {place} --topic {TOPIC} --group shop.java --from-beginning --max-messages 1");
        assert_eq!(tools.run_as_given(&read), format!("word-{offset}"), "{login:?}");
    }
    for mechanism in MECHANISMS {
        is_refused(tools, &site.login("PASSWORD", Proof::wrong_password(mechanism)));
    }
    let elsewhere = produce(tools, &site.by_certificate(), "bank.accounts", "word");
    tools.expect_failure(&elsewhere, "TopicAuthorizationException");
}

pub(super) fn outlives_its_sessions(site: &Site, tools: &mut Tools) {
    let login = site.login("JAVA", Proof::password("SCRAM-SHA-512"));
    let load = format!("--throughput 10 --num-records {} --record-size 10", BRIEF_SESSION_MS / 100 + 5);
    wait_until("a connection to log in again", || {
        let metric = metrics_of(tools, &login, &load);
        assert_eq!([metric("failed-reauthentication-total"), metric("record-error-total")], [0.0; 2]);
        metric("successful-reauthentication-total") > 0.0
    });
    assert!(site.renewals("JAVA") > 0.0);
}

pub(super) fn is_told_of_a_throttle(site: &Site, tools: &mut Tools) {
    let login = site.login("PASSWORD", Proof::password("PLAIN"));
    let load = "--throughput -1 --num-records 1 --record-size 100000 --producer-props client.id=greedy";
    assert_eq!(metrics_of(tools, &login, load)("produce-throttle-time-max"), 0.0);

    let entity = format!("--user {USER} --client greedy");
    tools.expect(CONFIGS, &format!("{entity} --alter --add-config producer_byte_rate=5000"), "Completed updating");
    tools.expect_soon(CONFIGS, &format!("{entity} --describe"), "client-id 'greedy' are producer_byte_rate=5000.0");
    assert!(metrics_of(tools, &login, load)("produce-throttle-time-max") > 0.0);

    tools.expect(CONFIGS, &format!("{entity} --alter --delete-config producer_byte_rate"), "Completed updating");
    expect_nothing_soon(tools, CONFIGS, &format!("{entity} --describe"));
}

pub(super) fn dismisses_the_user(site: &Site, tools: &mut Tools) {
    tools.run(ACLS, &format!("--remove --force {RIGHTS}"));
    expect_nothing_soon(tools, ACLS, "--list");
    let login = site.login("PASSWORD", Proof::password("SCRAM-SHA-512"));
    tools.expect_failure(&produce(tools, &login, TOPIC, "word"), "AuthorizationException");

    for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512"] {
        tools.expect(CONFIGS, &format!("--user {USER} --alter --delete-config {mechanism}"), "Completed updating");
    }
    expect_nothing_soon(tools, CONFIGS, &format!("--user {USER} --describe"));
    is_refused(tools, &login);
}

#[track_caller]
fn is_refused(tools: &mut Tools, login: &Login) {
    tools.expect_failure(&produce(tools, login, TOPIC, "word"), "SaslAuthenticationException: Authentication failed");
}

#[track_caller]
fn expect_nothing_soon(tools: &mut Tools, tool: &str, arguments: &str) {
    eventually(&format!("nothing from {tool} {arguments}"), || {
        let printed = tools.run(tool, arguments);
        printed.is_empty().then_some(()).ok_or(printed)
    });
}

/// A command that sends one record, and fails if that does.
fn produce(tools: &Tools, login: &Login, topic: &str, word: &str) -> String {
    let place = format!("--bootstrap-server {} --producer.config {}", login.address, tools.file(&properties(login)));
    format!("{PRODUCER} {place} --topic {topic} --sync < {word}")
}

/// Runs a producer, and gives a way to look up its own metrics.
fn metrics_of(tools: &mut Tools, login: &Login, load: &str) -> impl Fn(&str) -> f64 + use<> {
    let file = tools.file(&properties(login));
    let printed = tools.run_as_given(&format!(
        "{PRODUCER_PERFORMANCE} --producer.config {file} --topic {TOPIC} --print-metrics {load}"
    ));
    move |name| {
        let line = printed.lines().find(|line| line.starts_with(&format!("producer-metrics:{name}:")));
        line.unwrap_or_else(|| panic!("no {name} in:\n{printed}")).rsplit(' ').next().unwrap().parse().unwrap()
    }
}

fn properties(login: &Login) -> String {
    let mut lines = vec![format!("bootstrap.servers={}\nsecurity.protocol={}", login.address, login.protocol)];
    lines
        .extend(login.ca.iter().map(|ca| format!("ssl.truststore.type=PEM\nssl.truststore.location={}", ca.display())));
    lines.push(match &login.proof {
        Proof::Password { mechanism, user, password } => {
            let module = if *mechanism == "PLAIN" { "plain.PlainLoginModule" } else { "scram.ScramLoginModule" };
            let jaas = format!(
                r#"org.apache.kafka.common.security.{module} required username="{user}" password="{password}";"#
            );
            format!("sasl.mechanism={mechanism}\nsasl.jaas.config={jaas}")
        }
        Proof::Certificate(file) => format!("ssl.keystore.type=PEM\nssl.keystore.location={}", file.display()),
    });
    lines.join("\n")
}
