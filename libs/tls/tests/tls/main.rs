//! Handshakes on loopback, from real files.

mod files;
mod handshakes;
mod reloading;

use std::io;
use std::path::Path;
use std::time::Duration;

use daybook_test_pki::{Authority, Issued};
use daybook_tls::{Acceptor, ClientAuth, ClientOptions, Connector, Identity, Name, Peer, ServerOptions, Version};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};

const PATIENCE: Duration = Duration::from_secs(90);

fn identity(Issued { cert, key, .. }: Issued) -> Identity {
    Identity { cert, key }
}

fn options(identity: Identity, clients: ClientAuth) -> ServerOptions {
    ServerOptions { identity, clients, versions: vec![Version::Tls12, Version::Tls13] }
}

fn server(ca: &Authority, clients: ClientAuth) -> Acceptor {
    Acceptor::new(&options(identity(ca.issue("server")), clients)).unwrap()
}

fn client(ca: &Path, own: Option<Issued>) -> Connector {
    Connector::new(&ClientOptions { ca: Some(ca.into()), identity: own.map(identity), name: Name::Host }).unwrap()
}

/// The client's end, and the server's.
async fn sockets() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    (TcpStream::connect(listener.local_addr().unwrap()).await.unwrap(), listener.accept().await.unwrap().0)
}

/// Whom the server let in. If nobody, what each end was told.
async fn meet(client: &Connector, server: &Acceptor) -> Result<Option<Peer>, String> {
    let (near, far) = sockets().await;
    let call = async { client.connect(near, "localhost", &[]).await?.read_u8().await.map_err(daybook_tls::explain) };
    let serve = async { io::Result::Ok(Peer::of(&server.accept(far).await?)) };
    let (called, served) = tokio::join!(call, serve);
    served.map_err(|error| format!("server: {error}; client: {}", called.unwrap_err()))
}
