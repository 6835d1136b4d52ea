//! What bookies and metadata say, in the API's terms.

use daybook_admin::{Code, Disk, DiskState, Error, Obstacle, Reach, Service};
use daybook_ledger::{audit, protocol, registry};

pub fn disk(
    protocol::Disk { path, used_bytes, total_bytes, warning_bytes, full_bytes, state }: protocol::Disk,
) -> Disk {
    let state = match state {
        protocol::DiskState::Fine => DiskState::Fine,
        protocol::DiskState::Warning => DiskState::Warning,
        protocol::DiskState::Full => DiskState::Full,
        protocol::DiskState::Failed => DiskState::Failed,
    };
    Disk { path, used_bytes, total_bytes, warning_bytes, full_bytes, state }
}

pub fn service(service: registry::Service, standing: Option<&audit::Standing>) -> Service {
    match service {
        registry::Service::Active => Service::Active,
        registry::Service::Draining if standing.is_some_and(audit::Standing::is_drained) => Service::Drained,
        registry::Service::Draining => Service::Draining,
        registry::Service::Retired => Service::Retired,
    }
}

pub fn obstacle(obstacle: audit::Obstacle) -> Obstacle {
    match obstacle {
        audit::Obstacle::Open => Obstacle::Open,
        audit::Obstacle::NoTarget => Obstacle::NoTarget,
        audit::Obstacle::Unreadable => Obstacle::Unreadable,
        audit::Obstacle::HolderAway => Obstacle::HolderAway,
    }
}

pub(crate) fn reach(reach: audit::Reach) -> Reach {
    match reach {
        audit::Reach::Connected => Reach::Connected,
        audit::Reach::Away => Reach::Away,
        audit::Reach::Lost => Reach::Lost,
        audit::Reach::Superseded => Reach::Superseded,
    }
}

pub fn store_is_away() -> Error {
    Error::new(Code::Unavailable, "the metadata store is away", "Check etcd, and ask again")
}

pub(crate) fn store_failed(error: daybook_metadata::Error) -> Error {
    if error.is_transient() {
        Error::new(Code::Unavailable, error.to_string(), "Check etcd, and ask again")
    } else {
        Error::new(Code::Internal, error.to_string(), "Look in the logs of this server and of etcd")
    }
}
