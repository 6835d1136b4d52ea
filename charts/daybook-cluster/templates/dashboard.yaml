{{- if and .Values.monitoring.enabled .Values.monitoring.dashboard.enabled }}
{{- $components := include "daybook-cluster.components" . | fromJsonArray }}
{{- $file := include "daybook-cluster.monitoringFile" (dict "root" . "name" "dashboard.yaml") | fromYaml }}
{{- $source := dict "type" "prometheus" "uid" "${source}" }}

{{- /* Panels flow from left to right over Grafana's 24 columns, so that those which are left out leave no holes. */}}
{{- $panels := list }}
{{- $bottom := 0 }}
{{- range $row := $file.rows }}
  {{- $shown := list }}
  {{- range .panels }}
    {{- if or (not .needs) (has .needs $components) }}
      {{- $shown = append $shown . }}
    {{- end }}
  {{- end }}
  {{- if $shown }}
    {{- $place := dict "x" 0 "y" $bottom "w" 24 "h" 1 }}
    {{- $heading := dict "type" "row" "title" $row.title "collapsed" false "panels" list }}
    {{- $panels = append $panels (merge $heading (dict "id" (add1 (len $panels)) "gridPos" $place)) }}
    {{- $bottom = add1 $bottom }}
    {{- range $shown }}
      {{- $panel := get $file.looks .look | deepCopy }}
      {{- $x := add $place.x $place.w }}
      {{- $fits := le (add $x $panel.gridPos.w) 24 }}
      {{- $place = merge (dict "x" (ternary $x 0 $fits) "y" (ternary $place.y $bottom $fits)) $panel.gridPos }}
      {{- $bottom = max $bottom (add $place.y $place.h) }}
      {{- $targets := list }}
      {{- range $legend, $expr := .queries }}
        {{- $target := dict "refId" (printf "%c" (add 65 (len $targets))) "expr" (trim $expr) "legendFormat" $legend }}
        {{- $targets = append $targets (merge $target ($panel.target | default dict)) }}
      {{- end }}
      {{- $_ := set $panel.fieldConfig.defaults "unit" (.unit | default "short") }}
      {{- $own := dict "id" (add1 (len $panels)) "title" .title "description" .about "gridPos" $place }}
      {{- $own = merge $own (dict "datasource" $source "targets" $targets) (omit $panel "gridPos" "target") }}
      {{- $panels = append $panels $own }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* Grafana has one space for the uids, the titles and the files of all namespaces. A uid has at most 40 characters. */}}
{{- $id := printf "%s/%s" .Release.Namespace .Release.Name }}
{{- $own := dict "uid" (print "daybook-" (sha256sum $id | trunc 24)) "title" (print "Daybook " $id) "panels" $panels }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ print .Release.Name "-daybook-dashboard" | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ .Values.monitoring.dashboard.labels | default dict | toJson }}
  annotations: {{ .Values.monitoring.dashboard.annotations | default dict | toJson }}
data:
  daybook.{{ .Release.Namespace }}.{{ .Release.Name }}.json: |
    {{- merge $own $file.dashboard | toPrettyJson | nindent 4 }}
{{- end }}
