//! The pages, in front of an API that gives set answers. The system tests have them in a browser, on real servers.

use std::sync::{Arc, Mutex};

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::{Json, Router};
use daybook_admin::serve::Origin;
use daybook_admin::{Code, Error};
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::text;

const HOST: &str = "127.0.0.1:9192";
const OWN_PAGE: [(&str, &str); 1] = [("origin", "http://127.0.0.1:9192")];

struct Console {
    router: Router,
    /// The bodies of the changes that reached the API.
    changes: Arc<Mutex<Vec<Value>>>,
}

struct Answer {
    status: StatusCode,
    headers: HeaderMap,
    html: String,
}

impl Console {
    /// The API is given a route and the login.
    fn before(api: impl Fn(&str, Option<&str>) -> Result<Value, Error> + Clone + Send + Sync + 'static) -> Self {
        let changes = Arc::<Mutex<Vec<Value>>>::default();
        let seen = changes.clone();
        let api = Router::new().fallback(move |request: Request| async move {
            let (parts, body) = request.into_parts();
            let body = to_bytes(body, usize::MAX).await.unwrap();
            seen.lock().unwrap().extend(serde_json::from_slice(&body).ok());
            let login = parts.headers.get(header::AUTHORIZATION).map(|login| login.to_str().unwrap());
            api(parts.uri.path().strip_prefix("/api/v1").unwrap(), login).map(Json).into_response()
        });
        Self { router: crate::router(api), changes }
    }

