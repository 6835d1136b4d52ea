//! The finalizer by which a `Topic` waits for the deletion of its topic.

use std::borrow::Cow;

use crate::control::{self, Cache, Error};
use crate::resources::Topic;

pub(super) const FINALIZER: &str = "daybook.dev/delete-topic";

pub(super) fn has_finalizer(resource: &Topic) -> bool {
    control::has_finalizer(resource, FINALIZER)
}

/// Leaves in `resource` the version that it wrote.
pub(super) async fn set_finalizer(
    resources: &Cache<Topic>,
    resource: &mut Cow<'_, Topic>,
    wanted: bool,
) -> Result<(), Error> {
    match resources.set_finalizer(resource, FINALIZER, wanted).await {
        Ok(Some(patched)) => *resource = Cow::Owned(patched),
        Ok(None) => {}
        Err(kube::Error::Api(status)) if status.is_not_found() && !wanted => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}
