//! Passwords and ACLs, set as Kafka's tools set them.

use std::num::NonZeroU32;

use aws_lc_rs::pbkdf2;
use daybook_wire::messages::alter_user_scram_credentials_request::ScramCredentialUpsertion;
use daybook_wire::messages::create_acls_request::AclCreation;
use daybook_wire::messages::{AlterUserScramCredentialsRequest, CreateAclsRequest};

use crate::connection::Connection;

/// The value of `authorizer.class.name` that turns ACLs on.
pub const AUTHORIZER: &str = "org.apache.kafka.metadata.authorizer.StandardAuthorizer";

const SCRAM_SHA_256: i8 = 1;
const ITERATIONS: NonZeroU32 = NonZeroU32::new(4096).unwrap();
const SALT: &[u8] = b"salt";

impl Connection {
    /// For SCRAM-SHA-256, and so for PLAIN.
    #[track_caller]
    pub fn set_password(&mut self, user: &str, password: &str) {
        let mut salted = vec![0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ITERATIONS, SALT, password.as_bytes(), &mut salted);
        let upsertion = ScramCredentialUpsertion::default()
            .with_name(user.to_owned().into())
            .with_mechanism(SCRAM_SHA_256)
            .with_iterations(ITERATIONS.get().cast_signed())
            .with_salt(SALT.into())
            .with_salted_password(salted.into());
        let response = self.call(&AlterUserScramCredentialsRequest::default().with_upsertions(vec![upsertion]), 0);
        assert_eq!(response.results[0].error_code, 0, "{response:?}");
    }

    /// Each rule is as for [`acl`].
    #[track_caller]
    pub fn create_acls(&mut self, rules: &[&str]) {
        let request = CreateAclsRequest::default().with_creations(rules.iter().copied().map(acl).collect());
        let response = self.call(&request, 3);
        assert!(response.results.iter().all(|result| result.error_code == 0), "{response:?}");
    }
}

/// From a rule such as `allow ann Read Topic orders`, for any host.
#[track_caller]
pub fn acl(rule: &str) -> AclCreation {
    const LITERAL: i8 = 3;
    let [effect, user, operation, kind, name] = rule.split(' ').collect::<Vec<_>>().try_into().unwrap();
    // Each of Kafka's lists starts with "unknown" and "any".
    let code = |words: &str, word| words.split(' ').position(|each| each == word).unwrap() as i8 + 2;
    AclCreation::default()
        .with_permission_type(code("deny allow", effect))
        .with_principal(format!("User:{user}").into())
        .with_host("*".into())
        .with_operation(code("All Read Write Create Delete Alter Describe", operation))
        .with_resource_type(code("Topic Group Cluster TransactionalId", kind))
        .with_resource_pattern_type(LITERAL)
        .with_resource_name(name.to_owned().into())
}
