//! Who is fetching, and which topics it may read.
//!
//! A partition is checked whenever it is looked at. One that a session passes over for want of news was allowed when
//! it was last looked at, so a change in the [`Grounds`] for that makes the whole session due.

use std::net::IpAddr;

use daybook_auth::{Operation, Resource};
use daybook_wire::ResponseError;
use daybook_wire::messages::FetchRequest;

use crate::api::Context;
use crate::partitions::{Finder, TopicRef};
use crate::security::Access;

pub(super) struct Reader<'a> {
    access: &'a Access,
    address: IpAddr,
    /// It says that it is a broker. It is served as a consumer is, but has Kafka's rule for a follower.
    is_follower: bool,
    /// The latest topic that was allowed. A topic's partitions usually come together.
    allowed: Option<TopicRef>,
}

/// All that one user's rights depend on.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Grounds {
    revision: u64,
    address: IpAddr,
    is_follower: bool,
}

impl<'a> Reader<'a> {
    pub(super) fn new(context: &'a Context, request: &FetchRequest) -> Self {
        let is_follower = request.replica_id.0 >= 0 || request.replica_state.replica_id.0 >= 0;
        Self { access: &context.access, address: context.client_address.ip(), is_follower, allowed: None }
    }

    /// Checks that come after this call rest on these grounds, or on later ones.
    pub(super) fn grounds(&mut self) -> Grounds {
        self.allowed = None;
        Grounds { revision: self.access.revision(), address: self.address, is_follower: self.is_follower }
    }

    pub(super) async fn admit(&mut self, finder: &mut Finder<'_>, topic: &TopicRef) -> Result<(), ResponseError> {
        if self.access.is_unrestricted() || self.allowed.as_ref() == Some(topic) {
            return Ok(());
        }
        if !self.is_follower {
            finder.require(self.access, Operation::Read, topic).await?;
        } else if !self.access.permits(Operation::ClusterAction, Resource::CLUSTER).await {
            return Err(ResponseError::TopicAuthorizationFailed);
        }
        self.allowed = Some(topic.clone());
        Ok(())
    }
}
