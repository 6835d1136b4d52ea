{{- /* The kinds of pod that this release has, as a JSON list. */}}
{{- define "daybook-cluster.components" }}
{{- $components := list }}
{{- if hasKey .Values "broker" }}
  {{- $components = append $components "broker" }}
{{- end }}
{{- if hasKey .Values "bookie" }}
  {{- $components = append $components "bookie" }}
  {{- if not (dig "etcd" "endpoints" list .Values.bookie) }}
    {{- $components = append $components "etcd" }}
  {{- end }}
{{- end }}
{{- if not $components }}
  {{- fail "monitoring.enabled: a release of topics and users alone has no pods. Set it where their Broker is." }}
{{- end }}
{{- toJson $components }}
{{- end }}

{{- /*
A file of monitoring/, in which `$ours` becomes the labels of this release's pods, and `$resources` those that the
operator gives its Bookie and Broker. Those files are no templates, so their braces are left to Prometheus and Grafana.
*/}}
{{- define "daybook-cluster.monitoringFile" }}
{{- $ours := printf "namespace=%q, daybook_cluster=%q" .root.Release.Namespace .root.Release.Name }}
{{- $resources := printf "resource_namespace=%q, resource_name=%q" .root.Release.Namespace .root.Release.Name }}
{{- .root.Files.Get (print "monitoring/" .name) | replace "$ours" $ours | replace "$resources" $resources }}
{{- end }}
