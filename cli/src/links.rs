//! How a process reaches the rest of its cluster: brokers and bookies, and etcd.

use std::sync::Arc;

use clap::Args;
use daybook_etcd::{ConnectError, Etcd};
use daybook_metadata::SharedStore;
use daybook_settings::cluster::TlsSettings;
use daybook_tls::{ClusterFiles, Connector};
use daybook_transport::{SharedTransport, Tcp, Tls};

use crate::admission::PinFlags;
use crate::failure::Failure;

#[derive(Args)]
pub(crate) struct MetadataFlags {
    /// The members of etcd, such as http://127.0.0.1:2379
    #[arg(long, value_name = "URL,...", value_delimiter = ',', required = true)]
    metadata: Vec<String>,
    /// Where this cluster's keys lie in etcd
    #[arg(long, value_name = "PREFIX", default_value = "/daybook")]
    metadata_prefix: String,
    /// Wait for etcd for as long as it takes, live but not ready, rather than give up after 5 s
    #[arg(long, value_parser = clap::builder::BoolishValueParser::new())]
    pub(crate) metadata_wait: bool,
    #[command(flatten)]
    pub(crate) pin: PinFlags,
}

impl MetadataFlags {
    pub(crate) fn wants_tls(&self) -> bool {
        self.metadata.iter().any(|url| url.to_ascii_lowercase().starts_with("https://"))
    }
}

pub(crate) fn transport(cluster: Option<&ClusterFiles>) -> Result<SharedTransport, Failure> {
    Ok(match cluster {
        Some(files) => Arc::new(Tls::new(files)?),
        None => Arc::new(Tcp),
    })
}

/// A server's TLS towards etcd.
pub(crate) fn etcd_tls(flags: &MetadataFlags, settings: &TlsSettings) -> Result<Option<Connector>, Failure> {
    match (&settings.metadata, &settings.cluster) {
        (Some(own), _) => Ok(Some(Connector::new(own)?)),
        (None, Some(cluster)) if flags.wants_tls() => Ok(Some(cluster.connector()?)),
        (None, None) if flags.wants_tls() => Err(Failure::Usage(
            "an https:// URL in --metadata needs a CA. Set cluster.tls.ca, .cert and .key, or metadata.tls.ca".into(),
        )),
        (None, Some(_)) => {
            tracing::warn!("etcd is reached without TLS, and whoever can reach it can take over the cluster");
            Ok(None)
        }
        (None, None) => Ok(None),
    }
}

pub(crate) async fn connect_to_etcd(flags: &MetadataFlags, tls: Option<&Connector>) -> Result<SharedStore, Failure> {
    let mut reported = None;
    loop {
        // Each round takes 5 s, and is made of many tries.
        match Etcd::connect_with(&flags.metadata, &flags.metadata_prefix, tls).await {
            Ok(etcd) => return Ok(Arc::new(etcd)),
            Err(error @ ConnectError::Unreachable(_)) if flags.metadata_wait => {
                if reported.replace(error.clone()).as_ref() != Some(&error) {
                    tracing::warn!("{error}. Waiting for it");
                }
            }
            Err(error) if error.is_usage() => return Err(Failure::Usage(error.to_string())),
            Err(error) => return Err(Failure::failed(error)),
        }
    }
}
