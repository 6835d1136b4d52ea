//! Writing children, and knowing when there is no need to.
//!
//! A child carries a digest of what was last applied, which shows a change of ours, such as a field that we dropped.
//! Comparing its fields with ours shows a change by someone else. Both hold across a restart of the operator.

use std::sync::Arc;

use kube::ResourceExt;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use serde_json::{Value, json};

use super::cache::{Object, parent};
use super::{Cache, Error, OPERATOR};
use crate::metrics;

const DIGEST_ANNOTATION: &str = "daybook.dev/applied";

impl<K: Object> Cache<K> {
    /// Makes the child as desired, taking back any of its fields that someone changed, and gives it as it then is.
    pub(crate) async fn apply(&self, desired: &K) -> Result<Arc<K>, Error> {
        let (namespace, name) = (desired.namespace().expect("a child has a namespace"), desired.name_any());
        let api = self.api(&namespace);
        // The cache cannot show an object of this name that lacks our label.
        let live = match self.get(&namespace, &name) {
            Some(live) => Some(live),
            None => api.get_opt(&name).await?.map(Arc::new),
        };
        let wanted = stamped(desired);
        if let Some(live) = live {
            if !is_ours(&*live, desired) {
                return Err(Error::Taken { kind: K::kind(&()).into(), name });
            }
            // The server respells some values (`0.5` as `500m`), and admission may overrule others. Applying again
            // would only get the same answer.
            let found = content(&*live);
            let applied = live.uid().and_then(|uid| self.applied.lock().unwrap().get(&uid).cloned());
            if covers(&found, &wanted) || applied == Some(digest(&json!([wanted, found]))) {
                return Ok(live);
            }
        }
        metrics::count_write::<K>("apply");
        let live = api.patch(&name, &PatchParams::apply(OPERATOR).force(), &Patch::Apply(&wanted)).await?;
        tracing::info!(kind = %K::kind(&()), namespace, name, "applied");
        let applied = digest(&json!([wanted, content(&live)]));
        self.applied.lock().unwrap().insert(live.uid().unwrap_or_default(), applied);
        Ok(Arc::new(live))
    }

    /// Creates the child, or replaces the very version that was `seen`. This is for content that cannot be made again,
    /// such as a key, which an old view must never overwrite.
    pub(crate) async fn put(&self, desired: &K, seen: Option<&K>) -> Result<(), Error> {
        let (namespace, name) = (desired.namespace().expect("a child has a namespace"), desired.name_any());
        let api = self.api(&namespace);
        let params = PostParams { field_manager: Some(OPERATOR.into()), ..PostParams::default() };
        if let Some(seen) = seen {
            // What others have added stays, such as the annotations of a tool that copies Secrets.
            let mut next = desired.clone();
            *next.meta_mut() = seen.meta().clone();
            next.meta_mut().owner_references = desired.meta().owner_references.clone();
            next.labels_mut().extend(desired.labels().clone());
            next.annotations_mut().extend(desired.annotations().clone());
            metrics::count_write::<K>("update");
            api.replace(&name, &params, &next).await?;
        } else {
            // The cache cannot show an object of this name that lacks our label.
            if api.get_opt(&name).await?.is_some_and(|live| parent(&live) != parent(desired)) {
                return Err(Error::Taken { kind: K::kind(&()).into(), name });
            }
            metrics::count_write::<K>("create");
            api.create(&params, desired).await?;
        }
        tracing::info!(kind = %K::kind(&()), namespace, name, "written");
        Ok(())
    }

