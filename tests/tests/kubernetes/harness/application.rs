//! A pod that knows nothing of the cluster but a User's Secret.

use std::process::Command;

use serde_json::{Value, json};

use super::command::Run;
use super::environment::ENVIRONMENT;
use super::namespace::Namespace;
use super::pods::{await_up, plain_pod};
use super::wait::{await_refusal, eventually};

/// What librdkafka says.
pub(crate) const NO_RIGHT: &str = "Topic authorization failed";
pub(crate) const NO_LOGIN: &str = "SASL authentication error";

const MOUNT: &str = "/scratch/kafka";
/// librdkafka's settings, and the keys that have their values.
const VALUES: [(&str, &str); 5] = [
    ("bootstrap.servers", "bootstrap.servers"),
    ("security.protocol", "security.protocol"),
    ("sasl.mechanism", "sasl.mechanism"),
    ("sasl.username", "username"),
    ("sasl.password", "password"),
];
/// Its settings that name a file, and the keys that are those files.
const FILES: [(&str, &str); 3] =
    [("ssl.ca.location", "ca.crt"), ("ssl.certificate.location", "tls.crt"), ("ssl.key.location", "tls.key")];

/// Its password is the one that the Secret had at its start.
pub(crate) struct Application {
    namespace: Namespace,
    pod: String,
    settings: Vec<String>,
}

impl Application {
    /// The pod is named after the Secret.
    #[track_caller]
    pub(crate) fn start(namespace: Namespace, secret: &str) -> Self {
        let mut pod = plain_pod(secret, &ENVIRONMENT.kcat_image, &["sleep", "86400"]);
        let push = |list: &mut Value, item| list.as_array_mut().unwrap().push(item);
        push(&mut pod["spec"]["volumes"], json!({"name": "kafka", "secret": {"secretName": secret}}));
        push(&mut pod["spec"]["containers"][0]["volumeMounts"], json!({"name": "kafka", "mountPath": MOUNT}));
        namespace.apply(&[pod]);

        let keys = &namespace.get(&format!("secret/{secret}"))["data"];
        let has = |(_, key): &&(&str, &str)| keys[key].is_string();
        let values =
            VALUES.iter().filter(has).map(|(name, key)| format!("{name}={}", namespace.secret_text(secret, key)));
        let files = FILES.iter().filter(has).map(|(name, key)| format!("{name}={MOUNT}/{key}"));
        let settings = values.chain(files).chain(["ssl.endpoint.identification.algorithm=https".into()]).collect();
        await_up(namespace, &format!("pods --selector=app={secret}"), 1);
        Self { namespace, pod: secret.into(), settings }
    }

    /// With one of librdkafka's settings changed.
    pub(crate) fn with(&self, name: &str, value: &str) -> Self {
        let settings = [self.settings.clone(), vec![format!("{name}={value}")]].concat();
        Self { namespace: self.namespace, pod: self.pod.clone(), settings }
    }

    /// It tries again, since a right reaches the other brokers a moment after the first. So the value may be stored twice.
    #[track_caller]
    pub(crate) fn produce(&self, topic: &str, value: &str) {
        eventually(&format!("a write to {topic}"), || self.write(topic, value));
    }

    /// The distinct values past the group's offsets, sorted. It commits them.
    #[track_caller]
    pub(crate) fn consume_in_group(&self, group: &str, topic: &str) -> Vec<String> {
        let output = self.kcat(&format!("-E -m 60 -X auto.offset.reset=earliest -e -q -G {group} {topic}")).run();
        let mut values: Vec<_> = output.lines().map(str::to_owned).collect();
        values.sort();
        values.dedup();
        values
    }

    /// Waits until a write fails with these words.
    #[track_caller]
    pub(crate) fn await_refusal(&self, topic: &str, words: &str) {
        await_refusal(&format!("a write to {topic}"), words, || self.write(topic, "unwanted"));
    }

    /// It ends as soon as no broker lets it in.
    fn write(&self, topic: &str, value: &str) -> Result<String, String> {
        self.kcat(&format!("-P -t {topic} -X message.timeout.ms=20000")).attempt(&format!("{value}\n"))
    }

    fn kcat(&self, line: &str) -> Command {
        let mut command = self.namespace.kubectl(&format!("exec --stdin {} -- kcat", self.pod));
        command.args(self.settings.iter().flat_map(|setting| ["-X", setting])).args(line.split_whitespace());
        command
    }
}
