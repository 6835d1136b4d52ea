//! Who sends a request, and whether they may. It runs before any of the body is read.

use axum::extract::{Request, State};
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use daybook_admin::serve::Origin;
use daybook_admin::{Code, Error};
use daybook_auth::{ANONYMOUS, Operation, Resource};
use daybook_server::{Access, Admin, Security};

/// Leaves the sender's [`Access`] with the request.
pub(crate) async fn guard(
    State((admin, needs)): State<(Admin, &'static [Operation])>,
    mut request: Request,
    next: Next,
) -> Result<Response, Error> {
    let login = request.headers_mut().remove(header::AUTHORIZATION);
    let origin = request.extensions().get().expect("every request has its origin");
    let access = log_in(admin.security(), origin, login).await.ok_or_else(|| {
        let hint = "Send a user's name and password to --https, or present a certificate that a listener trusts";
        Error::new(Code::Unauthenticated, "the login is missing or wrong", hint)
    })?;
    for &operation in needs {
        require(&access, operation, Resource::CLUSTER).await?;
    }
    request.extensions_mut().insert(access);
    Ok(next.run(request).await)
}

pub(crate) async fn require(access: &Access, operation: Operation, resource: Resource<'_>) -> Result<(), Error> {
    if access.permits(operation, resource).await {
        return Ok(());
    }
    let message = format!("{:?} lacks {operation:?} on {resource}", access.user());
    Err(Error::new(Code::Forbidden, message, "Ask an administrator for an ACL that allows it"))
}

/// A password counts before a certificate, since it is the one that somebody chose to send.
async fn log_in(security: &Security, origin: &Origin, login: Option<HeaderValue>) -> Option<Access> {
    let (host, is_open) = (origin.address.ip(), !security.settings().authenticates());
    match (login, &origin.certificate) {
        (Some(login), _) if origin.secure && !is_open => {
            security.log_in_by_password(basic(&login)?, origin.certificate.as_ref(), host).await
        }
        (_, Some(certificate)) => security.log_in_by_certificate(certificate, host),
        (_, None) => is_open.then(|| security.access_of(ANONYMOUS, host)),
    }
}

fn basic(login: &HeaderValue) -> Option<(String, String)> {
    let (_, encoded) =
        login.to_str().ok()?.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("Basic"))?;
    let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    decoded.split_once(':').map(|(name, password)| (name.into(), password.into()))
}
