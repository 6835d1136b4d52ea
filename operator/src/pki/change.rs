//! Changing a CA while all that trust it stay connected.
//!
//! ```text
//!   trusted: old        old + new           old + new          new
//!   signs:   old  ───>  old           ───>  new          ───>  new
//!                       Announcing          Reissuing
//! ```
//!
//! Each arrow is one write of one Secret, so there is no state in between for a crash to leave. A step ends one overlap
//! after it was seen to have reached every server, not after it began: time for which the operator was away, or etcd
//! could not restart, gave nobody a chance to catch up. No step waits for Users: their Secrets have the overlap.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::authority::certificate_of;
use super::{Authority, Certificate, Lifetimes, Purpose};
use crate::resources::{CaFacts, CaStep};

/// An authority as it is to be stored, and what to tell people of that.
pub(crate) type Successor = (Authority, Option<&'static str>);

impl Authority {
    /// For a Secret that is missing. `in_use` is the bundle that servers have, if it was lost rather than never made.
    pub(crate) fn replacing(
        purpose: Purpose,
        in_use: Option<&str>,
        request: Option<&String>,
        now: Timestamp,
        lifetimes: &Lifetimes,
    ) -> Successor {
        let new = Self { request: request.cloned(), ..Self::new(purpose, now, lifetimes.ca) };
        let mut trusted = in_use.and_then(Certificate::all_in).unwrap_or_default();
        trusted.retain(|ca| now < ca.expires());
        if trusted.is_empty() {
            return (new, None);
        }
        trusted.extend(new.trusted.iter().cloned());
        (Self { trusted, step: Some(CaStep::Announcing), ..new }, Some("was lost. A new one is trusted beside it"))
    }

    /// `None` if it stays as it is. `is_spread` says whether every server has it as it is now.
    pub(crate) fn successor(
        &self,
        request: Option<&String>,
        is_spread: bool,
        now: Timestamp,
        lifetimes: &Lifetimes,
    ) -> Option<Successor> {
        let signer = certificate_of(&self.signer);
        let alone = |signer| Self { request: self.request.clone(), ..Self::of(self.purpose, signer) };
        // Whoever trusts only this one is cut off already, so there is nobody to wait for.
        if now >= signer.expires() {
            let next = self.next.clone().filter(|next| now < certificate_of(next).expires());
            let next = next.unwrap_or_else(|| self.purpose.new_ca(now, lifetimes.ca));
            return Some((alone(next), Some("has expired. A new one takes its place at once")));
        }
        match (self.step, self.spread_at) {
            (None, _) => {
                let is_asked = request.is_some() && request != self.request.as_ref();
                (is_asked || signer.is_due(now, lifetimes.ca)).then(|| {
                    let next = self.purpose.new_ca(now, lifetimes.ca);
                    let announcing = Self {
                        trusted: vec![signer, certificate_of(&next)],
                        next: Some(next),
                        step: Some(CaStep::Announcing),
                        request: request.or(self.request.as_ref()).cloned(),
                        ..self.clone()
                    };
                    (announcing, Some("is being changed. A new one is trusted beside it"))
                })
            }
            _ if !is_spread => None,
            (Some(_), None) => Some((Self { spread_at: Some(now), ..self.clone() }, None)),
            (Some(_), Some(since)) if now.duration_since(since) < lifetimes.overlap => None,
            (Some(CaStep::Announcing), Some(_)) => {
                let signer = self.next.as_ref().unwrap_or(&self.signer).clone();
                let reissuing = Self { trusted: self.trusted.clone(), step: Some(CaStep::Reissuing), ..alone(signer) };
                Some((reissuing, Some("is being changed. The new one signs every certificate again")))
            }
            (Some(CaStep::Reissuing), Some(_)) => {
                Some((alone(self.signer.clone()), Some("has been changed. The old one is no longer trusted")))
            }
        }
    }

    pub(crate) fn facts(&self, lifetimes: &Lifetimes) -> CaFacts {
        // In whole seconds, as Kubernetes stores it, or the status would never seem to be up to date.
        let end = |since: Timestamp| Timestamp::from_second(since.as_second() + lifetimes.overlap.as_secs()).ok();
        CaFacts {
            expires: Time(certificate_of(&self.signer).expires()),
            step: self.step,
            step_ends: self.spread_at.and_then(end).map(Time),
        }
    }
}
