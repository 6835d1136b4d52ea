//! The handlers of the routes under `/bookies`. A server gives each request the [`Pool`], and decides who may call them.

use axum::{Extension, Json};
use daybook_admin::serve::{Options, Segments};
use daybook_admin::{Bookie, Bookies, Drain, Error, Retire, Retirement};
use daybook_ledger::BookieId;

use crate::Pool;

type Answer<T> = Result<Json<T>, Error>;

/// It answers without the metadata store, from what is known.
pub async fn bookies(Extension(pool): Extension<Pool>) -> Answer<Bookies> {
    Ok(Json(Bookies { bookies: pool.survey().await?.bookies().await }))
}

pub async fn bookie(Extension(pool): Extension<Pool>, Segments(id): Segments<BookieId>) -> Answer<Bookie> {
    pool.bookie(id).await.map(Json)
}

pub async fn drain(
    Extension(pool): Extension<Pool>,
    Segments(id): Segments<BookieId>,
    Options(Drain { cancel }): Options<Drain>,
) -> Answer<Bookie> {
    pool.drain(id, cancel).await.map(Json)
}

pub async fn effect_of_retiring(
    Extension(pool): Extension<Pool>,
    Segments(id): Segments<BookieId>,
) -> Answer<Retirement> {
    pool.effect_of_retiring(id).await.map(Json)
}

pub async fn retire(
    Extension(pool): Extension<Pool>,
    Segments(id): Segments<BookieId>,
    Options(Retire { accept_loss }): Options<Retire>,
) -> Answer<Retirement> {
    pool.retire(id, accept_loss).await.map(Json)
}
