{{- $release := .Release }}
{{- $ours := dict "name" .Release.Name }}

{{- if hasKey .Values "bookie" }}
{{- include "daybook-cluster.resource" (dict "kind" "Bookie" "name" $release.Name "spec" (deepCopy .Values.bookie) "release" $release) }}
{{- end }}

{{- if hasKey .Values "broker" }}
{{- $spec := set (deepCopy .Values.broker) "bookieRef" (.Values.broker.bookieRef | default $ours) }}
{{- include "daybook-cluster.resource" (dict "kind" "Broker" "name" $release.Name "spec" $spec "release" $release) }}
{{- end }}

{{- range $kind, $specs := dict "Topic" .Values.topics "User" .Values.users }}
{{- range $name, $given := $specs }}
{{- $spec := set (deepCopy $given) "brokerRef" ($given.brokerRef | default $ours) }}
{{- include "daybook-cluster.resource" (dict "kind" $kind "name" $name "spec" $spec "release" $release) }}
{{- end }}
{{- end }}
