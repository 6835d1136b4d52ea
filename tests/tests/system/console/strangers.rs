//! Who is kept out: other sites, and on a secured server whoever lacks a login or a right.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::{fs, thread};

use daybook_tests::{AUTHORIZER, Authority, Connection, Server};

use super::Console;
use crate::http::ask;

const PASSWORD: &str = "sesame";

/// Serves `html` from another origin until the tests end, and gives its address.
fn other_site(html: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let response = format!("HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{html}");
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let response = response.clone();
            // A browser opens spare connections, and leaves them silent.
            thread::spawn(move || {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                stream.write_all(response.as_bytes())
            });
        }
    });
    url
}

/// Another origin's page tries to create the topic `planted`, to change `orders`, and to read the console.
fn intrude(console: &Console) {
    let (browser, origin) = (&console.browser, &console.origin);
    let site = other_site(format!(
        r#"<link rel="icon" href="data:,"><iframe src="{origin}/new-topic"></iframe>
        <form method="post" action="{origin}/new-topic"><button id="create" name="name" value="planted">Win</button></form>
        <form method="post" action="{origin}/topics/orders/settings">
          <input name="key" value="retention.ms"><button id="change" name="value" value="1">Win</button>
        </form>"#
    ));
    browser.open(&site);
    let script = r#"
        const ask = (path, options) => fetch(arguments[0] + path, {credentials: "include", ...options});
        const post = (path, body) => ask(path, {method: "POST", mode: "no-cors", body});
        return Promise.allSettled([
            post("/new-topic", new URLSearchParams({name: "planted"})),
            post("/api/v1/topics", '{"name": "planted"}'),
            ask("/topics/orders/records"),
            ask("/api/v1/topics/orders/records"),
        ]).then(answers => answers.slice(2).map(answer => answer.status).join())"#;
    assert_eq!(browser.run(script, &[origin]), "rejected,rejected");
    let log = browser.take_log();
    assert!(log.iter().any(|line| line.contains("frame-ancestors")), "{log:?}");

    for button in ["#create", "#change"] {
        browser.open(&site);
        browser.follow(button);
        browser.sees(&["Not allowed", "only from its own pages"]);
    }
    browser.take_log();
}

#[test]
#[ignore = "needs Chromium"]
fn another_site_can_neither_act_nor_read() {
    let server = Server::standalone(&["--topic=orders"]);
    let before = ask(&server, "GET /topics").of(200);
    intrude(&Console::of(&server));
    assert_eq!(ask(&server, "GET /topics").of(200), before);
}

#[test]
#[ignore = "needs Chromium"]
fn a_secured_console_gives_each_user_their_own_rights() {
    let authority = Authority::new("cluster");
    let (own, password_file) = (authority.issue("broker").both, authority.ca_file().with_file_name("password"));
    fs::write(&password_file, PASSWORD).unwrap();
    let server = Server::standalone(&[
        "--topic=orders",
        "--topic=payroll",
        "--https=127.0.0.1:0",
        "--set=listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT",
        "--set=sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256",
        &format!("--set=authorizer.class.name={AUTHORIZER}"),
        &format!("--admin-password-file={}", password_file.display()),
        &format!("--set=cluster.tls.ca={}", authority.ca_file().display()),
        &format!("--set=cluster.tls.cert={}", own.display()),
        &format!("--set=cluster.tls.key={}", own.display()),
    ]);
    let mut admin = Connection::open_as(server.address(), "admin", PASSWORD);
    admin.set_password("ann", PASSWORD);
    admin.create_acls(&["allow ann Read Topic orders"]);
    let client = server.client().as_user("admin", PASSWORD);
    client.produce("payroll", 0, &["a salary"]);
    assert_eq!(server.http_get("/topics").0, 403);

    // The browser answers the challenge with what the address holds, and remembers it.
    let log_in = |user: &str| {
        let console = Console::of(&server);
        console.browser.open(&console.url("/topics").replace("://", &format!("://{user}:{PASSWORD}@")));
        console
    };
    let console = log_in("admin");
    console.visit("/topics/payroll/records", &["a salary"]);
    intrude(&console);
    console.visit("/topics/orders/settings", &["follows the brokers' defaults"]);
    console.visit("/new-topic", &[]);
    console.submit(&[("name", "planted")]);
    console.shows(&["planted", "Size of one copy"]);
    drop(console);

    let console = log_in("ann");
    let browser = &console.browser;
    assert_eq!(browser.texts("td.name"), ["orders"]);
    console.visit("/topics/orders/tail", &["Waiting for records"]);
    client.produce("orders", 0, &["an order"]);
    console.shows(&["an order"]);
    for path in ["/", "/topics/payroll/records", "/topics/payroll/records/0/0", "/topics/payroll/tail"] {
        browser.open(&console.url(path));
        console.refuses(403, &["\"ann\" lacks"]);
    }
    browser.photograph("broken-forbidden");
    console.visit("/topics/orders/settings", &[]);
    console.submit(&[("key", "retention.ms"), ("value", "1h")]);
    console.refuses(403, &["lacks AlterConfigs"]);
}
