//! A channel to a member over TLS. Each new connection uses what the certificates' files hold by then.

use std::io;
use std::time::Duration;

use daybook_tls::{ClientStream, Connector};
use hyper_util::rt::TokioIo;
use tokio::io::AsyncBufReadExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tonic::transport::{Channel, Endpoint, Uri};

/// Short, since a proxy in front of etcd may wait for us to speak.
const FIRST_WORD: Duration = Duration::from_millis(250);

pub(crate) fn channel(endpoint: &Endpoint, connector: Connector) -> Channel {
    endpoint.connect_with_connector_lazy(tower::service_fn(move |uri| dial(connector.clone(), uri)))
}

async fn dial(connector: Connector, uri: Uri) -> io::Result<TokioIo<ClientStream>> {
    let authority = uri.authority().expect("a URL was checked to have a host and a port");
    let socket = TcpStream::connect(authority.as_str()).await?;
    socket.set_nodelay(true)?;
    let mut stream = connector.connect(socket, authority.host(), &["h2"]).await?;
    // etcd speaks first, with its settings or with a refusal of our certificate. To wait for that makes a refusal a
    // failure to connect, which has its reason and leaves no write in doubt.
    if let Ok(Err(error)) = timeout(FIRST_WORD, stream.fill_buf()).await {
        return Err(daybook_tls::explain(error));
    }
    Ok(TokioIo::new(stream))
}
