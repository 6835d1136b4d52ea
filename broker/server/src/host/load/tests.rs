//! Loading a log that the cleaner has been at, or is at.

use std::collections::BTreeSet;
use std::sync::Mutex;

use daybook_log::ReadError;
use daybook_wire::{Batch, BatchBuilder};

use super::{ReplayError, Shape, Source, each_record, load};

/// Gives one batch a read.
struct Log(Mutex<State>);

struct State {
    shape: Shape,
    batches: Vec<Batch>,
    reads: usize,
    /// Happens during the second read, which it may fail.
    meanwhile: fn(&mut State) -> Result<(), ReadError>,
}

impl Source for Log {
    fn shape(&self) -> Shape {
        self.0.lock().unwrap().shape
    }

    async fn batches(&self, offset: i64) -> Result<Vec<Batch>, ReadError> {
        let mut state = self.0.lock().unwrap();
        state.reads += 1;
        if state.reads == 2 {
            (state.meanwhile)(&mut state)?;
        }
        Ok(state.batches.iter().find(|batch| batch.next_offset() > offset).cloned().into_iter().collect())
    }
}

/// `-key` is a tombstone.
fn batch(offset: i64, record: &str) -> Batch {
    let value = (!record.starts_with('-')).then_some(&b"value"[..]);
    let mut batch = BatchBuilder::new().record(0, Some(record.trim_start_matches('-').as_bytes()), value).build();
    batch.place(offset, 0);
    batch
}

fn replay(keys: &mut BTreeSet<String>, batch: &Batch) -> Result<(), ReplayError> {
    each_record(batch, |key, value| {
        let key = String::from_utf8_lossy(key).into_owned();
        _ = if value.is_some() { keys.insert(key) } else { keys.remove(&key) };
        Ok(())
    })
}

async fn keys(batches: Vec<Batch>, meanwhile: fn(&mut State) -> Result<(), ReadError>) -> Vec<String> {
    let shape = Shape { start: 0, end: batches.last().unwrap().next_offset(), rewrites: 0 };
    let log = Log(Mutex::new(State { shape, batches, reads: 0, meanwhile }));
    load(("topic", 0), &log, replay).await.into_iter().collect()
}

fn with_a_tombstone() -> Vec<Batch> {
    vec![batch(0, "deleted"), batch(1, "-deleted"), batch(2, "kept")]
}

#[tokio::test]
async fn gaps_and_emptied_batches_are_passed_over() {
    let batches = vec![batch(3, "a"), batch(5, "gone").emptied(), batch(9, "b"), batch(12, "gone").emptied()];
    assert_eq!(keys(batches, |_| Ok(())).await, ["a", "b"]);
}

#[tokio::test]
async fn a_log_whose_last_offsets_were_given_up_is_loaded_as_far_as_it_goes() {
    let lose_the_last = |state: &mut State| {
        state.batches.pop();
        Ok(())
    };
    assert_eq!(keys(vec![batch(0, "kept"), batch(1, "lost")], lose_the_last).await, ["kept"]);
}

#[tokio::test]
async fn a_swap_that_takes_a_tombstone_does_not_bring_its_value_back() {
    let swap = |state: &mut State| {
        state.batches.drain(..2);
        state.shape.rewrites += 1;
        Ok(())
    };
    assert_eq!(keys(with_a_tombstone(), swap).await, ["kept"]);
}

#[tokio::test]
async fn a_start_that_moves_past_a_tombstone_does_not_bring_its_value_back() {
    let trim = |state: &mut State| {
        state.batches.drain(..2);
        state.shape.start = 2;
        Err(ReadError::OutOfRange)
    };
    assert_eq!(keys(with_a_tombstone(), trim).await, ["kept"]);
}

#[tokio::test(start_paused = true)]
async fn what_could_not_be_read_is_read_again() {
    let fail = |_: &mut State| Err(ReadError::Unavailable("no bookie answers".into()));
    assert_eq!(keys(with_a_tombstone(), fail).await, ["kept"]);
}
