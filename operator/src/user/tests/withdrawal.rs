//! What is taken back.

use super::*;
use crate::user::withdrawal::{Fate, Step, left_behind, plan};

const RIGHTS: [&str; 2] = ["Allow Write Topic shop.orders", "Allow Read Topic billing...."];

/// The step for `shop.app`, which `shop/app` holds, when the Broker allows its namespace this.
fn step(allowed: Value, fate: &Fate) -> Option<Step> {
    let broker = World::with(json!({"allowedNamespaces": allowed})).broker;
    plan(&broker, ("shop.app", &Entry::held_by(&certified("shop/app"))), fate, &acls(&RIGHTS), NOW)
}

fn enough() -> Value {
    json!([{"name": "shop", "prefixes": ["shop."], "readPrefixes": ["billing."]}])
}

fn exists(resource: User) -> Fate {
    Fate::Exists(Arc::new(resource))
}

#[test]
fn a_user_goes_with_its_resource_and_stays_in_any_doubt() {
    let resource = user("shop/app", json!({}));
    let mut elsewhere = resource.clone();
    elsewhere.spec.broker_ref.name = "other".into();
    let renamed = user("shop/app", json!({"name": "shop.other"}));
    for resource in
        [deleted(resource.clone()), paused(deleted(resource.clone())), certified("shop/app"), elsewhere, renamed]
    {
        assert_eq!(step(enough(), &exists(resource)), Some(Step::Remove));
    }
    assert_eq!(step(enough(), &Fate::Gone), Some(Step::Remove));
    for fate in [exists(resource), exists(paused(certified("shop/app"))), Fate::Unknown] {
        assert_eq!(step(enough(), &fate), None);
    }
}

#[test]
fn a_namespace_loses_what_it_is_no_longer_allowed_whatever_it_has_done_to_its_resource() {
    let resource = user("shop/app", json!({}));
    for fate in [exists(resource.clone()), exists(paused(resource)), Fate::Unknown] {
        let allowed = |prefix| json!([{"name": "shop", "prefixes": [prefix]}]);
        assert_eq!(step(allowed("shop."), &fate), Some(Step::Narrow(acls(&RIGHTS[..1]))));
        assert_eq!(step(allowed("shop.a"), &fate), Some(Step::Narrow(Vec::new())));
        assert_eq!(step(allowed("shop.o"), &fate), Some(Step::Remove));
        assert_eq!(step(json!([]), &fate), Some(Step::Remove));
    }
}

#[test]
fn only_a_certificate_keeps_its_name_reserved_and_only_until_it_has_expired() {
    let (broker, held) = (World::new().broker, Entry::held_by(&certified("shop/app")));
    assert_eq!(left_behind("shop.app", &held, NOW, None), None);
    let reserved = left_behind("CN=shop.app", &held, NOW + LIFETIME, None).unwrap();
    for (fresh, noted) in [(NOW, NOW + LIFETIME), (NOW + LIFETIME, NOW)] {
        assert_eq!(left_behind("CN=shop.app", &held, fresh, Some(noted)).as_ref(), Some(&reserved));
    }
    assert_eq!(reserved.namespace(), "shop");
    let at = |now| plan(&broker, ("CN=shop.app", &reserved), &Fate::Gone, &[], now);
    assert_eq!([at(NOW + LIFETIME), at(NOW + LIFETIME * 2)], [None, Some(Step::Free)]);
}

#[test]
fn a_refusal_to_show_a_resource_means_that_it_is_gone_only_if_a_watch_saw_it_go() {
    let refusal = |code: u16| Err(kube::Error::Api(typed(json!({"code": code}))));
    assert!(matches!(Fate::of_uncached(refusal(403), true), Ok(Fate::Gone)));
    assert!(Fate::of_uncached(refusal(403), false).is_err());
    assert!(Fate::of_uncached(refusal(500), true).is_err());
}
