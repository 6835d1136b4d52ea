//! `daybook user`, through one broker, with its effects seen on the others.

use daybook_tests::{batch_of, wait_until};
use serde_json::json;

use super::Run;
use super::secured::{PASSWORD, Site};

#[test]
#[ignore = "needs etcd"]
fn a_user_is_set_a_piece_at_a_time_and_deleted_only_with_consent() {
    let site = Site::shared();
    site.client().create_topic("till", 1, 3, &[]);
    let file = site.file("cashier", format!("\u{feff}{PASSWORD}\r\n"));
    let rules = "--allow read,write:topic:till --allow read:group:till.* --deny delete:topic:*";
    let made = site.run(&format!("user set cashier --new-password-file {file} {rules} --producer-byte-rate 10MiB"));
    made.assert(0, &["is created", "read,write:topic:till", "read:group:till.*", "produce 10.0 MiB/s"]);
    assert!(!made.stdout.contains(PASSWORD) && !made.stderr.contains(PASSWORD));
    let cashier = site.cluster.client().as_user("cashier", PASSWORD);
    assert_eq!(cashier.produce("till", 0, &["a"]), 0);

    let changed = site.json("user set cashier --remove-allow write:topic:till --request-percentage 50%");
    assert_eq!(changed["quotas"], json!({"producerByteRate": 10 << 20, "requestPercentage": 50}));
    let acls = json!([
        {"resource": "Topic", "name": "*", "operations": ["Delete"], "effect": "Deny"},
        {"resource": "Topic", "name": "till", "operations": ["Read"], "effect": "Allow"},
        {"resource": "Group", "prefix": "till.", "operations": ["Read"], "effect": "Allow"},
    ]);
    assert_eq!(changed["acls"], acls);
    wait_until("the right to be gone", || cashier.produce_batch("till", 0, &batch_of(&["b"])).is_err());

    for (line, code, words) in [
        ("user set cashier --remove-allow read:topic:til --producer-byte-rate none", 1, "no ACL that allows"),
        ("user set cashier --remove-allow delete:topic:*", 1, "no ACL that allows"),
        ("user set cashier --allow reed:topic:till", 2, "none of all, read"),
        ("user set cashier --producer-byte-rate 1.024", 2, "such as 10MiB"),
        ("user set cashier --host 127.0.0.1", 2, "goes with a rule"),
        ("user set cashier", 2, "--new-password-file"),
        ("user describe casheir", 1, "cashier"),
        ("user list", 0, "cashier"),
    ] {
        site.run(line).assert(code, &[words]);
    }
    site.run_as("cashier", "user set cashier --allow all:cluster").assert(1, &["cashier"]);
    let deletion = Run::of(site.command().env("DAYBOOK_YES", "true").args(["user", "delete", "cashier"]));
    deletion.assert(2, &["read:topic:till", "lifts 1 denial", "Add --yes"]);
    assert_eq!(site.json("user describe cashier"), changed);

    let bare = site.json("user set cashier --clear-acls --producer-byte-rate none");
    assert_eq!((&bare["acls"], &bare["quotas"]), (&json!([]), &json!({"requestPercentage": 50})));
    site.run("user delete cashier --yes").assert(0, &["is deleted"]);
    wait_until("the login to end", || site.cluster.brokers[2].connect().log_in("cashier", PASSWORD).is_err());
}

#[test]
#[ignore = "needs etcd"]
fn no_control_character_of_a_name_is_printed() {
    let site = Site::shared();
    let (user, group) = ("eve\u{202e}", "\u{1b}[2J\u{9b}\r\n");
    for line in [
        format!("user set {user} --allow read:group:{group}"),
        format!("user describe {user} -o json"),
        format!("user set {user} --remove-deny read:group:{group}"),
        format!("user set {user} --allow {group}"),
        format!("topic describe {group}"),
        "user list".into(),
        format!("user delete {user} --yes"),
    ] {
        let Run { stdout, stderr, .. } = site.run(&line);
        let said = stdout + &stderr;
        assert!(said.contains("\\u") && !said.contains(['\u{1b}', '\u{9b}', '\r', '\u{202e}']), "{line:?}: {said:?}");
    }
}
