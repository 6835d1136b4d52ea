//! TLS inside a cluster, and on the HTTP API.

mod cluster;
mod https;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;

use daybook_tests::{Issued, PATIENCE, Process, daybook};
use daybook_tls::{ClientOptions, Connector, Identity, Name};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const READYZ: &str = "GET /readyz HTTP/1.0\r\n\r\n";

/// Runs a verb to its end. The words may be on either stream.
#[track_caller]
fn assert_run(line: &str, code: i32, words: &str) {
    let mut process = Process::spawn(daybook().args(line.split(' ')));
    let (found, said) = (process.wait().code(), process.stdout() + &process.stderr());
    assert!(found == Some(code) && said.contains(words), "{line}: {found:?}: {said}");
}

/// Sends `request` over TLS, and gives what came back before the close. An error is a failure of TLS itself.
pub(crate) fn over_tls(address: &str, ca: &Path, own: Option<&Issued>, request: &str) -> Result<String, String> {
    let identity = own.map(|own| Identity { cert: own.cert.clone(), key: own.key.clone() });
    let connector = Connector::new(&ClientOptions { ca: Some(ca.into()), identity, name: Name::Any }).unwrap();
    let call = async {
        let socket = tokio::net::TcpStream::connect(address).await.unwrap();
        let mut stream = connector.connect(socket, address, &[]).await.map_err(|error| error.to_string())?;
        // If the server has refused us and closed, the read says why.
        let _ = stream.write_all(request.as_bytes()).await;
        let mut answer = Vec::new();
        match stream.read_to_end(&mut answer).await.err().and_then(|error| daybook_tls::explain_cause(&error)) {
            Some(refusal) => Err(refusal),
            None => Ok(String::from_utf8_lossy(&answer).into_owned()),
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(PATIENCE, call).await.unwrap() })
}

fn in_the_clear(address: &str, request: &str) -> Vec<u8> {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), Vec::new());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    // A server may hang up at any point.
    let _ = stream.write_all(request.as_bytes());
    let _ = stream.read_to_end(&mut answer);
    answer
}
