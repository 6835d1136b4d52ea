//! What a handler looks like, and how it is tied to its API's codecs.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use daybook_wire::{ApiKey, Frame, Request, Response, StrBytes, WireError};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use prometheus::Histogram;
use tokio_util::sync::CancellationToken;

use super::Errors;
use crate::metrics;
use crate::security::{Access, Meter};

/// What a handler may know besides its request.
#[derive(Clone, Debug)]
pub(crate) struct Context {
    pub(crate) version: i16,
    pub(crate) correlation_id: i32,
    /// Empty if the client gave none.
    pub(crate) client_id: StrBytes,
    /// The size of the buffer that the request's strings and bytes are slices of.
    pub(crate) frame_bytes: usize,
    pub(crate) client_address: SocketAddr,
    /// The name of the listener that the request came through, which decides the addresses that it is told.
    pub(crate) listener: Arc<str>,
    /// Cancelled once the client has closed its end. It may still be reading, so the request is answered all the same.
    pub(crate) hung_up: CancellationToken,
    pub(crate) access: Access,
    pub(crate) meter: Meter,
}

/// How a request ends.
pub(crate) enum Reply {
    Send(Frame),
    /// The client expects no response.
    Nothing,
    /// The connection is closed, for this reason.
    Close(String),
}

impl Context {
    /// The reply with `response`, which also says how long the client is throttled.
    pub(crate) fn reply(&self, response: impl Errors) -> Reply {
        Reply::metered(&self.meter, response, self.version, self.correlation_id)
    }
}

impl Reply {
    fn metered(meter: &Meter, mut response: impl Errors, version: i16, correlation_id: i32) -> Self {
        response.count_errors();
        if let Some(milliseconds) = meter.throttle_ms() {
            response.set_throttle(milliseconds);
        }
        meter.time(|| Self::of(&response, version, correlation_id))
    }

    pub(crate) fn of(response: &impl Response, version: i16, correlation_id: i32) -> Self {
        match response.encode(version, correlation_id) {
            Ok(frame) => Self::Send(frame),
            Err(error) => Self::Close(format!("the broker's response is at fault: {error}")),
        }
    }
}

/// A request whose place in the order of things is settled.
pub(crate) enum Handled {
    Done(Reply),
    /// The connection's next request may start while this one waits.
    Waiting(BoxFuture<'static, Reply>),
}

type Handler = dyn Fn(Context, Bytes) -> Result<BoxFuture<'static, Handled>, WireError> + Send + Sync;

/// One API: the versions that are served, and the code that serves them.
#[derive(Clone)]
pub(crate) struct Route {
    pub(crate) api: ApiKey,
    pub(crate) versions: RangeInclusive<i16>,
    pub(crate) advertised_from: i16,
    /// Whether a request may start before the connection's earlier ones are answered.
    pub(crate) overlaps: bool,
    pub(crate) seconds: Histogram,
    handler: Arc<Handler>,
}

impl Route {
    /// An API whose requests a connection handles one at a time. `handle` gets a clone of `parts`, may wait for as
    /// long as it needs, and runs to its end unless the broker stops.
    pub(crate) fn new<P, R, F>(versions: RangeInclusive<i16>, parts: P, handle: fn(P, Context, R) -> F) -> Self
    where
        P: Clone + Send + Sync + 'static,
        R: Request,
        F: Future<Output: Errors> + Send + 'static,
    {
        assert_eq!(R::API, <F::Output as Response>::API, "a handler answers the API that it was asked");
        Self::with_handler(versions, false, move |context, request| {
            let parts = parts.clone();
            async move {
                let (meter, version, correlation_id) = (context.meter.clone(), context.version, context.correlation_id);
                let response = meter.time_polls(pin!(handle(parts, context, request))).await;
                Handled::Done(Reply::metered(&meter, response, version, correlation_id))
            }
        })
    }

    /// An API whose requests start in the order that they arrive, and then wait side by side.
    pub(crate) fn overlapping<P, R, F>(versions: RangeInclusive<i16>, parts: P, start: fn(P, Context, R) -> F) -> Self
    where
        P: Clone + Send + Sync + 'static,
        R: Request,
        F: Future<Output = Handled> + Send + 'static,
    {
        Self::with_handler(versions, true, move |context, request| {
            let (parts, meter) = (parts.clone(), context.meter.clone());
            async move { meter.time_polls(pin!(start(parts, context, request))).await }
        })
    }

    /// Advertises older versions than are served.
    pub(crate) fn advertised_from(self, version: i16) -> Self {
        Self { advertised_from: version, ..self }
    }

    /// Lets `other` serve those of this route's versions that it has.
    pub(crate) fn give_way_to(&mut self, other: Self) {
        let own = self.handler.clone();
        self.handler = Arc::new(move |context: Context, body| {
            if other.versions.contains(&context.version) { other.call(context, body) } else { own(context, body) }
        });
    }

    /// Decodes the request. Nothing else happens until the future is polled.
    pub(crate) fn call(&self, context: Context, body: Bytes) -> Result<BoxFuture<'static, Handled>, WireError> {
        (self.handler)(context, body)
    }

    fn with_handler<R: Request, F: Future<Output = Handled> + Send + 'static>(
        versions: RangeInclusive<i16>,
        overlaps: bool,
        handle: impl Fn(Context, R) -> F + Send + Sync + 'static,
    ) -> Self {
        let handler = Arc::new(move |context: Context, body| {
            let request = context.meter.time(|| R::decode(body, context.version))?;
            Ok(handle(context, request).boxed())
        });
        let seconds = metrics::HANDLE_SECONDS.with_label_values(&[format!("{:?}", R::API)]);
        Self { api: R::API, advertised_from: *versions.start(), versions, overlaps, seconds, handler }
    }
}
