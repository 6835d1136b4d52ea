//! Logging in, and setting, listing and deleting SCRAM credentials.

use serde_json::{Value, json};

use crate::brokers::PASSWORD;
use crate::episode::{Episode, Step};
use crate::link::succeeded;

const USERS: [&str; 3] = ["ann", "bob", "cy"];
/// Kafka's number for each mechanism, and the length of its hash.
const MECHANISMS: [(i8, usize); 2] = [(1, 32), (2, 64)];

pub(super) fn play(e: &Episode) -> Step {
    for _ in 0..24 {
        e.pick(&[log_in, alter, alter, describe, describe])(e)?;
    }
    for (mechanism, _) in MECHANISMS {
        let deletions = USERS.map(|user| json!({"Name": e.name(user), "Mechanism": mechanism}));
        e.ask("AlterUserScramCredentials", json!({"Deletions": deletions}))?;
    }
    Ok(())
}

fn log_in(e: &Episode) -> Step {
    let handshake = json!({"Mechanism": e.usually("PLAIN", &["SCRAM-SHA-256", "plain", ""])});
    // This listener has no logins.
    if e.one_in(8) {
        e.ask_by(&e.client("outsider"), "SaslHandshake", e.version("SaslHandshake"), handshake)?;
        let request = json!({"AuthBytes": ""});
        return e.ask_by(&e.client("outsider"), "SaslAuthenticate", e.version("SaslAuthenticate"), request).map(drop);
    }
    let (client, version, user) = (e.newcomer(), e.pick(&[0, 1, 1, 1]), e.user());
    // After version 0, the login is not in requests.
    if !succeeded(&e.ask_by(&client, "SaslHandshake", version, handshake)?) || version == 0 {
        return Ok(());
    }
    let right = [format!("\0{user}\0{PASSWORD}"), format!("{user}\0{user}\0{PASSWORD}")];
    let wrong = [
        format!("\0{user}\0wrong"),
        format!("\0stranger\0{PASSWORD}"),
        format!("stranger\0{user}\0{PASSWORD}"),
        format!("\0{user}\0"),
        format!("{user} {PASSWORD}"),
    ];
    let request = json!({"AuthBytes": if e.one_in(3) { e.pick(&wrong) } else { e.pick(&right) }});
    if succeeded(&e.ask_by(&client, "SaslAuthenticate", e.version("SaslAuthenticate"), request)?) {
        e.ask_by(&client, "Metadata", 12, json!({"Topics": []}))?;
    }
    Ok(())
}

fn user(e: &Episode) -> String {
    e.usually(e.name(e.pick(&USERS)), &[String::new()])
}

fn alter(e: &Episode) -> Step {
    let mechanism = || e.usually(e.pick(&MECHANISMS), &[(0, 32), (3, 32)]);
    let deletion = || json!({"Name": user(e), "Mechanism": mechanism().0});
    let upsertion = || {
        let (mechanism, length) = mechanism();
        json!({
            "Name": user(e), "Mechanism": mechanism, "Salt": "salt", "SaltedPassword": "x".repeat(length),
            "Iterations": e.usually(e.pick(&[4096, 8192, 16384]), &[4095, 16385, 0]),
        })
    };
    let some = |one_in, make: &dyn Fn() -> Value| if e.one_in(one_in) { e.several(2, make) } else { Vec::new() };
    e.ask("AlterUserScramCredentials", json!({"Deletions": some(3, &deletion), "Upsertions": some(1, &upsertion)}))?;
    e.await_controller()
}

fn describe(e: &Episode) -> Step {
    const API: &str = "DescribeUserScramCredentials";
    match e.within(0..=3) {
        // Kafka never answers this one to a user who may not ask.
        0 => e.ask_by(&e.client("lister"), API, e.version(API), json!({"Users": null})),
        1 => e.ask(API, json!({"Users": []})),
        _ => e.ask(API, json!({"Users": e.several(3, || json!({"Name": user(e)}))})),
    }
    .map(drop)
}
