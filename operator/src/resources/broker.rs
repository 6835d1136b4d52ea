//! `Broker`: a set of brokers on one pool of bookies.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema::{DNS_LABEL, each, fits_children, rule};
use super::{
    Authentication, Authorization, BROKER_HTTP_PORT, BROKER_HTTPS_PORT, BROKER_PEER_PORT, Config, ListenerTls,
    PodTemplate, Resources, Status,
};

type BrokerStatus = Status<BrokerFacts>;

/// The brokers that are wanted.
#[derive(Clone, Debug, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "daybook.dev", version = "v1alpha1", kind = "Broker", namespaced)]
#[kube(shortname = "dbroker", category = "daybook", status = "BrokerStatus")]
#[kube(doc = "The brokers of one Daybook cluster. They serve Kafka clients, and keep all their data in a Bookie.")]
#[kube(scale(
    spec_replicas_path = ".spec.replicas",
    status_replicas_path = ".status.replicas",
    label_selector_path = ".status.selector"
))]
#[kube(printcolumn(name = "Brokers", type_ = "string", json_path = ".status.brokers"))]
#[kube(printcolumn(name = "Bootstrap", type_ = "string", json_path = ".status.bootstrap"))]
#[kube(printcolumn(name = "Version", type_ = "string", json_path = ".status.version"))]
#[kube(validation = fits_children())]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule(
    "self.listeners.all(a, !a.?expose.?brokers.?firstNodePort.hasValue() || self.listeners.all(b, \
     [b.?expose.?bootstrap.?nodePort.orValue(0), a.name == b.name ? 0 : b.?expose.?brokers.?firstNodePort.orValue(0)]\
     .all(port, port < a.expose.brokers.firstNodePort || port >= a.expose.brokers.firstNodePort + self.replicas)))",
    "Each broker takes a node port, counting from firstNodePort, and these run into another of this Broker's. Move \
     them further apart.",
))]
#[schemars(transform = rule(
    "has(self.authorization) || self.listeners.all(a, a.?authentication.?type.orValue('None') == 'None')",
    "A listener has logins, so say what its users may do: set authorization.type to Acl, or to None for everything.",
))]
pub(crate) struct BrokerSpec {
    /// How many brokers there are. Changing it moves no data. Leave it out under an autoscaler.
    #[serde(default = "three")]
    #[schemars(range(min = 1, max = 1000))]
    pub(crate) replicas: i32,
    /// The Bookie that holds the data. It is in the same namespace, and serves one Broker. Fixed.
    #[schemars(transform = rule(
        "self == oldSelf",
        "bookieRef is fixed. To use another Bookie, delete this Broker and create it again: it holds no data.",
    ))]
    pub(crate) bookie_ref: BookieRef,
    /// Where clients connect.
    #[serde(default = "internal_listener")]
    #[schemars(length(min = 1, max = 8))]
    #[schemars(transform = rule(
        "self.all(a, self.exists_one(b, a.name == b.name))",
        "Give each listener a name of its own.",
    ))]
    #[schemars(transform = rule(
        "self.all(a, self.exists_one(b, a.port == b.port))",
        "Give each listener a port of its own.",
    ))]
    #[schemars(transform = rule(
        "self.all(a, !a.?expose.?bootstrap.?nodePort.hasValue() || \
         self.exists_one(b, b.?expose.?bootstrap.?nodePort.orValue(0) == a.expose.bootstrap.nodePort))",
        "Give each listener's bootstrap Service a nodePort of its own.",
    ))]
    #[schemars(transform = rule(
        "self.all(a, oldSelf.all(b, a.name != b.name || a.port == b.port))",
        "A listener's port is fixed, since its clients would be cut off until every broker had restarted. Add a \
         listener with the new port, move the clients, and then remove the old one.",
    ))]
    pub(crate) listeners: Vec<Listener>,
    /// What users may do. It must be given once a listener has logins. On one that has none, the user is `ANONYMOUS`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) authorization: Option<Authorization>,
    /// The other namespaces whose Topics and Users may use this Broker. Its own always may.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub(crate) allowed_namespaces: Vec<AllowedNamespace>,
    /// The image of the brokers. Without it they follow the operator's `--image`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub(crate) image: Option<String>,
    /// The CPU and memory of each broker. Its caches size themselves from the memory limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) resources: Option<Resources>,
    /// Part of a pod template, merged into that of the brokers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pod_template: Option<PodTemplate>,
    /// Settings of the brokers, other than those that the operator sets. Each is a string, a boolean or a number.
    #[serde(default, skip_serializing_if = "Config::is_empty")]
    pub(crate) config: Config,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub(crate) struct BookieRef {
    /// The name of the Bookie.
    #[schemars(length(min = 1, max = 253))]
    pub(crate) name: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(transform = rule(
    "self.?authentication.?type.orValue('None') != 'Certificate' || self.?tls.?enabled.orValue(false)",
    "A client can show a certificate only over TLS. Set tls.enabled to true.",
))]
pub(crate) struct Listener {
    /// The name of its port, which is also part of the names of its Services.
    #[schemars(length(max = 15))]
    #[schemars(transform = rule(
        "self.matches('^[a-z](-?[a-z0-9])*$')",
        "Start a listener's name with a lower-case letter, and go on with those, digits and single inner hyphens.",
    ))]
    #[schemars(transform = rule(
        "!(self in ['http', 'https', 'peer'])",
        "The names http, https and peer belong to a broker's own ports. Choose another.",
    ))]
    pub(crate) name: String,
    /// Its port, on the pods and on the Services. Fixed.
    #[schemars(transform = rule(
        "self >= 1024 && self <= 65535",
        "Choose a port from 1024 to 65535, since brokers do not run as root.",
    ))]
    #[schemars(transform = rule(
        &format!("!(self in [{BROKER_HTTP_PORT}, {BROKER_HTTPS_PORT}, {BROKER_PEER_PORT}])"),
        &format!("Brokers keep {BROKER_HTTP_PORT}, {BROKER_HTTPS_PORT} and {BROKER_PEER_PORT} for themselves. Choose another port."),
    ))]
    pub(crate) port: i32,
    /// Its encryption. Without it, there is none. Changing whether it has any cuts off the clients that it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tls: Option<ListenerTls>,
    /// How its clients log in. Without it, they do not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) authentication: Option<Authentication>,
    /// Gives the listener a bootstrap Service of its own and a Service for each broker, for clients outside Kubernetes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) expose: Option<Expose>,
    /// The addresses that clients use, where they are not those of the Services.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) advertise: Option<Advertise>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule(
    "self.type == 'LoadBalancer' || !(has(self.loadBalancerClass) || has(self.loadBalancerSourceRanges))",
    "Set type to LoadBalancer, or remove loadBalancerClass and loadBalancerSourceRanges.",
))]
#[schemars(transform = rule(
    "self.type != 'ClusterIP' || !(self.?bootstrap.?nodePort.hasValue() || self.?brokers.?firstNodePort.hasValue())",
    "A ClusterIP Service has no node port. Change type, or remove nodePort and firstNodePort.",
))]
pub(crate) struct Expose {
    /// The type of the Services. `ClusterIP` is for a gateway in front of them.
    pub(crate) r#type: ExposeType,
    /// Which implementation makes the load balancers.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 317))]
    pub(crate) load_balancer_class: Option<String>,
    /// The client addresses that the load balancers let in, such as `192.0.2.0/24`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 49)))]
    #[schemars(transform = each(rule(
        "self.matches('^[0-9a-fA-F.:]+/[0-9]{1,3}$')",
        "Write a range as ADDRESS/BITS, such as 192.0.2.0/24.",
    )))]
    pub(crate) load_balancer_source_ranges: Vec<String>,
    /// The Service that clients first connect to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) bootstrap: BootstrapService,
    /// The Service of each broker.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) brokers: BrokerServices,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub(crate) enum ExposeType {
    LoadBalancer,
    NodePort,
    ClusterIP,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BootstrapService {
    /// Its annotations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) annotations: BTreeMap<String, String>,
    /// Its node port. Without it, Kubernetes picks one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 65535))]
    pub(crate) node_port: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BrokerServices {
    /// Their annotations. In a value, `{id}` stands for the broker's id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) annotations: BTreeMap<String, String>,
    /// The node port of broker 0. Each further broker takes the next. Without it, Kubernetes picks them. A change cuts
    /// this listener's clients off from each broker until that broker has restarted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 65535))]
    pub(crate) first_node_port: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub(crate) struct Advertise {
    /// The `HOST:PORT` that clients first connect to, as the status shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 260))]
    #[schemars(transform = rule(
        "self.matches('^([-_.a-zA-Z0-9]+|\\\\[[0-9a-fA-F:.]+\\\\]):[0-9]{1,5}$')",
        "Write the address as HOST:PORT.",
    ))]
    pub(crate) bootstrap: Option<String>,
    /// The `HOST:PORT` that each broker tells clients to use, in which `{id}` stands for its id.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 260))]
    #[schemars(transform = rule(
        "self.matches('^(([-_.a-zA-Z0-9]|[{]id[}])+|\\\\[[0-9a-fA-F:.]+\\\\]):([0-9]|[{]id[}]){1,5}$') && self.contains('{id}')",
        "Write the address as HOST:PORT, with {id} in it so that each broker has its own: kafka-{id}.example.com:9094.",
    ))]
    pub(crate) brokers: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AllowedNamespace {
    /// The name of the namespace.
    #[schemars(length(max = 63))]
    #[schemars(transform = rule(
        &format!("self.matches('{DNS_LABEL}')"),
        "Give the exact name of one namespace. There are no patterns.",
    ))]
    pub(crate) name: String,
    /// The names of its topics and users, and those in its ACLs, must start with one of these. The empty prefix allows
    /// any name.
    #[schemars(length(min = 1, max = 64), inner(length(max = 249), pattern("^[-_.a-zA-Z0-9]*$")))]
    pub(crate) prefixes: Vec<String>,
    /// Its users may also be given `Read`, `Describe` and `DescribeConfigs` on topics that start with one of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 249), pattern("^[-_.a-zA-Z0-9]*$")))]
    pub(crate) read_prefixes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BrokerFacts {
    /// The brokers that are ready and those that are wanted, as in `2/3`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) brokers: Option<String>,
    /// How many pods there are.
    #[serde(default)]
    pub(crate) replicas: i32,
    /// How many of them are ready.
    #[serde(default)]
    pub(crate) ready_replicas: i32,
    /// The label selector of the pods, for an autoscaler.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) selector: Option<String>,
    /// Where clients of the first listener connect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) bootstrap: Option<String>,
    /// The listeners whose addresses are known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) listeners: Vec<ListenerAddress>,
    /// The release of Daybook that the brokers run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub(crate) struct ListenerAddress {
    /// The name of the listener.
    pub(crate) name: String,
    /// What its clients give as `bootstrap.servers`.
    pub(crate) bootstrap: String,
}

/// Keeps a default out of the schema. One inside a list would make the stored list differ from the applied one for ever.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn three() -> i32 {
    3
}

fn internal_listener() -> Vec<Listener> {
    vec![Listener {
        name: "internal".into(),
        port: 9092,
        tls: None,
        authentication: None,
        expose: None,
        advertise: None,
    }]
}
