//! DescribeUserScramCredentials: which mechanisms a user has a password for, and nothing that would help to guess it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use daybook_auth::{Credential, Operation};
use daybook_cluster::Cluster;
use daybook_wire::messages::describe_user_scram_credentials_response::{
    CredentialInfo, DescribeUserScramCredentialsResult as Described,
};
use daybook_wire::messages::{DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse};
use daybook_wire::{ResponseError, StrBytes};

use super::status_never_null;
use crate::api::Context;
use crate::api::admin::Refusal;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=0;

pub(super) async fn handle(
    cluster: Cluster,
    context: Context,
    request: DescribeUserScramCredentialsRequest,
) -> DescribeUserScramCredentialsResponse {
    let ready = async {
        super::require(&context, Operation::Describe).await?;
        cluster.catch_up().await.map_err(Refusal::from)
    };
    let ready = ready.await;
    let mut asked = BTreeMap::<StrBytes, usize>::new();
    request.users.into_iter().flatten().for_each(|user| *asked.entry(user.name).or_default() += 1);
    let directory = cluster.directory();
    if asked.is_empty() && ready.is_ok() {
        let with_password = directory.users().filter(|user| !user.credentials().is_empty());
        asked.extend(with_password.map(|user| (user.name.clone().into(), 1)));
    }
    let describe = |(name, times): (StrBytes, usize)| {
        let found = ready.clone().and_then(|()| match directory.user(&name).map(|user| user.credentials()) {
            _ if times > 1 => Err(Refusal::new(ResponseError::DuplicateResource, "the request names this user twice")),
            None | Some([]) => Err(Refusal::new(ResponseError::ResourceNotFound, "this user has no password")),
            Some(credentials) => Ok(credentials.iter().map(info).collect()),
        });
        let (code, message) = status_never_null(&found);
        let described = Described::default().with_user(name).with_error_code(code).with_error_message(message);
        described.with_credential_infos(found.unwrap_or_default())
    };
    let (code, message) = status_never_null(&ready);
    let response = DescribeUserScramCredentialsResponse::default().with_error_code(code).with_error_message(message);
    response.with_results(asked.into_iter().map(describe).collect())
}

fn info(credential: &Credential) -> CredentialInfo {
    CredentialInfo::default().with_mechanism(credential.hash as i8).with_iterations(credential.iterations.get() as i32)
}
