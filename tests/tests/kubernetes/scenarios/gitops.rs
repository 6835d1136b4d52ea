//! What a tool that syncs from Git relies on.

use crate::harness::command::{Run, kubectl, name_of};
use crate::harness::install::Install;
use crate::harness::manifest_route::{self, APPLICATION};
use crate::harness::wait::await_eq;
use crate::harness::writes::{sum, writes_of};

pub(crate) fn no_child_looks_tracked_and_a_second_apply_changes_nothing(install: &Install) {
    let kinds = "statefulsets,pods,services,configmaps,secrets,persistentvolumeclaims,poddisruptionbudgets";
    let children = install.home.list(kinds);
    for child in &children {
        assert!(!child.to_string().contains(APPLICATION), "{} {} is tracked", child["kind"], name_of(child));
    }
    let claims: Vec<_> = children.iter().filter(|child| child["kind"] == "PersistentVolumeClaim").collect();
    assert_eq!(claims.len(), 3 * 3 + 3);
    for claim in claims {
        assert!(claim["metadata"]["ownerReferences"].is_null(), "{} would go with its owner", name_of(claim));
    }
    let applied = install.home.apply(&manifest_route::cluster());
    assert_eq!(applied, "bookie.daybook.dev/main unchanged\nbroker.daybook.dev/main unchanged\n");
}

/// On a busy machine a probe may time out, which is a change. A needless write would come in every round.
pub(crate) fn a_reconcile_that_finds_nothing_changed_writes_nothing(install: &Install) {
    const ROUNDS: usize = 3;
    let mut writes = (0..ROUNDS).map(|_| writes_of_a_new_operator(install));
    assert!(writes.any(|count| count == 0), "the operator wrote in each of {ROUNDS} rounds");
}

/// A new operator must look at every resource, and remembers nothing of what the old one wrote.
fn writes_of_a_new_operator(install: &Install) -> u64 {
    install.await_settled();
    install.scale_operator(0);
    let before = writes_of(install.operator);
    assert!(before > 0, "the API server does not count the operator's writes");

    let pod = install.scale_operator(1).remove(0);
    let path = format!("/api/v1/namespaces/{}/pods/{}:8080/proxy/metrics", install.operator.0, name_of(&pod));
    for kind in ["Bookie", "Broker", "Topic", "User"] {
        let resources = install.home.list(&format!("{kind}.daybook.dev")).len() as u64;
        await_eq(&format!("a reconcile of every {kind}"), true, || {
            let metrics = kubectl(&format!("get --raw={path}")).attempt("").unwrap_or_default();
            sum(&metrics, "daybook_operator_reconciles_total", &format!(r#"kind="{kind}",result="ok""#)) >= resources
        });
    }
    writes_of(install.operator) - before
}
