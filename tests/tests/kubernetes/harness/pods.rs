//! Pods: their state now, and their history while a scenario runs.

use std::collections::{BTreeMap, BTreeSet};

use daybook_tests::Process;
use serde_json::{Deserializer, Value, json};

use super::command::{Run, condition, items, kubectl, name_of, text};
use super::namespace::Namespace;
use super::wait::{await_eq, eventually};

/// The pods of brokers, bookies and the operator's etcd, and not those of Jobs.
pub(crate) const SERVERS: &str = "pods --selector=daybook.dev/component,statefulset.kubernetes.io/pod-name";

pub(crate) fn is_up(pod: &Value) -> bool {
    condition(pod, "Ready")["status"] == "True" && pod["metadata"]["deletionTimestamp"].is_null()
}

pub(crate) fn uid_of(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

pub(crate) fn restarts_of(pod: &Value) -> u64 {
    items(&pod["status"]["containerStatuses"]).iter().filter_map(|status| status["restartCount"].as_u64()).sum()
}

/// The nodes that take pods, by name. The first is never stopped.
pub(crate) fn nodes() -> Vec<Value> {
    let all = kubectl("get nodes --selector=!node-role.kubernetes.io/control-plane --output=json").json();
    items(&all["items"]).to_vec()
}

/// A pod of the suite's own, on the first node.
pub(crate) fn plain_pod(name: &str, image: &str, command: &[&str]) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}},
        "spec": {
            "nodeName": name_of(&nodes()[0]),
            "terminationGracePeriodSeconds": 1,
            "securityContext": {"runAsNonRoot": true, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
            "volumes": [{"name": "scratch", "emptyDir": {}}],
            "containers": [{
                "name": name, "image": image, "imagePullPolicy": "IfNotPresent", "command": command,
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
                "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
            }],
        },
    })
}

/// Waits until there are just so many of these pods, all up, and returns them.
#[track_caller]
pub(crate) fn await_up(namespace: Namespace, pods: &str, count: usize) -> Vec<Value> {
    eventually(&format!("{count} {pods} in {}", namespace.0), || {
        let found = namespace.list(pods);
        if found.len() == count && found.iter().all(is_up) {
            return Ok(found);
        }
        Err(format!("up: {:?}", found.iter().map(|pod| (name_of(pod), is_up(pod))).collect::<Vec<_>>()))
    })
}

/// Deletes these pods at once, and waits until their successors are up.
#[track_caller]
pub(crate) fn replace(namespace: Namespace, names: &[&str]) {
    let get = |name| namespace.kubectl(&format!("get pod/{name} --output=json")).attempt("");
    let old: Vec<_> = names.iter().map(|name| namespace.get(&format!("pod/{name}"))).collect();
    namespace.kubectl(&format!("delete pods {} --wait=false", names.join(" "))).run();
    for (name, old) in names.iter().zip(&old) {
        eventually(&format!("a new {name}"), || {
            let pod: Value = serde_json::from_str(&get(name)?).unwrap();
            if uid_of(&pod) != uid_of(old) && is_up(&pod) { Ok(()) } else { Err(pod["status"].to_string()) }
        });
    }
}

/// A watch on the servers' pods, which misses no step as polling would.
pub(crate) struct Watch {
    namespace: Namespace,
    pods: String,
    process: Process,
}

#[derive(Default)]
pub(crate) struct History {
    /// The names of the pods that were deleted, in order, and once for each time.
    pub(crate) deleted: Vec<String>,
    /// The most pods that were ending, missing or not yet ready at one moment. A probe that times out on a busy
    /// machine is not the operator's doing, and does not count.
    pub(crate) most_down: usize,
    /// The uid of each pod that has come up, and is not ending.
    up: BTreeMap<String, String>,
}

impl Watch {
    /// Every pod must be up.
    #[track_caller]
    pub(crate) fn start(namespace: Namespace) -> Self {
        Self::on(namespace, SERVERS.into())
    }

    /// On those of one component only.
    #[track_caller]
    pub(crate) fn of(namespace: Namespace, component: &str) -> Self {
        Self::on(namespace, format!("{SERVERS},daybook.dev/component={component}"))
    }

    #[track_caller]
    fn on(namespace: Namespace, pods: String) -> Self {
        let mut command = namespace.kubectl(&format!("get {pods} --watch --output-watch-events --output=json"));
        let watch = Self { namespace, pods, process: Process::spawn(&mut command) };
        watch.catch_up();
        watch
    }

    /// The history up to a moment at which every pod is up.
    #[track_caller]
    pub(crate) fn catch_up(&self) -> History {
        await_eq("every pod to be up, and the watch to have seen it", Vec::<String>::new(), || {
            let (pods, seen) = (self.namespace.list(&self.pods), self.so_far().up);
            let behind = |pod: &&Value| !is_up(pod) || seen.get(name_of(pod)).is_none_or(|uid| uid != uid_of(pod));
            pods.iter().filter(behind).map(|pod| name_of(pod).to_owned()).collect::<Vec<_>>()
        });
        self.so_far()
    }

    pub(crate) fn so_far(&self) -> History {
        let mut history = History::default();
        let (mut names, mut ended) = (BTreeSet::new(), BTreeSet::new());
        // The last event may be only half written.
        for event in Deserializer::from_str(&self.process.stdout()).into_iter::<Value>().map_while(Result::ok) {
            let pod = &event["object"];
            let (name, uid) = (name_of(pod).to_owned(), uid_of(pod).to_owned());
            let ending = event["type"] == "DELETED" || !pod["metadata"]["deletionTimestamp"].is_null();
            if ending && ended.insert(uid.clone()) {
                history.deleted.push(name.clone());
            }
            if ending {
                history.up.remove(&name);
            } else if is_up(pod) {
                history.up.insert(name.clone(), uid);
            }
            names.insert(name);
            history.most_down = history.most_down.max(names.len() - history.up.len());
        }
        history
    }
}
