//! Passwords, certificates, and the Secret that has them.

use k8s_openapi::ByteString;

use super::*;
use crate::pki::{self, Files};

fn files(world: &World) -> Files {
    pki::files(world.live.as_ref().unwrap())
}

fn following(world: &mut World, password: &[u8]) -> User {
    world.given = Some(typed(json!({"metadata": {"name": "vault"}, "data": {"k": ByteString(password.into())}})));
    user("shop/app", json!({"passwordFrom": {"name": "vault", "key": "k"}}))
}

#[test]
fn a_password_is_generated_once_and_sent_once() {
    let (mut world, resource) = (World::new(), user("shop/app", json!({})));
    let plan = world.carry_out(&resource);
    assert_eq!((summary(&plan), has_steps(&plan)), ("serving".into(), false));
    assert_eq!((plan.facts.user.unwrap(), plan.facts.secret.unwrap()), ("shop.app".into(), "app-kafka".into()));
    let password = Some(Password(files(&world)["password"].clone()));
    assert_eq!(world.sent, password);
    assert_ne!(World::new().plan(&resource).change.unwrap().password, password);

    // A new operator sends it again, and says nothing.
    world.sent = None;
    let plan = world.plan(&resource);
    assert_eq!((summary(&plan), plan.change.unwrap().password), ("serving".into(), password.clone()));
    // Someone has deleted the user, or this is a new cluster.
    (world.sent, world.listed) = (password.clone(), None);
    assert_eq!(world.plan(&resource).change.unwrap().password, password);
}

#[test]
fn the_password_outlives_the_resource_and_moves_with_the_secret() {
    let mut world = World::new();
    world.carry_out(&user("shop/app", json!({})));
    assert_eq!(world.live.as_ref().unwrap().metadata.owner_references, None);
    let before = files(&world);

    world.former = world.live.take();
    let plan = world.carry_out(&user("shop/app", json!({"secret": {"name": "moved"}})));
    assert_eq!((plan.facts.secret.as_deref(), plan.deletes_former_secret), (Some("moved"), true));
    assert_eq!(files(&world), before);
}

#[test]
fn a_secret_of_something_else_is_neither_written_nor_read() {
    let mut world = World::new();
    world.carry_out(&user("shop/neighbour", json!({"secret": {"name": "app-kafka"}})));
    let unlabelled = typed(json!({"metadata": {"name": "app-kafka"}}));
    for live in [world.live.take(), Some(unlabelled)] {
        let plan = World { live, ..World::new() }.carry_out(&user("shop/app", json!({})));
        assert_eq!((summary(&plan), has_steps(&plan)), ("not serving, stalled: Conflict".into(), false));
    }
}

#[test]
fn a_given_password_is_followed_and_a_bad_one_changes_nothing() {
    let mut world = World::new();
    for (given, expected) in [("first", "first"), ("\u{feff} second\r\n\r\n", " second")] {
        let resource = following(&mut world, given.as_bytes());
        assert!(!has_steps(&world.carry_out(&resource)));
        assert_eq!((&*files(&world)["password"], &world.sent), (expected, &Some(Password(expected.into()))));
    }
    for bad in [&b"\n"[..], b"hunter\nhunter", b"hunter\xff", &b"hunter".repeat(200)] {
        let resource = following(&mut world, bad);
        let plan = world.plan(&resource);
        assert!(summary(&plan).ends_with("stalled: BadSecret") && !has_steps(&plan));
        assert!(!format!("{plan:?}").contains("hunter"));
    }
    let mut resource = following(&mut world, b"");
    resource.status = typed(json!({"secret": "app-kafka"}));
    world.given = None;
    let plan = world.plan(&resource);
    assert_eq!((summary(&plan), has_steps(&plan)), ("serving, waiting: SecretMissing".into(), false));
}

