//! Runs Kafka's own command-line tools. They take turns in one JVM, since its start costs more than most of them do.

use std::fs;
use std::net::SocketAddr;

use daybook_tests::{eventually, java};
use tempfile::TempDir;

use super::program::Running;

pub(super) const TOPICS: &str = "org.apache.kafka.tools.TopicCommand";
pub(super) const CONFIGS: &str = "kafka.admin.ConfigCommand";
pub(super) const ACLS: &str = "org.apache.kafka.tools.AclCommand";
pub(super) const GROUPS: &str = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand";
pub(super) const PRODUCER: &str = "org.apache.kafka.tools.ConsoleProducer";
pub(super) const CONSUMER: &str = "org.apache.kafka.tools.consumer.ConsoleConsumer";
pub(super) const PRODUCER_PERFORMANCE: &str = "org.apache.kafka.tools.ProducerPerformance";
pub(super) const CONSUMER_PERFORMANCE: &str = "org.apache.kafka.tools.ConsumerPerformance";
pub(super) const TRANSACTIONS: &str = "org.apache.kafka.tools.TransactionsCommand";
pub(super) const DELETE_RECORDS: &str = "org.apache.kafka.tools.DeleteRecordsCommand";
pub(super) const OFFSETS: &str = "org.apache.kafka.tools.GetOffsetShell";
pub(super) const LOG_DIRS: &str = "org.apache.kafka.tools.LogDirsCommand";
pub(super) const ELECTION: &str = "org.apache.kafka.tools.LeaderElectionCommand";
pub(super) const REASSIGN: &str = "org.apache.kafka.tools.reassign.ReassignPartitionsCommand";
pub(super) const FEATURES: &str = "org.apache.kafka.tools.FeatureCommand";

pub(super) struct Tools {
    jvm: Running,
    /// What every tool is told first.
    connection: String,
    folder: TempDir,
}

impl Tools {
    pub(super) fn start(broker: SocketAddr) -> Self {
        let quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn";
        let jvm = Running::start(java("kafka", "Tools").env("JDK_JAVA_OPTIONS", quiet));
        Self { jvm, connection: format!("--bootstrap-server {broker}"), folder: tempfile::tempdir().unwrap() }
    }

    /// Gives these properties to every later tool that [`Self::run`] runs.
    pub(super) fn configured_by(mut self, properties: &str) -> Self {
        self.connection += &format!(" --command-config {}", self.file(properties));
        self
    }

    /// What the tool printed, with each run of blanks as one space. It must succeed.
    #[track_caller]
    pub(super) fn run_as_given(&mut self, command: &str) -> String {
        let printed = self.jvm.ask(command, "exit ");
        let printed = printed.strip_suffix("exit 0\n").unwrap_or_else(|| panic!("{command} failed: {printed}"));
        let lines = printed.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }

    /// The tool must fail, and log this.
    #[track_caller]
    pub(super) fn expect_failure(&mut self, command: &str, expected: &str) {
        let earlier = self.jvm.process().stderr().len();
        assert!(!self.jvm.ask(command, "exit ").ends_with("exit 0\n"), "{command} succeeded");
        let logged = self.jvm.process().stderr().split_off(earlier);
        assert!(logged.contains(expected), "{command}: no {expected:?} in:\n{logged}");
    }

    #[track_caller]
    pub(super) fn run(&mut self, tool: &str, arguments: &str) -> String {
        self.run_as_given(&format!("{tool} {} {arguments}", self.connection))
    }

    /// Several tools report an error and still exit with 0, so what they print is always checked.
    #[track_caller]
    pub(super) fn expect(&mut self, tool: &str, arguments: &str, expected: &str) {
        let printed = self.run(tool, arguments);
        assert!(printed.contains(expected), "{tool} {arguments}: no {expected:?} in:\n{printed}");
    }

    /// For a question whose answer may lag behind a change, as it may in Kafka.
    #[track_caller]
    pub(super) fn expect_soon(&mut self, tool: &str, arguments: &str, expected: &str) {
        eventually(&format!("{expected:?} from {tool} {arguments}"), || {
            let printed = self.run(tool, arguments);
            printed.contains(expected).then_some(()).ok_or(printed)
        });
    }

    /// The path of a new file with this content.
    pub(super) fn file(&self, content: &str) -> String {
        let path = self.folder.path().join(fs::read_dir(&self.folder).unwrap().count().to_string());
        fs::write(&path, content).unwrap();
        path.display().to_string()
    }
}
