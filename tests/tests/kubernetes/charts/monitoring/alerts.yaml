# An hour in the life of a cluster for each case, with the alerts that fire at any time in it.
# A key is a pod, a metric and its labels. Its values are a minute apart: `1x9` is ten ones, and `0+5x2` is 0 5 10.

# What a case leaves as it is.
well:
  broker-0 up: 1x60
  broker-0 daybook_partitions_offline: 0x60
  broker-0 daybook_partitions_unavailable: 0x60
  broker-0 daybook_partitions_under_min_copies: 0x60
  broker-0 daybook_request_errors_total api="Produce", error="REQUEST_TIMED_OUT": 7x60
  broker-0 daybook_metadata_reachable: 1x60
  broker-0 daybook_metadata_frozen: 0x60
  broker-0 daybook_compaction_failing_partitions: 0x60
  broker-0 daybook_tls_certificate_expiry_timestamp_seconds file="tls.crt": 2592000x60
  broker-1 up: 1x60
  bookie-0 up: 1x60
  bookie-0 daybook_metadata_frozen: 0x60
  bookie-0 daybook_bookie_read_only: 0x60
  bookie-0 daybook_bookie_failed_directories: 0x60
  bookie-0 daybook_bookie_disk_used_bytes directory="a": 100x60
  bookie-0 daybook_bookie_disk_full_bytes directory="a": 950x60
  bookie-0 daybook_bookie_unreadable_ledgers: 0x60
  bookie-0 daybook_bookie_under_replicated_ledgers: 0x60
  bookie-0 daybook_bookie_pool_bookies reach="lost": 0x60
  bookie-1 up: 1x60
  bookie-1 daybook_bookie_repair_bytes_total: 5x60
  etcd-0 up: 1x60
  etcd-0 etcd_mvcc_db_total_size_in_bytes: 10x60
  etcd-0 etcd_server_quota_backend_bytes: 100x60
  operator-0 daybook_operator_leader: 1x60
  operator-1 daybook_operator_leader: 0x60

