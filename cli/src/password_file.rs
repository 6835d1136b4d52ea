//! A password, from a file that holds nothing else. On the command line every user of the machine could see it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::failure::Failure;

const MAX_FILE_BYTES: usize = 4096;

/// Line breaks around it and a byte order mark are no part of it. Spaces are.
pub(crate) fn read(flag: &str, path: &Path) -> Result<String, Failure> {
    let unfit = |reason: &str| Failure::Usage(format!("{flag} cannot be {path:?}: {reason}"));
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| unfit(&cause.to_string()))? > MAX_FILE_BYTES {
        return Err(unfit(&format!("it has over {MAX_FILE_BYTES} bytes")));
    }
    let text = String::from_utf8(bytes).map_err(|_| unfit("it is not UTF-8"))?;
    match text.trim_start_matches('\u{feff}').trim_matches(['\r', '\n']) {
        "" => Err(unfit("it is empty")),
        password if password.contains(['\r', '\n', '\0']) => Err(unfit("expected one line of text, with the password")),
        password => Ok(password.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_an_editor_adds_is_dropped_and_a_refusal_does_not_quote_the_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let from = |text: &str| {
            std::fs::write(&file, text).unwrap();
            read("--password-file", file.path()).map_err(|failure| failure.to_string())
        };
        assert_eq!(from("\u{feff}\r\n two words \r\n\r\n").unwrap(), " two words ");
        assert!(from("\n").unwrap_err().ends_with("it is empty"));
        let refusal = from("user\nsecret\n").unwrap_err();
        assert!(refusal.contains("one line") && !refusal.contains("secret"), "{refusal}");
    }
}
