//! Plans for a Bookie, carried out until nothing is left to do.

use std::sync::Arc;

use daybook_admin::Audit;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Secret};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::health::tests::answers;
use super::observed::Observed;
use super::plan::{self, Plan};
use super::{CLIENTS_CA, FINALIZER};
use crate::control::{Defaults, Reason, Verdict};
use crate::pki::{CA, CERT, KEY};
use crate::resources::{Bookie, DeletionPolicy, PAUSED_ANNOTATION, RESTART_ANNOTATION};
use crate::workload::fixture::{BAD_IMAGE, assert_says, defaults, resource, secret, stalled};
use crate::workload::{Change, stateful_set, typed};

const ROUNDS: usize = 40;
const NOTHING: [&str; 0] = [];

struct Cluster {
    defaults: Defaults,
    observed: Observed,
}

fn bookie(mut spec: Value) -> Bookie {
    spec.as_object_mut().unwrap().entry("storage").or_insert(json!({"size": "1Gi"}));
    resource(spec)
}

pub(super) fn member() -> Arc<Secret> {
    Arc::new(secret([CA, CERT, KEY, CLIENTS_CA].map(|key| (key, ""))))
}

impl Cluster {
    fn running(bookie: &Bookie) -> Self {
        let mut cluster =
            Self { defaults: defaults(), observed: Observed { member: Some(member()), ..Observed::default() } };
        assert_eq!(cluster.settle(bookie), NOTHING);
        assert_eq!(cluster.plan(bookie).verdict, Verdict { serving: true, ..Verdict::default() });
        cluster
    }

    fn plan(&self, bookie: &Bookie) -> Plan {
        let stops = super::stopping::tests::consent(&self.observed);
        plan::plan(bookie, &self.defaults, &Observed { stops, ..self.observed.clone() })
    }

    /// Gives all that was done besides applying.
    fn settle(&mut self, bookie: &Bookie) -> Vec<String> {
        let mut done = Vec::new();
        for _ in 0..ROUNDS {
            for change in self.plan(bookie).changes {
                let name = change.to_string();
                let observed = &mut self.observed;
                match &change {
                    Change::GrowClaim(claim, size) => {
                        let claim = Arc::make_mut(observed.claims.iter_mut().find(|it| *it == claim).unwrap());
                        claim.spec.as_mut().unwrap().resources = typed(json!({"requests": {"storage": size}}));
                    }
                    Change::DeleteClaim(claim) => observed.claims.retain(|it| it != claim),
                    _ if name.contains("main-etcd") => observed.etcd.undergo(&change),
                    _ => observed.bookies.undergo(&change),
                }
                done.extend((!name.starts_with("apply")).then_some(name));
            }
            self.make_claims();
            self.observed.etcd.start_pods();
            self.observed.bookies.start_pods();
        }
        done
    }

    fn make_claims(&mut self) {
        let Observed { bookies, etcd, claims, .. } = &mut self.observed;
        for set in bookies.sets.iter().chain(&etcd.sets) {
            for ordinal in 0..stateful_set::replicas(set) {
                for mut claim in stateful_set::claim_templates(set).iter().cloned() {
                    claim.metadata.name = Some(format!("{}-{}-{ordinal}", claim.name_any(), set.name_any()));
                    claim.status = typed(json!({"phase": "Bound"}));
                    claim.spec.as_mut().unwrap().volume_name = claim.metadata.name.clone();
                    if claims.iter().all(|it| it.metadata.name != claim.metadata.name) {
                        claims.push(Arc::new(claim));
                    }
                }
            }
        }
    }

    fn claim(&mut self, name: &str) -> &mut PersistentVolumeClaim {
        Arc::make_mut(self.observed.claims.iter_mut().find(|claim| claim.name_any() == name).unwrap())
    }

    fn unbind(&mut self, name: &str) {
        let claim = self.claim(name);
        (claim.status, claim.spec.as_mut().unwrap().volume_name) = (typed(json!({"phase": "Pending"})), None);
    }

    fn delete_resource(&mut self) {
        self.observed =
            Observed { claims: self.observed.claims.clone(), member: Some(member()), ..Observed::default() };
    }

