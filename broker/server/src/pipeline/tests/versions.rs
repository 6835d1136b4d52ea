//! ApiVersions, which the pipeline adds to any table.

use daybook_wire::messages::ApiVersionsRequest;
use daybook_wire::{ApiKey, Request, ResponseError};

use super::{ROOMY, Server, frame, raw};

#[tokio::test]
async fn api_versions_lists_the_table_and_refuses_a_newer_version_in_the_oldest_format() {
    let server = Server::start(ROOMY).await;
    let mut client = server.connect().await;
    let mut ask = async |request: &[u8], version| {
        client.send(request).await;
        let (_, response) = ApiVersionsRequest::decode_response(client.receive().await.unwrap(), version).unwrap();
        let listed: Vec<_> =
            response.api_keys.iter().map(|api| (api.api_key, api.min_version, api.max_version)).collect();
        (ResponseError::try_from_code(response.error_code), listed)
    };
    let from_the_future = raw(ApiKey::ApiVersions as i16, 5, b"\0whatever version 5 holds");
    assert_eq!(ask(&from_the_future, 0).await, (Some(ResponseError::UnsupportedVersion), vec![(18, 0, 4)]));

    let named = ApiVersionsRequest::default().with_client_software_name("a-client".into());
    assert_eq!(ask(&frame(&named, 3, 1), 3).await, (Some(ResponseError::InvalidRequest), vec![]));
    let named = named.with_client_software_version("1.0".into());
    for version in 0..=4 {
        let table = vec![(0, 0, 13), (3, 0, 13), (12, 0, 4), (18, 0, 4)];
        assert_eq!(ask(&frame(&named, version, 1), version).await, (None, table));
    }
}
