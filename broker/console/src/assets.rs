//! The files that pages load. They are part of the program, so the console needs nothing from elsewhere.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::visit::Segments;

const CSS: &str = "text/css; charset=utf-8";

const ASSETS: &[(&str, &str, &str)] = &[
    ("console.css", CSS, include_str!("../assets/console.css")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
    ("records.css", CSS, include_str!("../assets/records.css")),
    ("tail.js", "text/javascript; charset=utf-8", include_str!("../assets/tail.js")),
];

pub(crate) async fn serve(Segments(wanted): Segments<String>) -> Response {
    match ASSETS.iter().find(|(name, ..)| *name == wanted) {
        Some(&(_, kind, text)) => ([(header::CONTENT_TYPE, kind)], text).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
