//! Keeping other sites out. A browser will carry any page's request to a loopback port, with any login that it remembers.
//!
//! - A page of another origin is refused, since its browser says so. One that does not say still shows it no answer.
//! - A page may point its own name at this server, and so be of the same origin. Over TLS the certificate stops that.
//!   On the plain port only the `Host` header gives it away, so that must be a name which no stranger can register.
//! - A change is refused if it has an `Origin` header, which browsers put on every one.

use std::net::{Ipv4Addr, Ipv6Addr};

use axum::extract::Request;
use axum::http::{HeaderMap, header};

use super::Origin;
use crate::{Code, Error};

/// Lets a program call a server by any name. No page can send a header whose name begins with `Sec-`.
pub(crate) const PROGRAM_HEADER: &str = "sec-daybook-program";
const PRIVATE_DOMAINS: [&str; 4] = [".localhost", ".svc", ".cluster.local", ".internal"];

pub(super) fn check(request: &Request) -> Result<(), Error> {
    let headers = request.headers();
    if !request.method().is_safe() && headers.contains_key(header::ORIGIN) {
        let hint = "Send it from a program such as curl, with no Origin header";
        return Err(Error::new(Code::Forbidden, "a web page may not change anything", hint));
    }
    if headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none") {
        let hint = "Put the address in the browser's bar yourself";
        return Err(Error::new(Code::Forbidden, "a page of another site may not use this server", hint));
    }
    check_host(headers, request.extensions().get::<Origin>().is_some_and(|origin| origin.secure))
}

/// Refuses a request that may come from a page which has pointed its own name at this server.
pub fn check_host(headers: &HeaderMap, is_over_tls: bool) -> Result<(), Error> {
    let Some(host) = headers.get(header::HOST) else { return Ok(()) };
    if is_over_tls || headers.contains_key(PROGRAM_HEADER) || host.to_str().is_ok_and(is_private) {
        return Ok(());
    }
    let message =
        format!("without TLS this server does not answer to the name {host:?}, which could be another site's");
    let hint = "Call it by its IP address, as localhost, by a name that ends in .svc or .internal, or on --https. \
                A program may send the header Sec-Daybook-Program: 1 instead";
    Err(Error::new(Code::Forbidden, message, hint))
}

fn is_private(authority: &str) -> bool {
    if let Some(bracketed) = authority.strip_prefix('[') {
        return bracketed.split_once(']').is_some_and(|(address, _)| address.parse::<Ipv6Addr>().is_ok());
    }
    let name = authority.split_once(':').map_or(authority, |(name, _port)| name).to_ascii_lowercase();
    let is_under = |domain| name.strip_suffix('.').unwrap_or(&name).ends_with(domain);
    !name.contains('.') || name.parse::<Ipv4Addr>().is_ok() || PRIVATE_DOMAINS.into_iter().any(is_under)
}

#[cfg(test)]
mod tests {
    use super::is_private;

    #[test]
    fn only_a_name_that_nobody_can_register_is_private() {
        for host in ["127.0.0.1:9192", "[::1]:80", "LocalHost", "main-broker:1", "a.b.svc:1", "a.b.svc.cluster.local."]
        {
            assert!(is_private(host), "{host}");
        }
        for host in ["a.example", "localhost.example:1", "127.0.0.1.example", "a.svc.example", "a.notsvc", "example."] {
            assert!(!is_private(host), "{host}");
        }
    }
}
