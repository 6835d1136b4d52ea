//! Reads a client's requests without waiting for their answers, and writes those in order.

use std::io;
use std::sync::Arc;

use bytes::Buf;
use tokio::io::BufReader;
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};

use crate::broker::Broker;
use crate::frames::{self, Pieces};
use crate::requests::{self, key};

const MAX_IN_FLIGHT: usize = 64;

pub(crate) async fn serve(broker: Arc<Broker>, socket: TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let port = socket.local_addr()?.port();
    let (from, mut to) = socket.into_split();
    let (in_flight, mut answers) = mpsc::channel::<oneshot::Receiver<Pieces>>(MAX_IN_FLIGHT);
    tokio::spawn(async move {
        while let Some(answer) = answers.recv().await {
            let _ = frames::write(&mut to, &[answer.await.unwrap()]).await;
        }
    });

    let mut from = BufReader::new(from);
    while let Some(mut request) = frames::read(&mut from).await {
        let (key, version) = (request.get_i16(), request.get_i16());
        // A response begins with its request's correlation id.
        let mut out = request.split_to(4).to_vec();
        let _client_id = requests::string(&mut request);
        let (reply, answer) = oneshot::channel();
        let _ = in_flight.send(answer).await;
        match key {
            key::PRODUCE => requests::produce(&broker, request, out, reply),
            key::FETCH => drop(reply.send(requests::fetch(&broker, request, out).await)),
            _ => {
                match key {
                    key::LIST_OFFSETS => requests::list_offsets(request, &mut out),
                    key::METADATA => requests::metadata(&broker.state(), port, &mut out),
                    key::API_VERSIONS => requests::api_versions(version, &mut out),
                    key::CREATE_TOPICS => requests::create_topic(&mut broker.state(), request, &mut out),
                    key::DELETE_TOPICS => requests::delete_topic(&mut broker.state(), request, &mut out),
                    key::INIT_PRODUCER_ID => requests::init_producer_id(&mut out),
                    _ => return Err(io::ErrorKind::Unsupported.into()),
                }
                let _ = reply.send(vec![out.into()]);
            }
        }
    }
    Ok(())
}
