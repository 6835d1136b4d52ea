//! `daybook topic`.

mod effects;
mod tables;

use clap::{Args, Subcommand, value_parser};
use daybook_admin::{NewTopic, PartitionState, Position, Server, Topic, TopicChange, Topics, Trim};
use daybook_settings::topic::{TOPIC_TABLE, plain_value};
use serde::Serialize;

use super::words::counted;
use crate::failure::Failure;
use crate::terminal::{ConfirmFlags, OutputFlags};

#[derive(Subcommand)]
pub(crate) enum Action {
    /// List the topics that you may see
    #[command(after_help = "Examples:
  daybook topic list
  daybook topic list -o json | jq -r '.topics[].name'")]
    List {
        /// Also those that the brokers keep for themselves
        #[arg(long)]
        all: bool,
    },
    /// Show a topic's settings, and the leader, offsets and copies of each partition
    #[command(after_help = "Examples:
  daybook topic describe orders")]
    Describe { name: String },
    /// Create a topic. What is not given takes the broker's default
    #[command(after_help = "Examples:
  daybook topic create orders --partitions 12 --set retention.ms=30d
  daybook topic create prices --set cleanup.policy=compact")]
    Create {
        name: String,
        #[command(flatten)]
        shape: ShapeFlags,
    },
    /// Change a topic. What is not named stays as it is
    #[command(after_help = "Examples:
  daybook topic alter orders --partitions 24
  daybook topic alter orders --set retention.bytes=10GiB --unset retention.ms")]
    Alter(AlterFlags),
    /// Delete a topic's oldest records
    #[command(after_help = "Examples:
  daybook topic trim orders --before 7d
  daybook topic trim orders --before 1200 --partition 3
  daybook topic trim orders --before end --yes")]
    Trim(TrimFlags),
    /// Delete a topic with all its records
    #[command(after_help = "Examples:
  daybook topic delete orders")]
    Delete {
        name: String,
        #[command(flatten)]
        confirm: ConfirmFlags,
    },
}

#[derive(Args)]
pub(crate) struct ShapeFlags {
    /// How many partitions it has. That can only grow
    #[arg(long, value_name = "N", value_parser = value_parser!(i32).range(1..))]
    partitions: Option<i32>,
    /// How many bookies keep each record
    #[arg(long, value_name = "N", value_parser = value_parser!(i16).range(1..))]
    replication_factor: Option<i16>,
    /// One of a topic's settings, such as retention.ms=30d. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    set: Vec<(String, String)>,
}

#[derive(Args)]
pub(crate) struct AlterFlags {
    name: String,
    #[command(flatten)]
    shape: ShapeFlags,
    /// Return a setting to the broker's default. May be repeated
    #[arg(long, value_name = "KEY", value_parser = key)]
    unset: Vec<String>,
    /// Forget the brokers that its partitions were assigned to, and leave that to the controller again
    #[arg(long)]
    unassign: bool,
    #[command(flatten)]
    confirm: ConfirmFlags,
}

#[derive(Args)]
pub(crate) struct TrimFlags {
    name: String,
    /// Where what is kept begins: an RFC 3339 time, an age such as 7d, end, or with --partition an offset
    #[arg(long, value_name = "POSITION")]
    before: Position,
    /// Only this partition [default: all]
    #[arg(long, value_name = "N", value_parser = value_parser!(i32).range(0..))]
    partition: Option<i32>,
    #[command(flatten)]
    confirm: ConfirmFlags,
}

#[derive(Serialize)]
struct Description {
    topic: Topic,
    partitions: Vec<PartitionState>,
}

