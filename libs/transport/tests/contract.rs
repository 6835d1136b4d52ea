//! What every transport promises.

use std::io::ErrorKind;

use bytes::{Buf, Bytes};
use daybook_test_pki::{Authority, Issued};
use daybook_tls::{ClusterFiles, Identity};
use daybook_transport::{FrameBuilder, Memory, Tcp, Tls, Transport};

/// Its certificate has no name that is ever called.
fn member(trusts: &Authority, signed_by: &Authority) -> Tls {
    let Issued { cert, key, .. } = signed_by.issue_for("member", &["elsewhere.test"]);
    Tls::new(&ClusterFiles { ca: trusts.ca_file(), identity: Identity { cert, key } }).unwrap()
}

async fn keeps_the_contract(transport: impl Transport, address: &str) {
    let mut listener = transport.listen(address).await.unwrap();
    let address = listener.address();
    assert_eq!(transport.listen(&address).await.err().unwrap().kind(), ErrorKind::AddrInUse);

    let (mut client, mut server) = tokio::try_join!(transport.connect(&address), listener.accept()).unwrap();
    let pieces: Vec<Bytes> = (0..3000).map(|n| vec![n as u8; 2000].into()).collect();
    let mut builder = FrameBuilder::default();
    pieces.iter().for_each(|piece| builder.payload(piece));
    let (sent, received) = tokio::join!(client.sender.send(builder.finish()), server.receiver.receive(6_000_000));
    sent.unwrap();
    let mut frame = received.unwrap().unwrap();
    assert_eq!(frame.copy_to_bytes(frame.remaining()), pieces.concat());

    server.sender.send(Bytes::from_static(b"too long").into()).await.unwrap();
    assert_eq!(client.receiver.receive(7).await.unwrap_err().kind(), ErrorKind::InvalidData);

    drop(client.sender);
    assert!(server.receiver.receive(1).await.unwrap().is_none());
    drop(listener);
    assert_eq!(transport.connect(&address).await.err().unwrap().kind(), ErrorKind::ConnectionRefused);
}

#[tokio::test]
async fn tcp_keeps_the_contract() {
    keeps_the_contract(Tcp, "127.0.0.1:0").await;
}

#[tokio::test]
async fn memory_keeps_the_contract() {
    keeps_the_contract(Memory::default(), "bookie").await;
}

#[tokio::test]
async fn tls_keeps_the_contract() {
    let ca = Authority::new("cluster");
    keeps_the_contract(member(&ca, &ca), "127.0.0.1:0").await;
}

/// What `client` is told when it greets `server`, who must hear no frame.
async fn refusal(client: impl Transport, server: impl Transport) -> String {
    let mut listener = server.listen("127.0.0.1:0").await.unwrap();
    let address = listener.address();
    let call = async {
        let mut connection = client.connect(&address).await?;
        connection.sender.send(Bytes::from_static(b"hello").into()).await?;
        connection.receiver.receive(4096).await
    };
    let serve = async { while listener.accept().await.unwrap().receiver.receive(4096).await.is_err() {} };
    let error = tokio::select! {
        outcome = call => outcome.unwrap_err(),
        () = serve => panic!("the server was greeted"),
    };
    assert_ne!(error.kind(), ErrorKind::ConnectionRefused);
    error.to_string()
}

#[tokio::test]
async fn a_stranger_is_told_why_and_never_that_the_port_is_closed() {
    let (ca, other) = (Authority::new("cluster"), Authority::new("other"));
    for (said, expected) in [
        (refusal(member(&ca, &other), member(&ca, &ca)).await, "does not trust the CA of this one's certificate"),
        (refusal(member(&ca, &ca), member(&ca, &other)).await, "is not signed by a CA that this one trusts"),
        (refusal(Tcp, member(&ca, &ca)).await, "speaks TLS, and this one does not"),
        (refusal(member(&ca, &ca), Tcp).await, "may not speak TLS"),
    ] {
        assert!(said.contains(expected), "{said}");
    }
}