    fn bookies(&self) -> Vec<&str> {
        self.observed.bookies.pods.keys().map(|name| name.trim_start_matches("main-bookie-")).collect()
    }
}

fn is_a_restart(change: &Change) -> bool {
    matches!(change, Change::ReplacePod(_) | Change::EvictPod(..))
}

fn restarts(pods: &[&str]) -> Vec<String> {
    pods.iter().map(|pod| format!("restart pod main-{pod}")).collect()
}

#[test]
fn bookies_are_dealt_to_zones_and_told_of_their_volumes() {
    let storage = json!({"size": "1Gi", "volumes": 2});
    let spec = json!({"replicas": 3, "zones": ["a", "b"], "storage": storage, "journal": {"size": "1Gi"}});
    let cluster = Cluster::running(&bookie(spec));
    assert_eq!(cluster.bookies(), ["a-0", "a-1", "b-0"]);
    assert_eq!(cluster.observed.claims.len(), 3 * 3 + 3);
    for argument in [
        "--zone=b",
        "--set=journalDirectories=journal/journal",
        "--set=ledgerDirectories=ledgers-0/ledgers,ledgers-1/ledgers",
    ] {
        assert!(cluster.observed.bookies.has_argument("main-bookie-b-0", argument), "{argument}");
    }
}

#[test]
fn with_given_endpoints_no_etcd_is_run() {
    let cluster = Cluster::running(&bookie(json!({"etcd": {"endpoints": ["http://a:1"], "prefix": "/p"}})));
    assert!(cluster.observed.etcd.sets.is_empty());
    for argument in ["--metadata=http://a:1", "--metadata-prefix=/p", "--zone=$(NODE_NAME)"] {
        assert!(cluster.observed.bookies.has_argument("main-bookie-0", argument), "{argument}");
    }
}

#[test]
fn nothing_would_make_a_claim_look_prunable() {
    let cluster = Cluster::running(&bookie(json!({})));
    let Observed { bookies, etcd, claims, .. } = &cluster.observed;
    let children = json!([bookies.sets, etcd.sets, claims]).to_string();
    for word in ["argo-app", "app.kubernetes.io/instance", "RetentionPolicy"] {
        assert!(!children.contains(word), "{word}");
    }
    assert!(claims.iter().all(|claim| claim.owner_references().is_empty()));
}

#[test]
fn a_restart_goes_through_etcd_and_then_every_zone_once() {
    let mut bookie = bookie(json!({"replicas": 2, "zones": ["a", "b"]}));
    let mut cluster = Cluster::running(&bookie);
    bookie.annotations_mut().insert(RESTART_ANNOTATION.into(), "now".into());
    assert_says(&cluster.plan(&bookie).verdict.reconciling, Reason::Rolling, "main-etcd");
    assert_eq!(cluster.settle(&bookie), restarts(&["etcd-2", "etcd-1", "etcd-0", "bookie-b-0", "bookie-a-0"]));
    bookie.annotations_mut().clear();
    assert_eq!(cluster.settle(&bookie), NOTHING);
}

#[test]
fn a_bad_image_takes_one_pod_and_its_revert_replaces_only_that_one() {
    let (good, bad) = (bookie(json!({})), bookie(json!({"image": BAD_IMAGE})));
    let mut cluster = Cluster::running(&good);
    assert_eq!(cluster.settle(&bad), restarts(&["bookie-2"]));
    let verdict = cluster.plan(&bad).verdict;
    assert_says(&verdict.stalled, Reason::ImagePullFailed, "main-bookie-2");
    assert!(verdict.serving);
    assert_eq!(cluster.settle(&good), restarts(&["bookie-2"]));
}

#[test]
fn a_stuck_etcd_holds_the_bookies_only_if_it_has_no_quorum() {
    for (members, expected) in [(3, &["etcd-2", "bookie-0"][..]), (1, &["etcd-0"])] {
        let bookie = bookie(json!({"replicas": 1, "etcd": {"replicas": members}}));
        let mut cluster = Cluster::running(&bookie);
        cluster.defaults = Defaults { image: "daybook:2".into(), etcd_image: BAD_IMAGE.into(), ..defaults() };
        assert_eq!(cluster.settle(&bookie), restarts(expected));
    }
}

