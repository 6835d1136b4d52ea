//! The value of `daybook.dev/restore`: a label that makes it new, and then what a person allows this one time.

use crate::resources::RESTORE_ANNOTATION;

const MAX_BYTES: usize = 1000;
const ID_DIGITS: usize = 16;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Request {
    /// In the claim of the backups. Without it, the newest that is sound.
    pub(super) file: Option<String>,
    pub(super) give_up: Vec<String>,
    pub(super) accepts_loss: bool,
}

impl Request {
    /// The error is a sentence for the status.
    pub(super) fn parse(value: &str) -> Result<Self, String> {
        let refuse = |why: String| {
            let form = "LABEL [file=NAME] [give-up=ID,...] [accept-loss=true], with any label that is new";
            format!("The annotation {RESTORE_ANNOTATION} {why}. Write it as {form}.")
        };
        let mut words = value.split_whitespace();
        if value.len() > MAX_BYTES {
            return Err(refuse(format!("is longer than {MAX_BYTES} bytes")));
        }
        // Or the newest backup would be used, by someone who meant to name another.
        if words.next().is_none_or(|label| label.contains('=') || label.ends_with(".backup")) {
            return Err(refuse("does not begin with a label".into()));
        }
        let mut request = Self::default();
        for word in words {
            match word.split_once('=') {
                Some(("file", name)) if request.file.is_none() && is_file_name(name) => {
                    request.file = Some(name.into())
                }
                Some(("give-up", ids)) if ids.split(',').all(is_id) => {
                    request.give_up.extend(ids.split(',').map(String::from));
                }
                Some(("accept-loss", "true")) => request.accepts_loss = true,
                _ => return Err(refuse(format!("cannot have {word:?}"))),
            }
        }
        Ok(request)
    }
}

/// It leads out of no folder, and has nothing that Kubernetes would expand.
fn is_file_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
}

fn is_id(id: &str) -> bool {
    id.len() == ID_DIGITS && id.chars().all(|digit| digit.is_ascii_hexdigit())
}
