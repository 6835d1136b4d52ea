//! A broker's routes of the HTTP API. Any broker answers for the whole cluster.
//!
//! - A route translates between the API's types and the broker's [`Admin`], which applies the rules that Kafka's clients
//!   meet. Those of `records` also do a client's own work, such as batching and paging. The routes under `/bookies`
//!   are the [`Pool`]'s, which bookies serve too.
//! - Every route is behind the [`guard`], and needs the rights that the same work needs through Kafka's protocol.
//! - An answer shows every change that any broker had confirmed before the request, unless the metadata store is away.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod groups;
mod guard;
mod nodes;
mod partitions;
mod positions;
mod records;
mod refusals;
mod repair;
mod status;
mod throughput;
mod topics;
mod trim;
mod users;

use std::sync::Arc;

use axum::handler::Handler;
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodFilter, on};
use axum::{Extension, Router};
use daybook_admin::Config;
use daybook_auth::Operation::{self, Alter, AlterConfigs, Describe, DescribeConfigs};
use daybook_pool::{Pool, routes as pool};
use daybook_server::Admin;

macro_rules! routes {
    ($($method:ident $path:literal $needs:expr => $handler:expr,)*) => {
        /// Every method and path, relative to `/api/v1`.
        pub const ROUTES: &[(&str, &str)] = &[$((stringify!($method), $path)),*];

        pub fn routes(admin: Admin, config: Config) -> Router {
            let guard = |needs: &'static [Operation]| from_fn_with_state((admin.clone(), needs), guard::guard);
            Router::new()
                $(.route($path, on(MethodFilter::$method, $handler.layer(guard(&$needs)))))*
                .layer(Extension(config))
                .layer(Extension(Arc::new(records::Shared::default())))
                .layer(Extension(Pool::new(admin.bookies().clone(), admin.is_standalone())))
                .with_state(admin)
        }
    };
}

// With what each needs on the cluster. The routes of topics check the topic themselves.
routes! {
    GET "/status" [Describe] => status::status,
    GET "/config" [DescribeConfigs] => nodes::config,
    GET "/brokers" [Describe] => nodes::brokers,
    GET "/throughput" [Describe] => throughput::of_cluster,
    GET "/bookies" [Describe] => pool::bookies,
    GET "/bookies/{id}" [Describe] => pool::bookie,
    POST "/bookies/{id}/drain" [Alter] => pool::drain,
    GET "/bookies/{id}/retire" [Describe] => pool::effect_of_retiring,
    POST "/bookies/{id}/retire" [Alter] => pool::retire,
    GET "/topics" [] => topics::list,
    POST "/topics" [] => topics::create,
    GET "/topics/{name}" [] => topics::get,
    PATCH "/topics/{name}" [] => topics::change,
    DELETE "/topics/{name}" [] => topics::delete,
    GET "/topics/{name}/records" [] => records::read,
    POST "/topics/{name}/records" [] => records::append,
    GET "/topics/{name}/throughput" [] => throughput::of_topic,
    GET "/topics/{name}/trim" [] => trim::effect,
    POST "/topics/{name}/trim" [] => trim::trim,
    GET "/topics/{name}/partitions" [] => partitions::list,
    GET "/topics/{name}/partitions/{index}/force-close" [Describe] => repair::effect_of_force_closing,
    POST "/topics/{name}/partitions/{index}/force-close" [Alter] => repair::force_close,
    GET "/groups" [] => groups::list,
    GET "/groups/{name}" [] => groups::get,
    DELETE "/groups/{name}" [] => groups::delete,
    GET "/groups/{name}/seek" [] => groups::effect_of_seeking,
    POST "/groups/{name}/seek" [] => groups::seek,
    GET "/users" [Describe, DescribeConfigs] => users::list,
    GET "/users/{name}" [Describe, DescribeConfigs] => users::get,
    PATCH "/users/{name}" [Alter, AlterConfigs] => users::change,
    DELETE "/users/{name}" [Alter, AlterConfigs] => users::delete,
}
