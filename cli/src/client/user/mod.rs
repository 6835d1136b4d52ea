//! `daybook user`.

mod change;
mod rule;
mod tables;

use clap::Subcommand;
use daybook_admin::{Code, Server, Users};

use self::change::ChangeFlags;
use crate::failure::Failure;
use crate::terminal::{ConfirmFlags, OutputFlags};

#[derive(Subcommand)]
pub(crate) enum Action {
    /// List the names that have a password, an ACL or a quota
    #[command(after_help = "Examples:
  daybook user list")]
    List,
    /// Show a user's ACLs and quotas
    #[command(after_help = "Examples:
  daybook user describe shop")]
    Describe { name: String },
    /// Create a user, or change it. What is not named stays as it is
    #[command(after_help = "A RULE is OPERATIONS:RESOURCE:NAME, or OPERATIONS:cluster.
A RESOURCE is topic, group or transactional-id. A NAME that ends in * is a prefix.

Examples:
  daybook user set shop --new-password-file shop.txt --allow read,write:topic:orders --allow 'read:group:shop.*'
  daybook user set shop --remove-allow write:topic:orders
  daybook user set shop --producer-byte-rate 10MiB --consumer-byte-rate none")]
    #[command(override_usage = "daybook user set <NAME> <OPTIONS>")]
    Set {
        name: String,
        #[command(flatten)]
        change: ChangeFlags,
    },
    /// Take away a user's password, ACLs and quotas
    #[command(after_help = "Examples:
  daybook user delete shop")]
    Delete {
        name: String,
        #[command(flatten)]
        confirm: ConfirmFlags,
    },
}

pub(crate) async fn run(action: &Action, server: &Server, output: &OutputFlags) -> Result<(), Failure> {
    match action {
        Action::List => {
            let users = server.users().await?;
            let lines = tables::list(&users);
            output.show(&Users { users }, &lines)
        }
        Action::Describe { name } => {
            let user = server.user(name).await?;
            output.show(&user, &tables::description(&user))
        }
        Action::Set { name, change } => set(server, name, change, output).await,
        Action::Delete { name, confirm } => {
            let user = server.user(name).await?;
            confirm.confirm(&tables::effect_of_deleting(&user), "Delete it?")?;
            server.delete_user(name).await?;
            output.show(&user, &[format!("User {name} is deleted.")])
        }
    }
}

async fn set(server: &Server, name: &str, flags: &ChangeFlags, output: &OutputFlags) -> Result<(), Failure> {
    let password = flags.password()?;
    let before = match server.user(name).await {
        Err(error) if error.code() == Some(Code::UnknownUser) => None,
        user => Some(user?),
    };
    let user = server.set_user(name, &flags.change(password, before.as_ref())?).await?;
    // A slip in the name makes a new user, so that is said.
    let lines = match (before, tables::has_nothing(&user)) {
        (_, true) => vec![format!("There is now no user {name}: it has no password, ACL or quota.")],
        (None, false) => [vec![format!("User {name} is created.")], tables::description(&user)].join(&String::new()),
        (Some(_), false) => tables::description(&user),
    };
    output.show(&user, &lines)
}
