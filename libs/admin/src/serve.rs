//! What happens around every route, on a broker and on a bookie alike.
//!
//! Other sites are kept out. Besides, a body must be marked as JSON, which a page may send elsewhere only by leave of
//! CORS, and that is never given.

mod browsers;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{DefaultBodyLimit, FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use tower::ServiceExt;

use crate::{Code, Error, MAX_APPEND_BYTES};

pub(crate) use browsers::PROGRAM_HEADER;
pub use browsers::check_host;
pub use daybook_service::Origin;

/// Room for a user with the most ACLs.
const MAX_BODY_BYTES: usize = 1 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const CHALLENGE: &str = r#"Basic realm="Daybook", charset="UTF-8""#;
const SEE_ROUTES: &str = "docs/http-api.md lists the routes of brokers and of bookies, and what each takes";

/// The API of one process. Its port opens before the parts behind it have started, so it has routes only for a time.
#[derive(Clone, Default)]
pub struct Api {
    routes: Arc<Mutex<Option<Router>>>,
    excuse: Arc<Mutex<Option<Error>>>,
}

/// A request's body.
pub struct Body<T>(pub T);

/// A body that may be left out.
pub struct Options<T>(pub T);

/// What a path names.
pub struct Segments<T>(pub T);

/// The query of a `GET`. A route that does not take this refuses any query.
pub struct Query<T>(pub T);

#[derive(Clone, Default)]
struct QueryWasRead(Arc<AtomicBool>);

impl Api {
    /// Answers every path.
    pub fn router(&self) -> Router {
        let api = self.clone();
        Router::new().fallback(async move |request: Request| api.answer(request).await)
    }

    /// Serves `routes` under `/api/v1`.
    pub fn open(&self, routes: Router) {
        let routes = Router::new().nest("/api/v1", routes.method_not_allowed_fallback(unknown_method));
        let routes = routes.fallback(unknown_route).layer(DefaultBodyLimit::max(MAX_BODY_BYTES));
        *self.routes.lock().unwrap() = Some(routes);
    }

    /// What to answer while there are no routes, if more is known than that the server is starting.
    pub fn excuse(&self, error: Option<Error>) {
        *self.excuse.lock().unwrap() = error;
    }

    /// Lets go of the routes, and so of the parts that they hold.
    pub fn close(&self) {
        *self.routes.lock().unwrap() = None;
    }