#[test]
fn neither_admission_nor_growth_nor_a_new_default_for_a_pinned_image_restarts_a_pod() {
    let mut cluster = Cluster::running(&bookie(json!({"image": "pinned"})));
    let admitted = cluster.observed.bookies.edit_pod("main-bookie-1").spec.as_mut().unwrap();
    (admitted.affinity, admitted.containers[0].resources) = (None, typed(json!({"requests": {"cpu": "2"}})));
    cluster.defaults.image = "daybook:2".into();
    assert_eq!(cluster.settle(&bookie(json!({"image": "pinned", "replicas": 4}))), NOTHING);
    assert_eq!(cluster.bookies().len(), 4);
}

#[test]
fn no_pod_goes_until_kubernetes_has_named_the_new_revision() {
    let mut cluster = Cluster::running(&bookie(json!({})));
    let set = Arc::make_mut(&mut cluster.observed.bookies.sets[0]);
    set.metadata.generation = Some(2);
    set.status.as_mut().unwrap().update_revision = Some("of the generation before".into());
    let plan = cluster.plan(&bookie(json!({})));
    assert!(!plan.changes.iter().any(is_a_restart));
    assert!(plan.verdict.reconciling.is_some());
}

#[test]
fn a_refused_spec_leaves_the_bookies_alone_and_etcd_looked_after() {
    let cluster = Cluster::running(&bookie(json!({})));
    for (spec, words) in [
        (json!({"config": {"flushIntervall": 1}}), "Did you mean flushInterval?"),
        (json!({"config": {"ledgerDirectories": "x"}}), "the operator sets ledgerDirectories"),
        (json!({"podTemplate": {"spek": {}}}), "spec.podTemplate"),
    ] {
        let plan = cluster.plan(&bookie(spec));
        assert_says(&plan.verdict.stalled, Reason::InvalidSpec, words);
        assert!(plan.verdict.serving && plan.pool.unwrap().is_unfinished);
        let changes = plan.changes.iter().filter(|change| !matches!(change, Change::ApplyBudget(_)));
        let changes: Vec<_> = changes.map(Change::to_string).collect();
        assert_eq!(changes, ["apply Service main-etcd", "apply StatefulSet main-etcd"]);
    }
}

#[test]
fn nothing_starts_on_kept_volumes_that_the_spec_does_not_fit() {
    let mut cluster = Cluster::running(&bookie(json!({})));
    cluster.delete_resource();
    for (spec, field) in [
        (json!({"journal": {"size": "1Gi"}}), "spec.journal"),
        (json!({"storage": {"size": "1Gi", "volumes": 2}}), "spec.storage.volumes"),
        (json!({"zones": ["a"]}), "spec.zones"),
        (json!({"etcd": {"replicas": 1}}), "spec.etcd.replicas"),
        (json!({"etcd": {"endpoints": ["http://a:1"]}}), "spec.etcd.endpoints"),
    ] {
        let plan = cluster.plan(&bookie(spec));
        assert_says(&plan.verdict.stalled, Reason::InvalidSpec, field);
        assert_eq!((plan.changes, plan.pool), (Vec::new(), None));
    }
}

#[test]
fn size_is_a_minimum_and_changing_it_restarts_nothing() {
    let sized = |size| bookie(json!({"replicas": 2, "storage": {"size": size}}));
    let mut cluster = Cluster::running(&sized("1Gi"));
    assert_eq!(cluster.settle(&sized("1024Mi")), NOTHING);
    cluster.claim("ledgers-0-main-bookie-0").spec.as_mut().unwrap().resources =
        typed(json!({"requests": {"storage": "5Gi"}}));
    let expected = ["replace StatefulSet main-bookie", "grow claim ledgers-0-main-bookie-1 to 2Gi"];
    assert_eq!(cluster.settle(&sized("2Gi")), expected);
    assert_eq!(cluster.settle(&sized("1Gi")), ["replace StatefulSet main-bookie"]);
}

