//! AlterUserScramCredentials. The client has salted the password, so it never reaches us. One user's changes are made
//! together or not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use daybook_auth::{Credential, Hash, ITERATIONS, MAX_SALT_BYTES, Operation, User};
use daybook_cluster::Cluster;
use daybook_wire::ResponseError::{self, UnacceptableCredential};
use daybook_wire::messages::alter_user_scram_credentials_request::ScramCredentialUpsertion;
use daybook_wire::messages::alter_user_scram_credentials_response::AlterUserScramCredentialsResult;
use daybook_wire::messages::{AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse};

use crate::api::Context;
use crate::api::admin::{Refusal, status};

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=0;

/// A mechanism's code, and its new credential unless that is to be deleted.
type Alteration<'a> = (i8, Option<&'a ScramCredentialUpsertion>);

pub(super) async fn handle(
    cluster: Cluster,
    context: Context,
    request: AlterUserScramCredentialsRequest,
) -> AlterUserScramCredentialsResponse {
    let allowed = super::require(&context, Operation::Alter).await;
    let mut by_user = BTreeMap::<_, Vec<Alteration<'_>>>::new();
    for deletion in &request.deletions {
        by_user.entry(&deletion.name).or_default().push((deletion.mechanism, None));
    }
    for upsertion in &request.upsertions {
        by_user.entry(&upsertion.name).or_default().push((upsertion.mechanism, Some(upsertion)));
    }
    let mut results = Vec::new();
    for (name, alterations) in by_user {
        let (code, message) = match &allowed {
            Ok(()) => status(&alter(&cluster, &context, name, &alterations).await),
            refused => status(refused),
        };
        let result = AlterUserScramCredentialsResult::default().with_user(name.clone());
        results.push(result.with_error_code(code).with_error_message(message));
    }
    AlterUserScramCredentialsResponse::default().with_results(results)
}

async fn alter(cluster: &Cluster, context: &Context, name: &str, sent: &[Alteration<'_>]) -> Result<(), Refusal> {
    User::check_name(name).map_err(|invalid| Refusal::new(UnacceptableCredential, invalid.to_string()))?;
    if sent.iter().map(|(mechanism, _)| mechanism).collect::<BTreeSet<_>>().len() < sent.len() {
        return Err(Refusal::new(ResponseError::DuplicateResource, "the request alters one credential twice"));
    }
    let alterations = sent.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let change = |user: &mut User, _: &mut _| {
        // Deletions come last, so that a super user can swap one mechanism for another.
        for (hash, credential) in alterations.iter().rev() {
            match credential {
                Some(credential) => user.set_credential(credential.clone()),
                None if user.remove_credential(*hash) => {}
                None => return Err(Refusal::new(ResponseError::ResourceNotFound, "this user has no such credential")),
            }
        }
        Ok(user.credentials().to_vec())
    };
    let mechanisms = cluster.change_user(name, change).await?;
    tracing::info!(by = context.access.user(), user = name, ?mechanisms, "changed a password");
    Ok(())
}

fn read(&(mechanism, upsertion): &Alteration<'_>) -> Result<(Hash, Option<Credential>), Refusal> {
    let unknown = || Refusal::new(ResponseError::UnsupportedSaslMechanism, "the mechanism is not one of SCRAM's");
    let hash = Hash::ALL.into_iter().find(|&hash| hash as i8 == mechanism).ok_or_else(unknown)?;
    let Some(ScramCredentialUpsertion { iterations, salt, salted_password, .. }) = upsertion else {
        return Ok((hash, None));
    };
    let iterations = u32::try_from(*iterations).ok().filter(|count| ITERATIONS.contains(count));
    let why = match iterations.and_then(NonZeroU32::new) {
        None => format!("iterations go from {} to {}", ITERATIONS.start(), ITERATIONS.end()),
        Some(_) if !(1..=MAX_SALT_BYTES).contains(&salt.len()) => format!("a salt has 1 to {MAX_SALT_BYTES} bytes"),
        Some(_) if salted_password.len() != hash.bytes() => format!("the salted password has {} bytes", hash.bytes()),
        Some(count) => return Ok((hash, Some(Credential::of_salted_password(hash, count, salt, salted_password)))),
    };
    Err(Refusal::new(UnacceptableCredential, why))
}
