//! `Bookie`: a pool of bookies, with its etcd.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema::{DNS_LABEL, each, fits_children, rule, secret_name, volume_size};
use super::{Config, DeletionPolicy, EtcdBackup, PodTemplate, Resources, RestoreFacts, Status};

type BookieStatus = Status<BookieFacts>;

/// The pool that is wanted.
#[derive(Clone, Debug, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "daybook.dev", version = "v1alpha1", kind = "Bookie", plural = "bookies", namespaced)]
#[kube(shortname = "dbookie", category = "daybook", status = "BookieStatus")]
#[kube(
    doc = "A pool of bookies, which store the records of one Daybook cluster, and the etcd that holds its metadata."
)]
#[kube(printcolumn(name = "Bookies", type_ = "string", json_path = ".status.bookies"))]
#[kube(printcolumn(name = "Writable", type_ = "integer", json_path = ".status.writable"))]
#[kube(printcolumn(name = "Fullest", type_ = "string", json_path = ".status.fullest"))]
#[kube(printcolumn(name = "Under-replicated", type_ = "integer", json_path = ".status.underReplicated"))]
#[kube(validation = fits_children())]
#[kube(validation = (
    "!has(self.spec.zones) || self.spec.zones.all(zone, size(self.metadata.name) + size(zone) <= 44)",
    "The name and a zone are too long for the names of pods. Choose a name that has at most 44 characters together with each zone."
))]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule(
    "has(self.zones) == has(oldSelf.zones)",
    "Whether a pool has zones is fixed. Undo this change, or create another Bookie.",
))]
#[schemars(transform = rule(
    "has(self.journal) == has(oldSelf.journal)",
    "Whether a pool has journal volumes is fixed. Undo this change, or create another Bookie.",
))]
pub(crate) struct BookieSpec {
    /// How many bookies there are, in all zones together. Lowering it drains the last ones, and then deletes their
    /// volumes. Raising it again calls that off.
    #[serde(default = "three")]
    #[schemars(range(min = 1, max = 1000))]
    pub(crate) replicas: i32,
    /// Values of the nodes' `topology.kubernetes.io/zone` label. Bookies are dealt to the zones in this order, and the
    /// copies of a record are spread over them. One that is taken away is drained. Having zones is fixed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 16), inner(length(max = 43)))]
    #[schemars(transform = each(rule(
        &format!("self.matches('{DNS_LABEL}')"),
        "A zone is part of the names of pods. Use lower-case letters, digits and inner hyphens.",
    )))]
    #[schemars(transform = rule("self.all(a, self.exists_one(b, a == b))", "Name each zone once."))]
    pub(crate) zones: Vec<String>,
    /// The volumes on which each bookie keeps its ledgers.
    pub(crate) storage: Storage,
    /// A further volume for each bookie's journal, at the price of writing every record twice. Having one is fixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) journal: Option<Volume>,
    /// Where the cluster's metadata is kept: in an etcd that the operator runs, unless `endpoints` names another.
    #[serde(default)]
    pub(crate) etcd: Etcd,
    /// What becomes of the volumes when this resource is deleted. With `Retain` they stay, and a Bookie of the same
    /// name adopts them. With `Delete` they go, and every record with them. The keys in an etcd of your own are never
    /// deleted: remove those before you use their prefix again.
    #[serde(default)]
    pub(crate) deletion_policy: DeletionPolicy,
    /// The image of the bookies. Without it they follow the operator's `--image`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub(crate) image: Option<String>,
    /// The CPU and memory of each bookie. Its caches size themselves from the memory limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) resources: Option<Resources>,
    /// Part of a pod template, merged into that of the bookies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pod_template: Option<PodTemplate>,
    /// Settings of the bookies, other than those that the operator sets. Each is a string, a boolean or a number.
    #[serde(default, skip_serializing_if = "Config::is_empty")]
    pub(crate) config: Config,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Storage {
    #[serde(flatten)]
    pub(crate) volume: Volume,
    /// How many such volumes each bookie has. Fixed.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = 16))]
    #[schemars(transform = rule(
        "self == oldSelf",
        "The number of volumes is fixed. For more room, raise size or add bookies.",
    ))]
    pub(crate) volumes: i32,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Volume {
    /// The least size of a volume, such as `10Gi`. A larger one is left as it is.
    #[schemars(schema_with = "volume_size")]
    pub(crate) size: Quantity,
    /// The StorageClass of new claims. Without it they get the cluster's default.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    #[schemars(transform = rule(
        "self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')",
        "Give the name of a StorageClass, as kubectl get storageclass shows it.",
    ))]
    pub(crate) storage_class_name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule(
    "!has(self.endpoints) || !(has(self.replicas) || has(self.storage) || has(self.resources) || has(self.podTemplate))",
    "With endpoints, the operator runs no etcd. Remove either endpoints, or replicas, storage, resources and podTemplate.",
))]
#[schemars(transform = rule(
    "has(self.endpoints) || !has(self.prefix)",
    "A prefix is for an etcd of your own. Give endpoints too, or remove prefix.",
))]
#[schemars(transform = rule(
    "has(self.endpoints) == has(oldSelf.endpoints)",
    "Whether the operator runs etcd is fixed, since the metadata would be left behind. Undo this change.",
))]
#[schemars(transform = rule(
    "self.?replicas.orValue(3) >= oldSelf.?replicas.orValue(3)",
    "The number of etcd members cannot be lowered. Undo this change, or create another Bookie.",
))]
#[schemars(transform = rule(
    "has(self.prefix) == has(oldSelf.prefix) && (!has(self.prefix) || self.prefix == oldSelf.prefix)",
    "The prefix is fixed, since the metadata lies under it. Undo this change.",
))]
#[schemars(transform = rule(
    "has(self.endpoints) ? self.endpoints.all(url, url.startsWith('https:') == has(self.tls)) : !has(self.tls)",
    "Give tls together with endpoints that are all https://, or else neither.",
))]
pub(crate) struct Etcd {
    /// How many members the operator runs: 1 or 3. The default is 3. It only grows.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rule(
        "self == 1 || self == 3",
        "Give etcd 3 members, or 1 for a trial. An even number survives no more failures than the odd one below it.",
    ))]
    pub(crate) replicas: Option<i32>,
    /// The volume of each member. The default is `8Gi`, of the cluster's default class. A quarter of it, up to `8Gi`, is
    /// the quota of etcd's database.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) storage: Option<Volume>,
    /// The CPU and memory of each member.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) resources: Option<Resources>,
    /// Part of a pod template, merged into that of the members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pod_template: Option<PodTemplate>,
    /// The client URLs of an etcd of your own, as `https://HOST:PORT` or `http://HOST:PORT`. The list may change, but
    /// having one is fixed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 16), inner(length(max = 300)))]
    #[schemars(transform = each(rule(
        "self.matches('^https?://[-_.:a-zA-Z0-9\\\\[\\\\]]+:[0-9]{1,5}/?$')",
        "Write an endpoint as https://HOST:PORT or http://HOST:PORT.",
    )))]
    pub(crate) endpoints: Vec<String>,
    /// How to reach `https://` endpoints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tls: Option<EtcdTls>,
    /// Where the cluster's keys lie in an etcd of your own. The default is `/daybook.dev/NAMESPACE/NAME`. Fixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 200))]
    #[schemars(transform = rule(
        "self.matches('^(/[-_.a-zA-Z0-9]+)+$')",
        "Write the prefix as a path such as /main, of letters, digits, dots, hyphens and underscores.",
    ))]
    pub(crate) prefix: Option<String>,
    /// Scheduled backups of the metadata. Without one, the records cannot outlive etcd's volumes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) backup: Option<EtcdBackup>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct EtcdTls {
    /// A Secret with that etcd's CA in `ca.crt`, and a client's certificate in `tls.crt` and `tls.key`. New ones in it
    /// need no restart.
    #[schemars(schema_with = "secret_name")]
    pub(crate) secret_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BookieFacts {
    /// The bookies that are ready and those that are wanted, as in `5/6`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) bookies: Option<String>,
    /// How many bookies are ready.
    #[serde(default)]
    pub(crate) ready_replicas: i32,
    /// How many bookies take writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) writable: Option<i32>,
    /// How full the fullest volume is, as in `42%`. It may be off by one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fullest: Option<String>,
    /// How many closed ledgers have fewer copies than their topics ask for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) under_replicated: Option<i64>,
    /// The CA that signs the certificates of servers and listeners.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cluster_ca: Option<CaFacts>,
    /// The CA that signs the certificates of Users.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) clients_ca: Option<CaFacts>,
    /// When the metadata was last backed up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_backup: Option<Time>,
    /// What has become of the last `daybook.dev/restore`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) restore: Option<RestoreFacts>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CaFacts {
    /// When it expires. A change begins by itself long before that.
    pub(crate) expires: Time,
    /// During a change: `Announcing` while the old CA still signs, and `Reissuing` while it is still trusted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) step: Option<CaStep>,
    /// When that step ends. It is known once the step has reached every server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) step_ends: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub(crate) enum CaStep {
    Announcing,
    Reissuing,
}

