//! Checking the addresses of etcd, and reaching it for the first time.

use std::time::Duration;

use daybook_tls::Connector;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};
use tonic::transport::Uri;

use crate::endpoints::{Endpoints, Member, QUICK_TIMEOUT, within};
use crate::failure::Failure;
use crate::keyspace::Keyspace;
use crate::proto::RangeRequest;
use crate::store::{Client, Etcd, range};

/// Long enough for an etcd that was started at the same moment to elect a leader.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_PREFIX_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConnectError {
    #[error("no address of etcd was given: pass one, as in --metadata http://127.0.0.1:2379")]
    NoUrl,
    #[error("{url:?} is not an address of etcd, since {problem}: write it as in --metadata http://127.0.0.1:2379")]
    BadUrl { url: String, problem: &'static str },
    #[error("{0:?} needs TLS, and there is no CA to check it by")]
    NeedsTls(String),
    #[error("{0:?} is not encrypted, though etcd is to be reached by TLS: give each of its members an https:// URL")]
    NotTls(String),
    #[error(
        "{0:?} cannot be a prefix: give --metadata-prefix a name of up to {MAX_PREFIX_BYTES} bytes, such as /daybook"
    )]
    BadPrefix(String),
    #[error(
        "cannot reach etcd ({0}): check that it is running and has a leader, and that --metadata lists its client URLs, \
         with https:// if it has TLS"
    )]
    Unreachable(String),
    #[error("{0} and {1} belong to different etcd clusters: list the members of only one in --metadata")]
    DifferentClusters(String, String),
}

impl ConnectError {
    /// Whether the arguments are at fault, and not the state of etcd.
    pub fn is_usage(&self) -> bool {
        !matches!(self, Self::Unreachable(_))
    }
}

impl Etcd {
    /// Returns once any of `urls` has answered a read. Every key is kept under `prefix`.
    pub async fn connect(urls: &[String], prefix: &str) -> Result<Self, ConnectError> {
        Self::connect_with(urls, prefix, None).await
    }

    /// The URLs are https:// if there is `tls`, and http:// if not.
    pub async fn connect_with(urls: &[String], prefix: &str, tls: Option<&Connector>) -> Result<Self, ConnectError> {
        if urls.is_empty() {
            return Err(ConnectError::NoUrl);
        }
        if prefix.trim_end_matches('/').is_empty() || prefix.len() > MAX_PREFIX_BYTES {
            return Err(ConnectError::BadPrefix(prefix.into()));
        }
        let keyspace = Keyspace::new(prefix);
        let member = |url: &String| Ok(Member::new(url, parse(url, tls.is_some())?, tls.cloned()));
        let members = urls.iter().map(member).collect::<Result<Vec<_>, _>>()?;

        let deadline = Instant::now() + CONNECT_TIMEOUT;
        loop {
            match first_to_answer(&members, &keyspace).await {
                Ok(first) => return Ok(Self::new(Client { endpoints: Endpoints::new(members, first), keyspace })),
                Err(ConnectError::Unreachable(_)) if Instant::now() < deadline => sleep(RETRY_DELAY).await,
                Err(error) => return Err(error),
            }
        }
    }
}

pub(crate) fn parse(url: &str, has_tls: bool) -> Result<Uri, ConnectError> {
    let bad = |problem| ConnectError::BadUrl { url: url.into(), problem };
    let uri: Uri = url.parse().map_err(|_| bad("it is not a URL"))?;
    match uri.scheme_str() {
        Some("http" | "https") if url.contains('@') => Err(ConnectError::BadUrl {
            url: uri.host().unwrap_or_default().into(),
            problem: "logins are not supported",
        }),
        Some("http") if has_tls => Err(ConnectError::NotTls(url.into())),
        Some("https") if !has_tls => Err(ConnectError::NeedsTls(url.into())),
        Some("http" | "https") if uri.host().is_none_or(str::is_empty) => Err(bad("it has no host")),
        Some("http" | "https") if uri.port_u16().is_none() => Err(bad("it has no port")),
        Some("http" | "https") if uri.path() != "/" || uri.query().is_some() => Err(bad("it has a path")),
        Some("http" | "https") => Ok(uri),
        _ => Err(bad("it does not start with http:// or https://")),
    }
}

/// Asks every member, since failing over between two clusters would lose writes without a sign.
async fn first_to_answer(members: &[Member], keyspace: &Keyspace) -> Result<usize, ConnectError> {
    let request = RangeRequest { start: keyspace.key(""), ..Default::default() };
    let ask = |member: &Member| within(QUICK_TIMEOUT, range(member.channel.clone(), request.clone()));
    let (mut answered, mut reasons) = (Vec::new(), Vec::new());
    for (index, answer) in join_all(members.iter().map(ask)).await.into_iter().enumerate() {
        let url = &members[index].url;
        match answer {
            Ok(response) => answered.push((index, response.header.unwrap_or_default().cluster)),
            Err(Failure::Answered(error)) => reasons.push(format!("{url}: {error}")),
            Err(Failure::NotTaken(reason) | Failure::InDoubt(reason)) => reasons.push(format!("{url}: {reason}")),
        }
    }
    let &(first, cluster) = answered.first().ok_or_else(|| ConnectError::Unreachable(reasons.join("; ")))?;
    match answered.iter().find(|&&(_, other)| other != cluster) {
        Some(&(other, _)) => {
            Err(ConnectError::DifferentClusters(members[first].url.clone(), members[other].url.clone()))
        }
        None => Ok(first),
    }
}
