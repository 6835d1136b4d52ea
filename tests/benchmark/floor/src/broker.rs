//! The one topic, and the way of a produce request from its offsets to a quorum of copies.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::{Notify, mpsc, oneshot};

use crate::frames::{self, Pieces};
use crate::journal;

const MAX_FRAMES_IN_A_WRITE: usize = 256;

pub(crate) struct Broker {
    state: Mutex<State>,
    copies: Copies,
    pub(crate) committed: Notify,
}

enum Copies {
    Journal(std::sync::mpsc::Sender<Bytes>),
    Bookies(Vec<mpsc::UnboundedSender<Pieces>>),
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) topic: Option<Bytes>,
    pub(crate) partitions: Vec<Partition>,
    pending: VecDeque<Append>,
    /// How many appends each copy has synced.
    synced: Vec<u64>,
    committed: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Partition {
    pub(crate) next_offset: i64,
    /// What is committed, and the consumer has not yet passed.
    pub(crate) tail: VecDeque<Batch>,
}

#[derive(Clone)]
pub(crate) struct Batch {
    pub(crate) partition: usize,
    pub(crate) offset: i64,
    pub(crate) records: i64,
    /// All that follows its offset.
    pub(crate) body: Bytes,
}

/// A produce request that waits for its quorum.
pub(crate) struct Append {
    pub(crate) batches: Vec<Batch>,
    pub(crate) response: Pieces,
    pub(crate) reply: oneshot::Sender<Pieces>,
}

impl Batch {
    pub(crate) fn end(&self) -> i64 {
        self.offset + self.records
    }
}

impl Broker {
    pub(crate) fn with_journal(directory: PathBuf) -> Arc<Self> {
        let (journal, queued) = std::sync::mpsc::channel();
        let broker = Self::new(Copies::Journal(journal), 1);
        let told = broker.clone();
        journal::spawn(directory, queued, move |count| told.synced(0, count));
        broker
    }

    pub(crate) async fn with_bookies(addresses: &[String]) -> io::Result<Arc<Self>> {
        let (links, queues): (Vec<_>, Vec<_>) = addresses.iter().map(|_| mpsc::unbounded_channel()).unzip();
        let broker = Self::new(Copies::Bookies(links), addresses.len());
        for (copy, (address, mut queued)) in addresses.iter().zip(queues).enumerate() {
            let socket = TcpStream::connect(address).await?;
            socket.set_nodelay(true)?;
            let (mut from, mut to) = socket.into_split();
            let told = broker.clone();
            tokio::spawn(async move {
                while let Ok(count) = from.read_u64().await {
                    told.synced(copy, count);
                }
            });
            tokio::spawn(async move {
                let mut taken = Vec::new();
                while queued.recv_many(&mut taken, MAX_FRAMES_IN_A_WRITE).await > 0 {
                    frames::write(&mut to, &taken).await.expect("a bookie has gone");
                    taken.clear();
                }
            });
        }
        Ok(broker)
    }

    fn new(copies: Copies, count: usize) -> Arc<Self> {
        let state = State { synced: vec![0; count], ..State::default() };
        Arc::new(Self { state: Mutex::new(state), copies, committed: Notify::new() })
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// It takes the locked state, so that every copy gets the frames in the order of their offsets.
    pub(crate) fn append(&self, state: &mut State, append: Append, frame: Bytes) {
        state.pending.push_back(append);
        match &self.copies {
            Copies::Journal(journal) => journal.send(frame).unwrap(),
            Copies::Bookies(links) => links.iter().for_each(|link| link.send(vec![frame.clone()]).unwrap()),
        }
    }

    fn synced(&self, copy: usize, count: u64) {
        let mut state = self.state();
        state.synced[copy] = count;
        let mut counts = state.synced.clone();
        counts.sort_unstable();
        let on_a_majority = counts[(counts.len() - 1) / 2];
        while state.committed < on_a_majority {
            let append = state.pending.pop_front().unwrap();
            for batch in append.batches {
                state.partitions[batch.partition].tail.push_back(batch);
            }
            let _ = append.reply.send(append.response);
            state.committed += 1;
        }
        self.committed.notify_waiters();
    }
}
