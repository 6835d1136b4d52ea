//! `daybook consume`: the records of a topic, or those that match.
//!
//! The server keeps nothing between pages. Each comes with a cursor, which is taken up only once the page is printed.
//! So any request may be repeated, and no record is lost or printed twice.

mod printing;

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;

use clap::Args;
use daybook_admin::{CallError, Code, Position, RecordQuery, Server};
use tokio::io::Interest;
use tokio::net::unix::pipe;

use self::printing::Style;
use super::ClientFlags;
use super::outage::outlast;
use super::words::counted;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::terminal::{print, tell};

const PAGE_RECORDS: u64 = 10_000;
/// How long the server holds a request while there is nothing new.
const WAIT_MS: u64 = 5_000;

const EXAMPLES: &str = "\
A POSITION is start, end, an offset, a time such as 2026-05-01T09:30:00Z, or an age such as 15m.
A terminal is shown whole records. A pipe or a file gets the bytes of each value, and a newline.

Examples:
  daybook consume orders
  daybook consume orders --from 15m --grep refund
  # One record
  daybook consume orders --partition 2 --from 1041 --limit 1
  # Records as they arrive
  daybook consume orders --from end
  daybook consume orders --key shop-7 -o json | jq .headers";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct ConsumeFlags {
    /// The topic. It is read without a group, so no offset is committed
    topic: String,
    /// Where to begin in each partition. From `end`, it follows
    #[arg(long, value_name = "POSITION", default_value = "start")]
    from: Position,
    /// Where to stop. The record there is left out [default: end, as it is now]
    #[arg(long, value_name = "POSITION")]
    to: Option<Position>,
    /// Do not stop at the end, but print records as they arrive
    #[arg(short, long, conflicts_with = "to")]
    follow: bool,
    /// Only this partition
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(0..))]
    partition: Option<i32>,
    /// Only records with exactly this key
    #[arg(long, value_name = "KEY")]
    key: Option<String>,
    /// Only records with this text in their key, their value or a header. It is no pattern, and case counts
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,
    /// Stop after this many records
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
    #[command(flatten)]
    client: ClientFlags,
}

#[derive(Default)]
struct Counts {
    printed: u64,
    scanned: u64,
}

pub(crate) fn run(flags: &ConsumeFlags) -> Result<(), Failure> {
    flags.client.with_server(async |server| {
        let counts = tokio::select! {
            counts = consume(server, flags) => counts?,
            () = reader_gone() => return Err(Failure::PipeClosed),
        };
        if counts.printed == 0 && io::stderr().is_terminal() {
            tell(&[match counts.scanned {
                0 => "There are no records in that range. --follow waits for new ones.".into(),
                scanned => format!("No match in {}.", counted(scanned, "record")),
            }]);
        }
        Ok(())
    })
}

async fn consume(server: &Server, flags: &ConsumeFlags) -> Result<Counts, Failure> {
    let style = Style::of_stdout(flags.client.output.is_json());
    let (mut query, mut counts, mut progress) = (flags.first_query(), Counts::default(), None);
    if query.to.is_none() && io::stdout().is_terminal() {
        tell(&[format!("Following {}. Ctrl-C ends.", flags.topic)]);
    }
    loop {
        let wanted = flags.limit.map_or(PAGE_RECORDS, |limit| PAGE_RECORDS.min(limit - counts.printed));
        query.limit = Some(wanted as usize);
        // A server that has never answered is more likely a wrong --server than a restart.
        let has_answered = query.cursor.is_some();
        let may_repeat = |error: &CallError| error.code().map_or(has_answered, |code| code == Code::Unavailable);
        let page = outlast(progress.as_ref(), may_repeat, async || server.records(&flags.topic, &query).await).await?;

        let show = || {
            if page.skipped > 0 {
                tell(&[format!("Deleted before they could be read: {}.", counted(page.skipped, "offset"))]);
            }
            print(&style.render(&page.records))
        };
        progress.as_ref().map_or_else(show, |bar: &Progress| bar.aside(show))?;
        counts.printed += page.records.len() as u64;
        counts.scanned += page.scanned;
        if page.done || flags.limit.is_some_and(|limit| counts.printed >= limit) {
            return Ok(counts);
        }
        if page.remaining > 0 && flags.is_search() {
            let bar = progress.get_or_insert_with(|| Progress::bar("Searching"));
            bar.say(&format!("Searching, {} found", counts.printed));
            bar.set(counts.scanned, counts.scanned.saturating_add(page.remaining));
        } else {
            progress = None;
        }
        query = RecordQuery { wait_ms: Some(WAIT_MS), ..query.after(&page) };
    }
}

impl ConsumeFlags {
    /// It does not wait, so that `end` and an age are pinned in a cursor before anything can go wrong.
    fn first_query(&self) -> RecordQuery {
        let follows = self.follow || self.from == Position::End;
        RecordQuery {
            from: Some(self.from),
            to: self.to.or((!follows).then_some(Position::End)),
            partition: self.partition,
            key: self.key.clone(),
            grep: self.grep.clone(),
            ..RecordQuery::default()
        }
    }

    fn is_search(&self) -> bool {
        self.key.is_some() || self.grep.is_some()
    }
}

/// Ends when stdout is a pipe that nobody reads. A write would tell too, but on a quiet topic there may never be one.
async fn reader_gone() {
    // The checked form would make stdout non-blocking, for every process that shares it.
    match io::stdout().as_fd().try_clone_to_owned().and_then(pipe::Sender::from_owned_fd_unchecked) {
        Ok(stdout) => drop(stdout.ready(Interest::ERROR).await),
        // A file cannot be watched, and has no reader to lose.
        Err(_) => std::future::pending().await,
    }
}
