//! Groups as a person is shown them. A dash is what does not exist, and a question mark what is not known.

use std::time::Duration;

use daybook_admin::{Group, GroupPartition, GroupSummary, Lag, Member, Move, Moves};

use crate::client::words::{counted, listed, or_dash, some_of};
use crate::terminal::table;

const MAX_TOPICS_SHOWN: usize = 3;

pub(super) fn groups(groups: &[GroupSummary]) -> Vec<String> {
    let rows = groups.iter().map(|group| {
        let (name, state, protocol) = (group.name.clone(), group.state.to_string(), group.protocol.to_string());
        let [records, time] = totals(Lag { partial: group.lag.partial || group.members.is_none(), ..group.lag });
        let topics = some_of(group.topics.len(), &group.topics[..group.topics.len().min(MAX_TOPICS_SHOWN)]);
        [name, state, protocol, or_unknown(group.members), records, time, topics]
    });
    table(["GROUP", "STATE", "PROTOCOL", "MEMBERS", "LAG", "BEHIND", "TOPICS"], rows)
}

pub(super) fn group(group: &Group) -> Vec<String> {
    let mut parts = vec![heading(group)];
    if !group.members.is_empty() {
        let rows = group.members.iter().map(|member| {
            let ([records, time], client) = (totals(member.lag), member.client_id.clone());
            [short_id(member), client, member.host.clone(), member.assignment.len().to_string(), records, time]
        });
        parts.push(table(["MEMBER", "CLIENT", "HOST", "PARTITIONS", "LAG", "BEHIND"], rows));
    }
    if !group.partitions.is_empty() {
        parts.push(partitions(group));
    }
    parts.push([verdict(group.lag)].into_iter().flatten().chain(group.why_behind()).collect());
    parts.retain(|lines| !lines.is_empty());
    parts.join(&String::new())
}

pub(super) fn effect_of_seeking(Moves { moves }: &Moves) -> Vec<String> {
    let rows = moves.iter().map(|Move { topic, partition, from, to, end }| {
        let effect = match from.map(|from| to - from) {
            None => "starts here".into(),
            Some(0) => "stays".into(),
            Some(back @ ..0) => format!("reads {} again", back.unsigned_abs()),
            Some(ahead) => format!("skips {ahead}"),
        };
        [topic.clone(), partition.to_string(), or_dash(*from), to.to_string(), end.to_string(), effect]
    });
    let mut lines = table(["TOPIC", "PARTITION", "FROM", "TO", "END", "EFFECT"], rows);
    let steps = moves.iter().filter_map(|it| Some(i128::from(it.to - it.from?)));
    let (ahead, back): (i128, i128) = (steps.clone().map(|it| it.max(0)).sum(), steps.map(|it| -it.min(0)).sum());
    lines.push(format!("The group will skip {}, and read {back} again.", counted(ahead, "record")));
    lines
}

pub(super) fn effect_of_deleting(group: &Group) -> Vec<String> {
    let commits = group.partitions.iter().filter(|it| it.committed.is_some());
    let mut topics: Vec<_> = commits.clone().map(|it| &it.topic).collect();
    topics.dedup();
    if topics.is_empty() {
        return vec![format!("Group {:?} has no commits in the topics that you may see.", group.name)];
    }
    let mut lines = partitions(group);
    lines.push(format!(
        "Group {:?} will lose {} in {}.",
        group.name,
        counted(commits.count(), "commit"),
        listed(&topics)
    ));
    lines.push("If its consumers come back, they start where their auto.offset.reset says.".into());
    lines
}

fn heading(group: &Group) -> Vec<String> {
    let mut protocol = group.protocol.to_string();
    if !matches!(&*group.protocol_type, "" | "consumer") {
        protocol += &format!(", of type {}", group.protocol_type);
    }
    if let Some(assignor) = &group.assignor {
        protocol += &format!(", assigned by {assignor}");
    }
    vec![
        format!("Group        {}", group.name),
        format!("State        {}, with {}", group.state, counted(group.members.len(), "member")),
        format!("Protocol     {protocol}"),
        format!("Coordinator  broker {}", group.coordinator),
    ]
}

fn partitions(group: &Group) -> Vec<String> {
    let rows = group.partitions.iter().map(|it| {
        let GroupPartition { topic, partition, committed, end, .. } = it;
        let [records, time] = match committed {
            Some(_) => [or_unknown(it.lag_records), or_unknown(it.lag_seconds.map(span))],
            None => ["-".into(), "-".into()],
        };
        let owner = or_dash(group.owner(it).map(short_id));
        [topic.clone(), partition.to_string(), or_dash(*committed), or_unknown(*end), records, time, owner]
    });
    table(["TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "BEHIND", "MEMBER"], rows)
}

fn verdict(Lag { records, seconds, partial }: Lag) -> Option<String> {
    let bound = if partial { "at least " } else { "" };
    Some(match (records?, seconds) {
        (0, _) => "It has no lag.".into(),
        (records, None) => format!("It is {bound}{} behind.", counted(records, "record")),
        (records, Some(seconds)) => {
            format!("It is {bound}{} and {} behind.", counted(records, "record"), span(seconds))
        }
    })
}

/// In records and in time. A plus marks a lower bound.
fn totals(lag: Lag) -> [String; 2] {
    [lag.records.map(|records| records.to_string()), lag.seconds.map(span)].map(|figure| match figure {
        figure if !lag.partial => or_dash(figure),
        figure => or_unknown(figure.map(|figure| figure + "+")),
    })
}

/// An id ends in a UUID, whose last characters tell the members apart.
fn short_id(member: &Member) -> String {
    const SHOWN: usize = 8;
    let tail = || member.id[member.id.floor_char_boundary(member.id.len().saturating_sub(SHOWN))..].into();
    member.instance_id.clone().unwrap_or_else(tail)
}

/// In its two largest units.
fn span(seconds: u64) -> String {
    let exact = humantime::format_duration(Duration::from_secs(seconds)).to_string();
    exact.split(' ').take(2).collect::<Vec<_>>().join(" ")
}

fn or_unknown(value: Option<impl ToString>) -> String {
    value.map_or("?".into(), |value| value.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_lag_looks_like_neither_zero_nor_none() {
        assert_eq!(totals(Lag { records: Some(0), seconds: Some(0), partial: false }), ["0", "0s"]);
        assert_eq!(totals(Lag { records: Some(7), seconds: Some(3725), partial: true }), ["7+", "1h 2m+"]);
        assert_eq!(totals(Lag { partial: true, ..Lag::default() }), ["?", "?"]);
        assert_eq!(totals(Lag::default()), ["-", "-"]);
    }
}
