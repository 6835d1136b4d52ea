//! The finalizers by which a resource waits for the deletion that it asks for.

use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::{Cache, Object};
use crate::metrics;

pub(crate) fn has_finalizer(resource: &impl ResourceExt, finalizer: &str) -> bool {
    resource.finalizers().iter().any(|it| it == finalizer)
}

impl<K: Object> Cache<K> {
    /// Gives the version that it wrote, or `None` if the resource is so already.
    pub(crate) async fn set_finalizer(
        &self,
        resource: &K,
        finalizer: &str,
        is_wanted: bool,
    ) -> kube::Result<Option<K>> {
        if has_finalizer(resource, finalizer) == is_wanted {
            return Ok(None);
        }
        let others = resource.finalizers().iter().map(String::as_str).filter(|&it| it != finalizer);
        let finalizers: Vec<_> = others.chain(is_wanted.then_some(finalizer)).collect();
        // The list is replaced whole, so the version guards those of others.
        let patch = json!({"metadata": {"resourceVersion": resource.resource_version(), "finalizers": finalizers}});
        metrics::count_write::<K>("finalizer");
        self.api_of(resource).patch(&resource.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await.map(Some)
    }
}
