//! The least work that Daybook's design must do, as a yardstick for speed: check each batch, send it to every bookie,
//! sync it, answer at a quorum, and serve it from memory.
//!
//! It leaves out all else on purpose: metadata, an index, recovery, bounds on its queues and the handling of errors. It
//! holds one topic at a time, and understands only the benchmark's client.

mod bookie;
mod broker;
mod connection;
mod frames;
mod journal;
mod requests;

use std::io;
use std::path::PathBuf;

use tokio::net::TcpListener;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USAGE: &str = "usage: floor bookie DIRECTORY | floor broker DIRECTORY [BOOKIE...]";

#[tokio::main]
async fn main() -> io::Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let [role, directory, bookies @ ..] = &words[..] else { return Err(io::Error::other(USAGE)) };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    match role.as_str() {
        "bookie" => {
            println!("floor bookie ready: listen={address}");
            bookie::serve(listener, PathBuf::from(directory)).await
        }
        "broker" => {
            let broker = match bookies {
                [] => broker::Broker::with_journal(PathBuf::from(directory)),
                _ => broker::Broker::with_bookies(bookies).await?,
            };
            println!("floor broker ready: listen={address}");
            loop {
                tokio::spawn(connection::serve(broker.clone(), listener.accept().await?.0));
            }
        }
        _ => Err(io::Error::other(USAGE)),
    }
}
