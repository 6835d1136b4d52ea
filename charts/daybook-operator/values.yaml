# The operator's image, which is also that of every Bookie and Broker that names none.
image: localhost/daybook:0.1.0

# The image of the etcd that the operator runs for a Bookie.
etcdImage: gcr.io/etcd-development/etcd:v3.6.16

# For the operator's pod and every pod that it makes, as in [{name: registry}]. Each of their namespaces needs a copy.
imagePullSecrets: []

crds:
  # Turn this off if something else installs the definitions. They are never removed with the release.
  install: true

# The namespaces to serve, which must exist. If any are named, the operator has no rights elsewhere. If none, it serves all.
watchNamespaces: []

# One works, and the others stand by. Clients are served without any.
replicas: 1

resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 256Mi}

# Merged into the operator's pod. Containers are merged by name, and the operator's is `operator`. Other lists replace.
podTemplate: {}

# A PodMonitor for the operator, and alerts for it and for stalled resources. They need the Prometheus operator's
# definitions. See docs/monitoring.md.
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
