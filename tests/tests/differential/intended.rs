//! Every difference from Kafka that is meant. `docs/kafka.md` shows this list.

use daybook_wire::ResponseError::{self, *};
use serde_json::{Value, json};

use crate::compare::Difference;
use crate::link::{NO_RESPONSE, asks_for_patience, is_denied, items};

pub(crate) struct Intended {
    pub(crate) what: &'static str,
    pub(crate) why: &'static str,
    pub(crate) covers: fn(&Case) -> bool,
    /// Whether the brokers hold different things if only one of them refuses, which ends the episode.
    pub(crate) divides: bool,
}

pub(crate) struct Case<'a> {
    pub(crate) api: &'a str,
    pub(crate) version: i16,
    pub(crate) request: &'a Value,
    /// When the episode began.
    pub(crate) started_ms: i64,
    pub(crate) difference: &'a Difference<'a>,
}

/// Those of Daybook's topic keys that have no effect, and that have a broker key behind them in Kafka.
const IDLE_KEYS: [&str; 11] = [
    "compression.lz4.level",
    "file.delete.delay.ms",
    "flush.messages",
    "flush.ms",
    "index.interval.bytes",
    "local.retention.bytes",
    "local.retention.ms",
    "preallocate",
    "segment.index.bytes",
    "segment.jitter.ms",
    "unclean.leader.election.enable",
];
const BROKER: i8 = 4;
const BROKER_LOGGER: i8 = 8;
const GROUP: i8 = 32;

