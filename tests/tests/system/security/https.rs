//! The HTTP API of a secured server: who gets in, and the routes of users.

use daybook_admin::{Client, Code, NewTopic, TopicChange, UserChange};
use daybook_tests::{Authority, Issued, Process, Server, daybook};
use daybook_tls::{ClientConfig, ClientOptions, Connector, Identity, Name};
use serde_json::{Value, json};

use super::{ADMIN_PASSWORD, PASSWORD, Secured, produce};

struct Authorities {
    cluster: Authority,
    clients: Authority,
}

impl Authorities {
    fn new() -> Self {
        Self { cluster: Authority::new("cluster"), clients: Authority::new("clients") }
    }

    /// A second listener takes certificates from `clients`, and names their users by the common name.
    fn flags(&self, clients: &Authority) -> Vec<String> {
        let own = self.cluster.issue("broker").both;
        let files = [
            ("cluster.tls.ca", &self.cluster.ca_file()),
            ("cluster.tls.cert", &own),
            ("cluster.tls.key", &own),
            ("ssl.keystore.location", &own),
            ("ssl.truststore.location", &clients.ca_file()),
        ];
        let others = [
            "--listen=PLAINTEXT://127.0.0.1:0,SSL://127.0.0.1:0",
            "--https=127.0.0.1:0",
            "--set=ssl.client.auth=required",
            "--set=ssl.principal.mapping.rules=RULE:CN=app-(.*)/$1/",
        ];
        let files = files.map(|(key, file)| format!("--set={key}={}", file.display()));
        files.into_iter().chain(others.map(String::from)).collect()
    }

