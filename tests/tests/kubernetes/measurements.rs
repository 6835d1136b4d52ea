//! Figures of the operator's speed and size. They are printed, and none is asserted.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use daybook_tests::Process;
use serde_json::{Value, json};

use crate::harness::command::{Run, items, kubectl, name_of, text};
use crate::harness::install::Install;
use crate::harness::kcat::Kcat;
use crate::harness::manifest_route::{HOME, OPERATOR, apply_crds, apply_operator};
use crate::harness::namespace::{list_of, resource, sweep};
use crate::harness::wait::await_eq;
use crate::harness::writes::{count_writes, writes_of};

/// Of Topics, and of Users.
const MANY: usize = 1000;
/// Long enough for the operator to check every resource for drift twice.
const IDLE: Duration = Duration::from_secs(70);

pub(crate) fn print() {
    sweep(&[]);
    apply_crds();
    OPERATOR.create();
    HOME.create();
    count_writes(OPERATOR);
    apply_operator(Some(HOME));
    Kcat::start_pod(HOME);
    let install = Install { operator: OPERATOR, home: HOME };

    first_record(&install);
    install.await_settled();
    many("Topic", |name| install.topic(name, json!({})));
    memory();
    let acls = |name: &str| json!([{"resource": "Topic", "name": name, "operations": ["Read", "Write"]}]);
    many("User", |name| install.user(name, json!({"acls": acls(name)})));
    let before = writes_of(OPERATOR);
    sleep(IDLE);
    println!("writes by the operator in {} idle seconds: {}", IDLE.as_secs(), writes_of(OPERATOR) - before);
    memory();
    sweep(&[]);
}

fn first_record(install: &Install) {
    let start = Instant::now();
    HOME.apply(&[
        resource("Bookie", "main", json!({"replicas": 3, "storage": {"size": "1Gi"}})),
        resource("Broker", "main", json!({"replicas": 3, "bookieRef": {"name": "main"}})),
        install.topic("first", json!({})),
    ]);
    HOME.await_settled("dtopic/first");
    install.inside().round_trip("first", 1);
    println!("from apply to a first record read, with 3 pods of each kind: {:.1} s", start.elapsed().as_secs_f64());
}

fn many(kind: &str, named: impl Fn(&str) -> Value) {
    let line = r#"jsonpath={.status.conditions[?(@.type=="Ready")].status} {.metadata.name}{"\n"}"#;
    let watch = Process::spawn(HOME.kubectl(&format!("get {kind}.daybook.dev --watch --output")).arg(line));
    let resources: Vec<_> = (0..MANY).map(|number| named(&format!("many-{number}"))).collect();
    let start = Instant::now();
    HOME.kubectl("create --filename=-").feed(&list_of(&resources));
    let created = start.elapsed().as_secs_f64();
    await_eq(&format!("every {kind} to be Ready"), MANY, || {
        watch.stdout().lines().filter(|line| line.starts_with("True many-")).collect::<BTreeSet<_>>().len()
    });
    println!("{MANY} {kind}s Ready: {:.1} s, of which kubectl took {created:.1} s", start.elapsed().as_secs_f64());
}

fn memory() {
    let pod = OPERATOR.list("pods").remove(0);
    let node = text(&pod["spec"]["nodeName"]);
    let summary = kubectl(&format!("get --raw=/api/v1/nodes/{node}/proxy/stats/summary")).json();
    let stats = items(&summary["pods"]).iter().find(|stats| stats["podRef"]["name"] == name_of(&pod)).unwrap();
    let bytes = stats["containers"][0]["memory"]["workingSetBytes"].as_f64().unwrap();
    println!("the operator's working set with those: {:.1} MiB", bytes / f64::from(1 << 20));

    // The working set leaves out the program's own pages if another process read them first.
    match OPERATOR.kubectl(&format!("exec {} -- cat /proc/1/status", name_of(&pod))).attempt("") {
        Ok(status) => {
            let lines = status.lines().filter(|line| line.starts_with("VmRSS") || line.starts_with("VmHWM"));
            println!("its resident size, at most and now:\n{}", lines.collect::<Vec<_>>().join("\n"));
        }
        Err(_) => println!("its resident size is unknown, since the image has no cat"),
    }
}
