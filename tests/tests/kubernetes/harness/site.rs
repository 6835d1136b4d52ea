//! Where a chore runs: a cluster of its own, with an operator that watches nothing else.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::command::{Run, helm};
use super::environment::ENVIRONMENT;
use super::install::{BROKERS, Install, broker_config, listeners};
use super::kcat::Kcat;
use super::namespace::{Namespace, discard, resource};
use super::pods::plain_pod;

/// How much of a chore's name goes into those of its namespaces.
const NAME_LENGTH: usize = 28;

pub(crate) struct Site {
    pub(crate) home: Namespace,
    pub(crate) operator: Namespace,
}

/// The Broker of a chore whose pauses depend on it: with the operator's own warm-up.
pub(crate) fn as_in_production() -> Value {
    json!({"config": {"broker.warmup.ms": "30s"}})
}

impl Site {
    /// A chore always has the same namespaces, so that it clears away what its last failure left.
    pub(crate) fn of(chore: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        chore.hash(&mut hasher);
        let words: String = chore.replace("::", "-").replace('_', "-").chars().take(NAME_LENGTH).collect();
        let home = format!("chore-{}-{:04x}", words.trim_end_matches('-'), hasher.finish() as u16);
        Self { operator: Namespace(format!("{home}-operator").leak()), home: Namespace(home.leak()) }
    }

    pub(crate) fn namespaces(&self) -> [Namespace; 2] {
        [self.operator, self.home]
    }

    /// Lays these specs over those of a small cluster, and returns once it has settled.
    #[track_caller]
    pub(crate) fn install(&self, bookie: Value, broker: Value) -> Install {
        discard(&self.namespaces());
        for namespace in self.namespaces() {
            namespace.await_none(&format!("namespace/{}", namespace.0));
            namespace.create();
        }
        self.start_operator();

        let small_pool = json!({"storage": {"size": "1Gi"}, "etcd": {"replicas": 1, "storage": {"size": "1Gi"}}});
        let few_brokers = json!({"replicas": BROKERS, "bookieRef": {"name": "main"}, "listeners": listeners(), "config": broker_config()});
        self.home.apply(&[
            resource("Bookie", "main", merged(small_pool, bookie)),
            resource("Broker", "main", merged(few_brokers, broker)),
        ]);
        Kcat::start_pod(self.home);
        let install = Install { operator: self.operator, home: self.home };
        install.await_settled();
        install
    }

    /// Kubernetes always sends SIGTERM first, so the pod has a second container from which to kill the operator.
    fn start_operator(&self) {
        let mut shell =
            plain_pod("shell", &ENVIRONMENT.kcat_image, &["sleep", "86400"])["spec"]["containers"][0].take();
        shell["volumeMounts"] = json!([]);
        let values = json!({
            "image": ENVIRONMENT.image,
            "etcdImage": ENVIRONMENT.etcd_image,
            "crds": {"install": false},
            "watchNamespaces": [self.home.0],
            "podTemplate": {"spec": {"shareProcessNamespace": true, "containers": [shell]}},
        });
        let line = format!("install operator charts/daybook-operator --namespace={} --values=-", self.operator.0);
        helm(&line).feed(&values.to_string());
    }
}

/// Objects are merged, and all else is replaced.
fn merged(mut base: Value, over: Value) -> Value {
    match over {
        Value::Object(fields) if base.is_object() => {
            for (key, value) in fields {
                base[&key] = merged(base[&key].take(), value);
            }
            base
        }
        other => other,
    }
}
