//! Secrets that a spec names. Pods get a copy, and only of one that is sound, so a mistake in one stops no server.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;

use super::{CA, CERT, Certificate, Identity, KEY, text};
use crate::control::{Context, Error, Finding, Reason};

#[derive(Clone)]
pub(crate) struct Given {
    pub(crate) name: String,
    /// The error says why Kubernetes did not answer.
    pub(crate) found: Result<Option<Secret>, String>,
}

impl Given {
    /// It has no label of ours, so it is asked for each time. A watch would bring every Secret of the cluster.
    pub(crate) async fn read(context: &Context, namespace: &str, name: &str) -> Self {
        let found = context.secrets.api(namespace).get_opt(name).await;
        Self { name: name.into(), found: found.map_err(|error| Error::from(error).to_string()) }
    }

    pub(crate) fn identity(&self, now: Timestamp) -> Result<Identity, Finding> {
        let identity = Identity { cert: self.required(CERT)?, key: self.required(KEY)? };
        match identity.certificate() {
            Ok(certificate) if now < certificate.expires() => Ok(identity),
            Ok(certificate) => {
                Err(self.fault(&format!("has a {CERT} that expired at {}. Renew it", certificate.expires())))
            }
            Err(why) => Err(self.fault(&format!("cannot be used: {why}. Correct its {CERT} or {KEY}"))),
        }
    }

    pub(crate) fn cas(&self) -> Result<Vec<Certificate>, Finding> {
        Certificate::all_in(&self.required(CA)?)
            .ok_or_else(|| self.fault(&format!("has a {CA} that is not certificates in PEM. Correct it")))
    }

    /// One from a public CA has none.
    pub(crate) fn cas_if_any(&self) -> Result<Option<Vec<Certificate>>, Finding> {
        self.optional(CA)?.map(|_| self.cas()).transpose()
    }

    pub(crate) fn fault(&self, what: &str) -> Finding {
        Finding::new(Reason::BadSecret, format!("Secret {} {what}.", self.name))
    }

    fn required(&self, key: &str) -> Result<String, Finding> {
        self.optional(key)?.ok_or_else(|| self.fault(&format!("has no text under the key {key}. Add it, as PEM")))
    }

    fn optional(&self, key: &str) -> Result<Option<String>, Finding> {
        match &self.found {
            Ok(Some(secret)) => {
                let text = text(secret, key).map(|text| text.trim_start_matches('\u{feff}').trim());
                Ok(text.filter(|text| !text.is_empty()).map(|text| format!("{text}\n")))
            }
            Ok(None) => Err(Finding {
                reason: Reason::SecretMissing,
                ..self.fault("does not exist in this namespace. Create it, or correct the name")
            }),
            Err(why) => Err(Finding::new(Reason::Retrying, format!("Cannot read Secret {}: {why}.", self.name))),
        }
    }
}
