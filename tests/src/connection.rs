//! One blocking connection to a broker, for any request at any version.

use std::io::{self, ErrorKind, Read, Write};
use std::marker::PhantomData;
use std::net::{TcpStream, ToSocketAddrs};

use bytes::Bytes;
use daybook_wire::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use daybook_wire::{Request, ResponseError};

use crate::wait::PATIENCE;

pub const CLIENT_ID: &str = "daybook-tests";

/// It never retries. The methods without `try_` fail the test if the connection fails.
pub struct Connection {
    stream: TcpStream,
    last_correlation_id: i32,
}

/// A request whose response has not been read. Responses must be read in the order of their requests.
pub struct Pending<R> {
    correlation_id: i32,
    version: i16,
    request: PhantomData<R>,
}

impl Connection {
    pub fn open(address: impl ToSocketAddrs) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Self { stream, last_correlation_id: 0 })
    }

    /// A new connection that has logged in.
    #[track_caller]
    pub fn open_as(address: impl ToSocketAddrs, user: &str, password: &str) -> Self {
        let mut connection = Self::open(address).unwrap();
        connection.log_in(user, password).unwrap();
        connection
    }

    /// Logs in by SASL PLAIN, or does so again. Gives the lifetime of the login in milliseconds, or 0 if it has no end.
    #[track_caller]
    pub fn log_in(&mut self, user: &str, password: &str) -> Result<i64, ResponseError> {
        let check = |code| ResponseError::try_from_code(code).map_or(Ok(()), Err);
        check(self.call(&SaslHandshakeRequest::default().with_mechanism("PLAIN".into()), 1).error_code)?;
        let message = format!("\0{user}\0{password}");
        let answer = self.call(&SaslAuthenticateRequest::default().with_auth_bytes(message.into()), 2);
        check(answer.error_code).map(|()| answer.session_lifetime_ms)
    }

    /// For raw bytes, and for timeouts of a test's own.
    pub fn stream(&mut self) -> &mut TcpStream {
        &mut self.stream
    }

    #[track_caller]
    pub fn call<R: Request>(&mut self, request: &R, version: i16) -> R::Response {
        let pending = self.send(request, version);
        self.receive(pending)
    }

    #[track_caller]
    pub fn try_call<R: Request>(&mut self, request: &R, version: i16) -> io::Result<R::Response> {
        let pending = self.try_send(request, version)?;
        self.try_receive(pending)
    }

    #[track_caller]
    pub fn send<R: Request>(&mut self, request: &R, version: i16) -> Pending<R> {
        self.try_send(request, version).unwrap()
    }

    #[track_caller]
    pub fn try_send<R: Request>(&mut self, request: &R, version: i16) -> io::Result<Pending<R>> {
        self.last_correlation_id += 1;
        let frame = request.encode(version, self.last_correlation_id, CLIENT_ID).unwrap();
        self.stream.write_all(&frame.into_bytes())?;
        Ok(Pending { correlation_id: self.last_correlation_id, version, request: PhantomData })
    }

    #[track_caller]
    pub fn receive<R: Request>(&mut self, pending: Pending<R>) -> R::Response {
        let version = pending.version;
        match self.try_receive(pending) {
            Ok(response) => response,
            Err(error) => panic!("no response to {:?} version {version}: {error}", R::API),
        }
    }

    /// A response that is malformed or out of order still fails the test.
    #[track_caller]
    fn try_receive<R: Request>(&mut self, pending: Pending<R>) -> io::Result<R::Response> {
        let (correlation_id, response) = R::decode_response(self.read_frame()?, pending.version).unwrap();
        assert_eq!(correlation_id, pending.correlation_id, "responses leave in the order of their requests");
        Ok(response)
    }

    /// Sends these bytes behind their length.
    pub fn write_frame(&mut self, frame: &[u8]) -> io::Result<()> {
        self.stream.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat())
    }

    /// The next frame, without its length.
    pub fn read_frame(&mut self) -> io::Result<Bytes> {
        let mut length = [0; 4];
        self.stream.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        self.stream.read_exact(&mut frame)?;
        Ok(frame.into())
    }

    /// Waits for the broker to close the connection, and fails the test if it answers instead.
    #[track_caller]
    pub fn expect_closed(&mut self) {
        match self.stream.read(&mut [0]) {
            Ok(0) => {}
            Err(error) if error.kind() == ErrorKind::ConnectionReset => {}
            other => panic!("the connection is still open: {other:?}"),
        }
    }
}