#[test]
fn a_new_class_is_for_new_claims_and_those_that_never_had_a_volume() {
    let mut cluster = Cluster::running(&bookie(json!({})));
    cluster.unbind("ledgers-0-main-bookie-2");
    let done = cluster.settle(&bookie(json!({"replicas": 4, "storage": {"size": "1Gi", "storageClassName": "ssd"}})));
    assert_eq!(done, ["replace StatefulSet main-bookie", "delete claim ledgers-0-main-bookie-2"]);
    let class = |ordinal| cluster.claim(&format!("ledgers-0-main-bookie-{ordinal}")).spec.clone()?.storage_class_name;
    assert_eq!([0, 1, 2, 3].map(class), [None, None, Some("ssd".into()), Some("ssd".into())]);
}

#[test]
fn claims_go_with_the_resource_only_if_it_asks_for_that_when_it_is_deleted() {
    let mut bookie = bookie(json!({}));
    let cluster = Cluster::running(&bookie);
    bookie.finalizers_mut().push(FINALIZER.into());
    assert_eq!(plan::farewell(&bookie, &cluster.observed), []);
    bookie.spec.deletion_policy = DeletionPolicy::Delete;
    let changes = plan::farewell(&bookie, &cluster.observed);
    assert_eq!(changes.iter().filter(|change| matches!(change, Change::DeleteClaim(_))).count(), 6);
}

#[test]
fn no_blank_etcd_is_started_beside_kept_records() {
    let mut cluster = Cluster::running(&bookie(json!({})));
    cluster.delete_resource();
    cluster.observed.claims.retain(|claim| !claim.name_any().contains("etcd"));
    let plan = cluster.plan(&bookie(json!({})));
    assert_says(&plan.verdict.stalled, Reason::MetadataLost, "none of etcd's is");
    assert_says(&plan.verdict.stalled, Reason::MetadataLost, "daybook.dev/restore");
    assert_eq!(plan.changes, []);
}

#[test]
fn a_stateful_set_that_the_server_rejects_holds_up_no_other() {
    let mut cluster = Cluster::running(&bookie(json!({})));
    cluster.observed.bookies.edit_pod("main-bookie-0").labels_mut().remove("controller-revision-hash");
    let mut bookie = bookie(json!({"etcd": {"resources": {"limits": {"cpu": "-1"}}}}));
    let restarts = |bookie: &Bookie| cluster.plan(bookie).changes.iter().any(is_a_restart);
    assert!(!restarts(&bookie));
    bookie.status = stalled(Reason::InvalidSpec);
    assert!(restarts(&bookie));
}

#[test]
fn a_pause_holds_a_deletion_only_while_it_saves_volumes() {
    let mut bookie = bookie(json!({"deletionPolicy": "Delete"}));
    let cluster = Cluster::running(&bookie);
    bookie.metadata.deletion_timestamp = typed(json!("1970-01-01T00:00:00Z"));
    assert!(plan::is_leaving(&bookie, &cluster.observed));
    bookie.annotations_mut().insert(PAUSED_ANNOTATION.into(), "true".into());
    assert!(!plan::is_leaving(&bookie, &cluster.observed));
    assert!(plan::is_leaving(&bookie, &Observed::default()));
}

#[test]
fn what_the_bookies_say_is_shown_and_changes_nothing() {
    let bookie = bookie(json!({}));
    let mut cluster = Cluster::running(&bookie);
    let before = cluster.plan(&bookie);
    cluster.observed.answers = answers(&Audit { under_replicated: 7, ..Audit::default() });
    let Plan { changes, facts, verdict, pool, .. } = cluster.plan(&bookie);
    let columns = json!({"bookies": "3/3", "readyReplicas": 3, "writable": 3, "fullest": "50%", "underReplicated": 7});
    assert_eq!(json!(facts), columns);
    assert_says(&verdict.degraded, Reason::Repairing, "too few copies");
    assert_eq!((verdict.serving, changes, pool), (true, before.changes, before.pool));
}
