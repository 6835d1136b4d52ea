//! One of a Bookie's two authorities: what its Secret holds, and which certificates it would sign again.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::{CA, Certificate, Files, Identity, Request, text};
use crate::control::Cache;
use crate::resources::CaStep;
use crate::workload::Component;

/// The keys of its Secret, besides that of the bundle.
const SIGNER: [&str; 2] = ["signer.crt", "signer.key"];
const NEXT: [&str; 2] = ["next.crt", "next.key"];
const STEP: &str = "step";
const SPREAD_AT: &str = "spread-at";
const REQUEST: &str = "request";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Cluster,
    Clients,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Authority {
    pub(super) purpose: Purpose,
    pub(super) signer: Identity,
    /// The CA that is being announced, and signs nothing yet.
    pub(super) next: Option<Identity>,
    /// Those two, and any that they replace.
    pub(super) trusted: Vec<Certificate>,
    pub(super) step: Option<CaStep>,
    /// When this step was seen to have reached every server.
    pub(super) spread_at: Option<Timestamp>,
    /// The last value of the annotation that asked for a change.
    pub(super) request: Option<String>,
}

impl Purpose {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Cluster => "cluster",
            Self::Clients => "clients",
        }
    }

    pub(crate) fn secret_name(self, bookie: &str) -> String {
        format!("{bookie}-{}-ca", self.name())
    }

    pub(super) fn new_ca(self, now: Timestamp, lifetime: SignedDuration) -> Identity {
        Identity::new_ca(&format!("Daybook {} CA", self.name()), now, lifetime)
    }
}

impl Authority {
    pub(crate) fn new(purpose: Purpose, now: Timestamp, lifetime: SignedDuration) -> Self {
        Self::of(purpose, purpose.new_ca(now, lifetime))
    }

    pub(super) fn of(purpose: Purpose, signer: Identity) -> Self {
        let trusted = vec![certificate_of(&signer)];
        Self { purpose, signer, next: None, trusted, step: None, spread_at: None, request: None }
    }

    /// `None` while its Secret is missing or damaged, which the Bookie's reconciler sees to.
    pub(crate) fn stored(secrets: &Cache<Secret>, namespace: &str, bookie: &str, purpose: Purpose) -> Option<Self> {
        let secret = secrets.child(namespace, Component::Bookie.name(), bookie, &purpose.secret_name(bookie))?;
        Self::read(purpose, &secret)
    }

    /// `None` if the Secret is not as [`Self::files`] leaves it.
    pub(crate) fn read(purpose: Purpose, secret: &Secret) -> Option<Self> {
        let trusted = Certificate::all_in(text(secret, CA)?)?;
        let ca = |[cert, key]: [&str; 2]| {
            let ca = Identity { cert: text(secret, cert)?.into(), key: text(secret, key)?.into() };
            (trusted.contains(&ca.certificate().ok()?) && ca.issuer().is_some()).then_some(ca)
        };
        let next = if text(secret, NEXT[0]).is_some() { Some(ca(NEXT)?) } else { None };
        let step = text(secret, STEP).map(|step| serde_json::from_value(step.into())).transpose().ok()?;
        let spread_at = text(secret, SPREAD_AT).map(str::parse).transpose().ok()?;
        let request = text(secret, REQUEST).map(Into::into);
        Some(Self { purpose, signer: ca(SIGNER)?, next, trusted, step, spread_at, request })
    }

    pub(crate) fn files(&self) -> Files {
        let files = [
            (CA, Some(self.bundle())),
            (SIGNER[0], Some(self.signer.cert.clone())),
            (SIGNER[1], Some(self.signer.key.clone())),
            (NEXT[0], self.next.as_ref().map(|next| next.cert.clone())),
            (NEXT[1], self.next.as_ref().map(|next| next.key.clone())),
            (STEP, self.step.map(|step| format!("{step:?}"))),
            (SPREAD_AT, self.spread_at.map(|time| time.to_string())),
            (REQUEST, self.request.clone()),
        ];
        files.into_iter().filter_map(|(key, text)| Some((key.into(), text?))).collect()
    }

    /// Every CA to trust, as PEM.
    pub(crate) fn bundle(&self) -> String {
        Certificate::bundle(&self.trusted)
    }

    /// Gives `existing` back if it will do, and else a new one.
    pub(crate) fn certify(
        &self,
        existing: Option<Identity>,
        request: &Request,
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Identity {
        let will_do = |it: Certificate| request.is_met_by(&it) && !it.is_due(now, lifetime) && self.keeps(&it, now);
        let kept = existing.filter(|existing| existing.certificate().is_ok_and(will_do));
        kept.unwrap_or_else(|| self.signer.sign(request, now, lifetime))
    }

    /// Whether a server that trusts the bundle would now take this for what is requested.
    pub(crate) fn vouches_for(&self, identity: &Identity, request: &Request, now: Timestamp) -> bool {
        identity.certificate().is_ok_and(|it| {
            request.is_met_by(&it) && now < it.expires() && self.trusted.iter().any(|ca| it.is_signed_by(ca))
        })
    }

    /// Whether the CA that signed this may go on vouching for it.
    pub(crate) fn keeps(&self, certificate: &Certificate, now: Timestamp) -> bool {
        // After a loss the signer is new, and the old CA's certificates stand until all have come to trust it.
        let mut others = self.trusted.iter().filter(|ca| self.step == Some(CaStep::Announcing) && now < ca.expires());
        certificate.is_signed_by(&certificate_of(&self.signer)) || others.any(|ca| certificate.is_signed_by(ca))
    }

    pub(crate) fn shares_a_ca_with(&self, others: &[Certificate]) -> bool {
        others.iter().any(|other| self.trusted.iter().any(|ca| ca.key_id() == other.key_id()))
    }
}

pub(super) fn certificate_of(ca: &Identity) -> Certificate {
    Certificate::all_in(&ca.cert).expect("a CA is checked when it is read").swap_remove(0)
}
