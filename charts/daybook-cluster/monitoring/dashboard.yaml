# The dashboard, of which templates/dashboard.yaml makes Grafana's JSON. A panel has one of the `looks`, and its
# `queries` by their legends. `needs` is the kind of pod without which a release does not get the panel.

dashboard:
  schemaVersion: 39
  tags: [daybook]
  editable: false
  graphTooltip: 1
  refresh: 1m
  time: {from: now-3h, to: now}
  templating:
    list:
      - {name: source, label: Data source, type: datasource, query: prometheus, hide: 0}

# Grafana's own fields, and in `target` those of each query. A number is asked for now, so that it is never a stale one.
looks:
  graph:
    type: timeseries
    gridPos: {w: 8, h: 8}
    options:
      legend: {showLegend: true, displayMode: list, placement: bottom}
      tooltip: {mode: multi, sort: desc}
    fieldConfig:
      defaults: {min: 0, color: {mode: palette-classic}, custom: {fillOpacity: 10, showPoints: never}}
      overrides: []
  number:
    type: stat
    gridPos: {w: 4, h: 4}
    target: {instant: true, range: false}
    options: {colorMode: none, graphMode: none, reduceOptions: {calcs: [lastNotNull]}}
    fieldConfig: {defaults: {}, overrides: []}
  fault:
    type: stat
    gridPos: {w: 4, h: 4}
    target: {instant: true, range: false}
    options: {colorMode: background, graphMode: none, reduceOptions: {calcs: [lastNotNull]}}
    fieldConfig:
      defaults:
        color: {mode: thresholds}
        thresholds: {mode: absolute, steps: [{color: green, value: null}, {color: red, value: 1}]}
      overrides: []
  names:
    type: stat
    gridPos: {w: 12, h: 4}
    target: {instant: true, range: false}
    options: {colorMode: background, graphMode: none, textMode: name, reduceOptions: {calcs: [lastNotNull]}}
    fieldConfig:
      defaults:
        color: {mode: thresholds}
        thresholds: {mode: absolute, steps: [{color: green, value: null}, {color: red, value: 1}]}
      overrides: []

