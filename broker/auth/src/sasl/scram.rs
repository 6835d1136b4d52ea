//! SCRAM's four messages. There is no channel binding, as there is none in Kafka.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::LoginError::{self, Malformed};
use super::{Claim, Evidence, text};
use crate::credential::{Credential, random};

/// The client's first message.
pub struct Hello {
    header: String,
    bare: String,
    nonce: String,
}

/// The server's first message, and what is needed to judge the answer.
pub struct Challenge {
    hello: Hello,
    credential: Credential,
    nonce: String,
    message: String,
}

pub(super) fn hello(message: &str) -> Result<Claim, LoginError> {
    let mut parts = message.splitn(3, ',');
    let [Some("n" | "y"), Some(acting_as), Some(bare)] = [(); 3].map(|()| parts.next()) else {
        return Err(Malformed("it must start with n, since there is no channel binding"));
    };
    // Extensions may follow. One that is mandatory would come first.
    let mut fields = bare.split(',');
    let name = unescape(field(fields.next(), "n=", "the user name is missing")?)?;
    let nonce = field(fields.next(), "r=", "the nonce is missing")?;
    if !nonce.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Malformed("the nonce is not printable ASCII"));
    }
    if fields.any(|extension| extension.eq_ignore_ascii_case("tokenauth=true")) {
        return Err(Malformed("there are no delegation tokens"));
    }
    if !acting_as.is_empty() && unescape(field(Some(acting_as), "a=", "the authorization id lacks its a=")?)? != name {
        return Err(LoginError::ActsAsAnother);
    }
    let header = message[..message.len() - bare.len()].into();
    Ok(Claim { name, evidence: Evidence::Scram(Hello { header, bare: bare.into(), nonce: nonce.into() }) })
}

impl Hello {
    pub fn challenge(self, credential: Credential) -> Challenge {
        self.challenge_with(credential, &BASE64_STANDARD.encode(random::<24>()))
    }

    pub(super) fn challenge_with(self, credential: Credential, own_nonce: &str) -> Challenge {
        let nonce = format!("{}{own_nonce}", self.nonce);
        let message = format!("r={nonce},s={},i={}", BASE64_STANDARD.encode(&credential.salt.0), credential.iterations);
        Challenge { hello: self, credential, nonce, message }
    }
}

impl Challenge {
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The server's last message, if the client's proves that it has the password.
    pub fn judge(self, answer: &[u8]) -> Result<String, LoginError> {
        let (signed, proof) = text(answer)?.rsplit_once(",p=").ok_or(Malformed("the proof is missing"))?;
        let proof = BASE64_STANDARD.decode(proof).map_err(|_| Malformed("the proof is not Base64"))?;
        let mut fields = signed.split(',');
        if field(fields.next(), "c=", "the channel binding is missing")? != BASE64_STANDARD.encode(&self.hello.header) {
            return Err(Malformed("the channel binding is not the header of the first message"));
        }
        // librdkafka before 2.6.1 puts its own part in front once more. Ours is there all the same, against a replay.
        let nonce = field(fields.next(), "r=", "the nonce is missing")?;
        if nonce != self.nonce && nonce.strip_prefix(&self.hello.nonce) != Some(&self.nonce) {
            return Err(Malformed("the nonce is not the one that the broker sent"));
        }
        let transcript = format!("{},{},{signed}", self.hello.bare, self.message);
        let signature = self.credential.countersign(transcript.as_bytes(), &proof).ok_or(LoginError::Wrong)?;
        Ok(format!("v={}", BASE64_STANDARD.encode(signature)))
    }
}

fn field<'a>(field: Option<&'a str>, label: &str, otherwise: &'static str) -> Result<&'a str, LoginError> {
    field.and_then(|field| field.strip_prefix(label)).filter(|value| !value.is_empty()).ok_or(Malformed(otherwise))
}

fn unescape(name: &str) -> Result<String, LoginError> {
    let mut pieces = name.split('=');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_at_checked(2) {
            Some(("2C", rest)) => plain.extend([",", rest]),
            Some(("3D", rest)) => plain.extend(["=", rest]),
            _ => return Err(Malformed("an = in a name must be written as =3D")),
        }
    }
    Ok(plain)
}
