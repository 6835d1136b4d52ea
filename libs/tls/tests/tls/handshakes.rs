//! Who is let in, and what a stranger can hold.

use std::io::ErrorKind;
use std::sync::Arc;

use daybook_test_pki::Authority;
use daybook_tls::{Acceptor, ClientAuth, ClientOptions, Connector, Incoming, Name, ServerOptions, Trust, Version};
use rustls::HandshakeKind;
use rustls::client::Resumption;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsConnector;

use crate::{client, identity, meet, options, server, sockets};

#[tokio::test]
async fn a_client_is_known_by_a_certificate_that_chains_to_a_trusted_ca() {
    let (ca, other) = (Authority::new("ca"), Authority::new("other"));
    let below = ca.intermediate("below");
    let [requested, required] =
        [ClientAuth::Requested, ClientAuth::Required].map(|it| server(&ca, it(vec![ca.ca_file()])));
    let with = |own| client(&ca.ca_file(), own);

    let peer = meet(&with(Some(below.issue("a, b"))), &required).await.unwrap().unwrap();
    assert_eq!(peer.subject(), r"CN=a\, b");
    assert!(Trust::new(&ca.ca_file()).unwrap().vouches_for(&peer));
    assert!(!Trust::new(&other.ca_file()).unwrap().vouches_for(&peer));
    assert!(meet(&with(None), &requested).await.unwrap().is_none());

    for (own, server, [at_server, at_client]) in [
        (None, &required, ["presented no certificate", "wants a certificate"]),
        (Some(other.issue("a")), &requested, ["is not signed by a CA", "does not trust the CA"]),
        (Some(ca.issue_expired("a")), &required, ["certificate expired", "finds this one's certificate expired"]),
    ] {
        let said = meet(&with(own), server).await.unwrap_err();
        assert!(said.contains(at_server) && said.contains(at_client), "{said}");
    }
}

#[tokio::test]
async fn a_server_must_have_the_name_that_is_asked_for() {
    let ca = Authority::new("ca");
    let server = Acceptor::new(&options(identity(ca.issue_for("a", &["a.test"])), ClientAuth::None)).unwrap();
    let fixed = |name| Name::fixed(name).unwrap();
    for (name, fits) in [(Name::Host, false), (fixed("b.test"), false), (fixed("a.test"), true), (Name::Any, true)] {
        let client = Connector::new(&ClientOptions { ca: Some(ca.ca_file()), identity: None, name }).unwrap();
        match meet(&client, &server).await {
            Ok(_) => assert!(fits),
            Err(said) => assert!(!fits && said.contains("a.test"), "{said}"),
        }
    }
}

#[tokio::test]
async fn no_session_is_resumed_in_either_version() {
    let ca = Authority::new("ca");
    for version in [Version::Tls12, Version::Tls13] {
        let options = ServerOptions { versions: vec![version], ..options(identity(ca.issue("a")), ClientAuth::None) };
        let server = Acceptor::new(&options).unwrap();
        let mut eager = client(&ca.ca_file(), None).config();
        eager.resumption = Resumption::default();
        let eager = TlsConnector::from(Arc::new(eager));
        for _ in 0..2 {
            let (near, far) = sockets().await;
            let call = eager.connect("localhost".try_into().unwrap(), near);
            let (mut near, mut far) = tokio::try_join!(call, server.accept(far)).unwrap();
            // Tickets would come with this.
            far.shutdown().await.unwrap();
            assert_eq!(near.read(&mut [0]).await.unwrap(), 0);
            assert_eq!(far.get_ref().1.handshake_kind(), Some(HandshakeKind::Full));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_caller_is_given_up() {
    let (_near, far) = sockets().await;
    let error = server(&Authority::new("ca"), ClientAuth::None).accept(far).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut);
}

#[tokio::test]
async fn a_handshake_is_bounded_in_bytes_and_what_follows_it_is_not() {
    let ca = Authority::new("ca");
    let server = server(&ca, ClientAuth::Required(vec![ca.ca_file()]));
    let with_names = |count| {
        let names: Vec<_> = (0..count).map(|n| format!("host-{n:08}.test")).collect();
        client(&ca.ca_file(), Some(ca.issue_for("a", &names.iter().map(String::as_str).collect::<Vec<_>>())))
    };
    let said = meet(&with_names(2000), &server).await.unwrap_err();
    assert!(said.contains("handshake has over 32768 bytes"), "{said}");

    // This certificate leaves less of the bound than the first record takes.
    let ((near, far), data) = (sockets().await, vec![7; 1 << 20]);
    let send = async {
        let mut stream = with_names(1300).connect(near, "localhost", &[]).await?;
        stream.write_all(&data).await?;
        stream.shutdown().await
    };
    let mut received = Vec::new();
    tokio::try_join!(send, async { server.accept(far).await?.read_to_end(&mut received).await }).unwrap();
    assert!(received == data);
}

#[tokio::test]
async fn idle_sockets_make_way_for_a_real_caller() {
    let ca = Authority::new("ca");
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let mut incoming = Incoming::new(listener, server(&ca, ClientAuth::None));
    let call = async {
        let mut idle = Vec::new();
        for _ in 0..Incoming::MAX_HANDSHAKES {
            idle.push(TcpStream::connect(address).await?);
        }
        let stream = client(&ca.ca_file(), None).connect(TcpStream::connect(address).await?, "localhost", &[]).await?;
        Ok((idle, stream))
    };
    let ((mut idle, _near), _far) = tokio::try_join!(call, incoming.accept()).unwrap();
    assert_eq!(idle[0].read(&mut [0]).await.unwrap(), 0);
    // Had the timeout closed that one, it would have closed one that is hardly younger.
    assert_eq!(idle[1].try_read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
}
