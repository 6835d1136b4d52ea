//! Reads the bookie protocol as it passes one point of one connection.

use bytes::Buf;
use daybook_ledger::BookieId;
use daybook_ledger::protocol::{Answer, Call, Request, Response};
use daybook_transport::Frame;

use super::{Sight, Trace};

/// In a hello: past the magic, the versions and the cluster.
const BOOKIE_ID_OFFSET: usize = 28;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Point {
    LeavingClient,
    ReachingBookie,
    LeavingBookie,
    ReachingClient,
}

pub(super) struct Wiretap {
    trace: Trace,
    point: Point,
    client: String,
    connection: u64,
    /// Known from the first frame. A connection on which the two ends disagree about it carries no other.
    bookie: Option<BookieId>,
}

impl Wiretap {
    pub(super) fn new(trace: &Trace, point: Point, client: &str, connection: u64) -> Self {
        Self { trace: trace.clone(), point, client: client.into(), connection, bookie: None }
    }

    /// Shows every message in the frame but pings, which are many and promise nothing.
    pub(super) fn pass(&mut self, frame: &Frame) {
        let Some(bookie) = self.bookie else {
            let mut hello = frame.clone();
            hello.advance(BOOKIE_ID_OFFSET);
            self.bookie = Some(BookieId(hello.get_u64_le()));
            return;
        };
        if self.point == Point::ReachingClient || !self.trace.is_watched() {
            return;
        }
        let (mut frame, client, connection) = (frame.clone(), &self.client, self.connection);
        while frame.has_remaining() {
            if self.point == Point::LeavingBookie {
                match &Response::decode(&mut frame).unwrap() {
                    Response::Answer(_, Ok(Answer::Health(_))) => {}
                    response => self.trace.show(Sight::Said { by: bookie, connection, to: client, response }),
                }
                continue;
            }
            match (&Request::decode(&mut frame).unwrap(), self.point) {
                (Request::Call(_, Call::Ping | Call::Farewell), _) => {}
                (request, Point::LeavingClient) => self.trace.show(Sight::Sent { by: client, to: bookie, request }),
                (request, _) => self.trace.show(Sight::Received { by: bookie, connection, request }),
            }
        }
    }
}