    async fn answer(&self, mut request: Request) -> Result<Response, Error> {
        browsers::check(&request)?;
        let has_query = request.uri().query().is_some_and(|query| !query.is_empty());
        // Passing over `?dryRun=true` would do what its sender meant not to.
        if has_query && !request.method().is_safe() {
            return Err(takes_no_query());
        }
        let was_read = QueryWasRead::default();
        request.extensions_mut().insert(was_read.clone());
        let routes = self.routes.lock().unwrap().clone().ok_or_else(|| {
            let (message, hint) = ("the server is starting or stopping", "Ask again once /readyz answers 200");
            self.excuse.lock().unwrap().clone().unwrap_or_else(|| Error::new(Code::Unavailable, message, hint))
        })?;
        let handled = daybook_service::contain(routes.oneshot(request)).await;
        let Ok(response) = handled
            .map_err(|_| Error::new(Code::Internal, "the request met a bug", "Report it, with the server's log"))?;
        if has_query && response.status().is_success() && !was_read.0.load(Relaxed) {
            return Err(takes_no_query());
        }
        Ok(response)
    }
}

fn takes_no_query() -> Error {
    Error::new(Code::BadRequest, "this route takes no query", "Leave out the part from the '?' on")
}

/// Answers every path of the plain port, on a server that keeps its API off it.
pub fn not_in_the_clear(https_port: Option<u16>) -> Router {
    let hint = match https_port {
        Some(port) => format!("Call it with https://, on port {port}"),
        None => "Start the server with --https, and call that port".into(),
    };
    let refusal = Error::new(Code::Forbidden, "this server is secured, and serves its API only over TLS", hint);
    Router::new().fallback(async move || refusal.clone())
}

async fn unknown_route(uri: Uri) -> Error {
    Error::new(Code::UnknownRoute, format!("this server has no route {:?}", uri.path()), SEE_ROUTES)
}

async fn unknown_method(method: Method) -> Error {
    Error::new(Code::MethodNotAllowed, format!("this route has no {method}"), "Use a method from the Allow header")
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self, Error> {
        let read = tokio::time::timeout(BODY_TIMEOUT, Json::from_request(request, state)).await.map_err(|_| {
            Error::new(Code::BadRequest, format!("the body did not arrive within {BODY_TIMEOUT:?}"), "Send it again")
        })?;
        read.map(|Json(body)| Self(body)).map_err(|rejection| match rejection.status() {
            StatusCode::UNSUPPORTED_MEDIA_TYPE => {
                Error::new(Code::NotJson, "the body is not marked as JSON", "Send Content-Type: application/json")
            }
            StatusCode::PAYLOAD_TOO_LARGE => {
                let message = format!("a body has at most {MAX_BODY_BYTES} bytes, or {MAX_APPEND_BYTES} with records");
                Error::new(Code::BodyTooLarge, message, "Send less")
            }
            _ => Error::new(Code::BadRequest, rejection.body_text(), SEE_ROUTES),
        })
    }
}

impl<T: DeserializeOwned + Default, S: Send + Sync> FromRequest<S> for Options<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self, Error> {
        if request.body().size_hint().exact() == Some(0) {
            return Ok(Self(T::default()));
        }
        Body::from_request(request, state).await.map(|Body(options)| Self(options))
    }
}

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Segments<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        match Path::from_request_parts(parts, state).await {
            Ok(Path(named)) => Ok(Self(named)),
            Err(rejection) => Err(Error::new(Code::BadRequest, rejection.body_text(), SEE_ROUTES)),
        }
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        if let Some(QueryWasRead(was_read)) = parts.extensions.get() {
            was_read.store(true, Relaxed);
        }
        let query = parts.uri.query().unwrap_or_default();
        let bad = |reason: String| Error::new(Code::BadRequest, format!("the query is wrong: {reason}"), SEE_ROUTES);
        // The library would put other characters in place of such bytes.
        percent_encoding::percent_decode_str(query).decode_utf8().map_err(|_| bad("it is not UTF-8".into()))?;
        let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
        serde_path_to_error::deserialize(pairs).map(Self).map_err(|error| bad(error.to_string()))
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self.code {
            Code::BadRequest => StatusCode::BAD_REQUEST,
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::Forbidden => StatusCode::FORBIDDEN,
            Code::UnknownRoute
            | Code::UnknownTopic
            | Code::UnknownPartition
            | Code::UnknownBookie
            | Code::UnknownUser
            | Code::UnknownGroup => StatusCode::NOT_FOUND,
            Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Code::TopicExists
            | Code::CannotShrink
            | Code::NotEnoughBookies
            | Code::BookieRetired
            | Code::GroupHasMembers
            | Code::WouldLoseRecords => StatusCode::CONFLICT,
            Code::BodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Code::NotJson => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Code::InvalidValue | Code::Unsupported => StatusCode::UNPROCESSABLE_ENTITY,
            Code::OutcomeUnknown => StatusCode::GATEWAY_TIMEOUT,
            Code::Internal | Code::PartlyWritten => StatusCode::INTERNAL_SERVER_ERROR,
            Code::Unavailable | Code::NotWritten | Code::MetadataEmpty | Code::MetadataForeign => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        let challenge = (self.code == Code::Unauthenticated).then_some([(header::WWW_AUTHENTICATE, CHALLENGE)]);
        (status, challenge, Json(self)).into_response()
    }
}
