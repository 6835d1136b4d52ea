//! Which outputs of rewrites take the place of their inputs.
//!
//! The disks cannot say whether an output was swapped in, and need not: one that has its closing note is as good as its
//! inputs, which may be gone, and one without it was never swapped in.

use std::ops::RangeInclusive;

use super::lineage::Candidate;
use crate::ids::EntryId;
use crate::record::State;

/// Takes the candidates in order, and returns them with each output that counts in its inputs' place.
pub(super) fn substitute(candidates: Vec<Candidate<'_>>) -> Vec<Candidate<'_>> {
    let (mut outputs, mut line): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|it| it.record.output.is_some());
    // An output's inputs stood in the log when it was begun. So an older output that overlaps it is either among those,
    // or was abandoned.
    outputs.sort_by_key(|output| output.id);
    let mut replaced = Vec::<RangeInclusive<u64>>::new();
    for output in outputs.into_iter().rev() {
        let ranks = output.record.ranks(output.number);
        let is_whole = matches!(output.record.state, State::Closed(_)) || output.found.committed.is_some();
        if !is_whole || replaced.iter().any(|it| it.start() <= ranks.end() && ranks.start() <= it.end()) {
            continue;
        }
        if output.found.longest() > EntryId::FIRST {
            line.retain(|it| it.record.output.is_some() || !ranks.contains(&it.number));
            replaced.push(ranks.clone());
        }
        let after = line.iter().position(|it| it.rank() > *ranks.start());
        line.insert(after.unwrap_or(line.len()), output);
    }
    line
}
