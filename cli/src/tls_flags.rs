//! How a verb that is no server checks the other end, and what it presents.

use std::path::PathBuf;

use clap::Args;
use daybook_settings::Address;
use daybook_tls::{ClientOptions, ClusterFiles, Connector, Identity, Name};

use crate::failure::Failure;

#[derive(Args)]
pub(crate) struct TlsFlags {
    /// A PEM file of the CAs that may sign the server's certificate [default: the system's]
    #[arg(long, value_name = "FILE", global = true)]
    ca: Option<PathBuf>,
    /// A PEM file of a certificate to present
    #[arg(long, value_name = "FILE", global = true)]
    cert: Option<PathBuf>,
    /// A PEM file of its key [default: the file of --cert]
    #[arg(long, value_name = "FILE", global = true)]
    cert_key: Option<PathBuf>,
    /// The name that the server's certificate must have [default: the host of its URL]
    #[arg(long, value_name = "NAME", global = true, value_parser = name)]
    tls_server_name: Option<Name>,
}

impl TlsFlags {
    pub(crate) fn connector(&self) -> Result<Connector, Failure> {
        let name = self.tls_server_name.clone().unwrap_or(Name::Host);
        Ok(Connector::new(&ClientOptions { ca: self.ca.clone(), identity: self.identity()?, name })?)
    }

    /// The same files, taken as those of a cluster's member.
    pub(crate) fn cluster(&self) -> Result<Option<ClusterFiles>, Failure> {
        Ok(self.ca.clone().zip(self.identity()?).map(|(ca, identity)| ClusterFiles { ca, identity }))
    }

    /// Reads `--server`, and gives its TLS if it is https://.
    pub(crate) fn reach(&self, url: &str) -> Result<(Address, Option<Connector>), Failure> {
        let url = url.trim_end_matches('/');
        let (address, tls) = match url.strip_prefix("https://") {
            Some(address) => (Address::parse(address, 443), Some(self.connector()?)),
            None => (Address::parse(url.strip_prefix("http://").unwrap_or(url), 80), None),
        };
        // What comes before an '@' may be a password, so it is not repeated.
        if url.contains('@') {
            return Err(Failure::Usage("--server takes no login: use --user and --password-file".into()));
        }
        if tls.is_none() {
            self.refuse_as_unused("--server")?;
        }
        let expected = "expected http://HOST:PORT or https://HOST:PORT";
        Ok((address.map_err(|_| Failure::Usage(format!("--server cannot be {url:?}: {expected}")))?, tls))
    }

    /// A variable is let pass: a pod has them set for whatever may be run in it.
    pub(crate) fn refuse_as_unused(&self, url_flag: &str) -> Result<(), Failure> {
        let flags = [
            ("--ca", self.ca.is_some(), "DAYBOOK_CA"),
            ("--cert", self.cert.is_some(), "DAYBOOK_CERT"),
            ("--cert-key", self.cert_key.is_some(), "DAYBOOK_CERT_KEY"),
            ("--tls-server-name", self.tls_server_name.is_some(), "DAYBOOK_TLS_SERVER_NAME"),
        ];
        match flags.into_iter().find(|&(_, is_given, variable)| is_given && std::env::var_os(variable).is_none()) {
            Some((flag, ..)) => Err(Failure::Usage(format!("{flag} is for TLS. Give {url_flag} an https:// URL"))),
            None => Ok(()),
        }
    }

    fn identity(&self) -> Result<Option<Identity>, Failure> {
        match (&self.cert, &self.cert_key) {
            (Some(cert), key) => Ok(Some(Identity { cert: cert.clone(), key: key.as_ref().unwrap_or(cert).clone() })),
            (None, Some(_)) => Err(Failure::Usage("--cert-key needs --cert too".into())),
            (None, None) => Ok(None),
        }
    }
}

fn name(text: &str) -> Result<Name, &'static str> {
    Name::fixed(text).ok_or("expected the name of a host, or an IP address")
}
