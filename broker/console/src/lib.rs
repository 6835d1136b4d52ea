//! The console: pages for people, rendered on the server.
//!
//! - It is a client of the HTTP API, which it calls in the process and as the visitor. So it has no rights of its own,
//!   and can show or do nothing that the API would refuse.
//! - Names and records are untrusted. Templates escape them, [`text::visible`] shows what would be unseen, and
//!   [`link::Link`] encodes them. Should one of those fail, the policy that the [`guard`] sets lets nothing run.
//! - A `GET` changes nothing, and a `POST` is taken only from the console's own pages.
//! - A page that lacks one part of its data says so in that part's place, and shows the rest.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod assets;
mod groups;
mod guard;
mod health;
mod link;
mod listing;
mod nodes;
mod page;
mod plot;
mod records;
#[cfg(test)]
mod tests;
mod text;
mod topics;
mod visit;

use axum::Router;
use axum::middleware::from_fn;
use axum::routing::get;

/// Serves the console in front of `api`, which is left every path that is not a page's.
pub fn router(api: Router) -> Router {
    Router::new()
        .route("/", get(health::show))
        .route("/assets/{name}", get(assets::serve))
        .route("/brokers", get(nodes::brokers))
        .route("/bookies", get(nodes::bookies))
        .route("/topics", get(topics::list))
        // Not under `/topics`, where any word may be a topic's name.
        .route("/new-topic", get(topics::create::show).post(topics::create::submit))
        .route("/topics/{name}", get(topics::show))
        .route("/topics/{name}/records", get(records::search::show))
        .route("/topics/{name}/records/{partition}/{offset}", get(records::record::show))
        .route("/topics/{name}/tail", get(records::tail::show))
        .route("/topics/{name}/tail-rows", get(records::tail::more))
        .route("/topics/{name}/settings", get(topics::settings::show).post(topics::settings::submit))
        .route("/groups", get(groups::list))
        .route("/groups/{name}", get(groups::show))
        .route_layer(from_fn(guard::guard))
        .fallback_service(api.clone())
        .with_state(api)
}
