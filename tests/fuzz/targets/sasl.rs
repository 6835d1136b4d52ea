//! Logins: PLAIN's message, both of a client's messages in SCRAM, and the rules that give a certificate its user.

use std::num::NonZeroU32;
use std::sync::LazyLock;

use aws_lc_rs::{digest, hmac};
use base64::prelude::{BASE64_STANDARD, Engine};
use daybook_auth::sasl::{Challenge, Claim, Evidence, Mechanism};
use daybook_auth::{Credential, Decoys, Hash, PrincipalRules};

use super::{input, pieces};

/// The first byte is this, or a place in [`Mechanism::ALL`].
const RULES: u8 = 3;
/// In SCRAM's second message, this stands for the nonce that the broker has sent.
const NONCE: u8 = b'~';
/// A second message that ends so is given the right proof.
const PROOF: &[u8] = b",p=";
const SALTED_PASSWORD: &[u8] = b"salted";

static DECOYS: LazyLock<Decoys> = LazyLock::new(Decoys::generate);

pub(super) fn seeds() -> Vec<Vec<u8>> {
    vec![
        input(&[0], ["\0ann\0secret"]),
        input(&[0], ["ann\0ann\0secret"]),
        input(&[1], ["n,,n=ann,r=mine", "c=biws,r=~,p="]),
        input(&[1], ["n,,n=a=2Cb=3D,r=mine,tokenauth=false", "c=biws,r=mine~,more=1,p="]),
        input(&[2], ["y,a=ann,n=ann,r=mine", &format!("c={},r=~,p=", BASE64_STANDARD.encode("y,a=ann,"))]),
        input(&[RULES], [r"RULE:CN=(.*),OU=(?<team>[a-z\/]+)/$1\@${team}/L, DEFAULT", "CN=Ann,OU=shop"]),
        input(&[RULES], ["RULE:O=a/b/U,RULE:(.)=(.)/$2$0/", "O=é"]),
    ]
}

pub(super) fn run(input: &[u8]) -> bool {
    let [kind, ref rest @ ..] = *input else { return false };
    let mut pieces = pieces(rest);
    let [first, second] = [(); 2].map(|()| pieces.next().unwrap_or_default());
    match Mechanism::ALL.get(usize::from(kind)) {
        Some(&mechanism) => log_in(mechanism, first, second),
        None => kind == RULES && map(&String::from_utf8_lossy(first), &String::from_utf8_lossy(second)),
    }
}

fn log_in(mechanism: Mechanism, first: &[u8], second: &[u8]) -> bool {
    let Ok(Claim { name, evidence }) = mechanism.claim(first) else { return false };
    assert!(!name.is_empty());
    match (mechanism, evidence) {
        (Mechanism::Plain, Evidence::Password(password)) => {
            let spelled = |acting_as: &str| [acting_as.as_bytes(), name.as_bytes(), &password].join(&0);
            assert!(first == spelled("") || first == spelled(&name));
            true
        }
        (Mechanism::Scram(hash), Evidence::Scram(hello)) => {
            let bare = first.splitn(3, |byte| *byte == b',').last().unwrap();
            assert!(bare.starts_with(format!("n={},r=", name.replace('=', "=3D").replace(',', "=2C")).as_bytes()));
            let Ok(Evidence::Scram(again)) = mechanism.claim(first).map(|claim| claim.evidence) else { panic!() };
            assert!(!answer(again.challenge(mechanism.decoy(&DECOYS, &name)), hash, bare, second), "a decoy got in");
            let credential = Credential::of_salted_password(hash, NonZeroU32::MIN, b"salt", SALTED_PASSWORD);
            answer(hello.challenge(credential), hash, bare, second)
        }
        _ => panic!("the evidence is of another mechanism"),
    }
}

/// Whether the client gets in, which it must not without both the broker's nonce and the proof.
fn answer(challenge: Challenge, hash: Hash, bare: &[u8], second: &[u8]) -> bool {
    let nonce = &challenge.message().split(',').next().unwrap().as_bytes()["r=".len()..];
    let mut message = second.split(|byte| *byte == NONCE).collect::<Vec<_>>().join(nonce);
    let proof = message.strip_suffix(PROOF).map(|signed| {
        let algorithm = if hash == Hash::Sha256 { hmac::HMAC_SHA256 } else { hmac::HMAC_SHA512 };
        let sign = |key: &[u8], text: &[u8]| hmac::sign(&hmac::Key::new(algorithm, key), text).as_ref().to_vec();
        let key = sign(SALTED_PASSWORD, b"Client Key");
        let transcript = [bare, challenge.message().as_bytes(), signed].join(&b',');
        let signature = sign(digest::digest(algorithm.digest_algorithm(), &key).as_ref(), &transcript);
        BASE64_STANDARD.encode(key.iter().zip(signature).map(|(a, b)| a ^ b).collect::<Vec<_>>())
    });
    message.extend(proof.iter().flat_map(|proof| proof.bytes()));
    let admitted = challenge.judge(&message).is_ok();
    assert!(!admitted || (proof.is_some() && second.contains(&NONCE)), "a client got in without proving anything");
    admitted
}

fn map(rules: &str, subject: &str) -> bool {
    let user = PrincipalRules::parse(rules).ok().and_then(|rules| rules.user(subject));
    assert_ne!(user.as_deref(), Some(""));
    user.is_some()
}