pub(crate) const INTENDED: &[Intended] = &[
    Intended {
        what: "The message beside an error, and a setting's documentation, have other words.",
        why: "They name the cause and the next step in Daybook's terms.",
        covers: |case| {
            let [kafka, daybook] = case.around();
            case.field().ends_with("ErrorMessage") && kafka["ErrorCode"] != 0 && daybook["ErrorCode"] != 0
                || case.field() == "Documentation" && case.request["IncludeDocumentation"] == true
        },
        divides: false,
    },
    Intended {
        what: "ApiVersions lists fewer APIs, and only the features `group.version` and `transaction.version`, at \
               fixed levels.",
        why: "The rest is [not supported](#not-supported), or belongs to KRaft.",
        covers: |case| {
            let is_other =
                |item: &Value| !["group.version", "transaction.version"].map(Value::from).contains(&item["Name"]);
            case.api == "ApiVersions"
                && (case.only_in_kafka().is_some_and(is_other)
                    || case.is_at(&["SupportedFeatures.MinVersion", "FinalizedFeaturesEpoch"])
                    || case.is_at(&["SupportedFeatures"]) && case.version == 3)
        },
        divides: false,
    },
    Intended {
        what: "Broken compression, an unknown operation on a setting, and an empty name in DescribeTopicPartitions \
               each get a specific error.",
        why: "They are the client's fault. Kafka answers `UNKNOWN_SERVER_ERROR`.",
        covers: |case| {
            let first_topic = &case.difference.within[0][0]["Topics"][0];
            case.api == "DescribeTopicPartitions" && first_topic["ErrorCode"] == UnknownServerError.code()
                || case.api == "Produce" && case.has_codes(Some(UnknownServerError), Some(InvalidRecord))
                || case.api == "IncrementalAlterConfigs"
                    && case.has_codes(Some(UnknownServerError), Some(InvalidRequest))
        },
        divides: false,
    },
    Intended {
        what: "What a request names twice is described once, and of a batch's faulty records only the first is named.",
        why: "A small request must not buy a huge answer.",
        covers: |case| {
            let Some(item) = case.only_in_kafka() else { return false };
            let [kafka, daybook] = case.around().map(|around| items(&around[case.field()]));
            let distinct = kafka.iter().enumerate().filter(|&(at, item)| !kafka[..at].contains(item)).count();
            kafka.iter().filter(|other| *other == item).count() > 1 && daybook.len() == distinct && case.api != "Fetch"
                || case.field() == "RecordErrors" && daybook.len() == 1
        },
        divides: false,
    },
    Intended {
        what: "A batch past a gap in its sequence gets `NOT_ENOUGH_REPLICAS`, and `OUT_OF_ORDER_SEQUENCE_NUMBER` only \
               when it comes again.",
        why: "At the latter, librdkafka takes a new epoch, and what it had in flight to other partitions may be \
              stored twice.",
        covers: |case| {
            case.field() == "ErrorCode" && case.has_codes(Some(OutOfOrderSequenceNumber), Some(NotEnoughReplicas))
        },
        divides: false,
    },
    Intended {
        what: "A duplicate batch gets no `log_append_time_ms`, unless its topic uses `LogAppendTime`.",
        why: "Kafka gives the batch's largest timestamp, which a client then reports for every record in it.",
        covers: |case| {
            let [kafka, daybook] = case.around().map(|around| around["LogAppendTimeMs"].as_i64());
            let is_from_a_record = kafka.is_some_and(|time| time < case.started_ms);
            case.field() == "LogAppendTimeMs"
                && case.batch()["ProducerId"].is_i64()
                && is_from_a_record
                && daybook == Some(-1)
        },
        divides: false,
    },
    Intended {
        what: "Stray bytes after a batch get `INVALID_RECORD`, and so do uncompressed records whose offsets do not \
               count up from 0.",
        why: "Kafka drops the bytes unsaid, and may store two records at one offset.",
        covers: |case| {
            (case.batch()["Fault"] == "stray bytes" || case.batch()["Fault"] == "record offset")
                && case.around()[1]["ErrorCode"] == InvalidRecord.code()
        },
        divides: true,
    },
    Intended {
        what: "A look-up by time finds a batch that has no timestamps, by its time of arrival.",
        why: "Retention goes by that time too, and a bookie keeps one index for both.",
        covers: |case| {
            let daybook = case.around()[1];
            let asked = items(&case.request["Topics"][0]["Partitions"]).iter();
            let mut asked = asked.filter(|partition| partition["PartitionIndex"] == daybook["PartitionIndex"]);
            let by_time =
                |partition: &Value| partition["Timestamp"].as_i64().is_some_and(|time| time >= 0 || time == -3);
            case.api == "ListOffsets" && asked.any(by_time) && daybook["Timestamp"] == -1 && daybook["Offset"] != -1
        },
        divides: false,
    },
    Intended {
        what: "Fetch lists exactly the aborted transactions that reach into the records that it gives.",
        why: "A consumer needs no others. Kafka may list later ones, or give null with no records.",
        covers: |case| {
            let batches = items(&case.around()[0]["Records"]);
            let last = batches.last().and_then(|batch| items(&batch["Records"]).last()?["Offset"].as_i64());
            let [kafka, daybook] = case.around().map(|around| &around["AbortedTransactions"]);
            case.field() == "AbortedTransactions"
                && (case.only_in_kafka().is_some_and(|abort| abort["FirstOffset"].as_i64() > last)
                    || last.is_none()
                        && kafka.is_null()
                        && *daybook == json!([])
                        && case.request["IsolationLevel"] == 1)
        },
        divides: false,
    },
    Intended {
        what: "A Fetch's high watermark is never behind the records that it gives.",
        why: "Kafka's may be, if a write lands while it reads.",
        covers: |case| {
            let kafka = case.around()[0];
            case.is_at(&["Responses.Partitions.HighWatermark", "Responses.Partitions.LastStableOffset"])
                && kafka["HighWatermark"] == 0
                && !items(&kafka["Records"]).is_empty()
        },
        divides: false,
    },
    Intended {
        what: "A request waits briefly for a transaction to end, or for a topic that it creates, and gets the answer \
               that its retry would.",
        why: "It saves the client a back-off. Kafka first answers `CONCURRENT_TRANSACTIONS`, or that there is no such \
              topic.",
        covers: |case| {
            let answers = case.difference.within[0];
            let [kafka, daybook] = answers.map(|answer| &answer["Topics"][0]["ErrorCode"]);
            let creates = case.request["AllowAutoTopicCreation"] == true && case.difference.path.starts_with("Topics");
            case.api == "InitProducerId" && answers.into_iter().any(asks_for_patience)
                || creates && *kafka == UnknownTopicOrPartition.code() && *daybook == 0
        },
        divides: false,
    },
    Intended {
        what: "A write outside its transaction gets `TRANSACTION_ABORTABLE` or `INVALID_TXN_STATE` by its own \
               request's version.",
        why: "Kafka goes by whichever client's write was first in a batch of checks.",
        covers: |case| {
            let abortable_from = if case.api == "Produce" { 11 } else { 4 };
            let (own, other) = if case.version >= abortable_from {
                (TransactionAbortable, InvalidTxnState)
            } else {
                (InvalidTxnState, TransactionAbortable)
            };
            ["Produce", "TxnOffsetCommit"].contains(&case.api) && case.has_codes(Some(other), Some(own))
        },
        divides: false,
    },
    Intended {
        what: "A replication factor may exceed the number of brokers.",
        why: "It counts copies on bookies.",
        covers: |case| {
            let has_many = |topic: &Value| topic["ReplicationFactor"].as_i64() > Some(1);
            case.api == "CreateTopics"
                && items(&case.request["Topics"]).iter().any(has_many)
                && case.around()[0]["ErrorCode"] == InvalidReplicationFactor.code()
        },
        divides: true,
    },
    Intended {
        what: "Clients cannot create, grow or delete an internal topic, or stop its compaction.",
        why: "That would lose every group's offsets, or every transaction.",
        covers: |case| {
            case.around()[0]["Name"].as_str().is_some_and(|name| name.starts_with("__"))
                && case.has_codes(None, Some(InvalidRequest))
        },
        divides: false,
    },
    Intended {
        what: "DescribeLogDirs gives no capacity.",
        why: "A broker has no disk.",
        covers: |case| {
            case.is_at(&["Results.TotalBytes", "Results.UsableBytes"]) && case.around()[1][case.field()] == -1
        },
        divides: false,
    },
    Intended {
        what: "A broker has [its own keys and defaults](settings.md), refuses unknown keys, and has no loggers to \
               list.",
        why: "What would have no effect is not stored. So a topic key with no effect has no broker key among its \
              synonyms.",
        covers: |case| {
            let setting =
                case.difference.within.get(2).and_then(|[kafka, _]| kafka["Name"].as_str()).unwrap_or_default();
            let unknown_key = || case.request.to_string().contains("no.such.key");
            case.is_at(&["Results.Configs.Synonyms"]) && case.only_in_kafka().is_some() && IDLE_KEYS.contains(&setting)
                || case.is_at(&["Results.Configs.Synonyms.Value"])
                    && setting == "min.insync.replicas"
                    && case.around()[1]["Value"] == "2"
                || case.only_in_kafka().is_some_and(|resource| resource["ResourceType"] == BROKER_LOGGER)
                || unknown_key()
                    && case.around()[1]["ResourceType"] == BROKER
                    && case.around()[1]["ErrorCode"] == InvalidRequest.code()
        },
        divides: false,
    },
    Intended {
        what: "A group's settings are the broker's, and are read-only.",
        why: "They cannot be changed for one group.",
        covers: |case| {
            case.is_at(&["Results.Configs.ReadOnly", "Results.Configs.Synonyms.Name"])
                && case.difference.within[1][0]["ResourceType"] == GROUP
        },
        divides: false,
    },
    Intended {
        what: "A setting's value may have a unit, as in `7d`, and a choice may be in any case. CreateTopics gives \
               values back in their plain form.",
        why: "Files, flags, Kubernetes resources and the protocol all take the same values.",
        covers: |case| {
            let is_lenient = || ["\"7d\"", "\"Compact\""].iter().any(|value| case.request.to_string().contains(value));
            let plain = |setting: &Value| {
                setting["Value"].as_str().map(|value| value.replace(' ', "").replace(".0", "").to_lowercase())
            };
            let [kafka, daybook] = case.around();
            kafka["ErrorCode"] == InvalidConfig.code() && daybook["ErrorCode"] != InvalidConfig.code() && is_lenient()
                || case.is_at(&["Topics.Configs.Value"]) && plain(kafka) == plain(daybook)
        },
        divides: true,
    },
    Intended {
        what: "A subscription by pattern takes a group one epoch, not two.",
        why: "The pattern is matched within the heartbeat. Kafka does it later, at most every 10 seconds.",
        covers: |case| {
            let group = case.difference.within.get(1).map(|[kafka, _]| kafka);
            case.is_at(&["Groups.GroupEpoch", "Groups.AssignmentEpoch", "Groups.Members.MemberEpoch"])
                && group.is_some_and(|group| {
                    group["Members"][0]["SubscribedTopicRegex"].as_str().is_some_and(|pattern| !pattern.is_empty())
                })
        },
        divides: false,
    },
    Intended {
        what: "A member of a consumer group that joins again under its own id is taken back.",
        why: "It may only have missed an answer. Kafka shuts it out until its session ends.",
        covers: |case| {
            case.request["MemberEpoch"] == 0
                && [FencedMemberEpoch, UnreleasedInstanceId].into_iter().any(|error| case.has_codes(Some(error), None))
        },
        divides: true,
    },
    Intended {
        what: "Only an empty group can change its protocol.",
        why: "Mixing the two protocols in one group is [not supported](#not-supported).",
        covers: |case| {
            case.api == "JoinGroup"
                && case.request["Protocols"][0]["Metadata"] == "\0".repeat(10)
                && case.has_codes(None, Some(InconsistentGroupProtocol))
        },
        divides: true,
    },
    Intended {
        what: "A faulty batch or change of settings is denied to a user who may not send a sound one.",
        why: "Rights come first, so that nothing is learnt without them. Kafka first reports some faults.",
        covers: |case| {
            let is_change = case.api.ends_with("AlterConfigs");
            let faults = if is_change { &[InvalidRequest, InvalidConfig][..] } else { &[CorruptMessage] };
            let [kafka, daybook] = case.around();
            (is_change || case.batch()["Fault"].is_string())
                && faults.iter().any(|fault| kafka["ErrorCode"] == fault.code())
                && is_denied(daybook)
        },
        divides: false,
    },
    Intended {
        what: "An ACL or a filter with a code that means nothing there gets an error of its own.",
        why: "Kafka closes the connection, or fails the whole request with `UNKNOWN_SERVER_ERROR`.",
        covers: |case| {
            let kafka = case.difference.within[0][0];
            let failed = items(&kafka["Results"]).iter().any(|it| it["ErrorCode"] == UnknownServerError.code());
            case.api.ends_with("Acls") && (kafka[NO_RESPONSE] == "closed" || failed)
        },
        divides: true,
    },
    Intended {
        what: "An ACL's principal must be `User:NAME`, and its host `*` or an IP address.",
        why: "Kafka stores others, which no client matches, so a mistyped denial would deny nothing.",
        covers: |case| {
            let request = case.request.to_string();
            case.api == "CreateAcls"
                && (request.contains("host.example") || request.contains("\"Group:"))
                && case.has_codes(None, Some(InvalidRequest))
        },
        divides: true,
    },
    Intended {
        what: "One AlterUserScramCredentials may change a user's credentials for both mechanisms.",
        why: "A password is then changed whole or not at all. Kafka refuses to alter a user twice.",
        covers: |case| {
            let changes = ["Deletions", "Upsertions"].into_iter().flat_map(|field| items(&case.request[field]));
            case.api == "AlterUserScramCredentials"
                && changes.filter(|change| change["Name"] == case.around()[0]["User"]).count() > 1
        },
        divides: true,
    },
    Intended {
        what: "A denied DescribeUserScramCredentials gives each user's name back.",
        why: "Kafka leaves the names empty.",
        covers: |case| {
            case.api == "DescribeUserScramCredentials"
                && case.has_codes(Some(ClusterAuthorizationFailed), Some(ClusterAuthorizationFailed))
        },
        divides: false,
    },
    Intended {
        what: "`request_percentage` is at most 2^63.",
        why: "Every quota has the bound that Kafka gives only to rates of bytes.",
        covers: |case| {
            let mut changes = items(&case.request["Entries"]).iter().flat_map(|entry| items(&entry["Ops"]));
            changes.any(|it| it["Key"] == "request_percentage" && it["Value"].as_f64() > Some(i64::MAX as f64))
                && case.has_codes(None, Some(InvalidRequest))
        },
        divides: true,
    },
];

impl Case<'_> {
    /// The first of a Produce request.
    fn batch(&self) -> &Value {
        &self.request["TopicData"][0]["PartitionData"][0]["Records"]
    }

    fn field(&self) -> &str {
        self.difference.path.rsplit('.').next().unwrap()
    }

    fn is_at(&self, paths: &[&str]) -> bool {
        paths.contains(&self.difference.path.as_str())
    }

    /// Kafka's and Daybook's structures that have the field.
    fn around(&self) -> [&Value; 2] {
        *self.difference.within.last().unwrap()
    }

    /// An item of Kafka's list that Daybook's lacks.
    fn only_in_kafka(&self) -> Option<&Value> {
        self.difference.kafka.filter(|_| self.difference.daybook.is_none())
    }

    /// Whether the structures that have the field have these errors.
    fn has_codes(&self, kafka: Option<ResponseError>, daybook: Option<ResponseError>) -> bool {
        let codes = [kafka, daybook].map(|error| error.map_or(0, |error| error.code()));
        self.around().into_iter().zip(codes).all(|(around, code)| around["ErrorCode"] == code)
    }
}
