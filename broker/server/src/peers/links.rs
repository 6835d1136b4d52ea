//! The links to all peers: each is opened when a call needs it, and replaced once it is of no more use.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use daybook_transport::SharedTransport;
use daybook_wire::Request;

use super::CallError;
use super::link::{Link, Target};
use crate::complaints::Complaints;

#[derive(Default)]
pub(super) struct Links {
    open: Mutex<HashMap<Target, Arc<Link>>>,
    unreachable: Arc<Complaints>,
}

impl Links {
    pub(super) async fn call<R: Request>(
        &self,
        transport: &SharedTransport,
        target: &Target,
        versions: RangeInclusive<i16>,
        request: &R,
    ) -> Result<R::Response, CallError> {
        self.link(transport, target).call(versions, request).await
    }

    fn link(&self, transport: &SharedTransport, target: &Target) -> Arc<Link> {
        let mut links = self.open.lock().unwrap();
        if let Some(link) = links.get(target).filter(|link| link.is_usable()) {
            return link.clone();
        }
        links.retain(|other, link| other.name != target.name && link.is_usable());
        let link = Arc::new(Link::open(transport.clone(), target.clone(), self.unreachable.clone()));
        links.insert(target.clone(), link.clone());
        link
    }
}
