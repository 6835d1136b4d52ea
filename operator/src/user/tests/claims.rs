//! Who gets a name.

use super::*;
use crate::user::register::{MAX_NAMES, MAX_NAMES_OF_A_TENANT};

#[track_caller]
fn assert_gets_nothing(plan: &Plan, why: &str) {
    assert_eq!(summary(plan), format!("not serving, {why}"));
    assert!(!has_steps(plan) && plan.facts.user.is_none(), "{plan:?}");
}

fn among(world: &World, resource: &User, claimants: &[&User]) -> Plan {
    world.plan_among(resource, claimants, &world.login(resource))
}

fn claiming_to_hold(mut resource: User) -> User {
    resource.status = typed(json!({"observedGeneration": 1, "user": resource.principal()}));
    resource
}

#[test]
fn a_tenant_gets_only_a_plain_name_under_its_prefixes() {
    let world = World::new();
    for (namespace, name) in [
        ("stranger", "shop.app"),
        ("shop", "shop"),
        ("billing", "shop.app"),
        ("shop", "shop.root"),
        ("shop", "shop.boss"),
        ("anything", "admin"),
        ("anything", "ANONYMOUS"),
    ] {
        for login in ["ScramSha512", "Certificate"] {
            let spec = json!({"name": name, "authentication": {"type": login}});
            assert_gets_nothing(&world.plan(&user(&format!("{namespace}/app"), spec.clone())), "stalled: NotAllowed");
            assert!(world.plan(&user("kafka/app", spec)).enters_register, "{name}");
        }
    }
}

#[test]
fn the_register_decides_whatever_a_rival_says_of_itself() {
    let (mut world, holder) = (World::new(), user("kafka/app", json!({})));
    world.carry_out(&holder);
    for place in ["shop/app", "kafka/other"] {
        let rival = claiming_to_hold(user(place, json!({})));
        assert_gets_nothing(&among(&world, &rival, &[&rival, &holder]), "stalled: Conflict");
        assert_eq!(summary(&among(&world, &holder, &[&rival, &holder])), "serving");
        // The holder's password would otherwise come with the rival's rights.
        assert_gets_nothing(&among(&world, &rival, &[&rival, &deleted(holder.clone())]), "waiting: Changing");
    }
}

#[test]
fn a_free_name_goes_to_its_last_holder_or_else_to_the_first_that_may_have_it() {
    let world = World::new();
    let [stranger, a, b] = ["stranger/a", "shop/a", "anything/b"].map(|place| user(place, json!({})));
    assert!(among(&world, &a, &[&stranger, &a, &b]).enters_register);
    assert_gets_nothing(&among(&world, &b, &[&stranger, &a, &b]), "stalled: Conflict");
    let b = claiming_to_hold(b);
    assert!(among(&world, &b, &[&a, &b]).enters_register);
    assert_gets_nothing(&among(&world, &a, &[&a, &b]), "stalled: Conflict");
}

#[test]
fn a_name_that_a_certificate_bears_goes_only_to_the_namespace_that_has_it() {
    let mut world = World::new();
    world.entries.insert("CN=shop.app".into(), Entry::Reserved { namespace: "shop".into(), until: NOW });
    let (home, tenant) = (certified("kafka/app"), certified("shop/again"));
    assert_gets_nothing(&world.plan(&home), "stalled: Conflict");
    assert!(among(&world, &tenant, &[&home, &tenant]).enters_register);
    assert!(world.plan(&user("kafka/app", json!({}))).enters_register, "a password user is another user");
}

#[test]
fn one_tenant_cannot_fill_the_register() {
    let mut world = World::new();
    let entries = |count| (0..count).map(|n| (format!("shop.{n}"), Entry::held_by(&certified("shop/x")))).collect();
    world.entries = entries(MAX_NAMES_OF_A_TENANT);
    assert_gets_nothing(&world.plan(&certified("shop/app")), "stalled: NotAllowed");
    assert!(world.plan(&certified("anything/app")).enters_register);
    world.entries = entries(MAX_NAMES);
    assert_gets_nothing(&world.plan(&certified("kafka/app")), "stalled: NotAllowed");
}

#[test]
fn a_deleted_user_that_another_s_finalizer_holds_gets_nothing() {
    assert_gets_nothing(&World::new().plan(&deleted(user("shop/app", json!({})))), "waiting: Deleting");
}

#[test]
fn a_paused_user_is_only_reported_on() {
    let plan = World::new().plan(&paused(user("shop/app", json!({}))));
    assert!(!has_steps(&plan));
}
