//! The bookie that a person names. A near miss is suggested, and never acted on.

use daybook_admin::{Bookie, Server};

use crate::failure::Failure;

/// Ids are random, so no other is this near by chance.
const MAX_SLIPS: usize = 3;
const ID_DIGITS: usize = 16;

/// Gives the id as the API spells it.
pub(super) async fn check(server: &Server, text: &str) -> Result<String, Failure> {
    let id = text.to_lowercase();
    let is_well_formed = id.len() == ID_DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    // The list serves only for a suggestion. Whatever keeps it away, the verb's own call will name.
    let bookies = server.bookies().await.unwrap_or_default();
    let meant = meant(&bookies, &id).map(|bookie| format!("Did you mean {}, at {}?", bookie.id, bookie.address));
    match meant {
        _ if bookies.iter().any(|bookie| bookie.id == id) => Ok(id),
        None if is_well_formed => Ok(id),
        Some(meant) if is_well_formed => Err(Failure::Failed(format!("there is no such bookie as {id}. {meant}"))),
        meant => {
            let hint = meant.unwrap_or("See: daybook cluster nodes".into());
            Err(Failure::Usage(format!("a bookie's id has {ID_DIGITS} hexadecimal digits. {hint}")))
        }
    }
}

/// The one bookie whose id is near `text`, or whose id or address starts with it, as a pod's name does.
fn meant<'a>(bookies: &'a [Bookie], text: &str) -> Option<&'a Bookie> {
    let mut near = bookies.iter().filter(|Bookie { id, address, .. }| {
        let is_its_host =
            address.strip_prefix(text).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', ':']));
        is_its_host || id.starts_with(text) || strsim::damerau_levenshtein(id, text) <= MAX_SLIPS
    });
    near.next().filter(|_| near.next().is_none())
}
