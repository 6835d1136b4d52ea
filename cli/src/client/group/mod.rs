//! `daybook group`.

mod tables;

use clap::Subcommand;
use daybook_admin::{Position, Seek, Server};

use super::words::counted;
use crate::failure::Failure;
use crate::terminal::{ConfirmFlags, OutputFlags, plain, tell};

#[derive(Subcommand)]
pub(crate) enum Action {
    /// List the groups, and how far behind each is
    #[command(after_help = "Examples:
  daybook group list
  daybook group list -o json | jq -r '.groups[] | select(.lag.seconds > 60) | .name'")]
    List,
    /// Show a group's members and its lag in each partition, and say why it is behind
    #[command(after_help = "Examples:
  daybook group describe billing
  daybook group describe billing -o json | jq .lag.records")]
    Describe {
        #[arg(value_name = "GROUP")]
        name: String,
    },
    /// Move the commits of a group that has no members, so that it reads records again or skips them
    #[command(after_help = "Examples:
  # Read the last 15 minutes again
  daybook group seek billing --to 15m
  # Step over a record that stops the consumer
  daybook group seek billing --topic orders --partition 0 --to 1201
  daybook group seek billing --to end --yes")]
    Seek {
        #[arg(value_name = "GROUP")]
        name: String,
        /// start, end, an offset, an RFC 3339 time or an age such as 15m
        #[arg(long, value_name = "POSITION")]
        to: Position,
        /// Only this topic, and not every one in which the group has a commit
        #[arg(long, value_name = "NAME")]
        topic: Option<String>,
        /// Only this partition of that topic
        #[arg(long, value_name = "N", requires = "topic", value_parser = clap::value_parser!(i32).range(0..))]
        partition: Option<i32>,
        #[command(flatten)]
        confirm: ConfirmFlags,
    },
    /// Delete a group that has no members, with its commits
    #[command(after_help = "Examples:
  daybook group delete billing
  daybook group delete billing --yes")]
    Delete {
        #[arg(value_name = "GROUP")]
        name: String,
        #[command(flatten)]
        confirm: ConfirmFlags,
    },
}

pub(crate) async fn run(action: &Action, server: &Server, output: &OutputFlags) -> Result<(), Failure> {
    match action {
        Action::List => list(server, output).await,
        Action::Describe { name } => {
            let group = server.group(name).await?;
            output.show(&group, &tables::group(&group))
        }
        Action::Seek { name, to, topic, partition, confirm } => {
            let wanted = Seek { to: Some(*to), topic: topic.clone(), partition: *partition, ..Seek::default() };
            let effect = server.effect_of_seeking(name, &wanted).await?;
            confirm.confirm(&tables::effect_of_seeking(&effect), "Move it?")?;
            let moved = server.seek(name, &effect.exactly()).await?;
            output.show(&moved, &[format!("Group {name:?} was moved in {}.", counted(moved.moves.len(), "partition"))])
        }
        Action::Delete { name, confirm } => delete(server, name, confirm, output).await,
    }
}

/// A list with gaps is shown, and is a failure all the same, so that no script takes it for the whole.
async fn list(server: &Server, output: &OutputFlags) -> Result<(), Failure> {
    let groups = server.groups().await?;
    output.show(&groups, &tables::groups(&groups.groups))?;
    if groups.unanswered.is_empty() {
        return Ok(());
    }
    tell(&groups.unanswered.iter().map(ToString::to_string).collect::<Vec<_>>());
    Err(Failure::failed("the list is not whole. Ask again, or see `daybook status`"))
}

async fn delete(server: &Server, name: &str, confirm: &ConfirmFlags, output: &OutputFlags) -> Result<(), Failure> {
    let group = server.group(name).await?;
    // The server would refuse too, but only after a question that was not worth asking.
    if !group.members.is_empty() {
        let members = counted(group.members.len(), "member");
        return Err(Failure::Failed(plain(&format!("the group {name:?} has {members}. Stop its consumers first"))));
    }
    confirm.confirm(&tables::effect_of_deleting(&group), "Delete it?")?;
    server.delete_group(name).await?;
    output.show(&group, &[format!("Group {name:?} is deleted.")])
}
