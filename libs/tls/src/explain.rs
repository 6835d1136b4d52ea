//! Why TLS failed, in words that say which end to mend.

use std::error::Error as StdError;
use std::io;

use rustls::{AlertDescription as Alert, CertificateError as Certificate, Error, InvalidMessage};

/// Rewords an error of a TLS stream, and leaves any other as it is.
pub fn explain(error: io::Error) -> io::Error {
    match explain_cause(&error) {
        Some(words) => io::Error::new(error.kind(), words),
        None => error,
    }
}

/// The words for a failure of TLS, if one is among the causes of `error`.
pub fn explain_cause(error: &(dyn StdError + 'static)) -> Option<String> {
    if let Some(error) = error.downcast_ref() {
        return Some(words(error));
    }
    // The `source` of an I/O error skips the error that it wraps.
    match error.downcast_ref::<io::Error>() {
        Some(error) => explain_cause(error.get_ref()?),
        None => explain_cause(error.source()?),
    }
}

fn words(error: &Error) -> String {
    let what = match error {
        Error::InvalidMessage(InvalidMessage::InvalidContentType | InvalidMessage::UnknownProtocolVersion) => {
            "does not speak TLS"
        }
        Error::NoCertificatesPresented => "presented no certificate",
        Error::InvalidCertificate(fault) => return format!("the other end's certificate {}", flaw(fault)),
        Error::PeerIncompatible(why) => {
            &format!("has no version, cipher or signature in common with this one ({why:?})")
        }
        Error::AlertReceived(Alert::CertificateRequired) => "wants a certificate, and this one has none",
        Error::AlertReceived(Alert::UnknownCA | Alert::DecryptError) => {
            "does not trust the CA of this one's certificate"
        }
        Error::AlertReceived(Alert::CertificateExpired) => "finds this one's certificate expired, or not yet valid",
        Error::AlertReceived(
            alert @ (Alert::BadCertificate | Alert::CertificateUnknown | Alert::UnsupportedCertificate),
        ) => &format!("refuses this one's certificate ({alert:?}): check its CA, names, dates and key usage"),
        other => return format!("TLS failed: {other}"),
    };
    format!("the other end {what}")
}

fn flaw(fault: &Certificate) -> String {
    // rustls has no variants of its own for two common slips.
    let is = |name: &str| matches!(fault, Certificate::Other(other) if format!("{other:?}").contains(name));
    let words = match fault {
        // The second is what a CA with the same name and another key looks like.
        Certificate::UnknownIssuer | Certificate::BadSignature => "is not signed by a CA that this one trusts",
        _ if is("UnsupportedCertVersion") => "is of X.509 version 1: issue it with an extension, such as its names",
        _ if is("CaUsedAsEndEntity") => "is a CA's own: issue one with CA:FALSE from that CA",
        other => &format!("is refused: {other}"),
    };
    words.into()
}
