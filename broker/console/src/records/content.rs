//! A record's bytes as text that is safe to look at: bounded, and with nothing hidden.

use std::fmt::Write;

use daybook_admin::Data;
use serde::Deserialize;

use super::json;
use crate::text::visible;

const MAX_TEXT_BYTES: usize = 64 << 10;
/// A dump is five times as long as its bytes.
const MAX_HEX_BYTES: usize = 16 << 10;
const HEX_COLUMNS: usize = 16;

/// On one line. What the console says about the bytes is kept apart from them, so that they cannot imitate it.
pub(super) struct Line {
    pub(super) remark: Option<&'static str>,
    pub(super) text: String,
    /// The whole size, if the text is only the start.
    pub(super) cut_from: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum View {
    Json,
    Text,
    Hex,
}

/// On many lines.
pub(super) struct Block {
    pub(super) view: View,
    /// Those that the bytes allow, each with its name in a query and its label.
    pub(super) views: Vec<(View, &'static str, &'static str)>,
    pub(super) text: String,
    pub(super) shown: usize,
    pub(super) size: usize,
}

impl Line {
    pub(super) fn new(data: Option<&Data>, limit: usize) -> Self {
        let bytes = data.map_or(&[][..], |data| &data.0);
        let (remark, text, shown) = match as_text(bytes) {
            Some("") => (Some(if data.is_some() { "empty" } else { "null" }), String::new(), 0),
            Some(text) => {
                let shown = text.floor_char_boundary(limit);
                (None, visible(&text[..shown]), shown)
            }
            None => {
                let shown = bytes.len().min(limit);
                (Some("hex"), hex(&bytes[..shown]), shown)
            }
        };
        Self { remark, text, cut_from: (shown < bytes.len()).then_some(bytes.len()) }
    }
}

impl Block {
    /// Takes the view that suits the bytes best, unless they allow the one that is `wanted`.
    pub(super) fn new(bytes: &[u8], wanted: Option<View>) -> Self {
        let text = as_text(bytes);
        let document = text.filter(|text| json::is_document(text));
        let mut views = vec![(View::Json, "json", "JSON"), (View::Text, "text", "Text"), (View::Hex, "hex", "Hex")];
        views.retain(|&(view, ..)| view != View::Json || document.is_some());
        let end = text.map_or(bytes.len().min(MAX_TEXT_BYTES), |text| text.floor_char_boundary(MAX_TEXT_BYTES));
        let (view, text, shown) = match (wanted, document, text) {
            (None | Some(View::Json), Some(document), _) => (View::Json, lines(&json::indent(&document[..end])), end),
            (Some(View::Text), ..) | (None | Some(View::Json), _, Some(_)) => (View::Text, lossy(&bytes[..end]), end),
            _ => {
                let end = bytes.len().min(MAX_HEX_BYTES);
                (View::Hex, dump(&bytes[..end]), end)
            }
        };
        Self { view, views, text, shown, size: bytes.len() }
    }
}

/// A small binary number is valid UTF-8 too, but has a zero byte.
fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

fn lines(text: &str) -> String {
    text.split('\n').map(visible).collect::<Vec<_>>().join("\n")
}

fn lossy(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|chunk| format!("{}{}", lines(chunk.valid()), chunk.invalid().escape_ascii())).collect()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}

fn dump(bytes: &[u8]) -> String {
    let mut dump = String::new();
    for (index, row) in bytes.chunks(HEX_COLUMNS).enumerate() {
        let letters = row.iter().map(|&byte| if matches!(byte, b' '..=b'~') { byte.into() } else { '.' });
        let (start, width) = (index * HEX_COLUMNS, 3 * HEX_COLUMNS);
        writeln!(dump, "{start:06x}  {:width$} {}", hex(row), letters.collect::<String>()).unwrap();
    }
    dump
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn null_empty_binary_and_text_that_imitates_them_all_differ() {
        let line = |bytes: Option<&[u8]>| {
            let Line { remark, text, cut_from } = Line::new(bytes.map(|bytes| Data(bytes.into())).as_ref(), 4);
            (remark, text, cut_from)
        };
        assert_eq!(line(None), (Some("null"), "".into(), None));
        assert_eq!(line(Some(b"")), (Some("empty"), "".into(), None));
        assert_eq!(line(Some(b"null")), (None, "null".into(), None));
        assert_eq!(line(Some(b"\0\0\0\x01\x02")), (Some("hex"), "00 00 00 01".into(), Some(5)));
        assert_eq!(line(Some("a\nbé".as_bytes())), (None, "a\\nb".into(), Some(5)));
    }

    #[test]
    fn bytes_that_are_not_text_can_be_read_either_way() {
        let bytes = b"ok\n\xff\x1b";
        assert_eq!(Block::new(bytes, None).text, format!("000000  {:48} ok...\n", "6f 6b 0a ff 1b"));
        assert_eq!(Block::new(bytes, Some(View::Text)).text, "ok\n\\xff\\u{1b}");
    }

    #[test]
    fn a_large_document_is_cut_between_characters() {
        let document = format!("[ \"{}\"]", "é".repeat(MAX_TEXT_BYTES));
        for (view, shown) in [(View::Json, 65_535), (View::Text, 65_535), (View::Hex, 16_384)] {
            let block = Block::new(document.as_bytes(), Some(view));
            assert!(block.view == view && block.text.len() < 100_000);
            assert_eq!((block.shown, block.size), (shown, document.len()));
        }
    }
}
