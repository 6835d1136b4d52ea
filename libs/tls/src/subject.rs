//! A certificate's subject, as Java's `X500Principal.getName()` prints it. Kafka's ACLs name users by that text, so
//! they hold here only if it is the same to the letter.

use x509_parser::asn1_rs::{Any, Tag, ToDer};
use x509_parser::x509::{AttributeTypeAndValue, RelativeDistinguishedName, X509Name};

/// Every other attribute, even an e-mail address, is printed as its OID and the hex of its DER.
const KEYWORDS: [(&str, &str); 9] = [
    ("2.5.4.3", "CN"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
];

/// The last part in the certificate comes first.
pub(crate) fn print(name: &X509Name) -> String {
    let part = |part: &RelativeDistinguishedName| part.iter().map(attribute).collect::<Vec<_>>().join("+");
    let mut parts: Vec<_> = name.iter().map(part).collect();
    parts.reverse();
    parts.join(",")
}

fn attribute(attribute: &AttributeTypeAndValue) -> String {
    let (oid, value) = (attribute.attr_type().to_id_string(), attribute.attr_value());
    let keyword = KEYWORDS.iter().find(|(known, _)| *known == oid).map(|&(_, keyword)| keyword);
    let value = keyword.and_then(|_| text(value)).map_or_else(|| hex(value), |text| escape(&text));
    format!("{}={value}", keyword.unwrap_or(&oid))
}

fn text(value: &Any) -> Option<String> {
    match value.tag() {
        Tag::Utf8String | Tag::PrintableString | Tag::Ia5String | Tag::GeneralString => {
            String::from_utf8(value.data.into()).ok()
        }
        Tag::T61String => Some(value.data.iter().copied().map(char::from).collect()),
        Tag::BmpString => {
            let (units, []) = value.data.as_chunks() else { return None };
            char::decode_utf16(units.iter().copied().map(u16::from_be_bytes)).collect::<Result<_, _>>().ok()
        }
        _ => None,
    }
}

fn hex(value: &Any) -> String {
    let der = value.to_der_vec().unwrap_or_default();
    der.iter().fold("#".into(), |hex, byte| hex + &format!("{byte:02x}"))
}

fn escape(text: &str) -> String {
    const BLANKS: [char; 2] = [' ', '\r'];
    let inner = text.len() - text.trim_start_matches(BLANKS).len()..text.trim_end_matches(BLANKS).len();
    let mut escaped = String::new();
    for (at, letter) in text.char_indices() {
        match letter {
            '\0' => escaped.push_str("\\00"),
            _ if ",=+<>#;\"\\".contains(letter) || !inner.contains(&at) => escaped.extend(['\\', letter]),
            _ => escaped.push(letter),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use x509_parser::prelude::FromDer;

    use super::*;

    const CN: &[u8] = b"\x55\x04\x03";
    const UTF8: u8 = 12;

    fn der(tag: u8, contents: &[u8]) -> Vec<u8> {
        [&[tag, contents.len() as u8], contents].concat()
    }

    /// An OID, a tag and a value.
    type Attribute<'a> = (&'a [u8], u8, &'a [u8]);

    fn printed(parts: &[&[Attribute]]) -> String {
        let attribute = |&(oid, tag, value): &_| der(0x30, &[der(6, oid), der(tag, value)].concat());
        let part = |part: &&[_]| der(0x31, &part.iter().flat_map(attribute).collect::<Vec<_>>());
        let name = der(0x30, &parts.iter().flat_map(part).collect::<Vec<_>>());
        print(&X509Name::from_der(&name).unwrap().1)
    }

    /// The expected texts are what OpenJDK 17 prints for the same bytes.
    #[test]
    fn a_subject_reads_as_in_java() {
        let (country, unit, email) = (b"\x55\x04\x06", b"\x55\x04\x0b", b"\x2a\x86\x48\x86\xf7\x0d\x01\x09\x01");
        assert_eq!(printed(&[&[(country, 19, b"DE")], &[(CN, UTF8, b"a"), (unit, UTF8, b"b")]]), "CN=a+OU=b,C=DE");
        assert_eq!(printed(&[&[(email, 22, b"a")]]), "1.2.840.113549.1.9.1=#160161");
        assert_eq!(printed(&[&[(CN, 28, b"\0a\0\xe9")]]), "CN=#1c04006100e9");
        for (name, expected) in [
            (r#"a,b=c+d<e>f#g;h"i\j"#, r#"CN=a\,b\=c\+d\<e\>f\#g\;h\"i\\j"#),
            ("  a b  ", r"CN=\ \ a b\ \ "),
            ("   ", r"CN=\ \ \ "),
            ("a\0b", r"CN=a\00b"),
            ("é", "CN=é"),
            ("", "CN="),
        ] {
            assert_eq!(printed(&[&[(CN, UTF8, name.as_bytes())]]), expected);
        }
    }

    #[test]
    fn old_encodings_are_decoded_and_broken_text_is_not_mended_into_another_name() {
        assert_eq!(printed(&[&[(CN, 30, b"\0a\0\xe9")], &[(CN, 20, b"a\xe9")]]), "CN=aé,CN=aé");
        assert_eq!(printed(&[&[(CN, UTF8, b"a\xff")]]), "CN=#0c0261ff");
    }
}
