//! Which ACLs and quotas reach the brokers.

use daybook_admin::UserChange;

use super::*;

/// The ACLs that the brokers get when a User of this namespace asks for these, and whether any was refused.
fn granted(namespace: &str, texts: &[&str]) -> (Vec<Acl>, bool) {
    let spec = json!({"name": format!("{namespace}.app"), "acls": rules(texts)});
    let mut world = World::new();
    let plan = world.carry_out(&user(&format!("{namespace}/app"), spec));
    assert!(["serving", "serving, stalled: NotAllowed"].contains(&&*summary(&plan)), "{plan:?}");
    (world.listed.unwrap().acls, plan.verdict.stalled.is_some())
}

#[test]
fn a_tenant_may_do_anything_under_its_prefixes_and_read_topics_under_those_for_reading() {
    let texts = [
        "Allow All Topic billing....",
        "Allow Read Group billing.readers",
        "Allow Write TransactionalId billing.t...",
        "Deny Write Topic billing.final",
        "Allow Read Topic shop....",
        "Allow Describe Topic shop.orders",
        "Allow DescribeConfigs Topic shop.orders",
    ];
    assert_eq!(granted("billing", &texts), (acls(&texts), false));
}

#[test]
fn an_acl_beyond_the_bounds_is_left_out_and_the_others_stand() {
    let sound = "Allow Read Topic billing.in";
    for beyond in [
        "Allow Read Topic *",
        "Allow Read Topic billing...",
        "Allow Read Topic shop...",
        "Allow Read Topic Billing.x",
        "Allow Write Topic shop.orders",
        "Allow All Topic shop....",
        "Allow AlterConfigs Topic shop.orders",
        "Allow Read Group shop.readers",
        "Allow Describe TransactionalId shop.t",
        "Allow Describe Cluster",
        "Deny Read Topic payroll",
        "Deny Read Group *",
    ] {
        assert_eq!(granted("billing", &[beyond, sound]), (acls(&[sound]), true), "{beyond}");
        assert_eq!(granted("kafka", &[beyond, sound]), (acls(&[beyond, sound]), false), "{beyond}");
    }
    for beyond in ["Allow Read Topic *", "Allow Alter Cluster"] {
        assert_eq!(granted("anything", &[beyond]), (Vec::new(), true), "{beyond}");
    }
}

#[test]
fn a_denial_that_is_left_out_opens_nothing() {
    let (all, one, group) = ("Allow Read Topic shop....", "Allow Read Topic shop.orders", "Allow Read Group billing.g");
    assert_eq!(granted("billing", &[all, one, group, "Deny All Topic shop.cards"]).0, acls(&[one, group]));
    assert_eq!(granted("billing", &[all, one, group, "Deny Read Topic s..."]).0, acls(&[group]));
    assert_eq!(granted("billing", &[all, one, group, "Deny Read Topic *"]).0, acls(&[group]));
}

#[test]
fn drift_is_reverted_and_order_is_no_drift() {
    let both = json!([{"resource": "Topic", "name": "shop.t", "operations": ["Write", "Read", "Read"]}]);
    let resource =
        user("shop/app", json!({"acls": both, "quotas": {"producerByteRate": "1Ki", "consumerByteRate": 7}}));
    let mut world = World::new();
    world.carry_out(&resource);
    let user = world.listed.as_mut().unwrap();
    assert_eq!(user.quotas, typed(json!({"producerByteRate": 1024, "consumerByteRate": 7})));
    user.acls = acls(&["Allow Read Topic shop.t", "Allow Write Topic shop.t"]);
    let settled = user.clone();
    assert!(!has_steps(&world.plan(&resource)));

    let user = world.listed.as_mut().unwrap();
    user.acls[0].host = Some("192.0.2.1".into());
    user.quotas.request_percentage = Some(5);
    let change = world.plan(&resource).change.unwrap();
    assert_eq!((change.acls.is_some(), change.quotas, change.password), (true, Some(settled.quotas), None));
}

#[test]
fn what_is_taken_out_of_the_spec_is_withdrawn_even_while_another_part_is_wrong() {
    let mut world = World::new();
    world.carry_out(&user("shop/app", json!({"acls": rules(&["Allow Read Topic shop.t"])})));
    let wrong = json!({"quotas": {"producerByteRate": "9Ei"}, "passwordFrom": {"name": "absent", "key": "k"}});
    let plan = world.plan(&user("shop/app", wrong));
    assert_eq!(plan.change, Some(UserChange { acls: Some(Vec::new()), ..UserChange::default() }));
}

#[test]
fn a_tenant_gets_no_certificate_for_an_adopted_user_until_that_is_within_bounds() {
    let (mut world, resource) = (World::new(), certified("shop/app"));
    world.listed = Some(admin::User { mechanisms: vec!["SCRAM-SHA-256".into()], ..listed(&["Allow All Topic *"]) });
    let plan = world.plan(&resource);
    assert!(!plan.writes_secret && plan.change.unwrap().remove_password);
    assert!(world.carry_out(&resource).writes_secret);
}

#[test]
fn acls_that_bind_nobody_are_said_to() {
    let acls = rules(&["Allow Read Topic shop.t"]);
    for (fields, spec, expected) in [
        (json!({"authorization": {"type": "None"}}), json!({"acls": acls}), "serving, degraded: AclsNotEnforced"),
        (json!({}), json!({"acls": acls, "secret": {"listener": "open"}}), "serving, degraded: AclsNotEnforced"),
        (json!({"authorization": {"type": "None"}}), json!({}), "serving"),
    ] {
        assert_eq!(summary(&World::with(fields).carry_out(&user("shop/app", spec))), expected);
    }
}
