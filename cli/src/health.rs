//! `daybook health`: `/readyz` as an exit code, for containers that have no HTTP client.

use std::io;
use std::time::Duration;

use clap::Args;
use daybook_settings::Address;
use daybook_tls::Connector;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::failure::Failure;
use crate::tls_flags::TlsFlags;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_RESPONSE_BYTES: u64 = 4096;

#[derive(Args)]
pub(crate) struct HealthFlags {
    /// The server's --http or --https address
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:9192")]
    server: String,
    #[command(flatten)]
    tls: TlsFlags,
}

pub(crate) fn run(flags: &HealthFlags) -> Result<(), Failure> {
    let url = flags.server.trim_end_matches('/');
    let (address, tls) = flags.tls.reach(url)?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Failure::failed)?;
    let response = runtime.block_on(async { tokio::time::timeout(TIMEOUT, ask(&address, tls)).await? });
    runtime.shutdown_background();

    let next_step = "Give --server the --http or --https address of a running server";
    let response = response.map_err(|cause| Failure::Failed(format!("cannot reach {url}: {cause}. {next_step}")))?;
    let body = response.split_once("\r\n\r\n").map_or("", |(_, body)| body.trim());
    match response.split(' ').nth(1) {
        Some("200") => Ok(()),
        Some("503") => Err(Failure::Failed(format!("{url} is not ready: {}", body.escape_debug()))),
        _ => Err(Failure::Failed(format!("{url} does not serve /readyz. {next_step}"))),
    }
}

async fn ask(address: &Address, tls: Option<Connector>) -> io::Result<String> {
    let socket = TcpStream::connect(address.to_string()).await?;
    match tls {
        Some(tls) => get(tls.connect(socket, &address.host, &[]).await?, address).await.map_err(daybook_tls::explain),
        None => get(socket, address).await,
    }
}

async fn get(mut stream: impl AsyncRead + AsyncWrite + Unpin, address: &Address) -> io::Result<String> {
    stream.write_all(format!("GET /readyz HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes()).await?;
    stream.flush().await?;
    let mut response = String::new();
    stream.take(MAX_RESPONSE_BYTES).read_to_string(&mut response).await?;
    Ok(response)
}
