//! A client of the bookies that meets with no accident, and does nothing but ask.

use std::collections::BTreeMap;

use bytes::Buf;
use daybook_ledger::BookieId;
use daybook_ledger::protocol::{self, Answer, Call, CallId, Refusal, Request, Response};
use daybook_metadata::ClusterId;
use daybook_transport::FrameBuilder;

use super::Network;

pub(crate) struct Observer {
    pub(super) network: Network,
    pub(super) cluster: ClusterId,
}

impl Observer {
    /// The answers in the order of the calls, or none if that bookie is not there or goes away.
    pub(crate) async fn ask(
        &self,
        address: &str,
        bookie: BookieId,
        calls: Vec<Call>,
    ) -> Option<Vec<Result<Answer, Refusal>>> {
        let mut connection = self.network.from(Network::OBSERVER).connect(address).await.ok()?;
        protocol::greet(&mut connection, protocol::VERSIONS, self.cluster, bookie).await.ok()?;
        let (count, mut frame) = (calls.len(), FrameBuilder::default());
        (1..).zip(calls).for_each(|(id, call)| Request::Call(CallId(id), call).encode(&mut frame));
        connection.sender.send(frame.finish()).await.ok()?;

        let mut answers = BTreeMap::new();
        while answers.len() < count {
            let mut frame = connection.receiver.receive(usize::MAX).await.ok()??;
            while frame.has_remaining() {
                let Ok(Response::Answer(id, answer)) = Response::decode(&mut frame) else {
                    panic!("that is no answer")
                };
                answers.insert(id, answer);
            }
        }
        Some(answers.into_values().collect())
    }
}
