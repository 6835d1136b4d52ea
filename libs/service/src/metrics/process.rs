//! The build, and what the process uses, under the names that Prometheus's own clients give it.

use std::fs;

use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::{Resource, getrlimit};

use super::Page;
use crate::limits::memory_limit;

/// Fields of `/proc/self/stat`, as its manual numbers them.
const FIRST_AFTER_NAME: usize = 3;
const USER_TICKS: usize = 14;
const SYSTEM_TICKS: usize = 15;
const START_TICKS: usize = 22;
const RESIDENT_PAGES: usize = 24;

/// A figure that this system does not give has no sample.
pub(super) fn write(page: &mut Page) {
    page.gauge("daybook_build_info", "Always 1.").sample(&[("version", &env!("CARGO_PKG_VERSION"))], 1);

    let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    // The name may hold spaces and brackets.
    let fields: Vec<_> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
    let field = |number: usize| fields.get(number - FIRST_AFTER_NAME)?.parse::<f64>().ok();
    let seconds = |number| Some(field(number)? / clock_ticks_per_second() as f64);

    let mut cpu = page.counter("process_cpu_seconds_total", "CPU time used, in user and system mode.");
    if let Some((user, system)) = seconds(USER_TICKS).zip(seconds(SYSTEM_TICKS)) {
        cpu.sample(&[], user + system);
    }
    let mut gauge = |name, help, value: Option<f64>| {
        let family = page.gauge(name, help);
        value.map(|value| family.set(value))
    };
    let started = boot_time().zip(seconds(START_TICKS)).map(|(boot, since)| boot + since);
    gauge("process_start_time_seconds", "When the process started.", started);
    let resident = field(RESIDENT_PAGES).map(|pages| pages * page_size() as f64);
    gauge("process_resident_memory_bytes", "Memory in use.", resident);
    gauge("daybook_memory_limit_bytes", "The memory limit of the control group.", memory_limit().map(|it| it as f64));
    gauge("process_open_fds", "Open file descriptors.", fs::read_dir("/proc/self/fd").ok().map(|it| it.count() as f64));
    gauge("process_max_fds", "The limit on file descriptors.", getrlimit(Resource::Nofile).current.map(|it| it as f64));
}

fn boot_time() -> Option<f64> {
    fs::read_to_string("/proc/stat").ok()?.lines().find_map(|line| line.strip_prefix("btime ")?.parse().ok())
}
