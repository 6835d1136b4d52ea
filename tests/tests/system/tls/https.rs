//! Where the HTTP API is served, and how the client verbs reach it.

use std::fs;

use daybook_tests::{Authority, Server};

use super::{assert_run, in_the_clear, over_tls};

#[test]
fn once_a_listener_authenticates_the_api_is_only_on_https() {
    let ca = Authority::new("public");
    let (own, password) = (ca.issue_for("broker", &["broker.test"]), ca.ca_file().with_file_name("password"));
    fs::write(&password, "open sesame\r\n").unwrap();
    let server = Server::standalone(&[
        "--https=127.0.0.1:0",
        "--listen=SASL_SSL://127.0.0.1:0",
        &format!("--set=ssl.keystore.location={}", own.both.display()),
        &format!("--admin-password-file={}", password.display()),
    ]);
    let (http, https) = (server.announced("http"), server.announced("https"));
    let (code, refusal) = server.http_get("/api/v1/status");
    assert!(code == 403 && refusal.contains(https.rsplit(':').next().unwrap()), "{code}: {refusal}");
    assert_eq!([server.http_get("/readyz").0, server.http_get("/metrics").0], [200; 2]);
    let answer = over_tls(https, &ca.ca_file(), None, "GET /api/v1/status HTTP/1.0\r\n\r\n").unwrap();
    assert!(answer.starts_with("HTTP/1.0 401") && answer.contains("www-authenticate: Basic "), "{answer}");

    let login = format!("--user admin --password-file {}", password.display());
    let tls = format!("--server https://{https} --ca {}", ca.ca_file().display());
    for (flags, code, words) in [
        (format!("{tls} --tls-server-name broker.test {login}"), 0, "ssl.keystore.location"),
        (format!("{tls} {login}"), 1, "not valid for name"),
        (format!("--server https://{https} --tls-server-name broker.test {login}"), 1, "is not signed by a CA"),
        (format!("--server https://{http} {login}"), 1, "does not speak TLS"),
        (format!("--server http://{http} {login}"), 2, "only over TLS"),
        (format!("--server http://{http} --ca {}", ca.ca_file().display()), 2, "--ca is for TLS"),
        (format!("{tls} --user admin"), 2, "go together"),
    ] {
        assert_run(&format!("cluster config {flags}"), code, words);
    }
}

#[test]
fn without_logins_the_api_is_on_both_ports_and_a_request_s_head_is_bounded() {
    let ca = Authority::new("public");
    let own = ca.issue("broker");
    let [cert, key] =
        [("cert", &own.cert), ("key", &own.key)].map(|(key, file)| format!("--set=https.tls.{key}={}", file.display()));
    let server = Server::standalone(&["--https=127.0.0.1:0", &cert, &key]);
    let (http, https) = (server.announced("http"), server.announced("https"));
    assert_run(&format!("cluster nodes --server https://{https} --ca {}", ca.ca_file().display()), 0, "");
    let is_answered = |padding| {
        let request = format!("GET /api/v1/status HTTP/1.0\r\nPadding: {}\r\n\r\n", "x".repeat(padding));
        in_the_clear(http, &request).starts_with(b"HTTP/1.0 200")
    };
    assert!(is_answered(15_000) && !is_answered(40_000));

    let other_key = format!("--set=https.tls.key={}", ca.issue("other").key.display());
    assert_run(&format!("standalone --ephemeral --https 127.0.0.1:0 {cert} {other_key}"), 2, "does not fit");
}