pub(crate) async fn run(action: &Action, server: &Server, output: &OutputFlags) -> Result<(), Failure> {
    match action {
        Action::List { all } => {
            let mut topics = server.topics().await?;
            topics.retain(|topic| *all || !topic.internal);
            let lines = tables::list(&topics);
            output.show(&Topics { topics }, &lines)
        }
        Action::Describe { name } => {
            let (topic, partitions) = tokio::try_join!(server.topic(name), server.partitions(name))?;
            let lines = [tables::summary(&topic), tables::partitions(&partitions)].join(&String::new());
            output.show(&Description { topic, partitions }, &lines)
        }
        Action::Create { name, shape: ShapeFlags { partitions, replication_factor, set } } => {
            let (name, config) = (name.clone(), set.iter().cloned().collect());
            let new = NewTopic { name, partitions: *partitions, replication_factor: *replication_factor, config };
            let topic = server.create_topic(&new).await?;
            output.show(&topic, &tables::summary(&topic))
        }
        Action::Alter(flags) => alter(server, flags, output).await,
        Action::Trim(flags) => trim(server, flags, output).await,
        Action::Delete { name, confirm } => {
            let (topic, partitions) = tokio::try_join!(server.topic(name), server.partitions(name))?;
            confirm.confirm(&effects::of_deleting(name, &partitions), "Delete it?")?;
            ensure_same(server, &topic).await?;
            server.delete_topic(name).await?;
            output.show(&topic, &[format!("Topic {name} is deleted.")])
        }
    }
}

async fn alter(server: &Server, flags: &AlterFlags, output: &OutputFlags) -> Result<(), Failure> {
    let change = flags.change()?;
    let before = server.topic(&flags.name).await?;
    if let Some(effect) = effects::of_altering(&before, &change) {
        flags.confirm.confirm(&effect, "Change it?")?;
        ensure_same(server, &before).await?;
    }
    let topic = server.change_topic(&flags.name, &change).await?;
    output.show(&topic, &tables::summary(&topic))
}

async fn trim(server: &Server, flags: &TrimFlags, output: &OutputFlags) -> Result<(), Failure> {
    let (name, topic) = (&flags.name, server.topic(&flags.name).await?);
    let trim = Trim { before: Some(flags.before), partition: flags.partition, ..Trim::default() };
    let effect = server.effect_of_trimming(name, &trim).await?;
    if effect.offsets() == 0 {
        return output.show(&effect, &[format!("Nothing lies before that in {name}, which is left as it is.")]);
    }
    flags.confirm.confirm(&effects::of_trimming(name, &effect), "Delete them?")?;
    ensure_same(server, &topic).await?;
    // By offset, since `end` and an age have moved on while the person was reading.
    let trimmed = server.trim(name, &effect.exactly()).await?;
    output.show(&trimmed, &[format!("Deleted {} of {name}.", counted(trimmed.offsets(), "offset"))])
}

/// A question may stand for hours, and its answer is not about a new topic of the same name.
async fn ensure_same(server: &Server, shown: &Topic) -> Result<(), Failure> {
    if server.topic(&shown.name).await?.id == shown.id {
        return Ok(());
    }
    Err(Failure::Failed(format!("nothing was changed, since {} has been deleted and created again", shown.name)))
}

impl AlterFlags {
    fn change(&self) -> Result<TopicChange, Failure> {
        let ShapeFlags { partitions, replication_factor, ref set } = self.shape;
        if let Some((key, _)) = set.iter().find(|(key, _)| self.unset.contains(key)) {
            return Err(Failure::Usage(format!("{key} cannot be both set and unset")));
        }
        let set = set.iter().map(|(key, value)| (key.clone(), Some(value.clone())));
        let config = set.chain(self.unset.iter().map(|key| (key.clone(), None))).collect();
        let change = TopicChange { partitions, replication_factor, config, unassign: self.unassign };
        if change == TopicChange::default() {
            return Err(Failure::Usage("say what to change, such as with --partitions or --set".into()));
        }
        Ok(change)
    }
}

/// The value is made plain, so that it can be compared with the one that the topic has.
fn setting(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.trim().into(), plain_value(key.trim(), value).map_err(|problem| problem.to_string())?))
}

fn key(text: &str) -> Result<String, String> {
    TOPIC_TABLE.key(text.trim()).map(|key| key.name.into()).map_err(|problem| problem.to_string())
}
