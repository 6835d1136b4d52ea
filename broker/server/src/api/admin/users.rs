//! A user's password, ACLs and quotas as one thing, for callers that do not speak Kafka's protocol.

use std::collections::{BTreeMap, BTreeSet};

use daybook_auth::{Acl, Credential, Entity, Hash, Limits, Party, User};
use daybook_wire::ResponseError;

use super::{Admin, Refusal};

/// The user that `--admin-password-file` is for.
const FIRST_USER: &str = "admin";

/// What is left out, or is so already, stays as it is.
pub struct UserChange {
    pub password: Option<PasswordChange>,
    /// Each has passed [`Acl::check`].
    pub acls: Option<BTreeSet<Acl>>,
    pub limits: Option<Limits>,
}

pub enum PasswordChange {
    Set(String),
    Remove,
}

impl Admin {
    /// Every name that has a password, an ACL or a limit on the user as a whole, in order.
    pub async fn users(&self) -> Result<Vec<(User, Limits)>, Refusal> {
        self.cluster().catch_up().await?;
        let directory = self.cluster().directory();
        let mut users: BTreeMap<_, _> =
            directory.users().map(|user| (user.name.as_str(), (User::clone(user), Limits::new()))).collect();
        for (entity, limits) in directory.quotas() {
            if let Entity { user: Some(Party::Named(name)), client_id: None } = entity {
                users.entry(name).or_insert_with(|| (User::named(name), Limits::new())).1 = limits.clone();
            }
        }
        Ok(users.into_values().collect())
    }

    pub async fn user(&self, name: &str) -> Result<(User, Limits), Refusal> {
        self.cluster().catch_up().await?;
        let directory = self.cluster().directory();
        let user = directory.user(name).map_or_else(|| User::named(name), |user| User::clone(user));
        known(user, directory.quotas().get(&Entity::user(name)).cloned().unwrap_or_default())
    }

    /// Makes all of the change or none of it. `by` is for the log.
    pub async fn change_user(&self, name: &str, change: UserChange, by: &str) -> Result<(User, Limits), Refusal> {
        User::check_name(name)?;
        let mut limits = change.limits.iter().flatten();
        limits.try_for_each(|(quota, &limit)| quota.check(limit)).map_err(Refusal::invalid_request)?;
        let credentials = match &change.password {
            Some(PasswordChange::Set(password)) => Vec::from(self.credentials(name, password).await?),
            _ => Vec::new(),
        };
        let apply = |user: &mut User, limits: &mut Limits| {
            let before = (user.clone(), limits.clone());
            if let Some(PasswordChange::Remove) = change.password {
                Hash::ALL.into_iter().for_each(|hash| _ = user.remove_credential(hash));
            }
            credentials.iter().cloned().for_each(|credential| user.set_credential(credential));
            change.acls.iter().for_each(|acls| user.acls.clone_from(acls));
            change.limits.iter().for_each(|new| limits.clone_from(new));
            user.check_size()?;
            Ok::<_, Refusal>((before, (user.clone(), limits.clone())))
        };
        let (before, after) = self.cluster().change_user(name, apply).await?;
        if before != after {
            let (User { acls, .. }, limits) = &after;
            let new_password = before.0.credentials() != after.0.credentials();
            tracing::info!(by, user = name, new_password, ?acls, ?limits, "changed a user");
        }
        Ok(after)
    }

    pub async fn delete_user(&self, name: &str, by: &str) -> Result<(), Refusal> {
        User::check_name(name)?;
        let empty =
            |user: &mut User, limits: &mut _| known(std::mem::replace(user, User::named(name)), std::mem::take(limits));
        self.cluster().change_user(name, empty).await?;
        tracing::info!(by, user = name, "deleted a user");
        Ok(())
    }

    /// Gives the first user this password, and makes it a super user on every broker.
    pub async fn ensure_first_user(&self, password: &str) -> Result<(), Refusal> {
        let credentials = self.credentials(FIRST_USER, password).await?;
        let ensure = |user: &mut User, _: &mut _| {
            let before = user.clone();
            credentials.iter().cloned().for_each(|credential| user.set_credential(credential));
            user.make_super_user();
            Ok::<_, Refusal>(*user != before)
        };
        if self.cluster().change_user(FIRST_USER, ensure).await? {
            tracing::info!(by = "--admin-password-file", user = FIRST_USER, "made a super user, with a password");
        }
        Ok(())
    }

    async fn credentials(&self, name: &str, password: &str) -> Result<[Credential; 2], Refusal> {
        self.cluster().catch_up().await?;
        let (user, password) =
            (self.cluster().directory().user(name).cloned().unwrap_or_default(), password.to_owned());
        Ok(self.security().hash(move || user.credentials_for(&password)).await?)
    }
}

fn known(user: User, limits: Limits) -> Result<(User, Limits), Refusal> {
    if user.is_empty() && limits.is_empty() {
        return Err(Refusal::new(ResponseError::ResourceNotFound, "no user of that name has a password, ACL or quota"));
    }
    Ok((user, limits))
}
