//! All that happens in a run, in order: for a person to read, and for a tap to check.

use std::fmt::{self, Display};
use std::sync::{Arc, Mutex, OnceLock};

use daybook_ledger::protocol::{Answer, Call, Request, Response};
use daybook_ledger::{BookieId, Entry};
use daybook_metadata::{Revision, Txn, Write};
use tokio::time::Instant;

/// Something that a node does, at the instant at which it does it.
pub(crate) enum Sight<'a> {
    /// A client lets go of a request, which may never arrive.
    Sent {
        by: &'a str,
        to: BookieId,
        request: &'a Request,
    },
    Received {
        by: BookieId,
        connection: u64,
        request: &'a Request,
    },
    /// A bookie lets go of a response, which may never arrive.
    Said {
        by: BookieId,
        connection: u64,
        to: &'a str,
        response: &'a Response,
    },
    /// A transaction sets out for the store.
    Proposed {
        by: &'a str,
        txn: &'a Txn,
    },
    Landed {
        by: &'a str,
        txn: &'a Txn,
        revision: Revision,
    },
}

type Tap = Box<dyn Fn(&Sight<'_>) + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Trace(Arc<Shared>);

struct Shared {
    began: Instant,
    printed: bool,
    lines: OnceLock<Mutex<Vec<String>>>,
    tap: OnceLock<Tap>,
}

pub(super) fn is_printed() -> bool {
    std::env::var_os("SIMULATION_TRACE").is_some()
}

impl Trace {
    pub(crate) fn new() -> Self {
        let (lines, tap) = Default::default();
        Self(Arc::new(Shared { began: Instant::now(), printed: is_printed(), lines, tap }))
    }

    /// Keeps the lines from now on.
    pub(crate) fn record(&self) {
        self.0.lines.get_or_init(Mutex::default);
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        self.0.lines.get().expect("the trace is recorded").lock().unwrap().clone()
    }

    pub(crate) fn tap(&self, tap: impl Fn(&Sight<'_>) + Send + Sync + 'static) {
        assert!(self.0.tap.set(Box::new(tap)).is_ok(), "a trace has one tap");
    }

    pub(crate) fn note(&self, event: impl Display) {
        let line = || format!("{:7} {event}", self.0.began.elapsed().as_millis());
        if self.0.printed {
            println!("{}", line());
        }
        if let Some(lines) = self.0.lines.get() {
            lines.lock().unwrap().push(line());
        }
    }

    /// Whether a sight would reach anyone.
    pub(super) fn is_watched(&self) -> bool {
        self.0.printed || self.0.lines.get().is_some() || self.0.tap.get().is_some()
    }

    pub(super) fn show(&self, sight: Sight<'_>) {
        self.note(&sight);
        if let Some(tap) = self.0.tap.get() {
            tap(&sight);
        }
    }
}

impl Display for Sight<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Sent { by, to, request } => write!(f, "{by} sends {to} {}", asked(request)),
            Self::Received { by, connection, request } => write!(f, "{by} receives #{connection} {}", asked(request)),
            Self::Said { by, connection, to, response } => {
                write!(f, "{by} tells {to} #{connection} ")?;
                match response {
                    Response::Answer(call, Ok(Answer::Entries(entries))) => write!(f, "{call:?} {}", run(entries)),
                    other => write!(f, "{other:?}"),
                }
            }
            Self::Proposed { by, txn } => write!(f, "{by} proposes, under {:?}", txn.guards),
            Self::Landed { by, txn, revision } => {
                write!(f, "{by} makes revision {revision}:")?;
                txn.writes.iter().try_for_each(|change| match change {
                    Write::Put { key, value, .. } => write!(f, " {key} = {}", String::from_utf8_lossy(value)),
                    Write::Delete { key } => write!(f, " {key} is deleted"),
                })
            }
        }
    }
}

fn asked(request: &Request) -> String {
    match request {
        Request::Add(entry, _) => format!("Add {}", run(std::slice::from_ref(entry))),
        Request::Call(id, Call::Fill(entries)) => format!("{id:?} Fill {}", run(entries)),
        Request::Call(id, call) => format!("{id:?} {call:?}"),
    }
}

fn run(entries: &[Entry]) -> String {
    let (first, last) = (entries[0].header, entries[entries.len() - 1].header);
    format!(
        "LedgerId({}) entries {}..={}, positions {}..{}, committed {}, {:08x}",
        first.ledger, first.id, last.id, first.start, last.end, last.committed, last.payload_checksum
    )
}
