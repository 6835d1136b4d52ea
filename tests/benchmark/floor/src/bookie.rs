//! Journals what one broker sends, and answers with the count of frames that are synced.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc;

use tokio::io::BufReader;
use tokio::net::{TcpListener, TcpStream};

use crate::{frames, journal};

pub(crate) async fn serve(listener: TcpListener, directory: PathBuf) -> io::Result<()> {
    let socket = listener.accept().await?.0.into_std()?;
    socket.set_nodelay(true)?;
    // The journal's thread answers by itself, which saves waking another.
    let mut answers = socket.try_clone()?;
    let (journal, queued) = mpsc::channel();
    journal::spawn(directory, queued, move |count| answers.write_all(&count.to_be_bytes()).unwrap());

    let (from, _kept_open) = TcpStream::from_std(socket)?.into_split();
    let mut from = BufReader::new(from);
    while let Some(frame) = frames::read(&mut from).await {
        journal.send(frame).unwrap();
    }
    Ok(())
}
