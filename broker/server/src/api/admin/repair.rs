//! What a person decides about storage: draining and retiring bookies, and closing a partition by force.
//!
//! What may lose acknowledged records is done only for a caller that has accepted that loss.

use std::time::Duration;

use daybook_cluster::{PartitionId, Pool, Stake};
use daybook_ledger::protocol::Disk;
use daybook_ledger::registry::Service;
use daybook_ledger::{BookieId, Loss, OpenError, Position};
use tokio::time::timeout;

use super::{Admin, Refusal};

/// A status is wanted most when something hangs, so it waits no longer than this for the store, or for a bookie.
const SURVEY_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum RepairError {
    #[error("a standalone server has one bookie, which cannot be taken out of service")]
    Standalone,
    #[error("no such bookie is registered")]
    UnknownBookie,
    #[error("the bookie is retired, which is final")]
    Retired,
    #[error("the topic has no such partition: its last is {0}")]
    UnknownPartition(i32),
    #[error("the bookie may have the last copy of some records, in {0} of the partitions")]
    LastCopies(usize),
    #[error("acknowledged records may be lost, from offset {0} on")]
    Loss(Position),
    #[error(transparent)]
    Log(#[from] OpenError),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl From<daybook_metadata::Error> for RepairError {
    fn from(error: daybook_metadata::Error) -> Self {
        Self::Refused(error.into())
    }
}

impl Admin {
    /// `None` while the metadata store is away.
    pub async fn pool(&self) -> Result<Option<Pool>, Refusal> {
        if !self.cluster().refresh().await {
            return Ok(None);
        }
        match timeout(SURVEY_TIMEOUT, self.cluster().pool()).await {
            Ok(Ok(pool)) => Ok(Some(pool)),
            Ok(Err(error)) if !error.is_transient() => Err(error.into()),
            _ => Ok(None),
        }
    }

    /// None, unless the bookie answers.
    pub async fn disks(&self, id: BookieId) -> Vec<Disk> {
        timeout(SURVEY_TIMEOUT, self.bookies.disks(id)).await.ok().and_then(Result::ok).unwrap_or_default()
    }

    pub async fn drain(&self, id: BookieId, cancel: bool) -> Result<(), RepairError> {
        self.set_service(id, if cancel { Service::Active } else { Service::Draining }).await
    }

    pub async fn stake(&self, id: BookieId) -> Result<Stake, RepairError> {
        self.check_has_a_pool()?;
        self.cluster().catch_up().await?;
        let mut stake = self.cluster().stake(id).await?;
        // The records of a deleted topic linger until it is swept up.
        let view = self.cluster().view();
        stake.last_copies.retain(|partition| view.topic_by_id(partition.topic).is_some());
        Ok(stake)
    }

    pub async fn retire(&self, id: BookieId, accept_loss: bool) -> Result<Stake, RepairError> {
        let stake = self.stake(id).await?;
        if !stake.last_copies.is_empty() && !accept_loss {
            return Err(RepairError::LastCopies(stake.last_copies.len()));
        }
        self.set_service(id, Service::Retired).await.map(|()| stake)
    }

    pub async fn assess_loss(&self, topic: &str, index: i32) -> Result<Vec<Loss>, RepairError> {
        Ok(self.bookies.assess_loss(&self.partition(topic, index).await?.log_id()).await?)
    }

    pub async fn force_close(
        &self,
        topic: &str,
        index: i32,
        accept_loss_from: Option<Position>,
    ) -> Result<Vec<Loss>, RepairError> {
        let partition = self.partition(topic, index).await?;
        let losses = self.bookies.assess_loss(&partition.log_id()).await?;
        let Some(lowest) = losses.iter().map(|loss| loss.from).min() else { return Ok(losses) };
        if accept_loss_from.is_none_or(|accepted| lowest < accepted) {
            return Err(RepairError::Loss(lowest));
        }
        // Consumers notice that offsets are used again only by a new epoch, so that must come before the first of them.
        if losses.iter().any(|loss| loss.until.is_none()) {
            self.cluster().reopen(partition).await?;
        }
        let losses = self.bookies.force_close(&partition.log_id(), &losses).await?;
        tracing::warn!(topic, partition = index, ?losses, "closed a partition by force");
        // A leader that has it open would go on looking for what is gone.
        self.cluster().reopen(partition).await?;
        Ok(losses)
    }

    async fn set_service(&self, id: BookieId, service: Service) -> Result<(), RepairError> {
        self.check_has_a_pool()?;
        if self.cluster().set_service(id, service).await?.ok_or(RepairError::UnknownBookie)?.service != service {
            return Err(RepairError::Retired);
        }
        tracing::info!(bookie = %id, ?service, "changed a bookie's service");
        Ok(())
    }

    fn check_has_a_pool(&self) -> Result<(), RepairError> {
        if self.is_standalone() { Err(RepairError::Standalone) } else { Ok(()) }
    }

    async fn partition(&self, topic: &str, index: i32) -> Result<PartitionId, RepairError> {
        let topic = self.topic(topic).await?;
        topic.partition(index).ok_or(RepairError::UnknownPartition(topic.partitions - 1))
    }
}
