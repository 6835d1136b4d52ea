//! What a broker advertises.

use daybook_tests::Server;
use daybook_wire::messages::ApiVersionsRequest;
use daybook_wire::{Request, ResponseError};

use super::error;

/// The differential test compares the versions themselves with Kafka's.
#[test]
fn a_client_that_is_too_new_is_refused_and_may_ask_again() {
    let server = Server::standalone(&[]);
    let mut connection = server.connect();

    let version_5 = [0, 18, 0, 5, 0, 0, 0, 9, 0xff, 0xff, 0, 1, 2, 3];
    connection.write_frame(&version_5).unwrap();
    let (correlation_id, refusal) = ApiVersionsRequest::decode_response(connection.read_frame().unwrap(), 0).unwrap();
    assert_eq!((correlation_id, error(refusal.error_code)), (9, Some(ResponseError::UnsupportedVersion)));

    let request =
        ApiVersionsRequest::default().with_client_software_name("a".into()).with_client_software_version("1".into());
    let advertised = connection.call(&request, 0).api_keys;
    assert!(advertised.len() > refusal.api_keys.len());
    for version in 1..=4 {
        assert_eq!(connection.call(&request, version).api_keys, advertised);
    }
}

#[test]
fn each_listener_serves_and_gives_its_own_address() {
    let server = Server::standalone(&[
        "--listen=INSIDE://127.0.0.1:0,OUTSIDE://127.0.0.1:0",
        "--set=listener.security.protocol.map=INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT",
    ]);
    let addresses: Vec<std::net::SocketAddr> =
        server.announced("listen").split(',').map(|a| a.parse().unwrap()).collect();
    assert_eq!(addresses.len(), 2);
    for address in addresses {
        let brokers = daybook_tests::Client::new(vec![address]).metadata(&[]).brokers;
        assert_eq!(brokers[0].port, i32::from(address.port()));
    }
}
