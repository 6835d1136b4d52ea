//! What a stranger gets, how long a login lasts, and where its secrets do not go.

use std::io::Write;
use std::os::unix::fs::MetadataExt;

use daybook_tests::{Connection, Server, fetch_request, wait_until};
use daybook_wire::ResponseError::SaslAuthenticationFailed;
use daybook_wire::messages::describe_configs_request::DescribeConfigsResource;
use daybook_wire::messages::{
    ApiVersionsRequest, DescribeConfigsRequest, MetadataRequest, SaslAuthenticateRequest, SaslAuthenticateResponse,
    SaslHandshakeRequest,
};

use super::{ADMIN_PASSWORD, PASSWORD, Secured, admin, ann, produce};

fn begin(server: &Server, mechanism: &'static str) -> Connection {
    let mut connection = server.connect();
    assert_eq!(connection.call(&SaslHandshakeRequest::default().with_mechanism(mechanism.into()), 1).error_code, 0);
    connection
}

fn say(connection: &mut Connection, message: String) -> SaslAuthenticateResponse {
    connection.call(&SaslAuthenticateRequest::default().with_auth_bytes(message.into()), 2)
}

/// The salt and the iterations that a name is given, and the answer to a wrong proof.
fn fail_scram(server: &Server, user: &str) -> (String, SaslAuthenticateResponse) {
    let mut connection = begin(server, "SCRAM-SHA-256");
    let challenge = String::from_utf8(say(&mut connection, format!("n,,n={user},r=x")).auth_bytes.into()).unwrap();
    let (nonce, terms) = challenge.split_once(',').unwrap();
    let refusal = say(&mut connection, format!("c=biws,{nonce},p={}=", "A".repeat(43)));
    connection.expect_closed();
    (terms.into(), refusal)
}

fn logs(server: &Server, words: &str) {
    wait_until(words, || server.log().contains(words));
}

#[test]
fn a_wrong_password_and_an_unknown_user_look_alike_even_across_a_restart() {
    let secured = Secured::new();
    let mut server = secured.standalone(&[]);
    let plain = |user| say(&mut begin(&server, "PLAIN"), format!("\0{user}\0wrong"));
    assert_eq!(plain("admin").error_code, SaslAuthenticationFailed.code());
    assert_eq!(plain("admin"), plain("nobody"));

    let tries = |server: &Server| ["admin", "nobody"].map(|user| fail_scram(server, user));
    let [known, unknown] = tries(&server);
    assert_eq!(known.1.error_code, SaslAuthenticationFailed.code());
    assert_eq!(known.1, unknown.1);
    assert!(known.0.ends_with(",i=4096") && unknown.0.ends_with(",i=4096"), "{known:?} {unknown:?}");
    server.restart();
    assert_eq!(tries(&server), [known, unknown]);
}

#[test]
fn before_its_login_a_connection_gets_a_few_small_requests_and_a_few_seconds() {
    let server = Secured::new().standalone(&[]);
    let (mut silent, mut halfway) = (server.connect(), begin(&server, "PLAIN"));

    let mut hasty = server.connect();
    hasty.send(&MetadataRequest::default(), 12);
    hasty.expect_closed();
    logs(&server, "sent Metadata where a step of its login was due");

    let mut greedy = server.connect();
    greedy.stream().write_all(&8193_u32.to_be_bytes()).unwrap();
    greedy.expect_closed();
    logs(&server, "sasl.server.max.receive.size is 8192");

    let mut chatty = server.connect();
    assert_eq!((0..9).take_while(|_| chatty.try_call(&ApiVersionsRequest::default(), 0).is_ok()).count(), 3);

    let mut foreign = server.connect();
    let offered = foreign.call(&SaslHandshakeRequest::default().with_mechanism("GSSAPI".into()), 1).mechanisms;
    assert_eq!(offered.iter().map(|name| name.as_str()).collect::<Vec<_>>(), ["PLAIN", "SCRAM-SHA-256"]);
    foreign.expect_closed();

    silent.expect_closed();
    halfway.expect_closed();
    logs(&server, "did not log in in time");
}

#[test]
fn a_login_is_renewed_by_its_own_user_and_ends_if_it_is_not() {
    let server = Secured::new().standalone(&["--set=connections.max.reauth.ms=3s"]);
    let mut climber = ann(&server);
    assert_eq!(climber.log_in("admin", ADMIN_PASSWORD), Err(SaslAuthenticationFailed));
    climber.expect_closed();

    let (mut renewing, mut lapsing) = (ann(&server), ann(&server));
    wait_until("the login to end", || lapsing.try_call(&MetadataRequest::default(), 12).is_err());
    logs(&server, "\"ann\" did not renew its login");
    assert_eq!(renewing.log_in("ann", PASSWORD), Ok(3000));
    assert_eq!(produce(&mut renewing, "t"), Ok(()));
}

#[test]
fn a_changed_password_ends_its_connections_even_one_that_waits_for_records() {
    let server = Secured::new().standalone(&[]);
    let (mut admin, mut idle, mut waiting) = (admin(&server), ann(&server), ann(&server));
    admin.create_acls(&["allow ann Read Group g"]);
    assert_eq!(produce(&mut idle, "t"), Ok(()), "other changes to the user end nothing");
    let end = admin.call(&fetch_request("t", 0, 0), 12).responses[0].partitions[0].high_watermark;
    let admitted = || server.metric("daybook_request_admit_seconds_count");
    let before = admitted();
    waiting.send(&fetch_request("t", 0, end).with_min_bytes(1).with_max_wait_ms(600_000), 12);
    wait_until("the fetch to wait", || admitted() > before);

    admin.set_password("ann", "another");
    produce(&mut admin, "t").unwrap();
    waiting.expect_closed();
    assert!(idle.try_call(&MetadataRequest::default(), 12).is_err());
    assert_eq!(server.connect().log_in("ann", PASSWORD), Err(SaslAuthenticationFailed));
    assert_eq!(server.connect().log_in("ann", "another"), Ok(0));
}

#[test]
fn a_denial_is_logged_with_who_what_and_where_and_no_secret_is_shown_anywhere() {
    let mut server = Secured::new().standalone(&["--log-level=trace"]);
    assert!(server.connect().log_in(PASSWORD, "ann").is_err(), "the two are swapped");
    assert!(server.connect().log_in("ann", &format!("{PASSWORD}\0")).is_err());
    let mut ann = ann(&server);
    for _ in 0..3 {
        assert!(produce(&mut ann, "other\nforged").is_err());
    }
    let broker = DescribeConfigsResource::default().with_resource_type(4).with_configuration_keys(None);
    let broker = broker.with_resource_name(server.broker_id().to_string().into());
    let settings = admin(&server).call(&DescribeConfigsRequest::default().with_resources(vec![broker]), 4);
    assert!(!settings.results[0].configs.is_empty());
    assert_eq!(server.metric("daybook_denials_total"), 3.0);
    let metrics = server.http_get("/metrics").1;
    server.terminate();

    let log = server.log();
    let denials: Vec<_> = log.lines().filter(|line| line.contains("denied")).collect();
    let expected = r#"denied Write on Topic "other\nforged" user="ann" client=127.0.0.1"#;
    assert!(denials.len() == 1 && denials[0].ends_with(expected), "{denials:?}");
    let file = server.data_dir().join("metadata.redb");
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);
    let stored = String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
    for shown in [log, metrics, format!("{settings:?}"), stored] {
        assert!(!shown.contains(PASSWORD) && !shown.contains(ADMIN_PASSWORD));
    }
}
