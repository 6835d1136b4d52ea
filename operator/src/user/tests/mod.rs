//! The plans, from resources as a person would write them.

mod claims;
mod logins;
mod rights;
mod withdrawal;

use std::sync::Arc;

use daybook_admin::{self as admin, Acl, Password};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::login::{self, Login, Sources};
use super::plan::{Observed, Plan, settle, standing};
use super::register::{Entries, Entry};
use crate::control::Finding;
use crate::pki::{Authority, Purpose};
use crate::resources::{Broker, PAUSED_ANNOTATION, User};
use crate::tenancy::{Cluster, Found};
use crate::workload::typed;

const NOW: Timestamp = Timestamp::constant(1_900_000_000, 0);
const LIFETIME: SignedDuration = SignedDuration::from_hours(90 * 24);
const LISTENER_CA: &str = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";

/// A resource for the user `shop.app` of the Broker `kafka/main`, unless it names another. `place` is its own namespace
/// and name.
fn user(place: &str, mut spec: Value) -> User {
    let (namespace, name) = place.split_once('/').unwrap();
    spec["brokerRef"] = json!({"name": "main", "namespace": "kafka"});
    spec.as_object_mut().unwrap().entry("name").or_insert("shop.app".into());
    let metadata =
        json!({"namespace": namespace, "name": name, "uid": place, "generation": 1, "creationTimestamp": NOW});
    typed(json!({"metadata": metadata, "spec": spec}))
}

fn certified(place: &str) -> User {
    user(place, json!({"authentication": {"type": "Certificate"}}))
}

fn deleted(mut resource: User) -> User {
    resource.metadata.deletion_timestamp = typed(json!(NOW));
    resource
}

fn paused(mut resource: User) -> User {
    resource.metadata.annotations = typed(json!({PAUSED_ANNOTATION: "true"}));
    resource
}

/// From `EFFECT OPERATION RESOURCE [NAME]`, in which a name that ends in `...` is a prefix.
fn rule(text: &str) -> Value {
    let words: Vec<_> = text.split(' ').collect();
    let mut rule = json!({"effect": words[0], "operations": [words[1]], "resource": words[2]});
    match words.get(3).map(|name| name.strip_suffix("...").ok_or(name)) {
        Some(Ok(prefix)) => rule["prefix"] = json!(prefix),
        Some(Err(name)) => rule["name"] = json!(name),
        None => {}
    }
    rule
}

fn rules(texts: &[&str]) -> Value {
    texts.iter().copied().map(rule).collect()
}

fn acls(texts: &[&str]) -> Vec<Acl> {
    typed(rules(texts))
}

/// All that the operator would observe.
struct World {
    broker: Broker,
    entries: Entries,
    /// The user as the brokers have it, and its password.
    listed: Option<admin::User>,
    sent: Option<Password>,
    brokers_answer: bool,
    live: Option<Secret>,
    former: Option<Secret>,
    given: Option<Secret>,
    authority: Authority,
    now: Timestamp,
}

impl World {
    fn new() -> Self {
        Self::with(json!({}))
    }

    /// These fields of the Broker's spec replace the usual ones.
    fn with(fields: Value) -> Self {
        let tls = json!({"enabled": true});
        let mut spec = json!({
            "bookieRef": {"name": "main"},
            "listeners": [
                {"name": "open", "port": 9092},
                {"name": "foreign", "port": 9093, "tls": tls, "authentication": {"type": "Certificate", "caSecretName": "ca"}},
                {"name": "password", "port": 9094, "tls": tls, "authentication": {"type": "ScramSha512"}},
                {"name": "mutual", "port": 9095, "tls": tls, "authentication": {"type": "Certificate"}},
            ],
            "authorization": {"type": "Acl", "superUsers": ["shop.root", "CN=shop.boss"]},
            "allowedNamespaces": [
                {"name": "shop", "prefixes": ["shop."]},
                {"name": "billing", "prefixes": ["billing."], "readPrefixes": ["shop."]},
                {"name": "anything", "prefixes": [""]},
            ],
        });
        spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let address = |it: &Value| json!({"name": it["name"], "bootstrap": format!("main:{}", it["port"])});
        let status = json!({"listeners": spec["listeners"].as_array().unwrap().iter().map(address).collect::<Value>()});
        Self {
            broker: typed(json!({"metadata": {"namespace": "kafka", "name": "main"}, "spec": spec, "status": status})),
            entries: Entries::new(),
            listed: None,
            sent: None,
            brokers_answer: true,
            live: None,
            former: None,
            given: None,
            authority: Authority::new(Purpose::Clients, NOW, LIFETIME * 10),
            now: NOW,
        }
    }

