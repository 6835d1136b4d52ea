//! The flags of `daybook user set`, and the change that they make of a user as it is.

use std::num::NonZero;
use std::path::PathBuf;

use clap::Args;
use daybook_admin::{Acl, Effect, Password, Quotas, User, UserChange};
use daybook_settings::{Key, Kind, Unit, Value};

use super::rule::Rule;
use crate::failure::Failure;
use crate::password_file;

#[derive(Args)]
#[group(required = true)]
pub(crate) struct ChangeFlags {
    /// Give it the password in this file, or in /dev/stdin. A new one ends its connections
    #[arg(long, value_name = "FILE")]
    new_password_file: Option<PathBuf>,
    /// Leave it no way in but a certificate
    #[arg(long, conflicts_with = "new_password_file")]
    remove_password: bool,
    /// Allow this. May be repeated, as may the next three
    #[arg(long, value_name = "RULE")]
    allow: Vec<Rule>,
    /// Deny this, whatever is allowed
    #[arg(long, value_name = "RULE")]
    deny: Vec<Rule>,
    /// Undo an --allow
    #[arg(long, value_name = "RULE")]
    remove_allow: Vec<Rule>,
    /// Undo a --deny
    #[arg(long, value_name = "RULE")]
    remove_deny: Vec<Rule>,
    /// The rules of this command are for clients at this address alone
    #[arg(long, value_name = "IP")]
    host: Option<String>,
    /// Remove all its ACLs first, so that it has only those of this command
    #[arg(long, conflicts_with_all = ["remove_allow", "remove_deny"])]
    clear_acls: bool,
    /// What it may write to each broker in a second, such as 10MiB, or none
    #[arg(long, value_name = "BYTES", value_parser = byte_rate)]
    producer_byte_rate: Option<Limit<u64>>,
    /// What it may read from each broker in a second, or none
    #[arg(long, value_name = "BYTES", value_parser = byte_rate)]
    consumer_byte_rate: Option<Limit<u64>>,
    /// Its share of one thread on each broker, such as 50%, or none
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    request_percentage: Option<Limit<u32>>,
}

#[derive(Clone, Copy)]
struct Limit<T>(Option<T>);

impl ChangeFlags {
    pub(super) fn password(&self) -> Result<Option<Password>, Failure> {
        let read = |file: &PathBuf| password_file::read("--new-password-file", file).map(Password);
        self.new_password_file.as_ref().map(read).transpose()
    }

    /// The API takes a user's ACLs and its quotas whole, so each is sent only if a flag is about it.
    pub(super) fn change(&self, password: Option<Password>, user: Option<&User>) -> Result<UserChange, Failure> {
        let acls = self.acls(user.map_or(&[], |user| &user.acls))?;
        let quotas = self.quotas(user.map(|user| user.quotas).unwrap_or_default());
        Ok(UserChange { password, remove_password: self.remove_password, acls, quotas })
    }

    fn acls(&self, present: &[Acl]) -> Result<Option<Vec<Acl>>, Failure> {
        let of = |allowed: &[Rule], denied: &[Rule]| -> Vec<Acl> {
            let allowed = allowed.iter().flat_map(|rule| rule.acls(Effect::Allow, &self.host));
            allowed.chain(denied.iter().flat_map(|rule| rule.acls(Effect::Deny, &self.host))).collect()
        };
        let (added, removed) = (of(&self.allow, &self.deny), of(&self.remove_allow, &self.remove_deny));
        if added.is_empty() && removed.is_empty() {
            return match self.host {
                Some(_) => Err(Failure::Usage("--host goes with a rule, such as that of --allow".into())),
                None => Ok(self.clear_acls.then(Vec::new)),
            };
        }
        // Passing over it would leave a right in force that is believed to be gone.
        if let Some(absent) = removed.iter().find(|acl| !present.contains(acl)) {
            let (rule, next_step) = (Rule::of(absent), "`daybook user describe` shows those that it has");
            let effect = if absent.effect == Effect::Allow { "allows" } else { "denies" };
            return Err(Failure::Failed(format!(
                "nothing was changed: it has no ACL that {effect} {rule}. {next_step}"
            )));
        }
        let kept = present.iter().filter(|acl| !self.clear_acls && !removed.contains(acl) && !added.contains(acl));
        Ok(Some(kept.chain(&added).cloned().collect()))
    }

    fn quotas(&self, present: Quotas) -> Option<Quotas> {
        let quotas = Quotas {
            producer_byte_rate: self.producer_byte_rate.map_or(present.producer_byte_rate, |limit| limit.0),
            consumer_byte_rate: self.consumer_byte_rate.map_or(present.consumer_byte_rate, |limit| limit.0),
            request_percentage: self.request_percentage.map_or(present.request_percentage, |limit| limit.0),
        };
        (quotas != present).then_some(quotas)
    }
}

fn byte_rate(text: &str) -> Result<Limit<u64>, &'static str> {
    if text == "none" {
        return Ok(Limit(None));
    }
    // So that it takes the units that settings take.
    let size = Key::optional("", Kind::Number(Unit::Bytes, 1..=i64::MAX), "");
    match size.parse(text.strip_suffix("/s").unwrap_or(text)) {
        Ok(Value::Number(rate)) => Ok(Limit(Some(rate.unsigned_abs()))),
        _ => Err("expected a size above zero, such as 10MiB, or none"),
    }
}

fn percentage(text: &str) -> Result<Limit<u32>, &'static str> {
    if text == "none" {
        return Ok(Limit(None));
    }
    let share = text.strip_suffix('%').unwrap_or(text).parse::<NonZero<u32>>();
    share.map(|share| Limit(Some(share.get()))).map_err(|_| "expected a whole number above zero, such as 50%, or none")
}
