//! Calling the API. Every call is bounded in time and in the size of its answer, and none is repeated.

mod groups;
mod records;

use std::error::Error as _;
use std::iter::successors;
use std::sync::Arc;
use std::time::Duration;

use daybook_tls::ClientConfig;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, Url, redirect};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::serve::PROGRAM_HEADER;
use crate::{
    Bookie, BookieStatus, Bookies, Broker, BrokerStatus, Brokers, Code, Config, Drain, Error, ForceClose, Losses,
    NewTopic, Partition, Retire, Retirement, Stops, Topic, TopicChange, Topics, Usage, User, UserChange, Users,
};

/// It covers the handshake too, for which a busy server has to find time.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// A broker answers a read within 4 s even while its metadata store and its bookies are away.
const READ_TIMEOUT: Duration = Duration::from_secs(5);
/// A change also waits for the store's write, and then for leaders.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(20);
/// Working out a loss reads every ledger's record, or waits for bookies that are silent.
const LOSS_TIMEOUT: Duration = Duration::from_secs(120);
/// A bookie gives up sooner on reading every ledger's record, and says so.
const SCAN_TIMEOUT: Duration = Duration::from_secs(25);
/// Short, since a connection to a pod that has vanished never closes, and costs a call its whole timeout.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// Room for some hundred thousand topics.
const MAX_ANSWER_BYTES: usize = 64 << 20;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    #[error(transparent)]
    Refused(Error),
    /// It is `unsure` if it asked for a change and may have arrived, so that the change may have been made.
    #[error("no answer from {address}: {reason}")]
    NoAnswer { address: String, reason: String, unsure: bool },
    #[error("{address} does not answer as Daybook's HTTP API does: {reason}")]
    Unfitting { address: String, reason: String },
}

/// Connections to any number of servers. Clones share them.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    scheme: &'static str,
    /// A user and a password. Only a client with TLS has them.
    login: Option<Arc<(String, String)>>,
}

/// One broker or bookie.
#[derive(Clone)]
pub struct Server {
    client: Client,
    address: String,
}

impl CallError {
    /// The server's code, if it answered.
    pub fn code(&self) -> Option<Code> {
        match self {
            Self::Refused(error) => Some(error.code),
            Self::NoAnswer { .. } | Self::Unfitting { .. } => None,
        }
    }
}

impl Default for Client {
    fn default() -> Self {
        // Left to itself, the library would load the system's CAs, which are not needed and may not be there.
        Self { scheme: "http", ..Self::with_tls(daybook_tls::client_trusting_nobody()) }
    }
}

impl Client {
    /// Calls its servers by HTTPS.
    pub fn with_tls(tls: ClientConfig) -> Self {
        let builder = reqwest::Client::builder().no_proxy().redirect(redirect::Policy::none());
        let builder = builder.connect_timeout(CONNECT_TIMEOUT).pool_idle_timeout(IDLE_TIMEOUT);
        let http = builder.tls_backend_preconfigured(tls).build().expect("a client with its TLS given loads nothing");
        Self { http, scheme: "https", login: None }
    }

    /// Calls its servers by HTTPS, as `user`.
    pub fn with_login(tls: ClientConfig, user: &str, password: &str) -> Self {
        Self { login: Some(Arc::new((user.into(), password.into()))), ..Self::with_tls(tls) }
    }

    /// `address` is the `HOST:PORT` of a server's `--http` or `--https`. A name is resolved for each new connection.
    pub fn server(&self, address: impl Into<String>) -> Server {
        Server { client: self.clone(), address: address.into() }
    }
}

impl Server {
    pub async fn broker_status(&self) -> Result<BrokerStatus, CallError> {
        self.get("status").await
    }

    pub async fn bookie_status(&self) -> Result<BookieStatus, CallError> {
        self.get("status").await
    }

    pub async fn brokers(&self) -> Result<Vec<Broker>, CallError> {
        Ok(self.get::<Brokers>("brokers").await?.brokers)
    }

    pub async fn bookies(&self) -> Result<Vec<Bookie>, CallError> {
        Ok(self.get::<Bookies>("bookies").await?.bookies)
    }

    pub async fn bookie(&self, id: &str) -> Result<Bookie, CallError> {
        self.call(self.request(Method::GET, &["bookies", id])?).await
    }

    /// Only a bookie answers this. It reads every ledger's record.
    pub async fn stops(&self) -> Result<Stops, CallError> {
        self.call(self.request(Method::GET, &["stops"])?.timeout(SCAN_TIMEOUT)).await
    }

    /// Only a bookie answers this. It reads every ledger's record, and the last entry of each open ledger.
    pub async fn usage(&self) -> Result<Usage, CallError> {
        self.call(self.request(Method::GET, &["usage"])?.timeout(SCAN_TIMEOUT)).await
    }

    pub async fn config(&self) -> Result<Config, CallError> {
        self.get("config").await
    }

    pub async fn drain(&self, id: &str, drain: Drain) -> Result<Bookie, CallError> {
        self.call(self.request(Method::POST, &["bookies", id, "drain"])?.json(&drain)).await
    }

    pub async fn effect_of_retiring(&self, id: &str) -> Result<Retirement, CallError> {
        self.call(self.retiring(Method::GET, id)?).await
    }

    pub async fn retire(&self, id: &str, retire: Retire) -> Result<Retirement, CallError> {
        self.call(self.retiring(Method::POST, id)?.json(&retire)).await
    }

    pub async fn effect_of_force_closing(&self, partition: &Partition) -> Result<Losses, CallError> {
        self.call(self.force_closing(Method::GET, partition)?).await
    }

