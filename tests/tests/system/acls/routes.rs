//! The HTTP half of the walk of a user with no rights, and what the routes show one with a few.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use daybook_tests::{PATIENCE, try_http};
use daybook_web::ROUTES;
use serde_json::{Value, json};

use super::{PASSWORD, Site};
use crate::tls::over_tls;

const FORBIDDEN: u16 = 403;
const UNAUTHENTICATED: u16 = 401;

/// A route, a body that it takes, and the right that its refusal names. Without one, the answer is an empty list.
const ROWS: &[(&str, &str, Option<&str>)] = &[
    ("GET /status", "", Some("Describe on Cluster")),
    ("GET /config", "", Some("DescribeConfigs on Cluster")),
    ("GET /brokers", "", Some("Describe on Cluster")),
    ("GET /throughput", "", Some("Describe on Cluster")),
    ("GET /topics/{name}/throughput", "", Some("Describe on Topic")),
    ("GET /bookies", "", Some("Describe on Cluster")),
    ("GET /bookies/{id}", "", Some("Describe on Cluster")),
    ("POST /bookies/{id}/drain", "{}", Some("Alter on Cluster")),
    ("GET /bookies/{id}/retire", "", Some("Describe on Cluster")),
    ("POST /bookies/{id}/retire", r#"{"acceptLoss": true}"#, Some("Alter on Cluster")),
    ("GET /topics", "", None),
    ("POST /topics", r#"{"name": "fresh"}"#, Some("Create on Topic")),
    ("GET /topics/{name}", "", Some("Describe on Topic")),
    ("PATCH /topics/{name}", r#"{"partitions": 2}"#, Some("Describe on Topic")),
    ("DELETE /topics/{name}", "", Some("Delete on Topic")),
    ("GET /topics/{name}/records", "", Some("Read on Topic")),
    ("POST /topics/{name}/records", r#"{"records": [{"value": "v"}]}"#, Some("Write on Topic")),
    ("GET /topics/{name}/trim", "", Some("Describe on Topic")),
    ("POST /topics/{name}/trim", r#"{"before": "end"}"#, Some("Delete on Topic")),
    ("GET /topics/{name}/partitions", "", Some("Describe on Topic")),
    ("GET /topics/{name}/partitions/{index}/force-close", "", Some("Describe on Cluster")),
    ("POST /topics/{name}/partitions/{index}/force-close", "{}", Some("Alter on Cluster")),
    ("GET /groups", "", None),
    ("GET /groups/{name}", "", Some("Describe on Group")),
    ("DELETE /groups/{name}", "", Some("Delete on Group")),
    ("GET /groups/{name}/seek", "", Some("Describe on Group")),
    ("POST /groups/{name}/seek", r#"{"to": "start"}"#, Some("Read on Group")),
    ("GET /users", "", Some("Describe on Cluster")),
    ("GET /users/{name}", "", Some("Describe on Cluster")),
    ("PATCH /users/{name}", r#"{"removePassword": true}"#, Some("Alter on Cluster")),
    ("DELETE /users/{name}", "", Some("Alter on Cluster")),
];

/// `topic`, `group` and `user` exist.
pub(super) fn walk(site: &Site, topic: &str, group: &str, user: &str, secrets: &[String]) {
    let served: BTreeSet<_> = ROUTES.iter().map(|(method, path)| format!("{method} {path}")).collect();
    assert_eq!(served, ROWS.iter().map(|(route, ..)| route.to_string()).collect(), "every route has a row");
    let bookies = || ask(site, Some("admin"), "GET", "/api/v1/bookies", "").1["bookies"][0].take();
    let bookie = bookies();

    for (route, body, lacked) in ROWS.iter().copied() {
        let (method, path) = route.split_once(' ').unwrap();
        let path = format!("/api/v1{path}").replace("{id}", bookie["id"].as_str().unwrap()).replace("{index}", "0");
        let path = path.replace("/groups/{name}", &format!("/groups/{group}"));
        let path = path.replace("{name}", if route.contains("/users") { user } else { topic });

        let (status, answer) = ask(site, Some("nobody"), method, &path, body);
        match lacked {
            Some(right) => {
                assert_eq!((status, &answer["code"]), (FORBIDDEN, &json!("Forbidden")), "{route}: {answer}");
                assert!(answer["message"].as_str().unwrap().contains(right), "{route}: {answer}");
            }
            None if route == "GET /groups" => assert_eq!((status, &answer["groups"]), (200, &json!([]))),
            None => assert_eq!((status, &answer), (200, &json!({"topics": []}))),
        }
        let is_leaked = |secret: &&String| answer.to_string().contains(*secret) && !path.contains(*secret);
        assert_eq!(secrets.iter().find(is_leaked), None, "{route}: {answer}");

        assert_eq!(ask(site, None, method, &path, body).0, UNAUTHENTICATED, "{route} with no login");
        let (status, _) = try_http(site.server.announced("http"), method, &path, body, PATIENCE).unwrap();
        assert_eq!(status, FORBIDDEN, "{route} on the plain port");
    }
    assert_eq!(bookies()["service"].as_str().unwrap(), bookie["service"]);
}

#[test]
fn a_user_is_shown_and_offered_only_what_it_may_see() {
    let mut site = Site::start(&["ann"]);
    site.create_topic("orders");
    site.create_topic("order-secrets");
    site.admin.create_acls(&["allow ann Describe Topic *", "deny ann Describe Topic order-secrets"]);
    let get = |user, path: &str| ask(&site, Some(user), "GET", &format!("/api/v1/topics/{path}"), "").1;

    assert_eq!(get("ann", "oders")["hint"], r#"Did you mean "orders"?"#);
    assert_eq!(get("admin", "order-secret")["hint"], r#"Did you mean "order-secrets"?"#);
    let hidden = get("ann", "order-secret");
    assert!(hidden["code"] == "UnknownTopic" && !hidden.to_string().contains("secrets"), "{hidden}");

    let [ann, admin] = ["ann", "admin"].map(|user| get(user, "orders/partitions")["partitions"][0].take());
    assert!(ann["end"] == 0 && ann["bytes"].is_null() && ann["copies"].is_null(), "{ann}");
    assert!(admin["bytes"].is_u64() && admin["copies"].is_object(), "{admin}");
    assert_eq!(get("ann", "orders/records")["code"], "Forbidden");
}

/// The status and the body.
fn ask(site: &Site, user: Option<&str>, method: &str, path: &str, body: &str) -> (u16, Value) {
    let login = |user| format!("Authorization: Basic {}\r\n", BASE64_STANDARD.encode(format!("{user}:{PASSWORD}")));
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\n", body.len());
    let request = format!("{method} {path} HTTP/1.0\r\n{headers}{}\r\n{body}", user.map(login).unwrap_or_default());
    let response = over_tls(site.server.announced("https"), &site.authority.ca_file(), None, &request).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), serde_json::from_str(body).unwrap_or_default())
}
