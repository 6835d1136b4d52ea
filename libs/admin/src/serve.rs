//! What happens around every route, on a broker and on a bookie alike.
//!
//! There is no login, and a browser will carry a web page's request to a loopback port. So a change is refused if it has
//! an `Origin`, which browsers put on every one, even when the page has pointed its own name at this server. Besides, a
//! body must be marked as JSON, which a page may send elsewhere only by leave of CORS, and that is never given.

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

use crate::{Code, Error};

const MAX_BODY_BYTES: usize = 64 * 1024;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const SEE_ROUTES: &str = "docs/http-api.md lists the routes of brokers and of bookies, and what each takes";

/// The API of one process. Its port opens before the parts behind it have started, so it has routes only for a time.
#[derive(Clone, Default)]
pub struct Api(Arc<Mutex<Option<Router>>>);

/// A request's body.
pub struct Body<T>(pub T);

/// A body that may be left out.
pub struct Options<T>(pub T);

/// What a path names.
pub struct Segments<T>(pub T);

impl Api {
    /// Answers every path.
    pub fn router(&self) -> Router {
        let api = self.clone();
        Router::new().fallback(async move |request: Request| api.answer(request).await)
    }

    /// Serves `routes` under `/api/v1`.
    pub fn open(&self, routes: Router) {
        let routes = Router::new().nest("/api/v1", routes.method_not_allowed_fallback(unknown_method));
        *self.0.lock().unwrap() = Some(routes.fallback(unknown_route).layer(DefaultBodyLimit::max(MAX_BODY_BYTES)));
    }

    /// Lets go of the routes, and so of the parts that they hold.
    pub fn close(&self) {
        *self.0.lock().unwrap() = None;
    }

    async fn answer(&self, request: Request) -> Result<Response, Error> {
        if !request.method().is_safe() && request.headers().contains_key(header::ORIGIN) {
            let hint = "Send it from a program such as curl, with no Origin header";
            return Err(Error::new(Code::Forbidden, "a web page may not change anything", hint));
        }
        // Passing over `?dryRun=true` would do what its sender meant not to.
        if request.uri().query().is_some_and(|query| !query.is_empty()) {
            return Err(Error::new(Code::BadRequest, "no route takes a query", "Leave out the part from the '?' on"));
        }
        let routes = self.0.lock().unwrap().clone().ok_or_else(|| {
            Error::new(Code::Unavailable, "the server is starting or stopping", "Ask again once /readyz answers 200")
        })?;
        let handled = daybook_service::contain(routes.oneshot(request)).await;
        let Ok(response) = handled
            .map_err(|_| Error::new(Code::Internal, "the request met a bug", "Report it, with the server's log"))?;
        Ok(response)
    }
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
                Error::new(Code::BodyTooLarge, format!("a body has at most {MAX_BODY_BYTES} bytes"), "Send less")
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

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self.code {
            Code::BadRequest => StatusCode::BAD_REQUEST,
            Code::Forbidden => StatusCode::FORBIDDEN,
            Code::UnknownRoute | Code::UnknownTopic | Code::UnknownPartition | Code::UnknownBookie => {
                StatusCode::NOT_FOUND
            }
            Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Code::TopicExists
            | Code::CannotShrink
            | Code::NotEnoughBookies
            | Code::BookieRetired
            | Code::WouldLoseRecords => StatusCode::CONFLICT,
            Code::BodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Code::NotJson => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Code::InvalidValue | Code::Unsupported => StatusCode::UNPROCESSABLE_ENTITY,
            Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, Json(self)).into_response()
    }
}
