//! What a plan concludes about a resource, and the four conditions that say it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::Failures;
use crate::resources::{Condition, ConditionStatus, ConditionType, PAUSED_ANNOTATION};

/// The most bytes in a message, which is also the most that an event can hold.
const MESSAGE_LIMIT: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Verdict {
    /// Whether clients are served, whatever else is going on.
    pub(crate) serving: bool,
    /// A change is under way, and will end by itself.
    pub(crate) reconciling: Option<Finding>,
    /// A person must act.
    pub(crate) stalled: Option<Finding>,
    /// It serves with less safety than was asked for.
    pub(crate) degraded: Option<Finding>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Finding {
    pub(crate) reason: Reason,
    /// Names the object and the next step. It holds no time or running count, since each new text is a write.
    pub(crate) message: String,
}

/// Alerts and scripts match on these names, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    InvalidSpec,
    RefNotReady,
    Paused,
    Conflict,
    Forbidden,
    Retrying,
    Starting,
    Scaling,
    Changing,
    Rolling,
    PodsNotReady,
    PodRefused,
    Unschedulable,
    ImagePullFailed,
    CrashLoop,
    Draining,
    Repairing,
    DiskFull,
    VolumeLost,
    MetadataLost,
    Restoring,
    BackupFailing,
    SecretMissing,
    BadSecret,
    AddressPending,
    PartitionsOffline,
    NotEnoughBookies,
    CannotShrink,
    NotAllowed,
    AclsNotEnforced,
    Deleting,
}

impl Finding {
    pub(crate) fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

impl Verdict {
    /// It does not serve, until a person acts.
    pub(crate) fn stalled(reason: Reason, message: String) -> Self {
        Self { stalled: Some(Finding::new(reason, message)), ..Self::default() }
    }

    /// It does not serve yet.
    pub(crate) fn waiting(reason: Reason, message: String) -> Self {
        Self { reconciling: Some(Finding::new(reason, message)), ..Self::default() }
    }

    /// Takes from `other` each kind of finding that this lacks.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            serving: self.serving || other.serving,
            reconciling: self.reconciling.or(other.reconciling),
            stalled: self.stalled.or(other.stalled),
            degraded: self.degraded.or(other.degraded),
        }
    }

    /// Adds what went wrong while the plan was carried out. What the plan itself found to be stalled comes first.
    pub(crate) fn with(mut self, failures: &Failures) -> Self {
        let (passing, lasting): (Vec<_>, Vec<_>) = failures.findings().partition(|f| f.reason == Reason::Retrying);
        self.stalled = self.stalled.or(lasting.into_iter().next());
        self.reconciling = passing.into_iter().next().or(self.reconciling);
        self
    }

    /// Adds what is wrong with a Secret. One that is missing may be on its way, and Flux takes stalled for failed.
    pub(crate) fn with_secret(mut self, trouble: Option<Finding>) -> Self {
        match trouble {
            Some(finding) if finding.reason == Reason::BadSecret => self.stalled = Some(finding),
            passing => self.reconciling = passing.or(self.reconciling),
        }
        self
    }

    /// The conditions, of which each keeps its time from `previous` unless its status has changed.
    pub(super) fn conditions(
        mut self,
        paused: bool,
        generation: i64,
        previous: &[Condition],
        now: &Time,
    ) -> Vec<Condition> {
        let pause = paused.then(|| {
            Finding::new(
                Reason::Paused,
                format!("Nothing is changed until you remove the annotation {PAUSED_ANNOTATION}."),
            )
        });
        // A change that is due cannot go on until a person ends the pause.
        if paused && self.reconciling.take().is_some() {
            self.stalled = self.stalled.or(pause.clone());
        }
        let foremost = [&pause, &self.stalled, &self.reconciling, &self.degraded].into_iter().find_map(Option::as_ref);
        // Tools differ on which of the two wins, so a stalled resource does not also claim to be making progress.
        let reconciling = self.reconciling.as_ref().filter(|_| self.stalled.is_none());
        let condition = |r#type, holds, finding: Option<&Finding>, otherwise: &str| {
            let status = if holds { ConditionStatus::True } else { ConditionStatus::False };
            let unchanged = previous.iter().find(|old| old.r#type == r#type && old.status == status);
            Condition {
                r#type,
                status,
                reason: finding.map_or(otherwise.into(), |finding| format!("{:?}", finding.reason)),
                message: finding.map_or(String::new(), |finding| shortened(&finding.message)),
                observed_generation: generation,
                last_transition_time: unchanged.map_or(now, |old| &old.last_transition_time).clone(),
            }
        };
        vec![
            condition(ConditionType::Ready, self.serving, foremost, if self.serving { "Ready" } else { "Starting" }),
            condition(ConditionType::Reconciling, reconciling.is_some(), reconciling, "AsExpected"),
            condition(ConditionType::Stalled, self.stalled.is_some(), self.stalled.as_ref(), "AsExpected"),
            condition(ConditionType::Degraded, self.degraded.is_some(), self.degraded.as_ref(), "AsExpected"),
        ]
    }
}