    pub async fn force_close(&self, partition: &Partition, force: ForceClose) -> Result<Losses, CallError> {
        self.call(self.force_closing(Method::POST, partition)?.json(&force)).await
    }

    pub async fn topics(&self) -> Result<Vec<Topic>, CallError> {
        Ok(self.get::<Topics>("topics").await?.topics)
    }

    pub async fn topic(&self, name: &str) -> Result<Topic, CallError> {
        self.call(self.request(Method::GET, &["topics", name])?).await
    }

    pub async fn create_topic(&self, topic: &NewTopic) -> Result<Topic, CallError> {
        self.call(self.request(Method::POST, &["topics"])?.json(topic)).await
    }

    pub async fn change_topic(&self, name: &str, change: &TopicChange) -> Result<Topic, CallError> {
        self.call(self.request(Method::PATCH, &["topics", name])?.json(change)).await
    }

    pub async fn delete_topic(&self, name: &str) -> Result<(), CallError> {
        self.send(self.request(Method::DELETE, &["topics", name])?).await.map(drop)
    }

    pub async fn users(&self) -> Result<Vec<User>, CallError> {
        Ok(self.get::<Users>("users").await?.users)
    }

    pub async fn user(&self, name: &str) -> Result<User, CallError> {
        self.call(self.request(Method::GET, &["users", name])?).await
    }

    /// Creates the user if need be.
    pub async fn set_user(&self, name: &str, change: &UserChange) -> Result<User, CallError> {
        self.call(self.request(Method::PATCH, &["users", name])?.json(change)).await
    }

    pub async fn delete_user(&self, name: &str) -> Result<(), CallError> {
        self.send(self.request(Method::DELETE, &["users", name])?).await.map(drop)
    }

    async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T, CallError> {
        self.call(self.request(Method::GET, &[route])?).await
    }

    fn retiring(&self, method: Method, id: &str) -> Result<RequestBuilder, CallError> {
        Ok(self.request(method, &["bookies", id, "retire"])?.timeout(LOSS_TIMEOUT))
    }

    fn force_closing(
        &self,
        method: Method,
        Partition { topic, partition }: &Partition,
    ) -> Result<RequestBuilder, CallError> {
        let segments = ["topics", topic, "partitions", &partition.to_string(), "force-close"];
        Ok(self.request(method, &segments)?.timeout(LOSS_TIMEOUT))
    }

    fn request(&self, method: Method, segments: &[&str]) -> Result<RequestBuilder, CallError> {
        Ok(self.request_to(method, self.url(segments)?))
    }

    /// A `GET` with the fields of `query`.
    fn query(&self, segments: &[&str], query: &impl Serialize) -> Result<RequestBuilder, CallError> {
        let mut url = self.url(segments)?;
        url.set_query(Some(&serde_urlencoded::to_string(query).map_err(|error| self.no_answer(error, false))?));
        Ok(self.request_to(Method::GET, url))
    }

    /// Each segment is escaped, so that no name can lead to another route. The library's own way drops tabs and line
    /// ends, and nothing can escape a segment that means "here" or "up".
    fn url(&self, segments: &[&str]) -> Result<Url, CallError> {
        let mut url = format!("{}://{}/api/v1", self.client.scheme, self.address);
        for segment in segments {
            if matches!(*segment, "" | "." | "..") {
                let message = format!("{segment:?} cannot be a name");
                return Err(CallError::Refused(Error::new(Code::InvalidValue, message, "Give another")));
            }
            url.push('/');
            url.extend(utf8_percent_encode(segment, ESCAPED));
        }
        Url::parse(&url).map_err(|error| self.no_answer(error, false))
    }

    fn request_to(&self, method: Method, url: Url) -> RequestBuilder {
        let Client { http, login, .. } = &self.client;
        let timeout = if method == Method::GET { READ_TIMEOUT } else { CHANGE_TIMEOUT };
        let request = http.request(method, url).header(PROGRAM_HEADER, "1").timeout(timeout);
        match login.as_deref() {
            Some((user, password)) => request.basic_auth(user, Some(password)),
            None => request,
        }
    }

    /// Gives the body of a success.
    async fn send(&self, request: RequestBuilder) -> Result<Vec<u8>, CallError> {
        let (http, request) = request.build_split();
        let request = request.map_err(|error| self.no_answer(error, false))?;
        let is_change = !request.method().is_safe();
        let root_cause = |error: reqwest::Error| {
            let root = successors(error.source(), |&cause| cause.source()).last().unwrap_or(&error);
            let reason = daybook_tls::explain_cause(&error).unwrap_or_else(|| root.to_string());
            self.no_answer(reason, is_change && !error.is_connect())
        };
        let mut response = http.execute(request).await.map_err(root_cause)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(root_cause)? {
            if body.len() + chunk.len() > MAX_ANSWER_BYTES {
                return Err(self.unfitting(format!("it sent over {MAX_ANSWER_BYTES} bytes")));
            }
            body.extend_from_slice(&chunk);
        }
        match response.status() {
            status if status.is_success() => Ok(body),
            status => Err(serde_json::from_slice(&body).map_or_else(|_| self.unfitting(status), CallError::Refused)),
        }
    }

    async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, CallError> {
        serde_json::from_slice(&self.send(request).await?).map_err(|error| self.unfitting(error))
    }

    fn no_answer(&self, reason: impl ToString, unsure: bool) -> CallError {
        CallError::NoAnswer { address: self.address.clone(), reason: reason.to_string(), unsure }
    }

    fn unfitting(&self, reason: impl ToString) -> CallError {
        CallError::Unfitting { address: self.address.clone(), reason: reason.to_string() }
    }
}
