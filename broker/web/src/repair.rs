//! Closing a partition by force. A `GET` gives the effect.

use axum::extract::State;
use axum::{Extension, Json};
use daybook_admin::serve::{Options, Segments};
use daybook_admin::{Code, Error, ForceClose, Loss, Losses};
use daybook_ledger::{OpenError, Position};
use daybook_server::{Access, Admin, RepairError};

use crate::refusals::{self, of_a_change};
use crate::topics::suggest;

type Answer<T> = Result<Json<T>, Error>;

pub(crate) async fn effect_of_force_closing(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Segments((topic, index)): Segments<(String, i32)>,
) -> Answer<Losses> {
    let effect = admin.assess_loss(&topic, index).await;
    effect.map(losses).map_err(|error| suggest(refused(error), &admin, &access, &topic))
}

pub(crate) async fn force_close(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Segments((topic, index)): Segments<(String, i32)>,
    Options(ForceClose { accept_loss_from }): Options<ForceClose>,
) -> Answer<Losses> {
    let closed = admin.force_close(&topic, index, accept_loss_from.map(Position)).await;
    closed.map(losses).map_err(|error| suggest(of_a_change(refused(error)), &admin, &access, &topic))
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
        RepairError::Refused(refusal) => return refusals::refused(refusal.clone()),
        RepairError::UnknownPartition(_) => (Code::UnknownPartition, "Give one from 0 to that"),
        RepairError::Loss(_) => (Code::WouldLoseRecords, "Look at the effect, and then send acceptLossFrom"),
        RepairError::Log(OpenError::Format(_)) => (Code::Internal, "Look in the logs of the broker and of etcd"),
        RepairError::Log(_) => (Code::Unavailable, "Look at the effect again"),
    };
    Error::new(code, error.to_string(), hint)
}
