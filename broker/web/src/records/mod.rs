//! Reading and appending a topic's records.
//!
//! - A broker remembers nothing of a reader. A page's cursor holds all that the next needs, so any broker can go on
//!   from it, and a page can be asked for again.
//! - Only a few requests work at once, and each within bounds. One that waits for records holds nothing meanwhile.

mod append;
mod cursor;
mod lane;
mod page;
mod partitioner;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use daybook_admin::serve::{Body, Query, Segments};
use daybook_admin::{Appended, Code, Error, MAX_APPEND_BYTES, NewRecords, RecordPage, RecordQuery};
use daybook_auth::Operation::{Read, Write};
use daybook_auth::Resource;
use daybook_server::{Access, Admin};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, timeout};

use self::cursor::Cursor;
use self::lane::Filter;
use crate::guard::require;
use crate::topics;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 10_000;
const MAX_WAIT_MS: u64 = 10_000;
/// How often a request that waits looks for records.
const POLL: Duration = Duration::from_millis(200);
/// Of readers, and again of writers.
const MAX_WORKING: usize = 4;
const TURN_TIMEOUT: Duration = Duration::from_secs(10);
/// Of all the pages that clients have yet to take.
const MAX_UNSENT_BYTES: usize = 64 << 20;

/// What all of a broker's readers and writers share.
pub(crate) struct Shared {
    reading: Semaphore,
    writing: Semaphore,
    unsent: Arc<Semaphore>,
    /// Spreads the records that have no key.
    appends: AtomicUsize,
}

/// A page's JSON, which counts as unsent until it is dropped.
struct Unsent {
    json: Vec<u8>,
    _charge: OwnedSemaphorePermit,
}

impl Default for Shared {
    fn default() -> Self {
        Self {
            reading: Semaphore::new(MAX_WORKING),
            writing: Semaphore::new(MAX_WORKING),
            unsent: Arc::new(Semaphore::new(MAX_UNSENT_BYTES)),
            appends: AtomicUsize::new(0),
        }
    }
}

pub(crate) async fn read(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Extension(shared): Extension<Arc<Shared>>,
    Segments(name): Segments<String>,
    Query(query): Query<RecordQuery>,
) -> Result<Response, Error> {
    require(&access, Read, Resource::topic(&name)).await?;
    let (limit, wait_ms) = (query.limit.unwrap_or(DEFAULT_LIMIT), query.wait_ms.unwrap_or(0));
    if !(1..=MAX_LIMIT).contains(&limit) || wait_ms > MAX_WAIT_MS {
        let message = format!("limit is from 1 to {MAX_LIMIT}, and waitMs is at most {MAX_WAIT_MS}");
        return Err(Error::new(Code::InvalidValue, message, "Go on from the page's cursor for more"));
    }
    let topic = topics::find(&admin, &access, &name).await?;
    let (cursor, tail) = Cursor::of(&admin, &topic, &query).await?;
    let (filter, deadline) = (Filter::new(&query), Instant::now() + Duration::from_millis(wait_ms));
    loop {
        let turn = turn(&shared.reading, Code::Unavailable).await?;
        let (page, next) = page::read(admin.leaders(), &topic, &cursor, &filter, limit).await?;
        if page.done || next != cursor || Instant::now() >= deadline {
            return shared.answer(&RecordPage { tail: tail.map(|tail| tail.to_string()), ..page });
        }
        drop(turn);
        sleep(POLL).await;
        // A right that is withdrawn must not last until the wait ends.
        require(&access, Read, Resource::topic(&name)).await?;
    }
}

pub(crate) async fn append(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Extension(shared): Extension<Arc<Shared>>,
    Segments(name): Segments<String>,
    mut request: Request,
) -> Result<Json<Appended>, Error> {
    require(&access, Write, Resource::topic(&name)).await?;
    // The body is large, so it is read only now.
    let _turn = turn(&shared.writing, Code::NotWritten).await?;
    DefaultBodyLimit::max(MAX_APPEND_BYTES).apply(&mut request);
    let Body(NewRecords { records }) = Body::from_request(request, &()).await?;
    let topic = topics::find(&admin, &access, &name).await.map_err(|error| match error.code {
        Code::Unavailable => Error { code: Code::NotWritten, ..error },
        _ => error,
    })?;
    let records = append::append(&admin, &topic, records, shared.appends.fetch_add(1, Relaxed)).await?;
    Ok(Json(Appended { records }))
}

async fn turn(turns: &Semaphore, otherwise: Code) -> Result<SemaphorePermit<'_>, Error> {
    let turn = timeout(TURN_TIMEOUT, turns.acquire()).await.map_err(|_| busy(otherwise))?;
    Ok(turn.expect("the semaphore is never closed"))
}

fn busy(code: Code) -> Error {
    Error::new(code, "this broker has too many requests for records", "Ask again, or ask another broker")
}

impl Shared {
    fn answer(&self, page: &RecordPage) -> Result<Response, Error> {
        let json = serde_json::to_vec(page).expect("a page has only what JSON can hold");
        let charge = self.unsent.clone().try_acquire_many_owned(json.capacity().min(MAX_UNSENT_BYTES) as u32);
        let unsent = Unsent { json, _charge: charge.map_err(|_| busy(Code::Unavailable))? };
        let headers = [
            (header::CONTENT_TYPE, "application/json"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-store"),
        ];
        Ok((headers, Bytes::from_owner(unsent)).into_response())
    }
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}
