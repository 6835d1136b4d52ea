//! User resources, checked by what the brokers let a pod do that has the User's Secret.

use serde_json::{Value, json};

use crate::harness::application::{Application, NO_LOGIN, NO_RIGHT};
use crate::harness::command::{Run, text};
use crate::harness::helm_route::{SHOP, STRANGER, allowed_namespaces};
use crate::harness::install::{BROKER, Install};
use crate::harness::wait::await_eq;

fn on_topics(prefix: &str, operation: &str) -> Value {
    json!({"resource": "Topic", "prefix": prefix, "operations": [operation]})
}

pub(crate) fn a_tenant_s_pod_logs_in_with_its_secret_and_has_only_its_rights(install: &Install) {
    install.create_topic("sales", json!({"name": "shop.sales"}));
    let checkout =
        |acls: Value| SHOP.apply(&[install.user("checkout", json!({"name": "shop.checkout", "acls": acls}))]);
    checkout(json!([on_topics("shop.", "Write")]));
    SHOP.await_settled("duser/checkout");
    let table = SHOP.kubectl("get duser/checkout --no-headers").run();
    let columns: Vec<_> = table.split_whitespace().take(6).collect();
    assert_eq!(columns, ["checkout", "main", "shop.checkout", "checkout-kafka", "True", "Ready"]);
    let application = Application::start(SHOP, "checkout-kafka");
    application.produce("shop.sales", "first");

    checkout(json!([on_topics("shop.", "Write"), on_topics("charted", "Write")]));
    let message = SHOP.await_stalled("duser/checkout", "NotAllowed");
    assert!(message.contains(r#"Allow Write on the Topic prefix "charted""#), "{message}");
    application.await_refusal("charted", NO_RIGHT);
    application.produce("shop.sales", "second");
    assert_eq!(install.inside().consume_distinct("shop.sales"), ["first", "second"]);

    checkout(json!([on_topics("shop.", "Read")]));
    application.await_refusal("shop.sales", NO_RIGHT);

    let password = SHOP.secret_text("checkout-kafka", "password");
    for shown in ["get duser,configmaps --output=json", "events"] {
        assert!(!(SHOP.kubectl(shown).run() + &install.home.kubectl(shown).run()).contains(&password), "{shown}");
    }
    assert!(!install.operator.kubectl("logs deployment/daybook-operator").run().contains(&password));
    SHOP.delete("duser/checkout");
    application.await_refusal("shop.sales", NO_LOGIN);
    assert_eq!(SHOP.secret_text("checkout-kafka", "password"), password);
}

pub(crate) fn a_certificate_logs_in_and_its_name_passes_to_no_other_namespace(install: &Install) {
    install.create_topic("takings", json!({"name": "shop.takings"}));
    let till = |prefix| {
        let acls = [on_topics(prefix, "Write")];
        install.user("till", json!({"name": "shop.till", "authentication": {"type": "Certificate"}, "acls": acls}))
    };
    SHOP.apply(&[till("shop.")]);
    assert_eq!(SHOP.await_settled("duser/till")["status"]["user"], "CN=shop.till");
    let application = Application::start(SHOP, "till-kafka");
    application.produce("shop.takings", "rung up");
    application.await_refusal("charted", NO_RIGHT);
    assert_eq!(install.inside().consume_distinct("shop.takings"), ["rung up"]);
    let bookie = format!("main-bookie-0.main-bookie.{}.svc:3181", install.home.0);
    let at_a_bookie =
        application.with("bootstrap.servers", &bookie).with("ssl.endpoint.identification.algorithm", "none");
    at_a_bookie.await_refusal("shop.takings", "alert unknown ca");

    SHOP.delete("duser/till");
    application.await_refusal("shop.takings", NO_RIGHT);
    install.home.apply(&[till("charted")]);
    let message = install.home.await_stalled("duser/till", "Conflict");
    assert!(message.contains("may have a certificate"), "{message}");
    install.home.delete("duser/till");
}

pub(crate) fn a_given_password_is_awaited_and_followed_and_no_other_secret_is_touched(install: &Install) {
    let home = install.home;
    install.create_topic("vaulted", json!({}));
    let vault = |password: &str| {
        let data = json!({"password": format!("{password}\n")});
        home.apply(&[json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "vault"}, "stringData": data})]);
    };
    let spec = json!({"passwordFrom": {"name": "vault", "key": "password"}, "acls": [on_topics("vaulted", "Write")]});
    home.apply(&[install.user("vaulted", spec)]);
    home.await_reason("duser/vaulted", "SecretMissing");
    vault("first");
    home.await_settled("duser/vaulted");
    let application = Application::start(home, "vaulted-kafka");
    application.produce("vaulted", "a");

    let second = r#"a "second" one, \ é"#;
    vault(second);
    // Any change of the User has it look now, rather than within half a minute.
    home.kubectl("annotate duser/vaulted changed=once").run();
    application.await_refusal("vaulted", NO_LOGIN);
    application.with("sasl.password", second).produce("vaulted", "b");
    await_eq("the new password", second, || home.secret_text("vaulted-kafka", "password"));

    let before = home.get("secret/vault");
    home.patch("duser/vaulted", json!({"spec": {"secret": {"name": "vault"}}}));
    home.await_stalled("duser/vaulted", "Conflict");
    assert_eq!(home.get("secret/vault"), before);
    home.delete("duser/vaulted");
}

pub(crate) fn a_namespace_loses_what_it_is_no_longer_allowed_though_its_user_is_paused(install: &Install) {
    let allow = |prefixes: &[&str]| {
        let entry = (!prefixes.is_empty()).then(|| json!({"name": STRANGER.0, "prefixes": prefixes}));
        let allowed: Vec<_> = allowed_namespaces().into_iter().chain(entry).collect();
        install.home.patch(BROKER, json!({"spec": {"allowedNamespaces": allowed}}));
    };
    allow(&["guest.", "lent"]);
    install.create_topic("lent", json!({}));
    STRANGER.apply(&[install.user("guest", json!({"name": "guest.app", "acls": [on_topics("lent", "Write")]}))]);
    let secret = text(&STRANGER.await_settled("duser/guest")["status"]["secret"]).to_owned();
    let application = Application::start(STRANGER, &secret);
    application.produce("lent", "while it may");

    STRANGER.kubectl("annotate duser/guest daybook.dev/paused=true").run();
    allow(&["guest."]);
    application.await_refusal("lent", NO_RIGHT);
    allow(&[]);
    application.await_refusal("lent", NO_LOGIN);
    STRANGER.delete("duser/guest");
    install.await_settled();
}
