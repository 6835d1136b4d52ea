//! What a person is told about a file that will not do.

use std::fs;

use daybook_test_pki::Authority;
use daybook_tls::{Acceptor, ClientAuth, Identity, Trust};
use tempfile::NamedTempFile;

use crate::{client, meet, options, server};

fn holding(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

#[test]
fn a_file_that_will_not_do_is_named_with_the_cause_and_never_quoted() {
    let ca = Authority::new("ca");
    let (one, other) = (ca.issue("one"), ca.issue("other"));
    let [cert, key, other_key] = [one.cert, one.key, other.key].map(|file| fs::read_to_string(file).unwrap());
    let secret = key.lines().nth(2).unwrap();
    for (contents, expected) in [
        (b"\xfe\xed\xfe\xed\0\0\0\x02".to_vec(), "it is a Java keystore"),
        (b"\x30\x82\x0a\x00\x02\x01\x03".into(), "it is PKCS12 or DER"),
        (b"\xff\xfe-\0-\0".into(), "it is UTF-16"),
        (vec![b'\n'; 2 << 20], "it has over 1048576 bytes"),
        (Vec::new(), "it holds no certificate"),
        (cert.clone().into(), "it holds no private key"),
        ((cert.clone() + &key[..key.len() - 30]).into(), "damaged or cut short"),
        (key.replace("PRIVATE KEY", "CERTIFICATE").into(), "number 1 is not valid X.509"),
        ((cert.clone() + &key.replace("PRIVATE", "ENCRYPTED PRIVATE")).into(), "its key is encrypted"),
        ((cert.clone() + &cert.replace("CERTIFICATE", "PRIVATE KEY")).into(), "its key is none of"),
        ((cert.clone() + &other_key).into(), "its key does not fit"),
    ] {
        let file = holding(contents);
        let identity = Identity { cert: file.path().into(), key: file.path().into() };
        let message = Acceptor::new(&options(identity, ClientAuth::None)).err().expect(expected).to_string();
        assert!(message.contains(expected) && !message.contains(secret), "{message}");
        assert!(message.contains(file.path().to_str().unwrap()), "{message}");
    }
    let pasted = Trust::new(key.as_ref()).err().unwrap().to_string();
    assert!(pasted.ends_with("not its contents") && !pasted.contains(secret), "{pasted}");
}

fn holding_both(first: &Authority, second: &Authority) -> NamedTempFile {
    let [first, second] = [first, second].map(|ca| fs::read_to_string(ca.ca_file()).unwrap());
    holding(format!("\u{feff}{}\u{feff}{}\n\n", first.trim_end(), second.replace('\n', " \r\n  ")))
}

#[tokio::test]
async fn no_ca_is_lost_to_what_editors_and_cat_do() {
    let (first, second) = (Authority::new("first"), Authority::new("second"));
    let bundle = holding_both(&first, &second);
    for ca in [first, second] {
        meet(&client(bundle.path(), None), &server(&ca, ClientAuth::None)).await.unwrap();
    }
}

#[test]
fn cas_are_shared_by_key_or_by_signature_and_not_by_name() {
    let (ca, namesake, other) = (Authority::new("ca"), Authority::new("ca"), Authority::new("other"));
    let (below, bundle) = (ca.intermediate("below"), holding_both(&other, &ca));
    let ours = Trust::new(&ca.ca_file()).unwrap();
    for (file, is_shared) in [(bundle.path().into(), true), (below.ca_file(), true), (namesake.ca_file(), false)] {
        let theirs = Trust::new(&file).unwrap();
        assert_eq!([ours.shares_a_ca_with(&theirs), theirs.shares_a_ca_with(&ours)], [is_shared; 2]);
    }
}
