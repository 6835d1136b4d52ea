//! The listeners' certificates, loaded, and the user that a client's certificate names.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use daybook_tls::{Acceptor, ClientAuth, Peer, Trust};

use super::{Access, Security};
use crate::settings::{Listener, Login, SecuritySettings, Terms};

#[derive(Debug, thiserror::Error)]
pub enum DoorError {
    #[error(transparent)]
    File(#[from] daybook_tls::Error),
    #[error(
        "{0:?} shares a CA with cluster.tls.ca, so an application's certificate would open the bookies and etcd. Give \
         clients a CA of their own"
    )]
    SharedCa(PathBuf),
}

/// What a client must get past on one listener.
pub(crate) struct Door {
    pub(crate) name: Arc<str>,
    pub(crate) tls: Option<Acceptor>,
    pub(crate) login: Login,
    clients: Option<Trust>,
    requires_certificate: bool,
}

#[derive(Clone)]
pub(crate) struct Doors {
    /// In the order of the listeners.
    pub(crate) listeners: Vec<Arc<Door>>,
    cluster: Option<Trust>,
}

impl Doors {
    pub(crate) fn load(listeners: &[Listener], settings: &SecuritySettings) -> Result<Self, DoorError> {
        let cluster = settings.cluster_ca.as_deref().map(Trust::new).transpose()?;
        let load = |(listener, terms): (&Listener, &Terms)| {
            let clients = terms.client_ca().map(|file| Trust::new(file)).transpose()?;
            if let (Some(clients), Some(cluster), Some(file)) = (&clients, &cluster, terms.client_ca())
                && clients.shares_a_ca_with(cluster)
            {
                return Err(DoorError::SharedCa(file.clone()));
            }
            let tls = terms.tls.as_ref().map(Acceptor::new).transpose()?;
            let requires_certificate =
                terms.tls.as_ref().is_some_and(|tls| matches!(tls.clients, ClientAuth::Required(_)));
            let (name, login) = (listener.name.as_str().into(), terms.login.clone());
            Ok(Arc::new(Door { name, tls, login, clients, requires_certificate }))
        };
        let listeners = listeners.iter().zip(&settings.listeners).map(load).collect::<Result<_, _>>()?;
        Ok(Self { listeners, cluster })
    }

    pub(super) fn take_a_password_with(&self, certificate: Option<&Peer>) -> bool {
        let is_trusted =
            |door: &Door| door.clients.as_ref().zip(certificate).is_some_and(|(cas, it)| cas.vouches_for(it));
        let takes_it =
            |door: &Door| matches!(door.login, Login::Sasl(_)) && (!door.requires_certificate || is_trusted(door));
        self.listeners.iter().any(|door| takes_it(door))
    }
}

impl Security {
    /// For a certificate that came by HTTPS: a member's, or that of the user whom the first listener to trust it names.
    pub fn log_in_by_certificate(&self, peer: &Peer, host: IpAddr) -> Option<Access> {
        let Doors { listeners, cluster } = &self.0.doors;
        let user = |door: &Arc<Door>| match (&door.login, &door.clients) {
            (Login::Certificate(rules), Some(clients)) if clients.vouches_for(peer) => {
                Some(rules.user(&peer.subject()))
            }
            _ => None,
        };
        // Listeners come first, in case their CAs have come to overlap with the cluster's since the start.
        match listeners.iter().find_map(user) {
            Some(user) => Some(self.access_of(&user?, host)),
            None => cluster.as_ref()?.vouches_for(peer).then(Access::of_member),
        }
    }
}
