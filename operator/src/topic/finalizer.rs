//! The finalizer by which a `Topic` waits for the deletion of its topic.

use std::borrow::Cow;

use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use crate::control::{Cache, Error};
use crate::metrics;
use crate::resources::Topic;
use crate::tenancy::Claim;

pub(super) const FINALIZER: &str = "daybook.dev/delete-topic";

pub(super) fn has_finalizer(resource: &Topic) -> bool {
    resource.finalizers().iter().any(|finalizer| finalizer == FINALIZER)
}

/// Leaves in `resource` the version that it wrote.
pub(super) async fn set_finalizer(
    resources: &Cache<Topic>,
    resource: &mut Cow<'_, Topic>,
    wanted: bool,
) -> Result<(), Error> {
    if has_finalizer(resource) == wanted {
        return Ok(());
    }
    let others = resource.finalizers().iter().map(String::as_str).filter(|&finalizer| finalizer != FINALIZER);
    let finalizers: Vec<_> = others.chain(wanted.then_some(FINALIZER)).collect();
    // The list is replaced whole, so the version guards those of others.
    let patch = json!({"metadata": {"resourceVersion": resource.resource_version(), "finalizers": finalizers}});
    let api = resources.api(resource.own_namespace());
    metrics::count_write::<Topic>("finalizer");
    match api.patch(&resource.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await {
        Ok(patched) => *resource = Cow::Owned(patched),
        Err(kube::Error::Api(status)) if status.is_not_found() && !wanted => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}
