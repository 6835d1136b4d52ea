//! Draining and retiring bookies, and closing a partition by force. A `GET` of the last two gives their effect.

use axum::Json;
use axum::extract::State;
use daybook_admin::serve::{Options, Segments};
use daybook_admin::{Bookie, Code, Drain, Error, ForceClose, Loss, Losses, Retire, Retirement};
use daybook_cluster::Stake;
use daybook_ledger::{BookieId, OpenError, Position};
use daybook_server::{Admin, RepairError};

use crate::survey::{Survey, named};
use crate::topics;

const MAX_LAST_COPY_EXAMPLES: usize = 1000;

type Answer<T> = Result<Json<T>, Error>;

pub(crate) async fn bookie(State(admin): State<Admin>, Segments(id): Segments<BookieId>) -> Answer<Bookie> {
    describe(&admin, id).await.map(Json)
}

pub(crate) async fn drain(
    State(admin): State<Admin>,
    Segments(id): Segments<BookieId>,
    Options(Drain { cancel }): Options<Drain>,
) -> Answer<Bookie> {
    admin.drain(id, cancel).await.map_err(refused)?;
    describe(&admin, id).await.map(Json)
}

pub(crate) async fn effect_of_retiring(
    State(admin): State<Admin>,
    Segments(id): Segments<BookieId>,
) -> Answer<Retirement> {
    retirement(&admin, id, admin.stake(id).await.map_err(refused)?).await
}

pub(crate) async fn retire(
    State(admin): State<Admin>,
    Segments(id): Segments<BookieId>,
    Options(Retire { accept_loss }): Options<Retire>,
) -> Answer<Retirement> {
    retirement(&admin, id, admin.retire(id, accept_loss).await.map_err(refused)?).await
}

pub(crate) async fn effect_of_force_closing(
    State(admin): State<Admin>,
    Segments((topic, index)): Segments<(String, i32)>,
) -> Answer<Losses> {
    admin.assess_loss(&topic, index).await.map(losses).map_err(refused)
}

pub(crate) async fn force_close(
    State(admin): State<Admin>,
    Segments((topic, index)): Segments<(String, i32)>,
    Options(ForceClose { accept_loss_from }): Options<ForceClose>,
) -> Answer<Losses> {
    admin.force_close(&topic, index, accept_loss_from.map(Position)).await.map(losses).map_err(refused)
}

async fn describe(admin: &Admin, id: BookieId) -> Result<Bookie, Error> {
    let survey = Survey::take(admin).await?;
    match survey.pool.bookies.get(&id) {
        Some(registration) => Ok(survey.bookie(registration).await),
        None if survey.metadata_available => Err(refused(RepairError::UnknownBookie)),
        None => Err(Error::new(Code::Unavailable, "the metadata store is away", "Check etcd, and ask again")),
    }
}

async fn retirement(admin: &Admin, id: BookieId, Stake { ledgers, last_copies }: Stake) -> Answer<Retirement> {
    let bookie = describe(admin, id).await?;
    let mut last_copy_examples = named(&admin.cluster().view(), last_copies);
    let last_copies = last_copy_examples.len();
    last_copy_examples.truncate(MAX_LAST_COPY_EXAMPLES);
    Ok(Json(Retirement { bookie, ledgers, last_copies, last_copy_examples }))
}

fn losses(losses: Vec<daybook_ledger::Loss>) -> Json<Losses> {
    let loss = |loss: daybook_ledger::Loss| Loss {
        from: loss.from.0,
        until: loss.until.map(|until| until.0),
        bookies: loss.absent.iter().map(ToString::to_string).collect(),
    };
    Json(Losses { losses: losses.into_iter().map(loss).collect() })
}

fn refused(error: RepairError) -> Error {
    let (code, hint) = match &error {
        RepairError::Refused(refusal) => return topics::refused(refusal.clone()),
        RepairError::Standalone => (Code::Unsupported, "This is for a cluster"),
        RepairError::UnknownBookie => (Code::UnknownBookie, "`daybook cluster nodes` lists those that are"),
        RepairError::Retired => (Code::BookieRetired, "If its disks are sound, start it again: it takes a new id"),
        RepairError::UnknownPartition(_) => (Code::UnknownPartition, "Give one from 0 to that"),
        RepairError::LastCopies(_) => {
            (Code::WouldLoseRecords, "Drain it instead, or look at the effect, and then send acceptLoss")
        }
        RepairError::Loss(_) => (Code::WouldLoseRecords, "Look at the effect, and then send acceptLossFrom"),
        RepairError::Log(OpenError::Format(_)) => (Code::Internal, "Look in the logs of the broker and of etcd"),
        RepairError::Log(_) => (Code::Unavailable, "Look at the effect again, since a part may have been done"),
    };
    Error::new(code, error.to_string(), hint)
}
