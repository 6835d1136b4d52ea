//! The steps that bring a user and its Secret to their holder's spec. A part that cannot be had holds up no other.

use daybook_admin::{self as admin, Acl, Password, Quotas, UserChange};

use super::{Holder, Plan, facts};
use crate::control::{Finding, Reason, Verdict};
use crate::resources::{Broker, LoginType, User, UserFacts, is_paused};
use crate::tenancy::{Bounds, Claim, was_well};
use crate::user::login::Login;
use crate::user::register::Entry;
use crate::user::rights;
use crate::user::secret::MECHANISM;

/// `sent` is the password that the brokers are known to have.
pub(in crate::user) fn settle(
    resource: &User,
    Holder { broker, found, entry }: Holder,
    login: Result<&Login, &Finding>,
    sent: Option<&Password>,
) -> Plan {
    let is_entered = entry == Some(&Entry::held_by(resource));
    let (login, obstacle) = (login.ok(), login.err().cloned());
    let is_written = login.is_some_and(|login| login.live.as_deref() == Some(&login.secret));
    let facts = UserFacts {
        user: is_entered.then(|| resource.principal()).or(facts(resource).user),
        secret: is_written.then(|| resource.secret_name()).or(facts(resource).secret),
    };
    let plan = Plan {
        writes_secret: login.is_some() && !is_written,
        deletes_former_secret: login.is_some_and(|login| login.former.is_some()),
        facts,
        ..Plan::default()
    };
    let plan = match found.listed(resource) {
        Ok(user) => {
            let plan = Plan { enters_register: !is_entered, ..plan };
            with_user(plan, resource, broker, user, login, sent).held_back_by(obstacle)
        }
        // A certificate is renewed even while no broker answers. A first one waits until its rights can be seen.
        Err(verdict) => {
            let is_silent = found.is_a_brief_outage() && was_well(resource);
            let may_write = is_entered && login.is_some_and(|login| !login.is_first_certificate);
            Plan { verdict, is_silent, ..if may_write { plan } else { plan.without_steps() } }
        }
    };
    if is_paused(resource) { plan.without_steps() } else { plan }
}

fn with_user(
    plan: Plan,
    resource: &User,
    broker: &Broker,
    user: Option<&admin::User>,
    login: Option<&Login>,
    sent: Option<&Password>,
) -> Plan {
    let bounds = Bounds::of(broker, resource.own_namespace());
    let (acls, refused) = rights::within(bounds, &rights::acls(&resource.spec.acls));
    let quotas = rights::quotas(resource.spec.quotas.as_ref());
    // The brokers list no user that has nothing.
    let (has_acls, has_quotas, mechanisms) =
        user.map_or((&[][..], Quotas::default(), &[][..]), |user| (&user.acls, user.quotas, &user.mechanisms));
    let uses_password = resource.spec.authentication.r#type == LoginType::ScramSha512;
    let lacks_password = uses_password && !mechanisms.iter().any(|mechanism| mechanism == MECHANISM);
    let password = login.and_then(|login| login.password.as_ref());
    let change = UserChange {
        password: password.filter(|&password| lacks_password || sent != Some(password)).cloned(),
        remove_password: !uses_password && !mechanisms.is_empty(),
        acls: (!rights::are_the_same(&acls, has_acls)).then_some(acls),
        quotas: quotas.as_ref().ok().filter(|&&quotas| quotas != has_quotas).copied(),
    };
    // Sending a password again, as a new operator does, is no news.
    let is_changing = UserChange { password: None, ..change.clone() } != UserChange::default()
        || (lacks_password && password.is_some())
        || plan.enters_register
        || plan.writes_secret;
    let has_secret = login.map_or(plan.facts.secret.is_some(), |login| login.live.is_some());
    let verdict = Verdict {
        serving: plan.facts.user.is_some() && has_secret && !lacks_password,
        reconciling: is_changing.then(|| Finding::new(Reason::Changing, "The user is not yet as its spec asks.")),
        stalled: (refused.map(|acl| not_allowed(bounds, &acl)))
            .or(quotas.err().map(|message| Finding::new(Reason::InvalidSpec, message))),
        degraded: not_enforced(resource, broker, login),
    };
    // A user that someone made by hand may have wider rights, and a certificate would have them at once.
    let is_too_mighty = rights::within(bounds, has_acls).1.is_some();
    let plan = Plan { change: Some(change).filter(|change| *change != UserChange::default()), verdict, ..plan };
    if is_too_mighty { Plan { writes_secret: false, deletes_former_secret: false, ..plan } } else { plan }
}

fn not_allowed(bounds: Bounds, acl: &Acl) -> Finding {
    let lost = if acl.effect == admin::Effect::Deny { ", and so is every grant that it overlaps" } else { "" };
    let (acl, rule) = (rights::describe(acl), bounds.describe_rights());
    Finding::new(Reason::NotAllowed, format!("The ACL to {acl} is left out{lost}. {rule} Narrow it, or remove it."))
}

fn not_enforced(resource: &User, broker: &Broker, login: Option<&Login>) -> Option<Finding> {
    let name = resource.broker_path();
    let message = if resource.spec.acls.is_empty() {
        return None;
    } else if !broker.spec.enforces_acls() {
        format!("The Broker {name} lets every user do everything. Set its authorization.type to Acl.")
    } else if login?.is_anonymous {
        format!("The Secret leads to a listener that asks for no login. Use one of the Broker {name} that does.")
    } else {
        return None;
    };
    Some(Finding::new(Reason::AclsNotEnforced, message))
}

impl Plan {
    fn without_steps(self) -> Self {
        Self { enters_register: false, change: None, writes_secret: false, deletes_former_secret: false, ..self }
    }

    fn held_back_by(mut self, obstacle: Option<Finding>) -> Self {
        match obstacle {
            // Resources and Secrets may be applied in any order.
            Some(Finding { reason: Reason::RefNotReady | Reason::SecretMissing | Reason::Retrying, .. }) => {
                self.verdict.reconciling = obstacle;
            }
            _ => self.verdict.stalled = self.verdict.stalled.or(obstacle),
        }
        self
    }
}