pub(super) fn shortened(message: &str) -> String {
    if message.len() <= MESSAGE_LIMIT {
        return message.into();
    }
    format!("{}...", &message[..message.floor_char_boundary(MESSAGE_LIMIT - "...".len())])
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::Timestamp;
    use kube::core::Status;

    use super::*;
    use crate::control::Error;

    fn at(second: i64) -> Time {
        Time(Timestamp::from_second(second).unwrap())
    }

    fn found(reason: Reason) -> Option<Finding> {
        Some(Finding::new(reason, "Why."))
    }

    /// The reason in the column, and then the conditions that hold.
    fn summary(verdict: Verdict, paused: bool) -> String {
        let conditions = verdict.conditions(paused, 1, &[], &at(0));
        let holding = conditions.iter().filter(|condition| condition.status == ConditionStatus::True);
        holding.fold(format!("{}:", conditions[0].reason), |text, condition| format!("{text} {:?}", condition.r#type))
    }

    #[test]
    fn the_column_shows_what_most_needs_a_person() {
        let serving = Verdict { serving: true, ..Verdict::default() };
        let degraded = Verdict { degraded: found(Reason::PodsNotReady), ..serving.clone() };
        let rolling = Verdict { reconciling: found(Reason::Rolling), ..degraded.clone() };
        let stalled = Verdict { stalled: found(Reason::InvalidSpec), ..rolling.clone() };
        assert_eq!(summary(serving.clone(), false), "Ready: Ready");
        assert_eq!(summary(degraded, false), "PodsNotReady: Ready Degraded");
        assert_eq!(summary(rolling.clone(), false), "Rolling: Ready Reconciling Degraded");
        assert_eq!(summary(stalled, false), "InvalidSpec: Ready Stalled Degraded");
        assert_eq!(summary(serving, true), "Paused: Ready");
        assert_eq!(summary(rolling, true), "Paused: Ready Stalled Degraded");
    }

    #[test]
    fn a_condition_keeps_its_time_until_its_status_changes() {
        let starting = Verdict { reconciling: found(Reason::Starting), ..Verdict::default() };
        let first = starting.clone().conditions(false, 1, &[], &at(1));
        assert_eq!(starting.conditions(false, 1, &first, &at(2)), first);

        let rolling = Verdict { serving: true, reconciling: found(Reason::Rolling), ..Verdict::default() };
        let times = rolling.conditions(false, 2, &first, &at(3)).into_iter().map(|c| c.last_transition_time);
        assert_eq!(times.collect::<Vec<_>>(), [at(3), at(1), at(1), at(1)]);
    }

    #[test]
    fn a_failed_step_stalls_only_if_trying_again_cannot_help() {
        for (code, expected) in [
            (409, "Ready: Ready"),
            (503, "Retrying: Ready Reconciling"),
            (422, "InvalidSpec: Ready Stalled"),
            (403, "Forbidden: Ready Stalled"),
        ] {
            let mut failures = Failures::default();
            let refusal = kube::Error::Api(Status::failure("no", "").with_code(code).boxed());
            assert_eq!(failures.note("apply it", Err::<(), _>(refusal)), None);
            assert_eq!(failures.note("go on", Ok::<_, Error>(1)), Some(1));
            assert_eq!(summary(Verdict { serving: true, ..Verdict::default() }.with(&failures), false), expected);
            assert_eq!(failures.into_result().unwrap_err().to_string(), "Cannot apply it: no.");
        }
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        assert_eq!(shortened(&"é".repeat(MESSAGE_LIMIT)).len(), MESSAGE_LIMIT - 1);
    }
}