rows:
  - title: Is it healthy?
    panels:
      - title: Alerts
        about: The alerts of this cluster that are firing. Each has an entry in the runbook.
        look: names
        queries:
          "{{alertname}}": |
            count by (alertname) (ALERTS{$ours, alertstate="firing"})
            or label_replace(0 * absent(ALERTS{$ours, alertstate="firing"}), "alertname", "None", "", "")
      - title: Resources
        about: The reason that kubectl get shows, in red if it is stalled or does not serve. From the operator's metrics.
        look: names
        queries:
          "{{kind}}: {{reason}}": |
            max by (kind, reason) (
              daybook_operator_resource_condition{$resources, kind=~"Bookie|Broker", condition="Stalled"} == 1
            ) or 1 - max by (kind, reason) (
              daybook_operator_resource_condition{$resources, kind=~"Bookie|Broker", condition="Ready"}
            )
      - title: Brokers up
        about: Those that answer Prometheus.
        needs: broker
        look: number
        queries:
          brokers: sum(up{$ours, component="broker"})
      - title: Writable bookies
        about: Those that answer Prometheus and have room.
        needs: bookie
        look: number
        queries:
          bookies: sum(1 - daybook_bookie_read_only{$ours})
      - title: etcd members with a leader
        about: A majority is enough.
        needs: etcd
        look: number
        queries:
          members: sum(etcd_server_has_leader{$ours})
      - title: Offline partitions
        about: They have no leader, or their leader cannot open them.
        needs: broker
        look: fault
        queries:
          partitions: sum(daybook_partitions_offline{$ours} + daybook_partitions_unavailable{$ours})
      - title: Partitions refusing writes
        about: Fewer bookies take their writes than min.insync.replicas.
        needs: broker
        look: fault
        queries:
          partitions: sum(daybook_partitions_under_min_copies{$ours})
      - title: Unreadable ledgers
        about: No whole copy of them is in reach.
        needs: bookie
        look: fault
        queries:
          ledgers: sum(daybook_bookie_unreadable_ledgers{$ours})

  - title: How much flows?
    panels:
      - title: Bytes
        about: Batches as clients send and get them, before any copies.
        needs: broker
        look: graph
        unit: binBps
        queries:
          fetched: sum(rate(daybook_topic_fetched_bytes_total{$ours}[$__rate_interval]))
          produced: sum(rate(daybook_topic_produced_bytes_total{$ours}[$__rate_interval]))
      - title: Records produced, by topic
        about: The ten busiest at each moment.
        needs: broker
        look: graph
        unit: cps
        queries:
          "{{topic}}": topk(10, sum by (topic) (rate(daybook_topic_produced_records_total{$ours}[$__rate_interval])))
      - title: Bytes produced, by broker
        about: Brokers share partitions evenly, so a line far above the others has the busy ones.
        needs: broker
        look: graph
        unit: binBps
        queries:
          "{{pod}}": sum by (pod) (rate(daybook_topic_produced_bytes_total{$ours}[$__rate_interval]))
      - title: Requests
        about: By Kafka API.
        needs: broker
        look: graph
        unit: reqps
        queries:
          "{{api}}": sum by (api) (rate(daybook_request_handle_seconds_count{$ours}[$__rate_interval])) > 0
      - title: Errors
        about: Responses that carry an error. NOT_LEADER_OR_FOLLOWER is usual while partitions move, and clients retry.
        needs: broker
        look: graph
        unit: reqps
        queries:
          "{{api}} {{error}}": sum by (api, error) (rate(daybook_request_errors_total{$ours}[$__rate_interval])) > 0
          all: sum(rate(daybook_request_errors_total{$ours}[$__rate_interval]))
      - title: Connections
        about: Open connections from clients.
        needs: broker
        look: graph
        queries:
          "{{pod}}": sum by (pod) (daybook_connections{$ours})

  - title: How slow, and in which stage?
    panels:
      - title: Produce
        about: From a request's admission until a quorum of bookies has synced it.
        needs: broker
        look: graph
        unit: s
        queries:
          median: |
            histogram_quantile(0.5, sum by (le) (
              rate(daybook_request_handle_seconds_bucket{$ours, api="Produce"}[$__rate_interval])
            ))
          p99: |
            histogram_quantile(0.99, sum by (le) (
              rate(daybook_request_handle_seconds_bucket{$ours, api="Produce"}[$__rate_interval])
            ))
      - title: Stages of a request, p99
        about: >-
          Accept waits for max.connections, and admit for memory. Read and respond wait for the client and the network.
        needs: broker
        look: graph
        unit: s
        queries:
          accept: |
            histogram_quantile(0.99, sum by (le) (rate(daybook_request_accept_seconds_bucket{$ours}[$__rate_interval])))
          admit: |
            histogram_quantile(0.99, sum by (le) (rate(daybook_request_admit_seconds_bucket{$ours}[$__rate_interval])))
          read: |
            histogram_quantile(0.99, sum by (le) (rate(daybook_request_read_seconds_bucket{$ours}[$__rate_interval])))
          respond: |
            histogram_quantile(0.99, sum by (le) (rate(daybook_request_respond_seconds_bucket{$ours}[$__rate_interval])))
      - title: Handling, p99 by API
        about: Fetch, JoinGroup and SyncGroup wait on purpose, and are left out.
        needs: broker
        look: graph
        unit: s
        queries:
          "{{api}}": |
            histogram_quantile(0.99, sum by (api, le) (
              rate(daybook_request_handle_seconds_bucket{$ours, api!~"Fetch|JoinGroup|SyncGroup"}[$__rate_interval])
            )) > 0
      - title: Journal sync, p99
        about: One write and its sync. Every produce waits for this on a quorum of bookies.
        needs: bookie
        look: graph
        unit: s
        queries:
          "{{pod}}": |
            histogram_quantile(0.99, sum by (pod, le) (
              rate(daybook_bookie_journal_sync_seconds_bucket{$ours}[$__rate_interval])
            ))
      - title: Bookie reads, p99
        about: Consumers that are behind the brokers' caches wait for these.
        needs: bookie
        look: graph
        unit: s
        queries:
          "{{pod}}": |
            histogram_quantile(0.99, sum by (pod, le) (rate(daybook_bookie_read_seconds_bucket{$ours}[$__rate_interval])))
      - title: etcd sync, p99
        about: Opening a ledger and moving a partition wait for this. Writes to an open ledger do not.
        needs: etcd
        look: graph
        unit: s
        queries:
          "{{pod}}": |
            histogram_quantile(0.99, sum by (pod, le) (
              rate(etcd_disk_wal_fsync_duration_seconds_bucket{$ours}[$__rate_interval])
            ))

  - title: Who lags?
    panels:
      - title: Lag in time
        about: The age of the oldest record that a group has not committed. The ten worst at each moment.
        needs: broker
        look: graph
        unit: s
        queries:
          "{{group}} on {{topic}}": topk(10, max by (group, topic) (daybook_group_lag_seconds{$ours}))
      - title: Lag in records
        about: The ten worst at each moment.
        needs: broker
        look: graph
        queries:
          "{{consumergroup}} on {{topic}}": topk(10, max by (consumergroup, topic) (kafka_consumergroup_lag_sum{$ours}))
      - title: Rebalances a minute
        about: A group that keeps rebalancing consumes little.
        needs: broker
        look: graph
        queries:
          "{{group}}": topk(10, 60 * sum by (group) (rate(daybook_group_rebalances_total{$ours}[$__rate_interval])))

  - title: How full?
    panels:
      - title: Fullest volume of each bookie
        about: At diskUsageThreshold, 95% unless it is set, a volume takes no more.
        needs: bookie
        look: graph
        unit: percentunit
        queries:
          "{{pod}}": max by (pod) (daybook_bookie_disk_used_bytes{$ours} / daybook_bookie_disk_total_bytes{$ours})
      - title: Largest topics
        about: The size of one copy.
        needs: broker
        look: graph
        unit: bytes
        queries:
          "{{topic}}": topk(10, sum by (topic) (daybook_partition_size_bytes{$ours}))
      - title: etcd's quota
        about: At 100% etcd takes no writes. The operator defragments it.
        needs: etcd
        look: graph
        unit: percentunit
        queries:
          "{{pod}}": max by (pod) (etcd_mvcc_db_total_size_in_bytes{$ours} / etcd_server_quota_backend_bytes{$ours})
      - title: Memory
        about: Resident. Caches grow to a share of the memory limit.
        look: graph
        unit: bytes
        queries:
          "{{pod}}": sum by (pod) (process_resident_memory_bytes{$ours})
      - title: Processors
        about: Cores in use.
        look: graph
        queries:
          "{{pod}}": sum by (pod) (rate(process_cpu_seconds_total{$ours}[$__rate_interval]))
      - title: Open files
        about: As a share of the limit. Each connection is one.
        look: graph
        unit: percentunit
        queries:
          "{{pod}}": max by (pod) (process_open_fds{$ours} / process_max_fds{$ours})

  - title: What is being repaired?
    panels:
      - title: Ledgers to put right
        about: Closed ledgers, as the auditor counts them.
        needs: bookie
        look: graph
        queries:
          in too few zones: sum(daybook_bookie_badly_zoned_ledgers{$ours})
          on a draining bookie: sum(daybook_bookie_draining_ledgers{$ours})
          short of copies: sum(daybook_bookie_under_replicated_ledgers{$ours})
      - title: Left to copy
        about: Divide by the rate of copying for the time that is left.
        needs: bookie
        look: graph
        unit: bytes
        queries:
          all bookies: sum(daybook_bookie_bytes_to_copy{$ours})
      - title: Copying
        about: Each bookie fetches at most replicationRateByBytes.
        needs: bookie
        look: graph
        unit: binBps
        queries:
          "{{pod}}": sum by (pod) (rate(daybook_bookie_repair_bytes_total{$ours}[$__rate_interval]))
      - title: Bookies
        about: One that is away for lostBookieRecoveryDelay is lost, and its copies are made again.
        needs: bookie
        look: graph
        queries:
          "{{reach}}": sum by (reach) (daybook_bookie_pool_bookies{$ours})
          draining: sum(daybook_bookie_draining_bookies{$ours})
      - title: Partitions short of copies
        about: They write to fewer bookies than their replication factor. Repair adds the rest later.
        needs: broker
        look: graph
        queries:
          partitions: sum(daybook_partitions_under_replicated{$ours})
      - title: Damaged entries
        about: Found by a read or by the scrub, and not yet fetched again from another bookie.
        needs: bookie
        look: graph
        queries:
          "{{pod}}": sum by (pod) (daybook_bookie_lost_entries{$ours})
