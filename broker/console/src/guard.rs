//! What keeps other sites out.
//!
//! A browser carries any site's form to any address, with whatever login it remembers, but says truly in `Origin` whose
//! form it is. A site can still point its own name at this server, and so share its origin. Over TLS it then lacks a
//! certificate. The plain port answers only under a name that no site can own.

use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use daybook_admin::serve::{Origin, check_host};
use daybook_admin::{Code, Error};

use crate::page::Refusal;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const HEADERS: [(HeaderName, &str); 7] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    // Under `no-referrer`, our own forms would have the origin `null`.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub(crate) async fn guard(request: Request, next: Next) -> Response {
    let mut response = match check(&request) {
        Ok(()) => next.run(request).await,
        Err(error) => Refusal::from(error).into_response(),
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn check(request: &Request) -> Result<(), Error> {
    let is_secure = request.extensions().get::<Origin>().expect("every request has its origin").secure;
    check_host(request.headers(), is_secure)?;
    let text = |name| request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let own = format!("{}://{}", if is_secure { "https" } else { "http" }, text("host"));
    if !request.method().is_safe() && text("origin") != own {
        let message = "the console takes changes only from its own pages";
        return Err(Error::new(Code::Forbidden, message, "Use its forms, or call /api/v1 from a program"));
    }
    // Another site cannot read an answer, but it can time one, and so learn whether a search found anything.
    let is_foreign = !matches!(text("sec-fetch-site"), "" | "none" | "same-origin");
    if is_foreign && text("sec-fetch-dest") != "document" {
        let message = "another site may link to the console, but not load it";
        return Err(Error::new(Code::Forbidden, message, "Open it in a tab of its own"));
    }
    Ok(())
}