    /// A merge patch, which has no precondition unless it names a `resourceVersion`.
    pub(crate) async fn merge(&self, seen: &K, patch: Value) -> kube::Result<()> {
        metrics::count_write::<K>("patch");
        self.api_of(seen).patch(&seen.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await.map(drop)
    }

    /// Unlike [`Self::delete`], it leaves the preconditions and every refusal to the caller.
    pub(crate) async fn delete_with(&self, seen: &K, params: &DeleteParams) -> kube::Result<()> {
        metrics::count_write::<K>("delete");
        self.api_of(seen).delete(&seen.name_any(), params).await.map(drop)
    }

    /// Deletes this very object, and never a later one of the same name.
    pub(crate) async fn delete(&self, seen: &K) -> Result<(), Error> {
        if seen.meta().deletion_timestamp.is_some() {
            return Ok(());
        }
        let (namespace, name) = (seen.namespace().expect("a child has a namespace"), seen.name_any());
        let only_it = Preconditions { uid: seen.uid(), resource_version: None };
        match self.delete_with(seen, &DeleteParams::background().preconditions(only_it)).await {
            Ok(()) => tracing::info!(kind = %K::kind(&()), namespace, name, "deleted"),
            Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

/// By name and never by UID, so that a resource that is created again adopts what the last one left. Either the labels
/// or the owner will do, since someone may have removed the other.
fn is_ours<K: Object>(live: &K, desired: &K) -> bool {
    let controller = |child: &K| {
        let owner = child.owner_references().iter().find(|owner| owner.controller == Some(true))?;
        Some((owner.kind.clone(), owner.name.clone()))
    };
    match controller(live) {
        Some(owner) => Some(owner) == controller(desired),
        None => parent(live) == parent(desired),
    }
}

fn stamped(desired: &impl Object) -> Value {
    let mut wanted = content(desired);
    wanted["metadata"]["annotations"][DIGEST_ANNOTATION] = digest(&wanted).into();
    wanted
}

/// An object without the parts that change by themselves.
fn content(object: &impl Object) -> Value {
    let mut object = object.clone();
    object.meta_mut().resource_version = None;
    object.meta_mut().managed_fields = None;
    let mut content = json!(object);
    content.as_object_mut().expect("an object is a map").remove("status");
    content
}

/// FNV-1a, which unlike the standard library's hash is the same in every release.
fn digest(value: &Value) -> String {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", value.to_string().bytes().fold(0xcbf2_9ce4_8422_2325, step))
}

/// Whether `live` has all that is `wanted`. It may have more: defaults, and the fields of other managers.
fn covers(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) => wanted.iter().all(|(key, wanted)| match live.get(key) {
            // One more key in a selector changes its meaning.
            Some(live) if key == "selector" || key == "nodeSelector" => live == wanted,
            Some(live) => covers(live, wanted),
            None => is_omitted(wanted),
        }),
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(live, wanted)| covers(live, wanted))
        }
        _ => live == wanted,
    }
}

/// Whether the server stores this value by leaving it out. Not so `false` or `0`, whose absence can mean the opposite.
fn is_omitted(value: &Value) -> bool {
    value.is_null() || *value == json!("") || *value == json!([]) || *value == json!({})
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Service;

    use super::*;

    fn service(metadata: Value, spec: Value) -> Service {
        serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
    }

    #[test]
    fn defaults_and_the_fields_of_others_are_no_drift_but_a_changed_field_is() {
        let wanted = json!({"selector": {"a": "1"}, "ports": [{"port": 1}], "externalIPs": [], "flag": false});
        let mut live = json!({"selector": {"a": "1"}, "ports": [{"port": 1, "protocol": "TCP"}], "flag": false});
        live["clusterIP"] = json!("10.0.0.1");
        assert!(covers(&live, &wanted));
        for (field, drifted) in [
            ("selector", json!({"a": "1", "b": "2"})),
            ("ports", json!([{"port": 2}])),
            ("ports", json!([])),
            ("flag", Value::Null),
        ] {
            let mut live = live.clone();
            live[field] = drifted;
            assert!(!covers(&live, &wanted), "{live}");
        }
    }

    #[test]
    fn a_field_that_is_no_longer_wanted_is_a_change() {
        let live = stamped(&service(json!({}), json!({"type": "LoadBalancer", "loadBalancerClass": "a"})));
        assert!(covers(&live, &live));
        assert!(!covers(&live, &stamped(&service(json!({}), json!({"type": "LoadBalancer"})))));
    }

    #[test]
    fn a_child_is_adopted_by_name_and_never_taken_from_another() {
        let labels = |name| json!({"daybook.dev/component": "broker", "daybook.dev/name": name});
        let owners =
            |name, uid| json!([{"apiVersion": "", "kind": "Broker", "name": name, "uid": uid, "controller": true}]);
        let child =
            |labels, owners| service(json!({"namespace": "n", "labels": labels, "ownerReferences": owners}), json!({}));
        let desired = child(labels("a"), owners("a", "new"));
        assert!(is_ours(&child(labels("a"), owners("a", "old")), &desired));
        assert!(is_ours(&child(labels("a"), json!([])), &desired));
        assert!(is_ours(&child(json!({}), owners("a", "new")), &desired));
        assert!(!is_ours(&child(labels("a-b"), owners("a-b", "other")), &desired));
        assert!(!is_ours(&child(json!({}), json!([])), &desired));
    }
}
