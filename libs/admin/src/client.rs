//! Calling the API. Every call is bounded in time and in the size of its answer, and none is repeated.

use std::error::Error as _;
use std::iter::successors;
use std::time::Duration;

use reqwest::{Method, RequestBuilder, Url, redirect};
use serde::de::DeserializeOwned;

use crate::{
    Bookie, BookieStatus, Bookies, Broker, BrokerStatus, Brokers, Code, Config, Drain, Error, ForceClose, Losses,
    NewTopic, Partition, Retire, Retirement, Topic, TopicChange, Topics,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// A broker answers a read within 4 s even while its metadata store and its bookies are away.
const READ_TIMEOUT: Duration = Duration::from_secs(5);
/// A change also waits for the store's write, and then for leaders.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(20);
/// Working out a loss reads every ledger's record, or waits for bookies that are silent.
const LOSS_TIMEOUT: Duration = Duration::from_secs(120);
/// Short, since a connection to a pod that has vanished never closes, and costs a call its whole timeout.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// Room for some hundred thousand topics.
const MAX_ANSWER_BYTES: usize = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    #[error(transparent)]
    Refused(Error),
    /// A change may have been made all the same.
    #[error("no answer from {address}: {reason}")]
    NoAnswer { address: String, reason: String },
    #[error("{address} does not answer as Daybook's HTTP API does: {reason}")]
    Unfitting { address: String, reason: String },
}

/// Connections to any number of servers. Clones share them.
#[derive(Clone)]
pub struct Client(reqwest::Client);

/// One broker or bookie.
#[derive(Clone)]
pub struct Server {
    http: reqwest::Client,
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
        let builder = reqwest::Client::builder().no_proxy().redirect(redirect::Policy::none());
        let http = builder.connect_timeout(CONNECT_TIMEOUT).pool_idle_timeout(IDLE_TIMEOUT).build();
        Self(http.expect("a client with no TLS loads nothing"))
    }
}

impl Client {
    /// `address` is the `HOST:PORT` of a server's `--http`. A name is resolved for each new connection.
    pub fn server(&self, address: impl Into<String>) -> Server {
        Server { http: self.0.clone(), address: address.into() }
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

    pub async fn create_topic(&self, topic: &NewTopic) -> Result<Topic, CallError> {
        self.call(self.request(Method::POST, &["topics"])?.json(topic)).await
    }

    pub async fn change_topic(&self, name: &str, change: &TopicChange) -> Result<Topic, CallError> {
        self.call(self.request(Method::PATCH, &["topics", name])?.json(change)).await
    }

    pub async fn delete_topic(&self, name: &str) -> Result<(), CallError> {
        self.send(self.request(Method::DELETE, &["topics", name])?).await.map(drop)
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

    /// Each segment is escaped, so that no name can lead to another route.
    fn request(&self, method: Method, segments: &[&str]) -> Result<RequestBuilder, CallError> {
        let mut url = Url::parse(&format!("http://{}/api/v1", self.address)).map_err(|error| self.no_answer(error))?;
        url.path_segments_mut().expect("an HTTP URL has a path").extend(segments);
        let timeout = if method == Method::GET { READ_TIMEOUT } else { CHANGE_TIMEOUT };
        Ok(self.http.request(method, url).timeout(timeout))
    }

    /// Gives the body of a success.
    async fn send(&self, request: RequestBuilder) -> Result<Vec<u8>, CallError> {
        let root_cause = |error: reqwest::Error| match successors(error.source(), |&cause| cause.source()).last() {
            Some(cause) => self.no_answer(cause),
            None => self.no_answer(&error),
        };
        let mut response = request.send().await.map_err(root_cause)?;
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

    fn no_answer(&self, reason: impl ToString) -> CallError {
        CallError::NoAnswer { address: self.address.clone(), reason: reason.to_string() }
    }

    fn unfitting(&self, reason: impl ToString) -> CallError {
        CallError::Unfitting { address: self.address.clone(), reason: reason.to_string() }
    }
}