    fn start(&self) -> Server {
        Secured::new().standalone(&self.flags(&self.clients).iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn tls(&self, issued: Option<Issued>) -> ClientConfig {
        let identity = issued.map(|Issued { cert, key, .. }| Identity { cert, key });
        Connector::new(&ClientOptions { ca: Some(self.cluster.ca_file()), identity, name: Name::Host })
            .unwrap()
            .config()
    }

    fn api(&self, server: &Server, user: &str, password: &str) -> daybook_admin::Server {
        Client::with_login(self.tls(None), user, password).server(server.announced("https"))
    }
}

fn change(body: Value) -> UserChange {
    serde_json::from_value(body).unwrap()
}

#[tokio::test]
async fn a_password_or_a_certificate_gets_its_users_rights_and_nothing_else_gets_in() {
    let authorities = Authorities::new();
    let server = authorities.start();
    let by_certificate = |issued| Client::with_tls(authorities.tls(issued)).server(server.announced("https"));
    let member = by_certificate(Some(authorities.cluster.issue("operator")));
    let config = [("retention.ms".into(), "1000000".into())].into();
    member.create_topic(&NewTopic { name: "hidden".into(), ..NewTopic::default() }).await.unwrap();
    let setting =
        TopicChange { config: [("retention.ms".into(), Some("1000000".into()))].into(), ..Default::default() };
    assert_eq!(member.change_topic("t", &setting).await.unwrap().config, config);

    for ann in [authorities.api(&server, "ann", PASSWORD), by_certificate(Some(authorities.clients.issue("app-ann")))] {
        let topics = ann.topics().await.unwrap();
        assert_eq!(topics.iter().map(|it| (&*it.name, it.config.len())).collect::<Vec<_>>(), [("t", 0)]);
        assert_eq!(ann.change_topic("t", &setting).await.unwrap_err().code(), Some(Code::Forbidden));
        assert_eq!(ann.users().await.unwrap_err().code(), Some(Code::Forbidden));
    }
    let strangers = [
        by_certificate(None),
        by_certificate(Some(authorities.clients.issue("no rule for this"))),
        authorities.api(&server, "ann", "wrong"),
        authorities.api(&server, "nobody", PASSWORD),
    ];
    for stranger in strangers {
        assert_eq!(stranger.topics().await.unwrap_err().code(), Some(Code::Unauthenticated));
    }
    assert_eq!((server.http_get("/api/v1/topics").0, server.http_get("/readyz").0), (403, 200));
}

#[tokio::test]
async fn a_user_is_made_changed_and_deleted_whole() {
    let authorities = Authorities::new();
    let server = authorities.start();
    let admin = authorities.api(&server, "admin", ADMIN_PASSWORD);
    let acl = json!({"resource": "Topic", "prefix": "t", "operations": ["Write"], "effect": "Allow"});
    let (name, quotas) = ("shop/b=ob", json!({"producerByteRate": 1_000_000}));
    let whole = change(json!({"password": PASSWORD, "acls": [acl], "quotas": quotas}));
    let made = admin.set_user(name, &whole).await.unwrap();
    let mechanisms = ["SCRAM-SHA-256", "SCRAM-SHA-512"];
    assert_eq!(json!(made), json!({"name": name, "mechanisms": mechanisms, "acls": [acl], "quotas": quotas}));
    let mut bob = daybook_tests::Connection::open_as(server.address(), name, PASSWORD);

    let names: Vec<_> =
        (0..1001).map(|n| json!({"resource": "Group", "name": n.to_string(), "operations": ["Read"]})).collect();
    for bad in [
        json!({"password": "new", "acls": names}),
        json!({"password": "new", "quotas": {"consumerByteRate": 0}}),
        json!({"password": "new", "removePassword": true}),
        json!({"password": ""}),
        json!({"acls": [{"resource": "Topic", "prefix": "", "operations": ["Read"]}]}),
        json!({"acls": [{"resource": "Topic", "operations": ["Read"]}]}),
        json!({"acls": [{"resource": "Cluster", "operations": ["Alter"], "host": "example.com"}]}),
    ] {
        assert_eq!(admin.set_user(name, &change(bad)).await.unwrap_err().code(), Some(Code::InvalidValue));
    }
    assert_eq!(admin.set_user(name, &whole).await.unwrap(), made);
    assert_eq!(produce(&mut bob, "t"), Ok(()), "neither a refused change nor the same again ends its connections");

    admin.delete_user(name).await.unwrap();
    assert!(server.connect().log_in(name, PASSWORD).is_err());
    assert_eq!(admin.users().await.unwrap().iter().map(|it| &*it.name).collect::<Vec<_>>(), ["admin", "ann"]);
    assert_eq!(admin.delete_user(name).await.unwrap_err().code(), Some(Code::UnknownUser));
}

#[tokio::test]
async fn a_password_alone_opens_nothing_where_the_listener_also_wants_a_certificate() {
    let authorities = Authorities::new();
    let (secured, mut flags) = (Secured::new(), authorities.flags(&authorities.clients));
    flags.extend(secured.flags());
    flags.push("--set=listener.security.protocol.map=PLAINTEXT:SASL_SSL".into());
    flags.push("--set=listener.name.plaintext.ssl.client.auth=required".into());
    let server = Server::standalone(&flags.iter().map(String::as_str).collect::<Vec<_>>());
    let with =
        |issued| Client::with_login(authorities.tls(issued), "admin", ADMIN_PASSWORD).server(server.announced("https"));
    assert_eq!(with(None).users().await.unwrap_err().code(), Some(Code::Unauthenticated));
    assert_eq!(server.metric("daybook_logins_total{listener=\"https\""), 1.0);
    with(Some(authorities.clients.issue("any"))).users().await.unwrap();
}

#[test]
fn a_listener_may_not_trust_the_clusters_own_ca() {
    let authorities = Authorities::new();
    let mut command = daybook();
    command.args(["standalone", "--ephemeral", "--http=127.0.0.1:0"]).args(authorities.flags(&authorities.cluster));
    let mut process = Process::spawn(&mut command);
    assert_eq!(process.wait().code(), Some(2));
    assert!(process.stderr().contains("shares a CA with cluster.tls.ca"));
}
