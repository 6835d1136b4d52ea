//! Plots of recent throughput, as SVG. A drawing stretches to its place, so its labels are HTML beside it.

use std::fmt::Write;

use askama::Template;
use daybook_admin::{Sample, Throughput};

/// The side of the template's view box.
const SIDE: f64 = 1000.0;
/// A young cluster gets the shortest of these that holds its samples.
const SPANS_IN_MINUTES: [u64; 3] = [2, 6, 15];

#[derive(Template)]
#[template(path = "plots.html")]
pub(crate) struct Plots {
    plots: [Plot; 2],
    minutes: u64,
    silent_brokers: Vec<i32>,
    has_gaps: bool,
}

struct Plot {
    title: &'static str,
    /// From the top down.
    ticks: [String; 3],
    lines: [Line; 2],
}

struct Line {
    name: &'static str,
    latest: String,
    stroke: String,
    area: String,
}

#[derive(Clone, Copy)]
struct Unit {
    base: f64,
    names: [&'static str; 4],
}

const BYTES: Unit = Unit { base: 1024.0, names: [" B/s", " KiB/s", " MiB/s", " GiB/s"] };
const RECORDS: Unit = Unit { base: 1000.0, names: ["/s", "k/s", "M/s", "G/s"] };

impl Plots {
    pub(crate) fn new(throughput: &Throughput) -> Self {
        let Throughput { interval_seconds, samples, silent_brokers } = throughput;
        let needed = (samples.len() as u64 * interval_seconds).div_ceil(60);
        let minutes = SPANS_IN_MINUTES.into_iter().find(|&span| span >= needed).unwrap_or(needed);
        let step = SIDE * *interval_seconds as f64 / (minutes * 60) as f64;
        let rates = |amount: fn(&Sample) -> u64| -> Vec<_> {
            samples.iter().map(|sample| Some(amount(sample.as_ref()?) as f64 / *interval_seconds as f64)).collect()
        };
        let plots = [
            Plot::new("Bytes", BYTES, step, [rates(|it| it.produced_bytes), rates(|it| it.fetched_bytes)]),
            Plot::new("Records", RECORDS, step, [rates(|it| it.produced_records), rates(|it| it.fetched_records)]),
        ];
        Self { plots, minutes, silent_brokers: silent_brokers.clone(), has_gaps: samples.contains(&None) }
    }
}

impl Plot {
    fn new(title: &'static str, unit: Unit, step: f64, [produced, fetched]: [Vec<Option<f64>>; 2]) -> Self {
        let top = unit.round_up(produced.iter().chain(&fetched).flatten().copied().fold(1.0, f64::max));
        let line = |name, rates: &[Option<f64>]| {
            let latest = rates.last().copied().flatten().map_or("not known".into(), |rate| unit.show(rate));
            let (stroke, area) = paths(rates, step, top);
            Line { name, latest, stroke, area }
        };
        let ticks = [unit.show(top), unit.show(top / 2.0), "0".into()];
        Self { title, ticks, lines: [line("in", &produced), line("out", &fetched)] }
    }
}

/// The line and the area under it, both broken where a rate is not known. A rate stands at the end of its interval,
/// and the first of a run at the start too, so that a lone one can be seen.
fn paths(rates: &[Option<f64>], step: f64, top: f64) -> (String, String) {
    let (mut stroke, mut area, mut x) = (String::new(), String::new(), SIDE - rates.len() as f64 * step);
    for run in rates.chunk_by(|one, next| one.is_some() == next.is_some()) {
        let mut points = String::new();
        for (index, rate) in run[..1].iter().chain(run).flatten().enumerate() {
            write!(points, " {:.0},{:.0}", x + index as f64 * step, SIDE * (1.0 - rate / top)).unwrap();
        }
        if !points.is_empty() {
            write!(stroke, "M{points}").unwrap();
            write!(area, "M {x:.0},{SIDE}{points}V{SIDE}Z").unwrap();
        }
        x += run.len() as f64 * step;
    }
    (stroke, area)
}

impl Unit {
    /// The size and the name of the multiple that suits `rate`.
    fn multiple(self, rate: f64) -> (f64, &'static str) {
        let power = (1..self.names.len()).take_while(|&power| rate >= self.base.powi(power as i32)).count();
        (self.base.powi(power as i32), self.names[power])
    }

    /// To a figure whose half is round too.
    fn round_up(self, rate: f64) -> f64 {
        let decade = self.multiple(rate).0 * 10f64.powf((rate / self.multiple(rate).0).log10().floor());
        let round = [1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 10.0].map(|factor| factor * decade);
        round.into_iter().find(|&top| top >= rate).unwrap_or(rate)
    }

    fn show(self, rate: f64) -> String {
        let (size, name) = self.multiple(rate);
        let figure = rate / size;
        format!("{}{name}", if figure < 100.0 { (figure * 10.0).round() / 10.0 } else { figure.round() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_ends_at_the_right_edge_and_breaks_where_a_rate_is_not_known() {
        let (stroke, area) = paths(&[Some(0.0), Some(5.0), None, Some(10.0)], 100.0, 10.0);
        assert_eq!(stroke, "M 600,1000 700,1000 800,500M 900,0 1000,0");
        assert_eq!(area, "M 600,1000 600,1000 700,1000 800,500V1000ZM 900,1000 900,0 1000,0V1000Z");
    }

    #[test]
    fn amounts_become_rates_under_a_round_top() {
        let sample = Sample { produced_bytes: 25 << 20, fetched_records: 6170, ..Sample::default() };
        let throughput = Throughput { interval_seconds: 5, samples: vec![Some(sample)], silent_brokers: Vec::new() };
        let [bytes, records] = Plots::new(&throughput).plots;
        assert_eq!((bytes.ticks, &*bytes.lines[0].latest), (["6 MiB/s", "3 MiB/s", "0"].map(String::from), "5 MiB/s"));
        assert_eq!((records.ticks, &*records.lines[1].latest), (["2k/s", "1k/s", "0"].map(String::from), "1.2k/s"));
    }
}