    async fn ask(&self, method: &str, path: &str, headers: &[(&'static str, &str)], form: &str) -> Answer {
        let origin = Origin { address: HOST.parse().unwrap(), secure: false, certificate: None };
        let request = Request::builder().method(method).uri(path).header(header::HOST, HOST).extension(origin);
        let mut request = request.body(Body::from(form.to_owned())).unwrap();
        for &(name, value) in headers {
            request.headers_mut().insert(name, value.parse().unwrap());
        }
        let (parts, body) = self.router.clone().oneshot(request).await.unwrap().into_parts();
        let html = String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
        Answer { status: parts.status, headers: parts.headers, html }
    }

    async fn get(&self, path: &str) -> Answer {
        self.ask("GET", path, &[], "").await
    }

    fn changes(&self) -> Vec<Value> {
        std::mem::take(&mut self.changes.lock().unwrap())
    }
}

impl Answer {
    #[track_caller]
    fn assert(&self, status: u16, phrases: &[&str]) {
        assert_eq!(self.status, status, "{}", self.html);
        for phrase in phrases {
            assert!(self.html.contains(phrase), "no {phrase:?} in {}", self.html);
        }
    }
}

fn topic(name: &str) -> Value {
    json!({"name": name, "id": "1", "internal": false, "partitions": 1, "replicationFactor": 3, "config": {}})
}

#[tokio::test]
async fn only_the_consoles_own_pages_change_anything() {
    let console = Console::before(|_, _| Ok(topic("orders")));
    let strangers: [&[_]; 6] = [
        &[],
        &[("origin", "null")],
        &[("origin", "http://site.example")],
        &[("origin", "http://127.0.0.1:8000")],
        &[("origin", "https://127.0.0.1:9192")],
        &[("origin", "http://site.example:9192"), ("host", "site.example:9192")],
    ];
    for (path, form) in [("/new-topic", "name=orders"), ("/topics/orders/settings", "key=retention.ms&value=1")] {
        for headers in strangers {
            console.ask("POST", path, headers, form).await.assert(403, &["Not allowed"]);
        }
        assert!(console.changes().is_empty());
        console.ask("POST", path, &OWN_PAGE, form).await.assert(303, &[]);
        assert_eq!(console.changes().len(), 1);
    }
    console.ask("GET", "/topics", &[("host", "site.example:9192")], "").await.assert(403, &[]);
}

#[tokio::test]
async fn a_command_in_a_hint_is_set_as_code_and_stays_text() {
    let console = Console::before(|_, _| Err(Error::new(Code::Unavailable, "no", "Run `daybook <b>` again")));
    console.get("/topics").await.assert(503, &["Run <code>daybook &#60;b&#62;</code> again."]);
}

#[tokio::test]
async fn another_site_may_link_to_a_page_but_not_load_it() {
    let console = Console::before(|_, _| Ok(json!({"topics": []})));
    for (site, destination, status) in [
        ("cross-site", "empty", 403),
        ("cross-site", "iframe", 403),
        ("same-site", "image", 403),
        ("cross-site", "document", 200),
        ("same-origin", "empty", 200),
    ] {
        let headers = [("sec-fetch-site", site), ("sec-fetch-dest", destination)];
        console.ask("GET", "/topics", &headers, "").await.assert(status, &[]);
    }
}

#[tokio::test]
async fn every_page_asks_as_its_visitor_and_has_the_policy() {
    let console = Console::before(|_, login| match login {
        None => Err(Error::new(Code::Unauthenticated, "no login", "Log in")),
        Some(login) => Err(Error::new(Code::Forbidden, format!("{login} lacks a right"), "Ask for it")),
    });
    for path in "/ /brokers /bookies /topics /new-topic /topics/t /topics/t/settings /groups /groups/g".split(' ') {
        let answer = console.get(path).await;
        answer.assert(401, &["No login."]);
        assert!(answer.headers.contains_key(header::WWW_AUTHENTICATE), "{path}");
        let policy = answer.headers[header::CONTENT_SECURITY_POLICY].to_str().unwrap();
        assert!(policy.contains("default-src 'none'") && policy.contains("frame-ancestors 'none'"), "{policy}");
        assert!(!policy.contains("unsafe"), "{policy}");
        assert_eq!(answer.headers[header::X_CONTENT_TYPE_OPTIONS], "nosniff");
        console.ask("GET", path, &[("authorization", "Ann")], "").await.assert(403, &["Ann lacks a right."]);
    }
}

#[tokio::test]
async fn a_name_stays_text_in_a_page_and_in_a_link() {
    let console = Console::before(|_, _| {
        let group = |name| {
            json!({"name": name, "state": "Empty", "protocol": "Classic", "coordinator": 0, "members": 0, "topics": [],
                   "lag": {"records": 1200, "seconds": null, "partial": true}})
        };
        Ok(json!({"groups": [group("\"><b>/?#\n\u{202e}"), group("..")], "unanswered": []}))
    });
    let answer = console.get("/groups").await;
    let links = [r#""/groups/%22%3E%3Cb%3E%2F%3F%23%0A%E2%80%AE""#, r#""/groups/.....""#];
    answer.assert(200, &[links[0], links[1], r"/?#\n\u{202e}</a>", "≥ 1,200", "unknown"]);
    assert!(!answer.html.contains("<b>"));
    assert!(!console.get("/groups?filter=%22%3E%3Cb%3E").await.html.contains("<b>"));
}

#[tokio::test]
async fn a_long_list_is_filtered_and_paged() {
    let topics: Vec<_> = (0..1000).map(|number| topic(&format!("Topic-{number:03}"))).collect();
    let console = Console::before(move |_, _| Ok(json!({"topics": topics})));
    let first = console.get("/topics").await;
    first.assert(200, &["1–50 of 1,000", ">Topic-049<", r#""/topics?page=2""#]);
    assert!(!first.html.contains("Topic-050") && !first.html.contains("Previous"));
    let last = console.get("/topics?filter=+tOPIC-7&page=99").await;
    last.assert(200, &["51–100 of 100", ">Topic-750<", ">Topic-799<", "/topics?filter=tOPIC-7&#38;page=1"]);
    assert!(!last.html.contains("Next"));
    console.get("/topics?filter=none").await.assert(200, &["Nothing matches"]);
    for query in ["page=0", "page=x", "sort=name"] {
        console.get(&format!("/topics?{query}")).await.assert(400, &["Check the address"]);
    }
}

#[tokio::test]
async fn a_form_sends_what_was_typed_or_hands_it_back() {
    let console = Console::before(|_, _| Ok(topic("orders")));
    let post = async |path, form| console.ask("POST", path, &OWN_PAGE, form).await;
    let created = post("/new-topic", "name=+orders&partitions=3&copies=&settings=a+%3D+1%0D%0A%0D%0Ab%3D2").await;
    assert_eq!(created.headers[header::LOCATION], "/topics/orders");
    assert_eq!(console.changes(), [json!({"name": "orders", "partitions": 3, "config": {"a": "1", "b": "2"}})]);

    post("/new-topic", "name=orders&copies=many").await.assert(422, &["Copies cannot be", r#"value="orders""#]);
    post("/new-topic", "name=orders&settings=a").await.assert(422, &["has no", ">a</textarea>"]);
    post("/new-topic", "name=orders&settings=a%3D1%0Aa%3D2").await.assert(422, &["repeats a key"]);
    let long = format!("name={}", "n".repeat(1 << 16));
    post("/new-topic", &long).await.assert(400, &["has over"]);
    assert!(console.changes().is_empty());

    for form in ["key=a&value=1", "key=a", "copies=2"] {
        post("/topics/orders/settings", form).await.assert(303, &[]);
    }
    let copies = json!({"replicationFactor": 2, "config": {}});
    assert_eq!(console.changes(), [json!({"config": {"a": "1"}}), json!({"config": {"a": null}}), copies]);
}

#[tokio::test]
async fn a_page_shows_what_it_can_and_says_what_it_cannot() {
    let console = Console::before(|route, _| {
        let disk = json!({"path": "/data", "usedBytes": 92, "totalBytes": 100, "warningBytes": 90, "fullBytes": 95,
                          "state": "Warning"});
        let bookie = json!({"id": "b1", "address": "one:3181", "connected": true, "writable": true,
                            "service": "Active", "disks": [disk], "blockedBy": []});
        match route {
            "/bookies" => Ok(json!({"bookies": [bookie]})),
            "/status" => Ok(json!({
                "role": "Broker", "version": "1", "clusterId": "c", "id": 0, "metadataAvailable": false, "brokers": 1,
                "bookies": {"registered": 1, "writable": 1, "troubled": 1, "troubledExamples": [bookie]}, "topics": 1,
                "partitions": daybook_admin::PartitionCounts::default(),
            })),
            _ => Err(Error::new(Code::Unavailable, format!("no answer for {route}"), "Ask again")),
        }
    });
    console
        .get("/")
        .await
        .assert(200, &["cannot reach etcd", "b1 at one:3181 is nearly full", "No answer for /groups"]);
    let meter = [r#"class="used" y="3" width="920""#, r#""warning-mark" d="M900 "#, r#""full-mark" d="M950 "#];
    console.get("/bookies").await.assert(200, &meter);
    console.get("/topics").await.assert(503, &["No answer for /topics"]);
}

#[test]
fn amounts_read_as_people_write_them() {
    let numbers = [0, 999, 1000, -123, -123_456, 1_234_567].map(text::number);
    assert_eq!(numbers, ["0", "999", "1,000", "-123", "-123,456", "1,234,567"]);
    assert_eq!([59_u64, 60, 200, 3659, 90_000].map(text::span), ["59s", "1m", "3m 20s", "1h", "1d 1h"]);
}
