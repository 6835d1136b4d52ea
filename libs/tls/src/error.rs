//! What can be wrong with a file, said with the next step.

use std::io;
use std::path::PathBuf;

use crate::pem::MAX_FILE_BYTES;

#[derive(Debug, thiserror::Error)]
#[error("cannot use {file:?}: {problem}")]
pub struct Error {
    pub file: PathBuf,
    pub problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("expected the path of a PEM file, not its contents")]
    NotAPath,
    #[error("{0}")]
    Unreadable(io::Error),
    #[error("it has over {MAX_FILE_BYTES} bytes, so it is no file of certificates or keys")]
    TooLarge,
    #[error(
        "it is a Java keystore, and only PEM is read. Convert it with `keytool -importkeystore -deststoretype PKCS12`, \
         and that with `openssl pkcs12 -nodes`"
    )]
    Jks,
    #[error(
        "it is PKCS12 or DER, and only PEM is read. Convert it with `openssl pkcs12 -nodes` or `openssl x509 -inform DER`"
    )]
    Der,
    #[error("it is UTF-16. Save it as UTF-8")]
    Utf16,
    #[error("a PEM section in it is damaged or cut short")]
    Damaged,
    #[error("it holds no certificate: expected a section that starts with -----BEGIN CERTIFICATE-----")]
    NoCertificate,
    #[error("its certificate number {0} is not valid X.509")]
    BadCertificate(usize),
    #[error("it holds no private key: expected a PEM section with one, as PKCS#8, PKCS#1 or SEC1")]
    NoKey,
    #[error("its key is encrypted, and no password is taken. Decrypt it with `openssl pkey`")]
    EncryptedKey,
    #[error("its key is none of RSA with 2048 to 8192 bits, ECDSA on P-256, P-384 or P-521, and Ed25519")]
    UnsupportedKey,
    #[error("its key does not fit the first certificate in {0:?}. A chain starts with the certificate of that key")]
    WrongKey(PathBuf),
}