#[test]
fn a_password_stays_text_in_jaas_and_in_properties() {
    let mut world = World::new();
    let resource = following(&mut world, r#"a" x="\é😀;"#.as_bytes());
    world.carry_out(&resource);
    let login = r#"org.apache.kafka.common.security.scram.ScramLoginModule required username="shop.app" password="#;
    let properties = [
        "bootstrap.servers=main:9094",
        "security.protocol=SASL_SSL",
        "sasl.mechanism=SCRAM-SHA-512",
        &format!(r#"sasl.jaas.config={login}"a\\" x=\\"\\\\\u00e9\ud83d\ude00;";"#),
        "ssl.truststore.type=PEM",
        r"ssl.truststore.certificates=-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
    ];
    let expected = json!({
        "bootstrap.servers": "main:9094",
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "SCRAM-SHA-512",
        "username": "shop.app",
        "password": r#"a" x="\é😀;"#,
        "sasl.jaas.config": format!(r#"{login}"a\" x=\"\\é😀;";"#),
        "ca.crt": LISTENER_CA,
        "client.properties": properties.join("\n") + "\n",
    });
    assert_eq!(json!(files(&world)), expected);
}

#[test]
fn a_certificate_is_kept_until_it_is_due_and_renewed_even_while_no_broker_answers() {
    let (mut world, resource) = (World::new(), certified("shop/app"));
    world.brokers_answer = false;
    assert!(!has_steps(&world.plan(&resource)), "it gets none before it is in the register");
    world.brokers_answer = true;
    let plan = world.carry_out(&resource);
    assert_eq!((summary(&plan), has_steps(&plan)), ("serving".into(), false));
    assert_eq!(plan.facts.user.unwrap(), "CN=shop.app");
    let first = files(&world);
    assert_eq!(
        first.keys().collect::<Vec<_>>(),
        ["bootstrap.servers", "ca.crt", "client.properties", "security.protocol", "tls.crt", "tls.key", "username"]
    );
    assert!(
        first["client.properties"].contains(&format!("ssl.keystore.key={}", first["tls.key"].replace('\n', r"\n")))
    );

    (world.brokers_answer, world.now) = (false, NOW + LIFETIME / 2);
    assert!(!has_steps(&world.plan(&resource)));
    world.now = NOW + LIFETIME * 3 / 4;
    world.carry_out(&resource);
    assert_ne!(files(&world)["tls.key"], first["tls.key"]);
}

#[test]
fn while_no_broker_answers_only_a_certificate_that_works_for_the_name_is_replaced() {
    let (mut world, resource) = (World::new(), certified("shop/app"));
    world.carry_out(&user("shop/app", json!({"name": "shop.other", "authentication": {"type": "Certificate"}})));
    let of_another_name = world.live.take();
    world.carry_out(&resource);
    assert_eq!(world.login(&resource).ok().unwrap().expiry, Some(NOW + LIFETIME));
    let (own, mut elsewhere) = (world.live.take(), World::new());
    elsewhere.carry_out(&resource);

    world.brokers_answer = false;
    for (live, now) in [(None, NOW), (of_another_name, NOW), (elsewhere.live, NOW), (own, NOW + LIFETIME)] {
        (world.live, world.now) = (live, now);
        assert!(!has_steps(&world.plan(&resource)));
    }
}

#[test]
fn a_password_comes_back_after_a_time_with_a_certificate() {
    let (mut world, resource) = (World::new(), user("shop/app", json!({})));
    world.carry_out(&resource);
    let before = (files(&world), world.sent.clone());
    assert!(!has_steps(&world.carry_out(&certified("shop/app"))));
    assert!(world.sent.is_none() && !files(&world)["client.properties"].contains(&before.0["password"]));
    world.carry_out(&resource);
    assert_eq!((files(&world), world.sent), before);
}

#[test]
fn the_secret_leads_to_a_listener_that_fits() {
    let outcome = |mut world: World, spec| match world.carry_out(&user("shop/app", spec)).verdict.stalled {
        Some(finding) => format!("{:?}", finding.reason),
        None => files(&world)["client.properties"]
            .lines()
            .take(3)
            .map(|line| line.split_once('=').unwrap().1)
            .collect::<Vec<_>>()
            .join(" "),
    };
    let certificate = json!({"type": "Certificate"});
    for (spec, expected) in [
        (json!({}), "main:9094 SASL_SSL SCRAM-SHA-512"),
        (json!({"authentication": certificate}), "main:9095 SSL PEM"),
        (json!({"secret": {"listener": "open"}}), "main:9092 PLAINTEXT"),
        (json!({"secret": {"listener": "mutual"}}), "InvalidSpec"),
        (json!({"secret": {"listener": "absent"}}), "InvalidSpec"),
        (json!({"authentication": certificate, "secret": {"listener": "foreign"}}), "InvalidSpec"),
    ] {
        assert_eq!(outcome(World::new(), spec), expected);
    }
    let open = json!({"name": "open", "port": 9092});
    assert_eq!(outcome(World::with(json!({"listeners": [open]})), json!({})), "main:9092 PLAINTEXT");
    let password = json!({"name": "password", "port": 9093, "authentication": {"type": "ScramSha512"}});
    let world = World::with(json!({"listeners": [open, password]}));
    assert_eq!(outcome(world, json!({"authentication": certificate})), "InvalidSpec");
}
