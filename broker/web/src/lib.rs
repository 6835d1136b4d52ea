//! A broker's routes of the HTTP API. Any broker answers for the whole cluster.
//!
//! - Nothing is decided here. A route translates between the API's types and the broker's [`Admin`], which applies the
//!   rules that Kafka's clients meet.
//! - An answer shows every change that any broker had confirmed before the request, unless the metadata store is away.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod nodes;
mod repair;
mod status;
mod survey;
mod topics;

use axum::Router;
use axum::routing::{get, post};
use daybook_server::Admin;

/// The paths are relative to `/api/v1`.
pub fn routes(admin: Admin) -> Router {
    Router::new()
        .route("/status", get(status::status))
        .route("/brokers", get(nodes::brokers))
        .route("/bookies", get(nodes::bookies))
        .route("/bookies/{id}", get(repair::bookie))
        .route("/bookies/{id}/drain", post(repair::drain))
        .route("/bookies/{id}/retire", get(repair::effect_of_retiring).post(repair::retire))
        .route("/topics", get(topics::list).post(topics::create))
        .route("/topics/{name}", get(topics::get).patch(topics::change).delete(topics::delete))
        .route(
            "/topics/{name}/partitions/{index}/force-close",
            get(repair::effect_of_force_closing).post(repair::force_close),
        )
        .with_state(admin)
}
