//! The one broker that gives partitions their owners, and sweeps up after deleted topics.
//!
//! - Every write is guarded by the term, so a controller that has been replaced changes nothing, whatever it believes.
//! - It stores nothing of its own. Each step can be worked out from the view, so a successor simply carries on.

mod assign;
mod plan;
mod spread;
mod sweep;

use std::convert::Infallible;
use std::time::Duration;

use daybook_metadata::{Guard, Outcome, Txn};
use tokio::time::sleep;

use crate::cluster::Cluster;
use crate::keys;
use crate::records::{Mark, Office};
use crate::registration::Session;
use crate::view::View;

/// After a guard has failed, which means that the view is about to change.
const REFUSED_DELAY: Duration = Duration::from_millis(10);
/// After the store has failed.
const RETRY_DELAY: Duration = Duration::from_millis(200);

/// Stands for election whenever there is no controller, and does the controller's work whenever it holds the office.
pub(crate) async fn run(cluster: &Cluster, session: &Session) -> Infallible {
    loop {
        let (term, elected) = cluster
            .mirror()
            .find(|view| {
                let holder = view.catalog.office.as_ref().map(|office| office.value.holder);
                let elected = holder == Some(session.owner());
                (elected || may_stand(view, session)).then(|| (view.term(), elected))
            })
            .await;
        let term_ends = cluster.mirror().until(|view| view.term() != term);
        let guard = Guard::Modified(keys::CONTROLLER.into(), term);
        if elected {
            tracing::info!(%term, "this broker is now the controller");
            tokio::select! {
                biased;
                () = term_ends => tracing::info!(%term, "this broker is no longer the controller"),
                never = assign::run(cluster, &guard) => match never {},
                never = sweep::run(cluster, &guard) => match never {},
            }
            continue;
        }

        // Whatever the answer, or the lack of one, the view will say who has won.
        let txn = Txn::new()
            .guard(guard)
            .guard(Guard::Created(keys::broker(session.broker.id), session.created))
            .put_leased(keys::CONTROLLER, &Office { holder: session.owner() }, session.lease)
            .put(keys::CATALOG_MARK, &Mark {});
        match cluster.store().transact(&txn).await {
            Ok(Outcome::Applied(_)) => term_ends.await,
            Ok(Outcome::Refused) => sleep(REFUSED_DELAY).await,
            Err(_) => sleep(RETRY_DELAY).await,
        }
    }
}

/// The office is free once its holder has been evicted or is leaving, so neither has to resign.
fn may_stand(view: &View, session: &Session) -> bool {
    let stays = |broker| view.registration(broker).is_some_and(|registration| !registration.value.leaving);
    stays(session.owner()) && !view.catalog.office.as_ref().is_some_and(|office| stays(office.value.holder))
}
