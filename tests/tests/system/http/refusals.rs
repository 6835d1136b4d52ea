//! Whatever is wrong with a request, the answer has one shape, and nothing changes.

use daybook_tests::Server;
use serde_json::json;

use super::{JSON, ask, send};

#[test]
fn a_malformed_request_gets_a_code_a_message_and_a_hint() {
    let server = Server::standalone(&["--topic=t"]);
    let before = ask(&server, "GET /topics").of(200);
    let deep = format!(r#"{{"name": "u", "config": {}"#, "[".repeat(10_000));
    for (body, words) in [
        ("", "EOF"),
        (r#"{"name": "u""#, "EOF"),
        (r#"{"name": "u"} x"#, "trailing"),
        ("{}", "missing field `name`"),
        (r#"{"name": "u", "partition": 3}"#, "unknown field `partition`"),
        (r#"{"name": "u", "partitions": 4294967297}"#, "partitions"),
        (r#"{"name": "u", "config": {"retention.ms": 1}}"#, "expected a string"),
        (&deep, "config"),
    ] {
        send(&server, "POST /topics", JSON, body).assert_refused(400, "BadRequest", words);
    }
    send(&server, "PATCH /topics/t", JSON, r#"{"name": "u"}"#).assert_refused(400, "BadRequest", "unknown field");
    ask(&server, "DELETE /topics/t?dryRun=true").assert_refused(400, "BadRequest", "query");
    ask(&server, "GET /topics?name=t").assert_refused(400, "BadRequest", "query");
    ask(&server, "GET /topics/%ff").assert_refused(400, "BadRequest", "UTF-8");
    for request in ["GET ", "GET /topic", "DELETE /topics/", "GET /topics/t/more", "GET 0/status"] {
        ask(&server, request).assert_refused(404, "UnknownRoute", "/api/v1");
    }
    for request in ["PUT /topics/t", "DELETE /topics", "POST /config"] {
        let answer = ask(&server, request);
        answer.assert_refused(405, "MethodNotAllowed", "");
        assert!(answer.head.contains("allow: get"), "{answer:?}");
    }
    assert_eq!(ask(&server, "GET /topics").of(200), before);
}

#[test]
fn a_body_may_have_1_mib() {
    let server = Server::standalone(&[]);
    let padded = |bytes: usize| " ".repeat(bytes - 12) + r#"{"name":"t"}"#;
    send(&server, "POST /topics", JSON, &padded((1 << 20) + 1)).assert_refused(413, "BodyTooLarge", "1048576");
    send(&server, "POST /topics", JSON, &padded(1 << 20)).of(201);
}

#[test]
fn a_web_page_can_change_and_read_nothing() {
    let server = Server::standalone(&["--topic=t"]);
    let before = ask(&server, "GET /topics").of(200);
    let topic = json!({"name": "u"}).to_string();
    // What a page may send anywhere without asking.
    for kind in ["text/plain", "text/plain; application/json", "application/x-www-form-urlencoded"] {
        send(&server, "POST /topics", &format!("Content-Type: {kind}\r\n"), &topic).assert_refused(415, "NotJson", "");
    }
    send(&server, "POST /topics", "", &topic).assert_refused(415, "NotJson", "");

    // A change gives its page away even if nothing else about it does.
    let page = format!("{JSON}Host: localhost\r\nOrigin: http://page.example\r\n");
    for (request, body) in
        [("POST /topics", &*topic), ("PATCH /topics/t", r#"{"partitions": 2}"#), ("DELETE /topics/t", "")]
    {
        send(&server, request, &page, body).assert_refused(403, "Forbidden", "web page");
    }
    let asking = "Origin: http://page.example\r\nAccess-Control-Request-Method: DELETE\r\n";
    let preflight = send(&server, "OPTIONS /topics/t", asking, "");
    assert!(preflight.status == 405 && !preflight.head.contains("access-control"), "{preflight:?}");
    assert_eq!(ask(&server, "GET /topics").of(200), before);

    let read = |headers: &str| send(&server, "GET /topics/t/records", &format!("{headers}\r\n"), "");
    read("Host: page.example:9192").assert_refused(403, "Forbidden", "page.example");
    read("Sec-Fetch-Site: cross-site").assert_refused(403, "Forbidden", "another site");
    read("Sec-Fetch-Site: same-site").assert_refused(403, "Forbidden", "another site");
    for headers in ["Host: localhost:1", "Sec-Fetch-Site: none", "Host: a.example\r\nSec-Daybook-Program: 1"] {
        read(headers).of(200);
    }
}
