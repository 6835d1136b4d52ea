//! The ConfigMap with a file for each broker: its id, its listeners with their security, and its addresses.
//!
//! A pod's revision does not cover its file. So the write that changes a file also notes the pod that read the old one.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;

use super::addresses::{self, Pending};
use super::certificates;
use super::plan::Observed;
use crate::resources::{AuthenticationType, Broker, ConditionType, Listener};
use crate::workload::Group;

/// The UIDs of the pods whose files have changed since they were created, with commas between them.
const OUTDATED_ANNOTATION: &str = "daybook.dev/outdated-pods";
const ADVERTISED_KEY: &str = "advertised.listeners=";
const AUTHORIZER: &str = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer";

#[derive(Debug, Default, PartialEq)]
pub(super) struct Files {
    /// By the name of the file.
    texts: BTreeMap<String, String>,
    outdated: BTreeSet<String>,
}

pub(super) fn file_name(pod: &str) -> String {
    format!("{pod}.properties")
}

impl Files {
    pub(super) fn stored(observed: &Observed) -> Self {
        let Some(map) = &observed.config_map else { return Self::default() };
        let outdated = map.annotations().get(OUTDATED_ANNOTATION).into_iter().flat_map(|uids| uids.split(','));
        Self { texts: map.data.clone().unwrap_or_default(), outdated: outdated.map(str::to_owned).collect() }
    }

    /// What should follow these.
    pub(super) fn next(&self, broker: &Broker, group: &Group, observed: &Observed) -> Self {
        let mut next = Self::default();
        for id in 0..broker.spec.replicas {
            let Some(text) = self.text(broker, group, id, observed) else { break };
            next.texts.insert(file_name(&group.pod_name(id)), text);
        }
        for (name, pod) in &observed.brokers.pods {
            let (file, uid) = (file_name(name), pod.uid().unwrap_or_default());
            let Some(old) = self.texts.get(&file) else { continue };
            // A pod that is on its way out keeps its file, in case its container restarts.
            let new = next.texts.entry(file).or_insert_with(|| old.clone());
            if new != old || self.outdated.contains(&uid) {
                next.outdated.insert(uid);
            }
        }
        next
    }

    /// How many brokers, counting from 0, have a file.
    pub(super) fn count(&self, group: &Group) -> i32 {
        (0..).take_while(|id| self.texts.contains_key(&file_name(&group.pod_name(*id)))).count() as i32
    }

    pub(super) fn is_outdated(&self, pod: &impl ResourceExt) -> bool {
        pod.meta().uid.as_ref().is_some_and(|uid| self.outdated.contains(uid))
    }

    pub(super) fn has_outdated_pods(&self) -> bool {
        !self.outdated.is_empty()
    }

    /// Whether any broker is to read the file at this path.
    pub(super) fn names(&self, path: &str) -> bool {
        self.texts.values().any(|text| text.contains(path))
    }

    pub(super) fn config_map(&self, group: &Group) -> ConfigMap {
        let mut metadata = group.metadata(group.name());
        let uids = Vec::from_iter(self.outdated.iter().map(String::as_str)).join(",");
        metadata.annotations = (!uids.is_empty()).then(|| [(OUTDATED_ANNOTATION.into(), uids)].into());
        ConfigMap { metadata, data: Some(self.texts.clone()), ..ConfigMap::default() }
    }

    /// Whether any broker is to open this listener.
    pub(super) fn opens(&self, listener: &str) -> bool {
        self.texts.values().any(|text| advertised(text, listener).is_some())
    }

    /// A listener with no address yet is left out, since a load balancer may never come and must not keep the others
    /// shut. `None` for a new broker that has to wait for one all the same.
    fn text(&self, broker: &Broker, group: &Group, id: i32, observed: &Observed) -> Option<String> {
        let old = self.texts.get(&file_name(&group.pod_name(id)));
        let is_stalled = broker.status.as_ref().is_some_and(|status| status.is(ConditionType::Stalled));
        let mut open = Vec::new();
        for listener in &broker.spec.listeners {
            match (addresses::of_broker(group, listener, id, observed), old) {
                (Ok(address), _) => open.push((listener, address)),
                // An address that has gone missing may come back, so it is not worth a restart.
                (Err(_), Some(old)) => open.extend(advertised(old, &listener.name).map(|kept| (listener, kept.into()))),
                // It would take over partitions that this listener's clients could then not reach.
                (Err(_), None) if self.opens(&listener.name) => return None,
                // Unless it is refused, the Service is a moment away, and with it a node port.
                (Err(Pending(service)), None) if !observed.services.contains_key(&service) && !is_stalled => {
                    return None;
                }
                (Err(_), None) => {}
            }
        }
        if open.is_empty() {
            return old.cloned();
        }
        let each = |item: fn(&(&Listener, String)) -> String| open.iter().map(item).collect::<Vec<_>>().join(",");
        let mut lines = vec![
            format!("broker.id={id}"),
            format!("listeners={}", each(|(listener, _)| format!("{}://0.0.0.0:{}", listener.name, listener.port))),
            format!("{ADVERTISED_KEY}{}", each(|(listener, address)| format!("{}://{address}", listener.name))),
            format!("listener.security.protocol.map={}", each(|(it, _)| format!("{}:{}", it.name, it.protocol()))),
        ];
        lines.extend(open.iter().flat_map(|(listener, _)| security(listener)));
        // Not a flag, or a container that restarted in an old pod would open a new listener without it.
        lines.extend(broker.spec.enforces_acls().then(|| AUTHORIZER.into()));
        Some(lines.join("\n") + "\n")
    }
}

fn security(listener: &Listener) -> impl Iterator<Item = String> {
    let mut settings = Vec::new();
    if listener.is_encrypted() {
        let [cert, key] = certificates::identity_paths(listener);
        settings.extend([("ssl.keystore.location", cert), ("ssl.key.location", key)]);
    }
    match listener.login() {
        AuthenticationType::None => {}
        AuthenticationType::ScramSha512 => settings.push(("sasl.enabled.mechanisms", "SCRAM-SHA-512".into())),
        AuthenticationType::Certificate => settings.extend([
            ("ssl.client.auth", "required".into()),
            ("ssl.truststore.location", certificates::clients_ca_path(listener)),
        ]),
    }
    settings.into_iter().map(|(key, value)| format!("listener.name.{}.{key}={value}", listener.name))
}

fn advertised<'a>(text: &'a str, listener: &str) -> Option<&'a str> {
    let list = text.lines().find_map(|line| line.strip_prefix(ADVERTISED_KEY))?;
    list.split(',').find_map(|item| item.strip_prefix(listener)?.strip_prefix("://"))
}
