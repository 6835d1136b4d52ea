{{- if .Values.monitoring.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ print .Release.Name "-daybook" | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ .Values.monitoring.labels | default dict | toJson }}
spec:
  selector:
    matchLabels: {daybook.dev/name: {{ quote .Release.Name }}}
    matchExpressions:
      - {key: daybook.dev/component, operator: In, values: {{ include "daybook-cluster.components" . }}}
  podMetricsEndpoints:
    - port: http
      # The shortest alerts need several samples, whatever Prometheus's own interval is.
      interval: 30s
      relabelings:
        # Not `cluster`, which commonly names the Kubernetes cluster.
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_daybook_dev_name], targetLabel: daybook_cluster}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_daybook_dev_component], targetLabel: component}
        # A pod keeps its name and changes its address, so this way a restart begins no new series.
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance}
{{- end }}
