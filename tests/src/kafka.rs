//! Apache Kafka itself, as one node on loopback, from the jars that `tests/run` installs.

use std::fs;
use std::net::{SocketAddr, TcpListener};

use tempfile::TempDir;

use crate::binary::java;
use crate::connection::Connection;
use crate::process::Process;
use crate::wait::{PATIENCE, eventually_within};

/// Another test may take a port between its being picked here and Kafka's binding it.
const START_ATTEMPTS: usize = 3;

/// What one node needs in order to create its internal topics.
const SINGLE_NODE: [&str; 7] = [
    "node.id=1",
    "process.roles=broker,controller",
    "controller.listener.names=CONTROLLER",
    "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
    "offsets.topic.replication.factor=1",
    "transaction.state.log.replication.factor=1",
    "transaction.state.log.min.isr=1",
];

const LOGIN_MODULE: &str = "org.apache.kafka.common.security.plain.PlainLoginModule";

/// Warnings, and the line that says it has started.
const LOGGING: &str =
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn -Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info";

pub struct Kafka {
    _process: Process,
    address: SocketAddr,
    login_address: SocketAddr,
    /// Declared last, so that it outlives the process.
    _folder: TempDir,
}

impl Kafka {
    /// Starts an empty broker with id 1. Each setting is a `key=value`, and the last for a key wins.
    #[track_caller]
    pub fn start(settings: &[&str]) -> Self {
        Self::with_users(settings, &[])
    }

    /// The same, with these users and their passwords for SASL PLAIN at [`Self::login_address`].
    #[track_caller]
    pub fn with_users(settings: &[&str], users: &[(&str, &str)]) -> Self {
        let mut log = String::new();
        for _ in 0..START_ATTEMPTS {
            match Self::try_start(settings, users) {
                Ok(kafka) => return kafka,
                Err(failure) => log = failure,
            }
        }
        panic!("Kafka did not start:\n{log}");
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn login_address(&self) -> SocketAddr {
        self.login_address
    }

    pub fn connect(&self) -> Connection {
        Connection::open(self.address).unwrap()
    }

    /// Fails with its log.
    fn try_start(settings: &[&str], users: &[(&str, &str)]) -> Result<Self, String> {
        let folder = tempfile::tempdir().unwrap();
        let held = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [address, login_address, controller] = held.each_ref().map(|listener| listener.local_addr().unwrap());
        let users: String = users.iter().map(|(user, password)| format!(" user_{user}={password:?}")).collect();
        let place = [
            format!("listeners=PLAINTEXT://{address},SASL_PLAINTEXT://{login_address},CONTROLLER://{controller}"),
            "sasl.enabled.mechanisms=PLAIN".to_owned(),
            format!("listener.name.sasl_plaintext.plain.sasl.jaas.config={LOGIN_MODULE} required{users};"),
            format!("controller.quorum.voters=1@{controller}"),
            format!("log.dirs={}", folder.path().join("data").display()),
        ];
        let properties = folder.path().join("server.properties");
        fs::write(&properties, [SINGLE_NODE.join("\n"), place.join("\n"), settings.join("\n")].join("\n")).unwrap();

        let mut format = java("kafka", "kafka.tools.StorageTool");
        format.args(["format", "--cluster-id", "daybook-tests-kafka-00", "--config"]).arg(&properties);
        // It would store a min.insync.replicas for the whole cluster, and forbid taking that away.
        format.args(["--feature", "eligible.leader.replicas.version=0"]);
        let mut format = Process::spawn(&mut format);
        assert!(format.wait().success(), "Kafka could not format its folder");

        drop(held);
        let mut process =
            Process::spawn(java("kafka", "kafka.Kafka").env("JDK_JAVA_OPTIONS", LOGGING).arg(&properties));
        // A JVM starts slowly among other tests.
        let started = eventually_within(PATIENCE * 3, "Kafka's start", || match process.status() {
            Some(_) => Ok(false),
            None => process.stderr().contains("Kafka Server started").then_some(true).ok_or("it is still starting"),
        });
        if started {
            Ok(Self { _process: process, address, login_address, _folder: folder })
        } else {
            Err(process.stderr())
        }
    }
}
