//! What a handler takes from a request, and its way to the API.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, header};
use daybook_admin::serve::Origin;
use daybook_admin::{Code, Error};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tower::ServiceExt;

use crate::link::Link;
use crate::page::Refusal;

const MAX_FORM_BYTES: usize = 64 << 10;
const FORM_TIMEOUT: Duration = Duration::from_secs(10);

/// The API, as the one who asks for a page may use it.
pub(crate) struct Visit {
    api: Router,
    origin: Origin,
    headers: HeaderMap,
}

/// What a path names.
pub(crate) struct Segments<T>(pub(crate) T);

/// A query.
pub(crate) struct Params<T>(pub(crate) T);

/// What a form has sent.
pub(crate) struct Fields<T>(pub(crate) T);

impl Visit {
    /// `route` is relative to `/api/v1`.
    pub(crate) async fn get<T: DeserializeOwned>(&self, route: Link) -> Result<T, Error> {
        self.call(Method::GET, route, Body::empty()).await
    }

    pub(crate) async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        route: Link,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.call(method, route, serde_json::to_vec(body).expect("the API's types are JSON").into()).await
    }

    async fn call<T: DeserializeOwned>(&self, method: Method, route: Link, body: Body) -> Result<T, Error> {
        let request = Request::builder().method(method).uri(format!("/api/v1{route}")).extension(self.origin.clone());
        let mut request = request.body(body).map_err(misread)?;
        *request.headers_mut() = self.headers.clone();
        let Ok(response) = self.api.clone().oneshot(request).await;
        let is_success = response.status().is_success();
        let body = to_bytes(response.into_body(), usize::MAX).await.map_err(bug)?;
        if is_success {
            serde_json::from_slice(&body).map_err(bug)
        } else {
            Err(serde_json::from_slice(&body).map_err(bug)?)
        }
    }
}

impl FromRequestParts<Router> for Visit {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, api: &Router) -> Result<Self, Infallible> {
        // Only the login goes along. The API turns web pages away, and the guard has seen that this one is ours.
        let mut headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        headers.extend(parts.headers.get(header::AUTHORIZATION).map(|login| (header::AUTHORIZATION, login.clone())));
        let origin = parts.extensions.get::<Origin>().expect("every request has its origin").clone();
        Ok(Self { api: api.clone(), origin, headers })
    }
}

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Segments<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        Ok(Self(Path::from_request_parts(parts, state).await.map_err(misread)?.0))
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        Ok(Self(serde_urlencoded::from_str(parts.uri.query().unwrap_or_default()).map_err(misread)?))
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Fields<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        let read = tokio::time::timeout(FORM_TIMEOUT, to_bytes(request.into_body(), MAX_FORM_BYTES)).await;
        let read = read.map_err(|_| misread(format!("the form did not arrive within {FORM_TIMEOUT:?}")))?;
        let form = read.map_err(|_| misread(format!("the form is cut off, or has over {MAX_FORM_BYTES} bytes")))?;
        Ok(Self(serde_urlencoded::from_bytes(&form).map_err(misread)?))
    }
}

fn misread(cause: impl ToString) -> Error {
    Error::new(Code::BadRequest, cause.to_string(), "Check the address, or start again from the menu")
}

fn bug(cause: impl ToString) -> Error {
    let message = format!("the console cannot read the API's answer: {}", cause.to_string());
    Error::new(Code::Internal, message, "Report it, with the server's log")
}
