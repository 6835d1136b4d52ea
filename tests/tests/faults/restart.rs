//! How long a bookie takes to be ready after `kill -9`, and in how much memory, as it holds more and more.

use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use daybook_tests::{Cluster, Connection, Server, batch_of, produce_request};
use daybook_wire::messages::{ProduceRequest, ProduceResponse};

const TOPIC: &str = "filling";
const PARTITIONS: i32 = 16;
/// Of the one record in each batch, and so of each entry.
const VALUE_BYTES: usize = 64 << 10;
const IN_FLIGHT: usize = 8;
const JOURNAL_FILE_BYTES: u64 = 128 << 20;
const KILLS: usize = 3;
/// Long enough for what a bookie does just after it is ready to show in its memory.
const AFTERMATH: Duration = Duration::from_secs(3);

#[test]
#[ignore = "a measurement: tests/restart runs it"]
fn restarts_are_measured() {
    let sizes = env::var("RESTART_GIGABYTES").unwrap_or_else(|_| "2 20".into());
    let sizes: Vec<f64> = sizes.split_whitespace().map(|size| size.parse().expect("a size is a number")).collect();
    let mut cluster = Cluster::start(1, 1, &[]);
    let client = cluster.client();
    client.create_topic(TOPIC, PARTITIONS, 1, &[]);
    let request = request();

    println!("\nheld GB  journal MiB  ready ms  resident MiB  peak MiB");
    for gigabytes in sizes {
        // Each partition has to have found the bookie again.
        (0..PARTITIONS).for_each(|partition| _ = client.produce(TOPIC, partition, &["back"]));
        let (broker, bookie) = (&mut client.leader(TOPIC, 0).1, &mut cluster.bookies[0]);
        let data = bookie.data_dir();
        let lacking = ((gigabytes * 1e9) as u64).saturating_sub(held_bytes(&data));
        produce(broker, &request, lacking.div_ceil(PARTITIONS as u64 * VALUE_BYTES as u64));
        // Space is reserved an eighth ahead, so a file that has just reached this length is nearly full.
        while !matches!(lengths(&data.join("journal"), "journal")[..], [0, active] if active >= JOURNAL_FILE_BYTES) {
            produce(broker, &request, 1);
        }
        for _ in 0..KILLS {
            measure(bookie);
        }
    }
}

fn measure(bookie: &mut Server) {
    bookie.kill();
    let started = Instant::now();
    bookie.restart();
    let ready = started.elapsed().as_millis();
    // A start cuts the file back to what it has replayed.
    let journal = lengths(&bookie.data_dir().join("journal"), "journal").iter().sum::<u64>() >> 20;
    thread::sleep(AFTERMATH);
    let status = fs::read_to_string(format!("/proc/{}/status", bookie.process().id())).unwrap();
    let [resident, peak] = ["VmRSS:", "VmHWM:"].map(|name| {
        let kibibytes = status.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB")).unwrap();
        kibibytes.trim().parse::<f64>().unwrap() / 1024.0
    });
    let held = held_bytes(&bookie.data_dir()) as f64 / 1e9;
    println!("{held:7.2}  {journal:11}  {ready:8}  {resident:12.1}  {peak:8.1}");
}

/// Built once, so that this program has only to copy it.
fn request() -> ProduceRequest {
    let mut value = vec![0; VALUE_BYTES];
    fastrand::Rng::with_seed(0).fill(&mut value);
    let mut request = produce_request(TOPIC, 0, &batch_of(&[value]));
    let partitions = &mut request.topic_data[0].partition_data;
    *partitions = (0..PARTITIONS).map(|index| partitions[0].clone().with_index(index)).collect();
    request
}

fn produce(broker: &mut Connection, request: &ProduceRequest, times: u64) {
    let check = |response: ProduceResponse| {
        response.responses[0].partition_responses.iter().for_each(|partition| assert_eq!(partition.error_code, 0));
    };
    let mut pending = VecDeque::new();
    for _ in 0..times {
        pending.push_back(broker.send(request, 12));
        if pending.len() == IN_FLIGHT {
            check(broker.receive(pending.pop_front().unwrap()));
        }
    }
    pending.into_iter().for_each(|pending| check(broker.receive(pending)));
}

fn held_bytes(data: &Path) -> u64 {
    [lengths(&data.join("ledgers"), "log"), lengths(&data.join("journal"), "journal")].concat().iter().sum()
}

/// Of the files of one kind in one of the bookie's directories, shortest first.
fn lengths(directory: &Path, extension: &str) -> Vec<u64> {
    let children = |path: &Path| fs::read_dir(path).into_iter().flatten().map(|child| child.unwrap().path());
    let files = children(directory).flat_map(|folder| children(&folder).collect::<Vec<_>>());
    let files = files.filter(|file| file.extension().is_some_and(|found| found == extension));
    let mut lengths: Vec<_> = files.filter_map(|file| Some(file.metadata().ok()?.len())).collect();
    lengths.sort_unstable();
    lengths
}
