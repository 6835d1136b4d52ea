# The spec of a Bookie that is named after the release. `kubectl explain dbookie.spec` describes the fields.
bookie:
  replicas: 3
  storage: {size: 10Gi}

# The spec of a Broker that is named after the release. Its `bookieRef` defaults to that Bookie.
broker: {}

# The spec of each Topic, under the name of its resource. Its `brokerRef` defaults to that Broker.
#
#   topics:
#     orders: {partitions: 12, config: {retention.ms: 30d}}
#
# For a release of topics and users alone, set `bookie` and `broker` to null, and give each a `brokerRef`.
topics: {}

# The spec of each User, in the same way. Its Secret is NAME-kafka.
#
#   users:
#     checkout:
#       acls: [{resource: Topic, name: orders, operations: [Read, Write]}]
users: {}

# A PodMonitor, alerts and a dashboard. They need the Prometheus operator's definitions. See docs/monitoring.md.
monitoring:
  enabled: false
  # Of the PodMonitor and the PrometheusRule, for a Prometheus that selects them by label.
  labels: {}
  alerts:
    enabled: true
    # Where your people can open docs/runbook.md. Each alert links to its own entry there.
    runbookUrl: docs/runbook.md
    # Added to every alert, for routing.
    labels: {}
    # The names of alerts to leave out.
    without: []
  dashboard:
    enabled: true
    # Of its ConfigMap, by which Grafana's sidecar finds and files it.
    labels: {grafana_dashboard: "1"}
    annotations: {}
