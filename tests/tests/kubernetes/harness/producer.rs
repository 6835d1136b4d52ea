//! An idempotent producer that writes numbered records to every partition at a steady pace, and times the answers.
//!
//! It runs on this machine and knows every node's port, so it outlives any node.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use super::kcat::Kcat;
use super::wait::eventually;

/// One for each broker, when there are most.
pub(crate) const PARTITIONS: usize = 4;
/// librdkafka takes a key's CRC-32, and each of these leads to another partition.
const KEYS: [&str; PARTITIONS] = ["4", "0", "5", "1"];
/// Each partition gets a record this often. kcat reports only when it is fed, so this is also the grain of a pause.
const PACE: Duration = Duration::from_millis(50);
/// kcat holds its input back until it has a kibibyte, so each round must be longer than that.
const VALUE_BYTES: usize = 256;
/// A write fails after two minutes, as it does in Java. A request to a silent broker is tried again long before that.
const SETTINGS: &str = "-X enable.idempotence=true -X message.timeout.ms=120000 -X socket.timeout.ms=10000";

pub(crate) struct Producer {
    child: Child,
    answers: Arc<Mutex<Answers>>,
    /// The feeder stops when its sender is dropped.
    feeder: Option<(Sender<()>, JoinHandle<io::Result<u64>>)>,
    listener: Option<JoinHandle<()>>,
}

/// What the producer has said so far.
#[derive(Default)]
pub(crate) struct Answers {
    pub(crate) acknowledged: [u64; PARTITIONS],
    /// A line for each write that it gave up on.
    pub(crate) failures: Vec<String>,
    /// The longest time between two acknowledgements of one partition, since this was last reset.
    pub(crate) longest_pause: Duration,
    /// When that ended, by which to find it in the servers' logs.
    pub(crate) resumed: Option<SystemTime>,
    latest: [Option<Instant>; PARTITIONS],
    /// Its other lines, which may explain a failure.
    remarks: Vec<String>,
}

impl Answers {
    fn hear(&mut self, line: String, now: Instant) {
        if let Some(rest) = line.strip_prefix("% Message delivered to partition ") {
            let partition: usize = rest.split(' ').next().unwrap().parse().unwrap();
            self.acknowledged[partition] += 1;
            let before = self.latest[partition].replace(now).unwrap_or(now);
            if now - before > self.longest_pause {
                (self.longest_pause, self.resumed) = (now - before, Some(SystemTime::now()));
            }
        } else if line.starts_with("% Delivery failed") {
            self.failures.push(line);
        } else {
            self.remarks.push(line);
        }
    }
}

impl Producer {
    pub(crate) fn start(kcat: &Kcat, topic: &str) -> Self {
        let mut command = kcat.command(&format!("-P -t {topic} -K: -vv {SETTINGS}"));
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("cannot run kcat");
        let (input, output) = (child.stdin.take().unwrap(), BufReader::new(child.stderr.take().unwrap()));

        let answers = Arc::new(Mutex::new(Answers::default()));
        let heard = Arc::clone(&answers);
        let listener = thread::spawn(move || {
            output.lines().map_while(Result::ok).for_each(|line| heard.lock().unwrap().hear(line, Instant::now()));
        });
        let (keep_feeding, stopped) = mpsc::channel();
        let feeder = thread::spawn(move || feed_until(&stopped, input));
        Self { child, answers, feeder: Some((keep_feeding, feeder)), listener: Some(listener) }
    }

    pub(crate) fn answers(&self) -> MutexGuard<'_, Answers> {
        self.answers.lock().unwrap()
    }

    pub(crate) fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for the last answers, and returns how many records were sent.
    #[track_caller]
    pub(crate) fn finish(&mut self) -> u64 {
        let (keep_feeding, feeder) = self.feeder.take().unwrap();
        drop(keep_feeding);
        let sent = feeder.join().unwrap().expect("the producer ended early");
        eventually("the end of the producer", || if self.is_running() { Err("it still runs".into()) } else { Ok(()) });
        self.listener.take().unwrap().join().unwrap();
        sent
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        const LINES_SHOWN: usize = 40;
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        if let (true, Ok(answers)) = (thread::panicking(), self.answers.lock()) {
            let last = &answers.remarks[answers.remarks.len().saturating_sub(LINES_SHOWN)..];
            println!("---- the producer\n{}", last.join("\n"));
        }
    }
}

/// Returns how many records it has written.
fn feed_until(stopped: &Receiver<()>, mut input: ChildStdin) -> io::Result<u64> {
    let mut sent = 0;
    while stopped.recv_timeout(PACE) == Err(RecvTimeoutError::Timeout) {
        let round: String =
            KEYS.iter().zip(sent..).map(|(key, number)| format!("{key}:{number:0VALUE_BYTES$}\n")).collect();
        input.write_all(round.as_bytes())?;
        sent += PARTITIONS as u64;
    }
    Ok(sent)
}

#[test]
fn a_pause_is_of_one_partition_though_the_others_go_on() {
    let (mut answers, start) = (Answers::default(), Instant::now());
    for (partition, millis) in [(0, 5000), (1, 5100), (1, 5700), (1, 6300), (0, 6500)] {
        let line = format!("% Message delivered to partition {partition} (offset 7) on broker 1");
        answers.hear(line, start + Duration::from_millis(millis));
    }
    assert_eq!((answers.acknowledged, answers.longest_pause), ([2, 3, 0, 0], Duration::from_millis(1500)));
}
