{{- if and .Values.monitoring.enabled .Values.monitoring.alerts.enabled }}
{{- $given := .Values.monitoring.alerts }}
{{- $components := include "daybook-cluster.components" . | fromJsonArray }}
{{- $alerts := include "daybook-cluster.monitoringFile" (dict "root" . "name" "alerts.yaml") | fromYaml }}
{{- $without := $given.without | default list }}
{{- range $without }}
  {{- if not (hasKey $alerts .) }}
    {{- fail (printf "monitoring.alerts.without: %q is none of %s." . (keys $alerts | sortAlpha | join ", ")) }}
  {{- end }}
{{- end }}
{{- $ours := dict "namespace" .Release.Namespace "daybook_cluster" .Release.Name }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ print .Release.Name "-daybook" | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ .Values.monitoring.labels | default dict | toJson }}
spec:
  groups:
    - name: daybook
      rules:
        {{- range $name, $alert := $alerts }}
        {{- if and (or (not .needs) (has .needs $components)) (not (has $name $without)) }}
        - alert: {{ $name }}
          expr: {{ trim .expr | quote }}
          for: {{ .for }}
          labels: {{ merge (dict "severity" .severity) $ours ($given.labels | default dict) | toJson }}
          annotations:
            summary: {{ quote .summary }}
            runbook_url: {{ printf "%s#%s" $given.runbookUrl (lower $name) | quote }}
        {{- end }}
        {{- end }}
{{- end }}
