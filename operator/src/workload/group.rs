//! The children of one resource that serve one purpose, and the names and labels by which they are known.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::{Resource, ResourceExt};

use super::Observed;
use crate::control::{Cache, Object};
use crate::resources::{COMPONENT_LABEL, NAME_LABEL, RESTART_ANNOTATION, ZONE_LABEL};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Component {
    Etcd,
    Bookie,
    Broker,
    /// The Jobs that back up and restore metadata.
    Backup,
}

#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub(crate) component: Component,
    pub(crate) namespace: String,
    pub(super) owner: OwnerReference,
    /// The resource's request for a restart.
    pub(super) restart: Option<String>,
    zone: Option<String>,
}

impl Component {
    /// The value of the label, and the name of the container.
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::Bookie => "bookie",
            Self::Broker => "broker",
            Self::Backup => "backup",
        }
    }
}

impl Group {
    pub(crate) fn of(resource: &impl Resource<DynamicType = ()>, component: Component) -> Self {
        Self {
            component,
            namespace: resource.namespace().expect("the resource is namespaced"),
            owner: resource.controller_owner_ref(&()).expect("a stored resource has a name and a UID"),
            restart: resource.annotations().get(RESTART_ANNOTATION).cloned(),
            zone: None,
        }
    }

    /// Taking the annotation off a resource, as a tool that reverts drift does, asks for no further restart.
    pub(crate) fn keeping_restart(self, observed: &Observed) -> Self {
        let templates = observed.sets.iter().filter_map(|set| set.spec.as_ref()?.template.metadata.as_ref());
        let mut pods = templates.chain(observed.pods.values().map(|pod| &pod.metadata));
        let last = pods.find_map(|pod| pod.annotations.as_ref()?.get(RESTART_ANNOTATION).cloned());
        Self { restart: self.restart.or(last), ..self }
    }

    pub(crate) fn in_zone(&self, zone: Option<&str>) -> Self {
        Self { zone: zone.map(str::to_owned), ..self.clone() }
    }

    pub(crate) fn resource_name(&self) -> &str {
        &self.owner.name
    }

    /// In every zone.
    pub(crate) fn children<K: Object>(&self, cache: &Cache<K>) -> Vec<Arc<K>> {
        cache.children(&self.namespace, self.component.name(), self.resource_name())
    }

    pub(crate) fn child<K: Object>(&self, cache: &Cache<K>, name: &str) -> Option<Arc<K>> {
        cache.child(&self.namespace, self.component.name(), self.resource_name(), name)
    }

    /// Of the headless Service, which all zones share.
    pub(crate) fn name(&self) -> String {
        format!("{}-{}", self.resource_name(), self.component.name())
    }

    pub(crate) fn set_name(&self) -> String {
        self.zone.as_ref().map_or_else(|| self.name(), |zone| format!("{}-{zone}", self.name()))
    }

    pub(crate) fn pod_name(&self, ordinal: i32) -> String {
        format!("{}-{ordinal}", self.set_name())
    }

    /// The cluster's domain is left to the resolver's search path, so that it need not be known.
    pub(crate) fn service_host(&self, service: &str) -> String {
        format!("{service}.{}.svc", self.namespace)
    }

    pub(crate) fn pod_host(&self, pod: &str) -> String {
        format!("{pod}.{}", self.service_host(&self.name()))
    }

    pub(crate) fn selector(&self) -> BTreeMap<String, String> {
        let zone = self.zone.as_deref().map(|zone| (ZONE_LABEL, zone));
        let labels = [(COMPONENT_LABEL, self.component.name()), (NAME_LABEL, self.resource_name())];
        labels.into_iter().chain(zone).map(|(label, value)| (label.into(), value.into())).collect()
    }

    pub(crate) fn selector_text(&self) -> String {
        self.selector().iter().map(|(label, value)| format!("{label}={value}")).collect::<Vec<_>>().join(",")
    }

    /// Not `app.kubernetes.io/instance`: Argo CD would take a claim that has it for its own, and prune it.
    pub(crate) fn labels(&self) -> BTreeMap<String, String> {
        let mut labels = self.selector();
        labels.insert("app.kubernetes.io/name".into(), "daybook".into());
        labels.insert("app.kubernetes.io/component".into(), self.component.name().into());
        labels.insert("app.kubernetes.io/managed-by".into(), "daybook-operator".into());
        labels
    }

    /// For a child that goes when its resource does.
    pub(crate) fn metadata(&self, name: String) -> ObjectMeta {
        ObjectMeta {
            name: Some(name),
            namespace: Some(self.namespace.clone()),
            labels: Some(self.labels()),
            owner_references: Some(vec![self.owner.clone()]),
            ..ObjectMeta::default()
        }
    }

    /// For a child that outlives its resource, as the claims do.
    pub(crate) fn ownerless_metadata(&self, name: String) -> ObjectMeta {
        ObjectMeta { owner_references: None, ..self.metadata(name) }
    }
}
