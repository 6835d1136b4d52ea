{{- define "daybook-operator.rules" -}}
- apiGroups: [daybook.dev]
  resources: [bookies, brokers, topics, users]
  verbs: [get, list, watch]
# For the finalizers of `deletionPolicy: Delete`.
- apiGroups: [daybook.dev]
  resources: [bookies, topics]
  verbs: [patch]
- apiGroups: [daybook.dev]
  resources: [bookies/status, brokers/status, topics/status, users/status]
  verbs: [patch]
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [configmaps, services]
  verbs: [get, list, watch, create, patch, delete]
# The one that says which member of etcd may start empty is replaced only at the version that was seen.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [update]
# For certificates and passwords. It lists and watches only those with its own label, which a role cannot say.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch]
# A roll evicts a pod that serves, and deletes one that does not.
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
# A label has a pod count towards its budget. An annotation has the kubelet bring it its new certificates at once.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch, delete]
# To grow claims and note a bookie's id on them, to remove or replace a volume, and for `deletionPolicy: Delete`.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [list, watch, patch, delete]
# For backups and restores of metadata, and to see that the claim which they use is there.
- apiGroups: [batch]
  resources: [cronjobs, jobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get]
# Only an event says why a StatefulSet could not make a pod.
- apiGroups: [""]
  resources: [events]
  verbs: [list]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- end }}

{{- define "daybook-operator.leaseRules" -}}
{{- /* A right to create cannot be narrowed to a name. */ -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [daybook-operator]
  verbs: [get, update]
{{- end }}

{{- /* A role with the given `name` and `rules`, bound to the operator: in one `namespace`, or without one in all. */}}
{{- define "daybook-operator.grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
rules: {{- include .rules . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: daybook-operator, namespace: {{ quote .home }}}
{{- end }}

{{- $home := .Release.Namespace -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: daybook-operator
  namespace: {{ quote $home }}
{{- include "daybook-operator.grant" (dict "name" "daybook-operator-lease" "rules" "daybook-operator.leaseRules" "namespace" $home "home" $home) }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- include "daybook-operator.grant" (dict "name" "daybook-operator" "rules" "daybook-operator.rules" "namespace" . "home" $home) }}
{{- end }}
