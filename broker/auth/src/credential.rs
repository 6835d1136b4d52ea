//! What is stored of a password, as SCRAM (RFC 5802) defines it, and what stands in for it when there is none.

use std::fmt;
use std::iter::from_fn;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::{digest, hmac, pbkdf2, rand};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Kafka's bounds. Its tools choose the least, and so do we.
pub const ITERATIONS: RangeInclusive<u32> = 4096..=16384;
pub const MAX_SALT_BYTES: usize = 1024;
const USUAL_ITERATIONS: NonZeroU32 = NonZeroU32::new(*ITERATIONS.start()).unwrap();

/// With the numbers of their mechanisms in Kafka's protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Hash {
    Sha256 = 1,
    Sha512 = 2,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    pub hash: Hash,
    pub iterations: NonZeroU32,
    pub(crate) salt: Opaque,
    stored_key: Opaque,
    server_key: Opaque,
}

/// Makes up credentials for names that have none. Every broker of a cluster has the same secret, or a name would give
/// itself away by a salt that changes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Decoys {
    secret: Opaque,
}

/// Bytes that are stored in Base64, and never shown.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Opaque(pub(crate) Vec<u8>);

impl Hash {
    pub const ALL: [Self; 2] = [Self::Sha256, Self::Sha512];

    pub fn mechanism(self) -> &'static str {
        match self {
            Self::Sha256 => "SCRAM-SHA-256",
            Self::Sha512 => "SCRAM-SHA-512",
        }
    }

    pub fn bytes(self) -> usize {
        self.hmac().digest_algorithm().output_len()
    }

    fn hmac(self) -> hmac::Algorithm {
        match self {
            Self::Sha256 => hmac::HMAC_SHA256,
            Self::Sha512 => hmac::HMAC_SHA512,
        }
    }

    pub(crate) fn sign(self, key: &[u8], message: &[u8]) -> Vec<u8> {
        hmac::sign(&hmac::Key::new(self.hmac(), key), message).as_ref().into()
    }

    pub(crate) fn digest(self, bytes: &[u8]) -> Vec<u8> {
        digest::digest(self.hmac().digest_algorithm(), bytes).as_ref().into()
    }

    pub(crate) fn salted(self, password: &[u8], salt: &[u8], iterations: NonZeroU32) -> Vec<u8> {
        let algorithm = match self {
            Self::Sha256 => pbkdf2::PBKDF2_HMAC_SHA256,
            Self::Sha512 => pbkdf2::PBKDF2_HMAC_SHA512,
        };
        let mut salted = vec![0; self.bytes()];
        pbkdf2::derive(algorithm, iterations, salt, password, &mut salted);
        salted
    }
}

impl Credential {
    /// Takes milliseconds. As in Kafka, the password is not normalized.
    pub(crate) fn of_password(hash: Hash, password: &[u8]) -> Self {
        let salt = salt_of(random());
        Self::of_salted_password(hash, USUAL_ITERATIONS, &salt, &hash.salted(password, &salt, USUAL_ITERATIONS))
    }

    pub fn of_salted_password(hash: Hash, iterations: NonZeroU32, salt: &[u8], salted: &[u8]) -> Self {
        let stored_key = Opaque(hash.digest(&hash.sign(salted, b"Client Key")));
        let server_key = Opaque(hash.sign(salted, b"Server Key"));
        Self { hash, iterations, salt: Opaque(salt.into()), stored_key, server_key }
    }

    /// Takes milliseconds.
    pub fn takes(&self, password: &[u8]) -> bool {
        let salted = self.hash.salted(password, &self.salt.0, self.iterations);
        self.takes_client_key(&self.hash.sign(&salted, b"Client Key"))
    }

    /// The server's signature of `transcript`, if `proof` is the client's.
    pub(crate) fn countersign(&self, transcript: &[u8], proof: &[u8]) -> Option<Vec<u8>> {
        let signature = self.hash.sign(&self.stored_key.0, transcript);
        let client_key: Vec<_> = proof.iter().zip(&signature).map(|(a, b)| a ^ b).collect();
        let proven = self.takes_client_key(&client_key) && proof.len() == signature.len();
        proven.then(|| self.hash.sign(&self.server_key.0, transcript))
    }

    fn takes_client_key(&self, client_key: &[u8]) -> bool {
        verify_slices_are_equal(&self.hash.digest(client_key), &self.stored_key.0).is_ok()
    }
}

impl Decoys {
    pub fn generate() -> Self {
        Self { secret: Opaque(random::<32>().into()) }
    }

    /// Always the same for a name. No password fits it, since its stored key is the digest of nothing that is known.
    pub(crate) fn credential(&self, name: &str, hash: Hash) -> Credential {
        let seed = Hash::Sha512.sign(&self.secret.0, format!("{} {name}", hash.mechanism()).as_bytes());
        let salt = Opaque(salt_of(*seed.first_chunk().expect("a digest is longer than a salt")));
        let key = Opaque(vec![0; hash.bytes()]);
        Credential { hash, iterations: USUAL_ITERATIONS, salt, stored_key: key.clone(), server_key: key }
    }
}

/// A number of 130 bits in base 36. Kafka's tools make their salts so, and a client cannot tell ours from those.
fn salt_of(mut number: [u8; 17]) -> Vec<u8> {
    number[0] &= 0b11;
    let lowest_digit = || {
        number.iter().any(|&byte| byte != 0).then(|| {
            let mut rest = 0;
            for byte in &mut number {
                let part = rest << 8 | u32::from(*byte);
                (*byte, rest) = ((part / 36) as u8, part % 36);
            }
            char::from_digit(rest, 36).expect("a remainder is a digit") as u8
        })
    };
    let mut digits: Vec<_> = from_fn(lowest_digit).collect();
    digits.reverse();
    digits
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    rand::fill(&mut bytes).expect("the system gives random bytes");
    bytes
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.hash.mechanism())
    }
}

impl Serialize for Opaque {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        BASE64_STANDARD.encode(&self.0).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Opaque {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}