    fn login(&self, resource: &User) -> Result<Login, Finding> {
        let sources = Sources {
            live: self.live.clone().map(Arc::new),
            former: self.former.clone().map(Arc::new),
            given: self.given.clone(),
            listener_ca: Some(LISTENER_CA.into()),
            authority: Some(self.authority.clone()),
            lifetime: LIFETIME,
            now: self.now,
        };
        login::prepare(resource, &self.broker, sources)
    }

    fn plan_among(&self, resource: &User, claimants: &[&User], login: &Result<Login, Finding>) -> Plan {
        let found = if self.brokers_answer { Found::Listed(self.listed.clone()) } else { Found::NoBrokerIsReady };
        let bookie = typed(json!({"metadata": {}, "spec": {"storage": {"size": "1Gi"}}}));
        let cluster = Cluster::Present { broker: Arc::new(self.broker.clone()), bookie, found };
        let claimants: Vec<_> = claimants.iter().map(|&each| Arc::new(each.clone())).collect();
        let entries = Some(Arc::new(self.entries.clone()));
        match standing(&Observed { resource, claimants: &claimants, cluster: &cluster, entries }) {
            Ok(holder) => settle(resource, holder, login.as_ref(), self.sent.as_ref()),
            Err(plan) => *plan,
        }
    }

    fn plan(&self, resource: &User) -> Plan {
        self.plan_among(resource, &[resource], &self.login(resource))
    }

    /// Takes the steps of one plan, and gives the next.
    fn carry_out(&mut self, resource: &User) -> Plan {
        let login = self.login(resource);
        let plan = self.plan_among(resource, &[resource], &login);
        if plan.enters_register {
            self.entries.insert(resource.principal(), Entry::held_by(resource));
        }
        if let Some(change) = plan.change {
            let user = self.listed.get_or_insert_with(|| listed(&[]));
            user.acls = change.acls.unwrap_or(user.acls.clone());
            user.quotas = change.quotas.unwrap_or(user.quotas);
            if change.password.is_some() || change.remove_password {
                user.mechanisms = change.password.iter().map(|_| "SCRAM-SHA-512".into()).collect();
                self.sent = change.password;
            }
        }
        if plan.writes_secret {
            self.live = login.ok().map(|login| login.secret);
        }
        self.plan(resource)
    }
}

fn listed(texts: &[&str]) -> admin::User {
    admin::User { name: String::new(), mechanisms: Vec::new(), acls: acls(texts), quotas: admin::Quotas::default() }
}

fn summary(Plan { verdict, .. }: &Plan) -> String {
    let findings = [("stalled", &verdict.stalled), ("waiting", &verdict.reconciling), ("degraded", &verdict.degraded)];
    let findings = findings.into_iter().filter_map(|(word, it)| Some(format!(", {word}: {:?}", it.as_ref()?.reason)));
    findings.fold(if verdict.serving { "serving" } else { "not serving" }.into(), |text: String, more| text + &more)
}

fn has_steps(plan: &Plan) -> bool {
    plan.enters_register || plan.change.is_some() || plan.writes_secret || plan.deletes_former_secret
}
