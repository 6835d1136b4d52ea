//! Logins, users and quotas, as a client meets them.

mod https;
mod logins;
mod quotas;
mod spreading;

use std::io::Write;

use daybook_tests::{AUTHORIZER, Connection, Server, batch_of, produce_request, wait_until};
use daybook_wire::ResponseError;
use tempfile::NamedTempFile;

const ADMIN_PASSWORD: &str = "first-secret";
const PASSWORD: &str = "second-secret";

/// The flags of a broker that has one SASL listener, ACLs and a first user.
struct Secured {
    password_file: NamedTempFile,
}

impl Secured {
    fn new() -> Self {
        let mut password_file = NamedTempFile::new().unwrap();
        write!(password_file, "\u{feff}{ADMIN_PASSWORD}\r\n").unwrap();
        Self { password_file }
    }

    fn flags(&self) -> Vec<String> {
        vec![
            "--set=listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT".into(),
            "--set=sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256".into(),
            format!("--set=authorizer.class.name={AUTHORIZER}"),
            format!("--admin-password-file={}", self.password_file.path().display()),
        ]
    }

    /// It has the topic `t`, which the user `ann` may read and write.
    fn standalone(&self, more: &[&str]) -> Server {
        let flags = self.flags();
        let flags: Vec<_> = flags.iter().map(String::as_str).chain(["--topic=t"]).chain(more.iter().copied()).collect();
        let server = Server::standalone(&flags);
        // A connection for each step, since a test may have made logins short.
        admin(&server).set_password("ann", PASSWORD);
        admin(&server).create_acls(&["allow ann Read Topic t", "allow ann Write Topic t"]);
        wait_until("a leader", || produce(&mut admin(&server), "t").is_ok());
        server
    }
}

fn admin(server: &Server) -> Connection {
    Connection::open_as(server.address(), "admin", ADMIN_PASSWORD)
}

fn ann(server: &Server) -> Connection {
    Connection::open_as(server.address(), "ann", PASSWORD)
}

fn produce(connection: &mut Connection, topic: &str) -> Result<(), ResponseError> {
    let response = connection.call(&produce_request(topic, 0, &batch_of(&["a"])), 12);
    ResponseError::try_from_code(response.responses[0].partition_responses[0].error_code).map_or(Ok(()), Err)
}
