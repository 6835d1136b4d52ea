//! A connection to one broker, on which whatever happens is an answer.

use std::io::ErrorKind;
use std::net::SocketAddr;

use daybook_tests::Connection;
use daybook_wire::ResponseError;
use serde_json::{Value, json};

use crate::brokers::PASSWORD;
use crate::protocol::Api;

/// The one field of an answer that is not a response.
pub(crate) const NO_RESPONSE: &str = "NoResponse";

pub(crate) struct Link {
    address: SocketAddr,
    client_id: String,
    /// Who each new connection logs in as.
    user: Option<String>,
    connection: Option<Connection>,
    correlation_id: i32,
}

impl Link {
    pub(crate) fn new(address: SocketAddr, client_id: &str, user: Option<&str>) -> Self {
        Self {
            address,
            client_id: client_id.to_owned(),
            user: user.map(Into::into),
            connection: None,
            correlation_id: 0,
        }
    }

    pub(crate) fn send(&mut self, api: &Api, version: i16, request: &Value) {
        self.correlation_id += 1;
        let frame = api.write(version, self.correlation_id, &self.client_id, request);
        let connection = self.connection.get_or_insert_with(|| match &self.user {
            Some(user) => Connection::open_as(self.address, user, PASSWORD),
            None => Connection::open(self.address).unwrap(),
        });
        // If the broker has closed the connection, `receive` says so.
        let _ = connection.write_frame(&frame);
    }

    /// The answer to the last request.
    pub(crate) fn receive(&mut self, api: &Api, version: i16) -> Value {
        let failure = match self.connection.as_mut().expect("a request was sent").read_frame() {
            Ok(frame) => match api.read(version, self.correlation_id, frame) {
                Ok(response) => return response,
                Err(error) => format!("malformed: {error}"),
            },
            Err(error) if error.kind() == ErrorKind::WouldBlock => "silent".to_owned(),
            Err(_) => "closed".to_owned(),
        };
        self.connection = None;
        json!({ NO_RESPONSE: failure })
    }

    pub(crate) fn call(&mut self, api: &Api, version: i16, request: &Value) -> Value {
        self.send(api, version, request);
        self.receive(api, version)
    }
}

/// Whether there is a response, with no error at any level.
pub(crate) fn succeeded(answer: &Value) -> bool {
    match answer {
        Value::Array(items) => items.iter().all(succeeded),
        Value::Object(fields) => fields.iter().all(|(name, value)| match name.as_str() {
            NO_RESPONSE => false,
            // The topic was created all the same.
            "TopicConfigErrorCode" => true,
            name if name.ends_with("ErrorCode") => *value == 0,
            _ => succeeded(value),
        }),
        _ => true,
    }
}

/// Whether any part of a request was refused for want of a right.
pub(crate) fn is_denied(answer: &Value) -> bool {
    const DENIALS: [ResponseError; 4] = [
        ResponseError::ClusterAuthorizationFailed,
        ResponseError::GroupAuthorizationFailed,
        ResponseError::TopicAuthorizationFailed,
        ResponseError::TransactionalIdAuthorizationFailed,
    ];
    match answer {
        Value::Array(items) => items.iter().any(is_denied),
        Value::Object(fields) => fields.iter().any(|(name, value)| match name.as_str() {
            "ErrorCode" | "PartitionErrorCode" => DENIALS.iter().any(|denial| *value == denial.code()),
            _ => is_denied(value),
        }),
        _ => false,
    }
}

/// Whether the request is to be sent again, once a transaction has ended.
pub(crate) fn asks_for_patience(answer: &Value) -> bool {
    answer["ErrorCode"] == ResponseError::ConcurrentTransactions.code()
}

/// Nothing, unless it is an array.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
