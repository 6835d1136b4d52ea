{{- /* As in daybook-cluster. An entry in docs/runbook.md is named after its alert, unless `entry` says otherwise. */}}
{{- define "daybook-operator.alerts" }}
{{- $ours := printf "job=\"%s/daybook-operator\"" .Release.Namespace }}
{{- /* Alerts are commonly routed by `namespace`, so one about a resource has the resource's. */}}
{{- $theirs := quote "{{ $labels.resource_namespace }}" }}
DaybookOperatorDown:
  expr: absent(daybook_operator_leader{ {{- $ours }}} == 1)
  for: 15m
  labels: {severity: warning, namespace: {{ quote .Release.Namespace }}}
  summary: No operator is at work, so no change is applied and no certificate is renewed.
# It looks back, so that a pod whose trouble goes by two names in turn does not begin the wait again each time.
DaybookResourceStalled:
  expr: |-
    max by (kind, resource_namespace, resource_name, reason) (
      max_over_time(daybook_operator_resource_condition{ {{- $ours }}, condition="Stalled"}[5m])
    ) == 1
  for: 15m
  labels: {severity: warning, namespace: {{ $theirs }}}
  summary: {{ quote "{{ $labels.kind }} {{ $labels.resource_name }} is stalled: {{ $labels.reason }}." }}
  entry: {{ quote "{{ $labels.reason | toLower }}" }}
# This looks back too, since each new Job takes a while to be seen to fail.
DaybookBackupFailing:
  expr: |-
    max by (resource_namespace, resource_name) (
      max_over_time(daybook_operator_resource_condition{ {{- $ours }}, condition="Degraded", reason="BackupFailing"}[10m])
    ) == 1
  for: 30m
  labels: {severity: warning, namespace: {{ $theirs }}}
  summary: {{ quote "The metadata of Bookie {{ $labels.resource_name }} is not being backed up." }}
{{- end }}

{{- if .Values.monitoring.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: daybook-operator
  namespace: {{ quote .Release.Namespace }}
  labels: {{ .Values.monitoring.labels | default dict | toJson }}
spec:
  selector:
    matchLabels: {{- include "daybook-operator.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: 30s
{{- if .Values.monitoring.alerts.enabled }}
{{- $given := .Values.monitoring.alerts }}
{{- $alerts := include "daybook-operator.alerts" . | fromYaml }}
{{- $without := $given.without | default list }}
{{- range $without }}
  {{- if not (hasKey $alerts .) }}
    {{- fail (printf "monitoring.alerts.without: %q is none of %s." . (keys $alerts | sortAlpha | join ", ")) }}
  {{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: daybook-operator
  namespace: {{ quote .Release.Namespace }}
  labels: {{ .Values.monitoring.labels | default dict | toJson }}
spec:
  groups:
    - name: daybook-operator
      rules:
        {{- range $name, $alert := $alerts }}
        {{- if not (has $name $without) }}
        - alert: {{ $name }}
          expr: {{ quote .expr }}
          for: {{ .for }}
          labels: {{ merge .labels ($given.labels | default dict) | toJson }}
          annotations:
            summary: {{ quote .summary }}
            runbook_url: {{ printf "%s#%s" $given.runbookUrl (.entry | default (lower $name)) | quote }}
        {{- end }}
        {{- end }}
{{- end }}
{{- end }}
