//! Closing a partition by force. It may lose acknowledged records, so it is done only for a caller that accepts that loss.

use daybook_cluster::PartitionId;
use daybook_ledger::{Loss, OpenError, Position};

use super::{Admin, Refusal};

#[derive(Debug, thiserror::Error)]
pub enum RepairError {
    #[error("the topic has no such partition: its last is {0}")]
    UnknownPartition(i32),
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
    pub async fn assess_loss(&self, topic: &str, index: i32) -> Result<Vec<Loss>, RepairError> {
        Ok(self.bookies().assess_loss(&self.partition(topic, index).await?.log_id()).await?)
    }

    pub async fn force_close(
        &self,
        topic: &str,
        index: i32,
        accept_loss_from: Option<Position>,
    ) -> Result<Vec<Loss>, RepairError> {
        let partition = self.partition(topic, index).await?;
        let losses = self.bookies().assess_loss(&partition.log_id()).await?;
        let Some(lowest) = losses.iter().map(|loss| loss.from).min() else { return Ok(losses) };
        if accept_loss_from.is_none_or(|accepted| lowest < accepted) {
            return Err(RepairError::Loss(lowest));
        }
        // Consumers notice that offsets are used again only by a new epoch, so that must come before the first of them.
        if losses.iter().any(|loss| loss.until.is_none()) {
            self.cluster().reopen(partition).await?;
        }
        let losses = self.bookies().force_close(&partition.log_id(), &losses).await?;
        tracing::warn!(topic, partition = index, ?losses, "closed a partition by force");
        // A leader that has it open would go on looking for what is gone.
        self.cluster().reopen(partition).await?;
        Ok(losses)
    }

    async fn partition(&self, topic: &str, index: i32) -> Result<PartitionId, RepairError> {
        let topic = self.topic(topic).await?;
        topic.partition(index).ok_or(RepairError::UnknownPartition(topic.partitions - 1))
    }
}
