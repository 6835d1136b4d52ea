//! The HTTP API, as bytes and JSON, since those are what is kept for ever. One test speaks through the client.

mod nodes;
mod pool;
mod records;
mod refusals;
mod topics;

use std::io::{Read, Write};
use std::net::TcpStream;

use daybook_tests::{PATIENCE, Server};
use serde_json::Value;

const JSON: &str = "Content-Type: application/json\r\n";

#[derive(Debug)]
pub(crate) struct Answer {
    status: u16,
    /// In lower case.
    head: String,
    /// Null if there is none.
    body: Value,
}

impl Answer {
    #[track_caller]
    pub(crate) fn of(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        self.body
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, status: u16, code: &str, words: &str) {
        let text = |field: &str| self.body[field].as_str().unwrap_or_else(|| panic!("no {field}: {self:?}"));
        assert_eq!((self.status, text("code")), (status, code), "{self:?}");
        assert!(text("message").contains(words) && !text("hint").is_empty(), "{self:?}");
    }
}

/// `request` is a method and a path under `/api/v1`.
pub(crate) fn send(server: &Server, request: &str, headers: &str, body: &str) -> Answer {
    let (method, path) = request.split_once(' ').unwrap();
    let mut stream = TcpStream::connect(server.announced("http")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let request = format!("{method} /api/v1{path} HTTP/1.0\r\nContent-Length: {}\r\n{headers}\r\n{body}", body.len());
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    let body = if body.is_empty() { Value::Null } else { serde_json::from_str(body).expect(&response) };
    Answer { status: head.split(' ').nth(1).unwrap().parse().unwrap(), head: head.to_lowercase(), body }
}

pub(crate) fn ask(server: &Server, request: &str) -> Answer {
    send(server, request, "", "")
}

pub(crate) fn tell(server: &Server, request: &str, body: Value) -> Answer {
    send(server, request, JSON, &body.to_string())
}

pub(crate) fn id_of(bookie: &Server) -> String {
    bookie.announced("id").into()
}
