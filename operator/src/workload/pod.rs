//! The pod around a server: one container, at the `restricted` Pod Security level.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PodTemplateSpec, ResourceRequirements};
use serde_json::{Value, json};

use super::{Group, template};
use crate::resources::{PodTemplate, RESTART_ANNOTATION, Resources};

pub(crate) const DAYBOOK: &str = "/usr/local/bin/daybook";
const USER: u32 = 65532;
const HOST_KEY: &str = "kubernetes.io/hostname";
const ZONE_KEY: &str = "topology.kubernetes.io/zone";

pub(crate) struct Server<'a> {
    pub(crate) image: &'a str,
    pub(crate) pull_secrets: &'a [String],
    pub(crate) program: &'a str,
    /// They may use `$(POD_NAME)`, `$(POD_IP)`, `$(NODE_NAME)` and `$(NODE_IP)`.
    pub(crate) arguments: Vec<String>,
    pub(crate) variables: Vec<(&'a str, String)>,
    /// A new value of one restarts the pods.
    pub(crate) annotations: Vec<(&'a str, String)>,
    pub(crate) ports: &'a [(&'a str, u16)],
    pub(crate) probes: Probes,
    /// The name of each volume, and its path.
    pub(crate) mounts: Vec<(String, String)>,
    /// The volumes that are not claims.
    pub(crate) volumes: Vec<Value>,
    /// Where it may run. With none, anywhere.
    pub(crate) zones: &'a [String],
    pub(crate) resources: Option<&'a Resources>,
    pub(crate) overlay: Option<&'a PodTemplate>,
}

pub(crate) struct Probes {
    pub(crate) port: &'static str,
    pub(crate) live: Option<&'static str>,
    pub(crate) ready: &'static str,
}

impl Probes {
    pub(crate) const DAYBOOK: Self = Self { port: "http", live: Some("/livez"), ready: "/readyz" };
}

impl Server<'_> {
    /// The error says what is wrong with the overlay.
    pub(crate) fn template(&self, group: &Group) -> Result<PodTemplateSpec, String> {
        let secrets: Vec<_> = self.pull_secrets.iter().map(|name| json!({"name": name})).collect();
        let restart = group.restart.clone().map(|value| (RESTART_ANNOTATION, value));
        let annotations: BTreeMap<_, _> = self.annotations.iter().cloned().chain(restart).collect();
        let generated = json!({
            "metadata": {"labels": group.labels(), "annotations": (!annotations.is_empty()).then_some(annotations)},
            "spec": {
                "containers": [self.container(group)],
                "volumes": unless_empty(&self.volumes),
                "imagePullSecrets": unless_empty(&secrets),
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "securityContext": {
                    "runAsNonRoot": true,
                    "runAsUser": USER,
                    "runAsGroup": USER,
                    "fsGroup": USER,
                    // Otherwise every start would walk the whole volume.
                    "fsGroupChangePolicy": "OnRootMismatch",
                    "seccompProfile": {"type": "RuntimeDefault"},
                },
                "affinity": self.affinity(group),
            },
        });
        template::overlay(generated, &Value::Object(self.overlay.cloned().unwrap_or_default().0))
    }

    fn container(&self, group: &Group) -> Value {
        let ports: Vec<_> =
            self.ports.iter().map(|(name, port)| json!({"name": name, "containerPort": port})).collect();
        let mounts: Vec<_> = self.mounts.iter().map(|(name, path)| json!({"name": name, "mountPath": path})).collect();
        let variable = |name: &str, field: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": field}}});
        let mut variables = vec![
            variable("POD_NAME", "metadata.name"),
            variable("POD_IP", "status.podIP"),
            variable("NODE_NAME", "spec.nodeName"),
            variable("NODE_IP", "status.hostIP"),
        ];
        variables.extend(self.variables.iter().map(|(name, value)| json!({"name": name, "value": value})));
        let probe = |path: &str, period: u32| {
            let request = json!({"port": self.probes.port, "path": path});
            json!({"httpGet": request, "periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": 5})
        };
        json!({
            "name": group.component.name(),
            "image": self.image,
            "imagePullPolicy": "IfNotPresent",
            "command": [self.program],
            "args": self.arguments,
            "env": variables,
            "ports": ports,
            "volumeMounts": mounts,
            "resources": self.resources.map(ResourceRequirements::from),
            "livenessProbe": self.probes.live.map(|path| probe(path, 10)),
            "readinessProbe": probe(self.probes.ready, 2),
            // So that the status can say why a server exits.
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
        })
    }

    /// Pods only prefer to be apart. A hard rule would strand one whose volume lies in a zone that has come to have
    /// too many, and a soft spread constraint gives up on nodes that have no zone label.
    fn affinity(&self, group: &Group) -> Value {
        let apart = |key: &str| {
            let term = json!({"topologyKey": key, "labelSelector": {"matchLabels": group.selector()}});
            json!({"weight": 100, "podAffinityTerm": term})
        };
        let in_zones = unless_empty(self.zones).map(|zones| {
            let term = json!({"matchExpressions": [{"key": ZONE_KEY, "operator": "In", "values": zones}]});
            json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}})
        });
        json!({
            "nodeAffinity": in_zones,
            "podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [apart(HOST_KEY), apart(ZONE_KEY)]},
        })
    }
}

fn unless_empty<T>(items: &[T]) -> Option<&[T]> {
    (!items.is_empty()).then_some(items)
}
