use std::net::Ipv4Addr;

use super::Effect::{Allow, Deny};
use super::Operation::*;
use super::*;
use crate::{Directory, User};

const ANN: Asker = Asker { user: "ann", host: IpAddr::V4(Ipv4Addr::LOCALHOST), may_use_uncovered: false };

/// On topics. A name that ends in `...` is a prefix.
fn acl(effect: Effect, operation: Operation, name: &str) -> Acl {
    let (pattern, name) = name.strip_suffix("...").map_or((Pattern::Literal, name), |name| (Pattern::Prefixed, name));
    Acl { resource: ResourceType::Topic, pattern, name: name.into(), operation, effect, host: WILDCARD.into() }
}

fn user(name: &str, acls: &[Acl]) -> User {
    let mut user = User::named(name);
    user.acls.extend(acls.iter().cloned());
    user
}

fn directory(users: &[(&str, &[Acl])]) -> Directory {
    let mut directory = Directory::default();
    users.iter().for_each(|(name, acls)| directory.set_user(user(name, acls)));
    directory
}

#[test]
fn a_denial_wins_whoever_it_names_and_however_it_matches() {
    for (holder, denied) in [("ann", "shop.pay"), ("*", "shop.p..."), ("*", "*"), ("ann", "s...")] {
        let mut directory = directory(&[("ann", &[acl(Allow, All, "shop....")])]);
        assert!(directory.allows(ANN, Read, Resource::topic("shop.pay")));
        let mut holder = directory.user(holder).map_or(User::named(holder), |user| (**user).clone());
        holder.acls.insert(acl(Deny, Read, denied));
        directory.set_user(holder);
        assert!(!directory.allows(ANN, Read, Resource::topic("shop.pay")), "{denied}");
        assert!(directory.allows(ANN, Describe, Resource::topic("shop.pay")), "a denial implies no other");
    }
}

#[test]
fn a_grant_holds_for_its_user_host_type_and_what_it_implies() {
    let from = |host: &str| Acl { host: host.into(), ..acl(Allow, Delete, host) };
    let acls = [acl(Allow, Write, "a"), acl(Allow, AlterConfigs, "b"), from("::ffff:127.0.0.1"), from("127.0.0.2")];
    let directory = directory(&[("ann", &acls)]);
    let allowed = |asker, resource: Resource| -> Vec<_> {
        resource.kind.operations().iter().copied().filter(|&it| directory.allows(asker, it, resource)).collect()
    };
    assert_eq!(allowed(ANN, Resource::topic("a")), [Write, Describe]);
    assert_eq!(allowed(ANN, Resource::topic("b")), [DescribeConfigs, AlterConfigs]);
    assert_eq!(allowed(ANN, Resource::topic("::ffff:127.0.0.1")), [Delete, Describe]);
    assert_eq!(allowed(ANN, Resource::topic("127.0.0.2")), []);
    assert_eq!(allowed(ANN, Resource::group("a")), []);
    assert_eq!(allowed(Asker { user: "bob", ..ANN }, Resource::topic("a")), []);
}

#[test]
fn what_no_acl_covers_is_open_only_by_choice_and_again_once_the_last_is_gone() {
    let (open, topic) = (Asker { may_use_uncovered: true, ..ANN }, Resource::topic("ab"));
    let mut directory = directory(&[("bob", &[acl(Allow, Read, "a..."), acl(Allow, Write, "a...")])]);
    assert!(!directory.allows(open, Read, topic));
    directory.set_user(User::named("bob"));
    assert!(directory.allows(open, Read, topic) && !directory.allows(ANN, Read, topic));
}

#[test]
fn the_index_finds_exactly_the_prefixes_that_a_scan_does() {
    let longer = |names: &[String]| -> Vec<_> {
        names.iter().flat_map(|name| ["a", "é", "è"].map(|letter| format!("{name}{letter}"))).collect()
    };
    let one = longer(&[String::new()]);
    let short = [one.clone(), longer(&one)].concat();
    let names = [short.clone(), longer(&short)].concat();
    for chosen in 0..1 << short.len() {
        let prefixes = short.iter().enumerate().filter(|(bit, _)| chosen >> bit & 1 == 1);
        // Only the short ones grant, so the search has to get past the others.
        let operation = |prefix: &String| if one.contains(prefix) { Read } else { Write };
        let acls: Vec<_> = prefixes.map(|(_, it)| acl(Allow, operation(it), &format!("{it}..."))).collect();
        let directory = directory(&[("ann", &acls)]);
        for (name, operation) in names.iter().flat_map(|name| [(name, Read), (name, Write)]) {
            let scanned = acls.iter().any(|acl| acl.operation == operation && acl.covers(name));
            assert_eq!(directory.allows(ANN, operation, Resource::topic(name)), scanned, "{name} in {acls:?}");
        }
    }
}

#[test]
fn some_topic_is_writable_unless_denials_cover_every_grant() {
    let some = |acls: &[Acl]| directory(&[("ann", acls)]).allows_some(ANN, Write, ResourceType::Topic);
    assert!(some(&[acl(Allow, Write, "a..."), acl(Deny, Write, "a"), acl(Deny, Write, "ab...")]));
    assert!(some(&[acl(Allow, All, "*"), acl(Deny, Write, "a...")]));
    assert!(!some(&[acl(Allow, Write, "ab..."), acl(Allow, Write, "a"), acl(Deny, All, "a...")]));
    assert!(!some(&[acl(Allow, Write, "a..."), acl(Deny, Write, "*")]));
    assert!(!some(&[acl(Allow, Read, "*")]));
}
