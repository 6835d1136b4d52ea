//! Three brokers and three bookies with mutual TLS, logins and ACLs, which the verbs reach through one broker.

use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use daybook_test_etcd::{EtcdCluster, EtcdTls};
use daybook_tests::{AUTHORIZER, Authority, Client, Cluster, Connection, Issued, daybook, wait_until};
use serde_json::Value;

use super::Run;

/// Every user's.
pub(super) const PASSWORD: &str = "open sesame";
const SIZE: usize = 3;

pub(super) struct Site {
    pub(super) cluster: Cluster,
    /// What every server presents.
    member: Issued,
    password_file: String,
    authority: Authority,
}

impl Site {
    /// Tests that overlap get the same one, which ends with the last of them. So each keeps to names of its own, and
    /// stops no server.
    pub(super) fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<Site>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        let site = running.upgrade().unwrap_or_else(|| Arc::new(Self::start(&[])));
        *running = Arc::downgrade(&site);
        site
    }

    pub(super) fn start(broker_flags: &[&str]) -> Self {
        let authority = Authority::new("cluster");
        let member = authority.issue("member");
        let tls = EtcdTls { ca: authority.ca_file(), cert: member.cert.clone(), key: member.key.clone() };
        let cluster = Cluster::on(EtcdCluster::start_with(1, Some(tls)));
        let mut site = Self { cluster, member, password_file: String::new(), authority };
        site.password_file = site.file("password", format!("{PASSWORD}\n"));

        let files = [("ca", &site.authority.ca_file()), ("cert", &site.member.cert), ("key", &site.member.key)];
        let files = files.map(|(key, file)| format!("--set=cluster.tls.{key}={}", file.display()));
        let of_all = [&files[0], &files[1], &files[2], "--https=127.0.0.1:0", "--metadata-wait"];
        let of_brokers = [
            "--set=listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT",
            "--set=sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512",
            &format!("--set=authorizer.class.name={AUTHORIZER}"),
            &format!("--admin-password-file={}", site.password_file),
            "--set=offsets.topic.num.partitions=6",
            "--set=group.initial.rebalance.delay.ms=0",
        ];
        for _ in 0..SIZE {
            site.cluster.add_bookie(&of_all);
        }
        for _ in 0..SIZE {
            site.cluster.add_broker(&[&of_all[..], &of_brokers, broker_flags].concat());
        }
        for broker in &site.cluster.brokers {
            let client = broker.client().as_user("admin", PASSWORD);
            wait_until("the brokers to meet", || client.metadata(&[]).brokers.len() == SIZE);
        }
        site
    }

    /// Speaks Kafka's protocol, as the super user.
    pub(super) fn client(&self) -> Client {
        self.cluster.client().as_user("admin", PASSWORD)
    }

    /// Each rule is such as `allow ann Read Topic orders`.
    pub(super) fn add_user(&self, name: &str, rules: &[&str]) {
        let mut admin = Connection::open_as(self.cluster.brokers[0].address(), "admin", PASSWORD);
        admin.set_password(name, PASSWORD);
        if !rules.is_empty() {
            admin.create_acls(rules);
        }
    }

    /// Gives its path.
    pub(super) fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.authority.ca_file().with_file_name(name);
        std::fs::write(&path, contents).unwrap();
        path.to_str().unwrap().into()
    }

    pub(super) fn command(&self) -> Command {
        self.command_as("admin")
    }

    pub(super) fn command_as(&self, user: &str) -> Command {
        let mut command = self.command_as_nobody();
        command.env("DAYBOOK_USER", user).env("DAYBOOK_PASSWORD_FILE", &self.password_file);
        command
    }

    /// With the variables that the operator gives a broker's pod.
    pub(super) fn command_in_a_pod(&self) -> Command {
        let mut command = self.command_as_nobody();
        command.env("DAYBOOK_CERT", &self.member.cert).env("DAYBOOK_CERT_KEY", &self.member.key);
        command
    }

    pub(super) fn command_as_nobody(&self) -> Command {
        let (mut command, url) = (daybook(), format!("https://{}", self.cluster.brokers[0].announced("https")));
        command.env("DAYBOOK_SERVER", url).env("DAYBOOK_CA", self.authority.ca_file());
        command
    }

    /// The flags by which a verb passes for a member of the cluster.
    pub(super) fn tls_flags(&self) -> String {
        let (ca, Issued { cert, key, .. }) = (self.authority.ca_file(), &self.member);
        format!("--ca {} --cert {} --cert-key {}", ca.display(), cert.display(), key.display())
    }

    pub(super) fn run(&self, line: &str) -> Run {
        self.run_as("admin", line)
    }

    pub(super) fn run_as(&self, user: &str, line: &str) -> Run {
        Run::of(self.command_as(user).args(line.split(' ')))
    }

    #[track_caller]
    pub(super) fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} -o json")).json()
    }
}
