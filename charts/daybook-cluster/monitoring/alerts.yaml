# Each alert means that a person must act, and waits longer than a roll or a drain would keep it true. `critical` says
# that clients suffer or are about to. `needs` is the kind of pod without which a release does not get the alert.
# Each has an entry in docs/runbook.md.

DaybookBrokersDown:
  needs: broker
  expr: |
    absent(up{$ours, component="broker"} == 1)
  for: 5m
  severity: critical
  summary: No broker answers Prometheus.

DaybookPartitionsOffline:
  needs: broker
  expr: |
    sum(daybook_partitions_offline{$ours} + daybook_partitions_unavailable{$ours}) > 0
  for: 5m
  severity: critical
  summary: Partitions can be neither read nor written ({{ $value }}).

# The gauge tells of it before a producer tries. The errors tell of bookies that are there but too slow.
DaybookWritesFailing:
  needs: broker
  expr: |
    sum(daybook_partitions_under_min_copies{$ours}) > 0
    or sum(rate(daybook_request_errors_total{
      $ours, api="Produce", error=~"NOT_ENOUGH_REPLICAS|REQUEST_TIMED_OUT|KAFKA_STORAGE_ERROR"
    }[2m])) > 0
  for: 5m
  severity: critical
  summary: Too few bookies take writes, so producers get errors.

# One pod that is cut off is as much in need of a person as all of them, and this sees an etcd that is not scraped.
DaybookMetadataUnreachable:
  expr: |
    count(daybook_metadata_reachable{$ours} == 0)
  for: 5m
  severity: critical
  summary: Brokers or bookies cannot use etcd ({{ $value }}).

DaybookMetadataFrozen:
  expr: |
    max(daybook_metadata_frozen{$ours}) == 1
  for: 1m
  severity: critical
  summary: The metadata is frozen until it is restored.

# A topic with one copy is unreadable while its bookie restarts.
DaybookRecordsUnreadable:
  needs: bookie
  expr: |
    sum(daybook_bookie_unreadable_ledgers{$ours}) > 0
  for: 15m
  severity: critical
  summary: Ledgers have no whole copy in reach ({{ $value }}).

DaybookDiskFull:
  needs: bookie
  expr: |
    max by (pod) (daybook_bookie_read_only{$ours}) == 1
  for: 5m
  severity: critical
  summary: Pod {{ $labels.pod }} is full, and takes no writes.

# No forecast from the trend: a drain fills the other bookies fast, and then stops.
DaybookDiskFilling:
  needs: bookie
  expr: |
    max by (pod) (daybook_bookie_disk_used_bytes{$ours} / daybook_bookie_disk_full_bytes{$ours}) > 0.85
  for: 15m
  severity: warning
  summary: Pod {{ $labels.pod }} has used {{ $value | humanizePercentage }} of the room on a volume.

DaybookDiskFailed:
  needs: bookie
  expr: |
    max by (pod) (daybook_bookie_failed_directories{$ours}) > 0
  for: 1m
  severity: warning
  summary: A volume of pod {{ $labels.pod }} has failed.

DaybookPodDown:
  expr: |
    max by (pod) (up{$ours}) == 0
  for: 15m
  severity: warning
  summary: Pod {{ $labels.pod }} does not answer Prometheus.

# A pod that fits no node has no address, so Prometheus does not miss it. The other bookies do.
DaybookBookieLost:
  needs: bookie
  expr: |
    sum(daybook_bookie_pool_bookies{$ours, reach="lost"}) > 0
  for: 5m
  severity: warning
  summary: Bookies have been away for longer than lostBookieRecoveryDelay ({{ $value }}).

# A repair that moves needs nobody, however long it takes.
DaybookRepairStuck:
  needs: bookie
  expr: |
    sum(daybook_bookie_under_replicated_ledgers{$ours}) > 0
    unless sum(rate(daybook_bookie_repair_bytes_total{$ours}[5m])) > 0
  for: 30m
  severity: warning
  summary: Ledgers lack copies ({{ $value }}), and none are being made.

DaybookEtcdFilling:
  needs: etcd
  expr: |
    max(etcd_mvcc_db_total_size_in_bytes{$ours} / etcd_server_quota_backend_bytes{$ours}) > 0.8
  for: 30m
  severity: warning
  summary: The database of etcd is at {{ $value | humanizePercentage }} of its quota.

DaybookCompactionFailing:
  needs: broker
  expr: |
    max by (pod) (daybook_compaction_failing_partitions{$ours}) > 0
  for: 45m
  severity: warning
  summary: Pod {{ $labels.pod }} cannot compact some partitions ({{ $value }}).

DaybookCertificateExpiring:
  expr: |
    min by (file) (daybook_tls_certificate_expiry_timestamp_seconds{$ours}) - time() < 7 * 86400
  for: 15m
  severity: warning
  summary: A certificate in {{ $labels.file }} expires within a week, or has expired.
