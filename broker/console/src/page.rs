//! What a handler answers with.

use askama::Template;
use axum::body::Body;
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use daybook_admin::{Code, Error};

const HTML: HeaderValue = HeaderValue::from_static("text/html; charset=utf-8");

/// What `base.html` needs of every page.
pub(crate) struct Frame {
    pub(crate) section: Option<Section>,
    pub(crate) title: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Section {
    Health,
    Brokers,
    Bookies,
    Topics,
    Groups,
}

pub(crate) struct Page {
    html: String,
    refusal: Option<Error>,
}

/// An error that takes the place of the whole page.
#[derive(Template)]
#[template(path = "refusal.html")]
pub(crate) struct Refusal {
    frame: Frame,
    error: Error,
}

impl Frame {
    pub(crate) fn new(section: Section, title: impl Into<String>) -> Self {
        Self { section: Some(section), title: title.into() }
    }

    /// The path and the name of each section, and whether this page is in it.
    pub(crate) fn menu(&self) -> [(&'static str, &'static str, bool); 5] {
        let menu = [
            ("/", "Health", Section::Health),
            ("/brokers", "Brokers", Section::Brokers),
            ("/bookies", "Bookies", Section::Bookies),
            ("/topics", "Topics", Section::Topics),
            ("/groups", "Groups", Section::Groups),
        ];
        menu.map(|(path, name, section)| (path, name, self.section == Some(section)))
    }
}

impl Page {
    pub(crate) fn new(template: &impl Template) -> Self {
        Self { html: template.render().expect("nothing that a template shows can fail"), refusal: None }
    }

    /// Gives it the status that the API gives `error`, and so the challenge that makes a browser ask for a login.
    pub(crate) fn refused(self, error: &Error) -> Self {
        Self { refusal: Some(error.clone()), ..self }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let mut response = self.refusal.map(Error::into_response).unwrap_or_default();
        response.headers_mut().insert(header::CONTENT_TYPE, HTML);
        response.map(|_| Body::from(self.html))
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let title = match error.code {
            Code::Unauthenticated => "Log in",
            Code::Forbidden => "Not allowed",
            Code::UnknownTopic => "No such topic",
            Code::UnknownGroup => "No such group",
            Code::Unavailable | Code::MetadataEmpty | Code::MetadataForeign => "Not available now",
            _ => "This cannot be shown",
        };
        Self { frame: Frame { section: None, title: title.into() }, error }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        Page::new(&self).refused(&self.error).into_response()
    }
}
