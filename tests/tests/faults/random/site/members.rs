//! etcd's membership. A member that has lost its data must not come back under its old id.

use std::time::Duration;

use daybook_tests::try_http;
use serde_json::{Value, json};

use super::node::{Node, Port, Role};
use super::{Site, commands};

/// A change that was passed on to a dead leader is never answered.
const CALL_TIMEOUT: Duration = Duration::from_secs(3);

impl Site {
    /// Takes the next step in replacing a wiped member, and succeeds once it has been started. The others must be up.
    pub(crate) fn replace_member(&mut self, wiped: Node) -> Result<(), String> {
        let peer_url = wiped.url(Port::PeerProxy);
        for other in Role::Etcd.nodes().filter(|&other| other != wiped) {
            let members = call(other, "/v3/cluster/member/list", &json!({}))?;
            match members["members"].as_array().unwrap().iter().find(|member| member["peerURLs"][0] == peer_url) {
                // One that has been added has no name until it starts.
                Some(member) if member["name"].is_null() => continue,
                Some(member) => call(other, "/v3/cluster/member/remove", &json!({"ID": member["ID"]}))?,
                None => call(other, "/v3/cluster/member/add", &json!({"peerURLs": [peer_url]}))?,
            };
            return Err(format!("{wiped:?} is being replaced"));
        }
        self.spawn(wiped, commands::command(wiped, self.seed).arg("--initial-cluster-state=existing"));
        Ok(())
    }

    /// Succeeds if every member answers a read that needs a quorum.
    pub(crate) fn members_serve(&self) -> Result<(), String> {
        Role::Etcd.nodes().try_for_each(|member| call(member, "/v3/kv/range", &json!({"key": "AA=="})).map(drop))
    }
}

fn call(member: Node, path: &str, body: &Value) -> Result<Value, String> {
    match try_http(member.address(Port::Main), "POST", path, &body.to_string(), CALL_TIMEOUT) {
        Ok((200, answer)) => Ok(serde_json::from_str(&answer).unwrap()),
        other => Err(format!("{member:?} answers {path} with {other:?}")),
    }
}
