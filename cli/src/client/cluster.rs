//! `daybook cluster`.

use clap::Subcommand;
use daybook_admin::{Bookie, Broker, Drain, ForceClose, Partition, Retire, Server, Service};
use serde::Serialize;

use super::{bookie_id, drain, effects, tables};
use crate::failure::Failure;
use crate::progress::Progress;
use crate::terminal::{ConfirmFlags, OutputFlags};

#[derive(Subcommand)]
pub(crate) enum Action {
    /// List the brokers and the bookies
    #[command(after_help = "Examples:
  daybook cluster nodes")]
    Nodes,
    /// List the settings of the server that --server names
    #[command(after_help = "Examples:
  daybook cluster config | grep retention")]
    Config,
    /// Move a bookie's copies to other bookies, and wait for that. It goes on if this command is interrupted
    #[command(after_help = "Examples:
  daybook cluster drain 381440cd3c87f387
  daybook cluster drain 381440cd3c87f387 --cancel")]
    Drain {
        /// The bookie, as `daybook cluster nodes` shows it
        id: String,
        /// End the drain, and let the bookie take new ledgers again
        #[arg(long)]
        cancel: bool,
    },
    /// Count a bookie's copies as gone for ever, so that they are made again at once
    #[command(after_help = "Examples:
  daybook cluster retire 381440cd3c87f387")]
    Retire {
        /// The bookie, as `daybook cluster nodes` shows it
        id: String,
        #[command(flatten)]
        confirm: ConfirmFlags,
    },
    /// Make a partition available without the bookies that it waits for. Acknowledged records may be lost
    #[command(after_help = "Examples:
  daybook cluster force-close orders:0")]
    ForceClose {
        #[arg(value_name = "TOPIC:PARTITION", value_parser = partition)]
        partition: Partition,
        #[command(flatten)]
        confirm: ConfirmFlags,
    },
}

#[derive(Serialize)]
struct Nodes {
    brokers: Vec<Broker>,
    bookies: Vec<Bookie>,
}

pub(crate) async fn run(action: &Action, server: &Server, output: &OutputFlags) -> Result<(), Failure> {
    match action {
        Action::Nodes => {
            let (brokers, bookies) = tokio::try_join!(server.brokers(), server.bookies())?;
            let lines = tables::nodes(&brokers, &bookies);
            output.show(&Nodes { brokers, bookies }, &lines)
        }
        Action::Config => {
            let config = server.config().await?;
            output.show(&config, &tables::config(&config))
        }
        Action::Drain { id, cancel: false } => drain::run(server, &bookie_id::check(server, id).await?, output).await,
        Action::Drain { id, cancel: true } => {
            let id = bookie_id::check(server, id).await?;
            let bookie = server.drain(&id, Drain { cancel: true }).await?;
            output.show(&bookie, &[format!("Bookie {id} is active, and takes new ledgers.")])
        }
        Action::Retire { id, confirm } => retire(server, &bookie_id::check(server, id).await?, confirm, output).await,
        Action::ForceClose { partition, confirm } => force_close(server, partition, confirm, output).await,
    }
}

async fn retire(server: &Server, id: &str, confirm: &ConfirmFlags, output: &OutputFlags) -> Result<(), Failure> {
    let mut retirement = Progress::during("Reading every ledger's record", server.effect_of_retiring(id)).await?;
    if retirement.bookie.service != Service::Retired {
        confirm.confirm(&effects::of_retiring(&retirement), "Retire it?")?;
        retirement = server.retire(id, Retire { accept_loss: retirement.last_copies > 0 }).await?;
    }
    output.show(&retirement, &[format!("Bookie {id} is retired.")])
}

async fn force_close(
    server: &Server,
    partition: &Partition,
    confirm: &ConfirmFlags,
    output: &OutputFlags,
) -> Result<(), Failure> {
    let mut losses = Progress::during("Asking its bookies", server.effect_of_force_closing(partition)).await?;
    if let accept_loss_from @ Some(_) = losses.lowest_offset() {
        confirm.confirm(&effects::of_force_closing(partition, &losses), "Close it by force?")?;
        losses = server.force_close(partition, ForceClose { accept_loss_from }).await?;
    }
    output.show(&losses, &effects::after_force_closing(partition, &losses))
}

fn partition(text: &str) -> Result<Partition, &'static str> {
    // In a URL, a name of nothing but a dot or two would be a step along the path.
    let parts = text.rsplit_once(':').filter(|(topic, _)| !matches!(*topic, "" | "." | ".."));
    let parsed = parts.and_then(|(topic, number)| Some((topic, number.parse().ok().filter(|&number| number >= 0)?)));
    let (topic, partition) = parsed.ok_or("expected a topic and the number of a partition, such as orders:0")?;
    Ok(Partition { topic: topic.into(), partition })
}
