//! One page of a list, so that a page's size does not grow with the cluster's.

use std::num::NonZero;

use serde::Deserialize;

use crate::link::Link;

const ROWS: usize = 50;

/// The query of a page that has a list.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Wanted {
    filter: String,
    page: Option<NonZero<usize>>,
}

pub(crate) struct Listing<T> {
    pub(crate) rows: Vec<T>,
    pub(crate) filter: String,
    /// How many there are without the filter, and with it.
    pub(crate) total: usize,
    pub(crate) matching: usize,
    /// The number of the first row, from 1.
    pub(crate) first: usize,
    pub(crate) previous: Option<Link>,
    pub(crate) next: Option<Link>,
}

impl Wanted {
    /// Keeps the items that have the filter in their `text`, in any case. A page past the end gives the last one, since
    /// lists shrink.
    pub(crate) fn of<T>(self, here: Link, mut items: Vec<T>, text: impl Fn(&T) -> String) -> Listing<T> {
        let (filter, total) = (self.filter.trim().to_owned(), items.len());
        let sought = filter.to_lowercase();
        items.retain(|item| sought.is_empty() || text(item).to_lowercase().contains(&sought));
        let pages = items.len().div_ceil(ROWS).max(1);
        let page = self.page.map_or(1, NonZero::get).min(pages);
        let link = |page: usize| here.clone().with("filter", &filter).with("page", page);
        let skipped = (page - 1) * ROWS;
        Listing {
            total,
            matching: items.len(),
            first: skipped + 1,
            rows: items.into_iter().skip(skipped).take(ROWS).collect(),
            previous: (page > 1).then(|| link(page - 1)),
            next: (page < pages).then(|| link(page + 1)),
            filter,
        }
    }
}
