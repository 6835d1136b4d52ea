//! ACLs: what a user is refused, and what it cannot learn. The differential test has the finer rules.

mod fetching;
mod no_rights;
mod patterns;
mod requests;
mod routes;

use std::fs;

use daybook_tests::{AUTHORIZER, Authority, Connection, Server};
use daybook_wire::ResponseError;
use tempfile::TempDir;

/// Everybody's.
const PASSWORD: &str = "open sesame";

/// A server with ACLs on, whose one listener asks for a login.
struct Site {
    server: Server,
    authority: Authority,
    admin: Connection,
    _folder: TempDir,
}

impl Site {
    /// These users have a password, and no rights.
    fn start(users: &[&str]) -> Self {
        let (folder, authority) = (tempfile::tempdir().unwrap(), Authority::new("site"));
        let (password_file, identity) = (folder.path().join("password"), authority.issue("broker"));
        fs::write(&password_file, PASSWORD).unwrap();
        let server = Server::standalone(&[
            "--set=listeners=SASL_PLAINTEXT://127.0.0.1:0",
            "--set=sasl.enabled.mechanisms=PLAIN",
            "--set=offsets.topic.num.partitions=1",
            "--set=transaction.state.log.num.partitions=1",
            "--https=127.0.0.1:0",
            &format!("--set=authorizer.class.name={AUTHORIZER}"),
            &format!("--set=https.tls.cert={}", identity.cert.display()),
            &format!("--set=https.tls.key={}", identity.key.display()),
            &format!("--admin-password-file={}", password_file.display()),
        ]);
        let mut admin = Connection::open_as(server.address(), "admin", PASSWORD);
        users.iter().for_each(|user| admin.set_password(user, PASSWORD));
        Self { server, authority, admin, _folder: folder }
    }

    fn connect(&self, user: &str) -> Connection {
        Connection::open_as(self.server.address(), user, PASSWORD)
    }

    /// Gives its id.
    fn create_topic(&mut self, name: &str) -> uuid::Uuid {
        let created = self.admin.call(&requests::create_topic(name), 7).topics.remove(0);
        assert_eq!(error(created.error_code), None);
        created.topic_id
    }
}

fn error(code: i16) -> Option<ResponseError> {
    ResponseError::try_from_code(code)
}