cases:
  all is well: {series: {}, fires: []}

  a slow roll of everything, with a topic of one copy:
    fires: []
    series:
      operator-0 daybook_operator_leader: 1 stale
      operator-1 daybook_operator_leader: 0 0 0 1x57
      etcd-0 up: 1x3 0x2 1x53
      broker-0 daybook_metadata_reachable: 1x3 0x2 1x53
      bookie-0 up: 1x9 0x2 1x47
      bookie-1 up: 1x19 0x2 1x37
      bookie-0 daybook_bookie_unreadable_ledgers: 0x9 4x2 0x6 4x2 0x37
      bookie-0 daybook_bookie_under_replicated_ledgers: 0x9 20x40 0x9
      bookie-1 daybook_bookie_repair_bytes_total: 5x19 stale _ _ 0+1000x27 27000x9
      broker-0 daybook_partitions_under_min_copies: 0x9 1x2 0x6 1x2 0x37
      broker-0 daybook_request_errors_total api="Produce", error="NOT_ENOUGH_REPLICAS": 0x9 9+9x2 27x6 36+9x2 54x37
      broker-0 daybook_request_errors_total api="Produce", error="NOT_LEADER_OR_FOLLOWER": 0+50x60
      broker-0 up: 1x49 0x1 1x8
      broker-1 up: 1x52 0x1 1x5
      broker-0 daybook_partitions_offline: 0x51 3 3 0x6

  the only broker restarts:
    fires: []
    series:
      broker-0 up: 1x9 stale _ 0 1x47
      broker-1 up: _

  a node is drained, and its pods wait eight minutes for it:
    fires: []
    series:
      bookie-1 up: 1x9 0 stale _x6 0 1x40
      etcd-0 up: 1x9 0 stale _x6 0 1x40
      bookie-0 daybook_bookie_pool_bookies reach="away": 0x9 1x9 0x40
      bookie-0 daybook_bookie_under_replicated_ledgers: 0x9 20x12 0x37
      operator-0 daybook_operator_resource_condition kind="Bookie", condition="Stalled", reason="Unschedulable":
        _x11 1x7 stale

  a bookie is drained all hour, and another takes its copies:
    fires: []
    series:
      bookie-0 daybook_bookie_under_replicated_ledgers: 3x60
      bookie-0 daybook_bookie_disk_used_bytes directory="a": 100+11x60
      bookie-1 daybook_bookie_repair_bytes_total: 0+1000x60

  etcd is defragmented in time:
    fires: []
    series:
      etcd-0 etcd_mvcc_db_total_size_in_bytes: 70+1x20 20x39

  a client sends what it may not, and nothing is stalled:
    fires: []
    series:
      broker-0 daybook_request_errors_total api="Produce", error="MESSAGE_TOO_LARGE": 0+50x60
      operator-0 daybook_operator_resource_condition kind="Topic", condition="Stalled", reason="AsExpected": 0x60
      operator-0 daybook_operator_resource_condition kind="Bookie", condition="Degraded", reason="Repairing": 1x60

  one broker is silent:
    fires: [DaybookPodDown]
    series:
      broker-1 up: 1x9 0x50

  no broker has a pod:
    fires: [DaybookBrokersDown]
    series:
      broker-0 up: 1x9 stale
      broker-1 up: 1x9 stale

  partitions have no leader:
    fires: [DaybookPartitionsOffline]
    series:
      broker-0 daybook_partitions_offline: 0x9 2x6 0x43

  a partition cannot be opened:
    fires: [DaybookPartitionsOffline]
    series:
      broker-0 daybook_partitions_unavailable: 0x9 1x6 0x43

  a partition has too few bookies:
    fires: [DaybookWritesFailing]
    series:
      broker-0 daybook_partitions_under_min_copies: 0x9 1x6 0x43

  writes time out:
    fires: [DaybookWritesFailing]
    series:
      broker-0 daybook_request_errors_total api="Produce", error="REQUEST_TIMED_OUT": 7x9 8+1x6 14x43

  etcd has no leader:
    fires: [DaybookMetadataUnreachable]
    series:
      broker-0 daybook_metadata_reachable: 1x9 0x6 1x43

  a bookie meets an old etcd:
    fires: [DaybookMetadataFrozen]
    series:
      bookie-0 daybook_metadata_frozen: 0x9 1x50

  the last copy is away:
    fires: [DaybookRecordsUnreadable]
    series:
      bookie-0 daybook_bookie_unreadable_ledgers: 0x9 1x50

  one volume of two fills:
    fires: [DaybookDiskFilling]
    series:
      bookie-0 daybook_bookie_disk_used_bytes directory="b": 800+1x60
      bookie-0 daybook_bookie_disk_full_bytes directory="b": 950x60

  a bookie is full:
    fires: [DaybookDiskFull]
    series:
      bookie-0 daybook_bookie_read_only: 0x9 1x50

  a sync fails:
    fires: [DaybookDiskFailed]
    series:
      bookie-0 daybook_bookie_failed_directories: 0x9 1x50

  a node is gone, and no bookie is left to take its copies:
    fires: [DaybookBookieLost, DaybookRepairStuck]
    series:
      bookie-1 up: 1x9 stale
      bookie-1 daybook_bookie_repair_bytes_total: 5x9 stale
      bookie-0 daybook_bookie_pool_bookies reach="lost": 0x19 1x40
      bookie-0 daybook_bookie_under_replicated_ledgers: 0x9 20x50

  etcd outgrows its quota:
    fires: [DaybookEtcdFilling]
    series:
      etcd-0 etcd_mvcc_db_total_size_in_bytes: 85x60

  a partition cannot be compacted:
    fires: [DaybookCompactionFailing]
    series:
      broker-0 daybook_compaction_failing_partitions: 0x9 1x50

  a certificate has six days left:
    fires: [DaybookCertificateExpiring]
    series:
      broker-0 daybook_tls_certificate_expiry_timestamp_seconds file="outside.crt": 518400x60

  only a standby operator runs:
    fires: [DaybookOperatorDown]
    series:
      operator-0 daybook_operator_leader: 1x9 stale

  a pod's trouble goes by two names:
    fires: [DaybookResourceStalled]
    series:
      operator-0 daybook_operator_resource_condition kind="Broker", condition="Stalled", reason="CrashLoop":
        1x2 stale _ 1x2 stale _ 1x2 stale _ 1x2 stale
      operator-0 daybook_operator_resource_condition kind="Broker", condition="Stalled", reason="PodsNotReady":
        _ _ _ 1 1 stale _ _ 1 1 stale _ _ 1 1 stale

  one backup fails, and the next works:
    fires: []
    series:
      operator-0 daybook_operator_resource_condition kind="Bookie", condition="Degraded", reason="BackupFailing":
        _x4 1x9 stale

  backups fail, a new one every quarter of an hour:
    fires: [DaybookBackupFailing]
    series:
      operator-0 daybook_operator_resource_condition kind="Bookie", condition="Degraded", reason="BackupFailing":
        _x4 1x9 stale _x3 1x9 stale _x3 1x9 stale _x3 1x9