fn one() -> i32 {
    1
}

fn three() -> i32 {
    3
}

impl Bookie {
    /// Where the cluster's keys lie. Pools that share an etcd stay apart without being told to.
    pub(crate) fn metadata_prefix(&self) -> String {
        match &self.spec.etcd.prefix {
            Some(prefix) => prefix.clone(),
            None if self.spec.etcd.endpoints.is_empty() => "/daybook".into(),
            None => format!("/daybook.dev/{}/{}", self.namespace().unwrap_or_default(), self.name_any()),
        }
    }
}

impl BookieSpec {
    /// Each zone with its number of bookies, or the whole pool if it has no zones.
    pub(crate) fn shares(&self) -> Vec<(Option<&str>, i32)> {
        if self.zones.is_empty() {
            return vec![(None, self.replicas)];
        }
        let count = self.zones.len() as i32;
        self.zones.iter().zip(0..).map(|(zone, at)| (Some(&**zone), (self.replicas + count - 1 - at) / count)).collect()
    }
}

impl Etcd {
    /// How many members the operator runs: none, if endpoints are given.
    pub(crate) fn members(&self) -> i32 {
        if self.endpoints.is_empty() { self.replicas.unwrap_or(3) } else { 0 }
    }

    pub(crate) fn volume(&self) -> Volume {
        self.storage.clone().unwrap_or(Volume { size: Quantity("8Gi".into()), storage_class_name: None })
    }
}
