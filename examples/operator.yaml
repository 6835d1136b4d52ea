# The operator, for those who do without Helm. Apply crds/ first.
#
# Below the Namespace, this is what charts/daybook-operator renders. To use an image of your own, replace both mentions
# of localhost/daybook: one is the operator's image, and the other that of the pods it makes.
apiVersion: v1
kind: Namespace
metadata:
  name: daybook-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: daybook-operator
  namespace: "daybook-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: daybook-operator
rules:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: daybook-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: daybook-operator}
subjects:
  - {kind: ServiceAccount, name: daybook-operator, namespace: "daybook-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: daybook-operator-lease
  namespace: "daybook-system"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [daybook-operator]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: daybook-operator-lease
  namespace: "daybook-system"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: daybook-operator-lease}
subjects:
  - {kind: ServiceAccount, name: daybook-operator, namespace: "daybook-system"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: daybook-operator
  namespace: "daybook-system"
  labels:
    app.kubernetes.io/name: daybook-operator
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: daybook-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: daybook-operator
    spec:
      containers:
      - args:
        - --image=localhost/daybook:0.1.0
        - --etcd-image=gcr.io/etcd-development/etcd:v3.6.16
        command:
        - /usr/local/bin/daybook-operator
        image: localhost/daybook:0.1.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /livez
            port: http
          timeoutSeconds: 5
        name: operator
        ports:
        - containerPort: 8080
          name: http
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 10m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: daybook-operator
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: daybook-operator
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
