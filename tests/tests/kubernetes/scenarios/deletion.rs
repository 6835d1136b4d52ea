//! No deletion or uninstall destroys data that nobody asked to destroy, and none hangs.

use serde_json::{Value, json};

use crate::harness::application::{Application, NO_LOGIN, NO_RIGHT};
use crate::harness::command::{Run, name_of};
use crate::harness::helm_route::{self, SHOP, STRANGER};
use crate::harness::install::{BOOKIE, BROKER, Install};
use crate::harness::manifest_route;
use crate::harness::pods::{SERVERS, is_up, uid_of};

/// The names and uids of the claims that are not being deleted.
fn claims(install: &Install) -> Vec<(String, String)> {
    let claims = install.home.list("persistentvolumeclaims");
    assert!(!claims.is_empty());
    let kept = claims.iter().filter(|claim| claim["metadata"]["deletionTimestamp"].is_null());
    kept.map(|claim| (name_of(claim).to_owned(), uid_of(claim).to_owned())).collect()
}

/// An application whose Secret no operator brings up to date.
fn with_a_copy(install: &Install, name: &str, data: &Value) -> Application {
    install.home.apply(&[json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data})]);
    Application::start(install.home, name)
}

pub(crate) fn records_and_offsets_outlive_every_resource(install: &Install) {
    let (home, kcat) = (install.home, install.inside());
    install.create_topic("lasting", json!({}));
    install.create_topic("left-behind", json!({"deletionPolicy": "Delete"}));
    kcat.produce("lasting", &["a", "b"]);
    assert_eq!(kcat.consume_in_group("readers", "lasting"), ["a", "b"]);
    kcat.produce("lasting", &["c"]);
    let before = claims(install);

    home.delete(&format!("{BROKER} {BOOKIE}"));
    // Even the one that asks for a deletion, since there is no cluster left to do it.
    home.kubectl("delete dtopic --all --wait=false").run();
    home.await_none("dtopic");
    home.await_none(SERVERS);
    assert_eq!(claims(install), before);

    // A resource may come before the one that it refers to.
    home.apply(&[install.topic("lasting", json!({}))]);
    home.apply(&manifest_route::cluster());
    install.await_settled();
    home.await_settled("dtopic/lasting");
    assert_eq!(claims(install), before);
    assert_eq!(kcat.consume("lasting"), ["a", "b", "c"]);
    assert_eq!(kcat.consume_in_group("readers", "lasting"), ["c"]);
}

pub(crate) fn after_an_uninstall_the_old_password_and_ca_read_the_old_records(install: &Install) {
    let home = install.home;
    home.await_settled("dtopic/charted");
    home.await_settled("duser/charted");
    let data = &home.get("secret/charted-kafka")["data"];
    let application = with_a_copy(install, "as-it-was", data);
    application.produce("charted", "read");
    assert_eq!(application.consume_in_group("readers", "charted"), ["read"]);
    application.produce("charted", "unread");
    let before = claims(install);

    helm_route::uninstall_releases();
    home.await_none(&format!("{BOOKIE} {BROKER} dtopic/charted duser/charted"));
    home.await_none(SERVERS);
    helm_route::install_releases();
    install.await_settled();
    home.await_settled("dtopic/charted");
    home.await_settled("duser/charted");
    assert_eq!(claims(install), before);
    assert_eq!(home.get("secret/charted-kafka")["data"], *data);
    assert_eq!(install.inside().consume_distinct("charted"), ["read", "unread"]);
    assert_eq!(application.consume_in_group("readers", "charted"), ["unread"]);
}

/// The operator's Role there goes in the same sweep as the User.
pub(crate) fn a_tenant_s_namespace_goes_and_its_user_is_withdrawn(install: &Install) {
    let allowed = [helm_route::allowed_namespaces(), vec![json!({"name": STRANGER.0, "prefixes": ["gone."]})]];
    install.home.patch(BROKER, json!({"spec": {"allowedNamespaces": allowed.concat()}}));
    STRANGER.apply(&[install.user("gone", json!({"name": "gone.app"}))]);
    STRANGER.await_settled("duser/gone");
    let application = with_a_copy(install, "taken-along", &STRANGER.get("secret/gone-kafka")["data"]);
    application.await_refusal("charted", NO_RIGHT);
    STRANGER.delete_all();
    application.await_refusal("charted", NO_LOGIN);
}

pub(crate) fn a_namespace_of_retained_topics_goes_without_the_operator(install: &Install) {
    SHOP.apply(&[install.topic("receipts", json!({"name": "shop.receipts"}))]);
    SHOP.await_settled("dtopic/receipts");
    install.inside().produce("shop.receipts", &["kept"]);

    install.scale_operator(0);
    SHOP.delete_all();
    assert!(install.home.list(SERVERS).iter().all(is_up));
    assert_eq!(install.inside().consume("shop.receipts"), ["kept"]);
}

pub(crate) fn a_namespace_goes_with_its_cluster_its_topics_and_its_users(install: &Install) {
    install.create_topic("finalized", json!({"deletionPolicy": "Delete"}));
    assert!(install.home.get("dtopic/finalized")["metadata"]["finalizers"].is_array());
    install.home.apply(&[install.user("last", json!({}))]);
    install.home.await_settled("duser/last");
    install.home.patch(BOOKIE, json!({"spec": {"deletionPolicy": "Delete"}}));
    install.home.await_status(BOOKIE, "to have a finalizer", |found| found["metadata"]["finalizers"].is_array());
    install.home.delete_all();
}
