# A cluster that goes on through the loss of a zone. Put in your own zones, storage classes and addresses.
apiVersion: daybook.dev/v1alpha1
kind: Bookie
metadata:
  name: main
spec:
  replicas: 6 # in all, so two in each zone
  zones: [eu-1a, eu-1b, eu-1c] # values of the nodes' topology.kubernetes.io/zone label
  # Give these classes `volumeBindingMode: WaitForFirstConsumer`, so that a volume is made in its pod's zone, and
  # `reclaimPolicy: Retain`, so that it outlives even its namespace.
  storage: {size: 500Gi, storageClassName: ssd}
  journal: {size: 20Gi, storageClassName: nvme} # optional: a device of its own, at the price of a second write
  etcd:
    replicas: 3
    storage: {size: 8Gi, storageClassName: ssd}
    resources:
      requests: {cpu: 500m, memory: 1Gi}
    # To a claim that you make. Without a backup, the records cannot outlive etcd's volumes.
    backup: {schedule: "@hourly", claimName: etcd-backups}
  resources:
    requests: {cpu: 2, memory: 4Gi}
    limits: {memory: 4Gi} # caches size themselves from this
---
apiVersion: daybook.dev/v1alpha1
kind: Broker
metadata:
  name: main
spec:
  replicas: 3 # leave this out under an autoscaler
  bookieRef: {name: main}
  listeners:
    - name: internal
      port: 9092
      tls: {enabled: true} # the cluster's own CA signs its certificate
      authentication: {type: ScramSha512}
    - name: outside
      port: 9094
      tls: {enabled: true, secretName: kafka-public} # as cert-manager writes it, for the names under `advertise`
      authentication: {type: ScramSha512}
      expose:
        type: LoadBalancer
        loadBalancerSourceRanges: [192.0.2.0/24]
      # Names of your own, which you point at the load balancers. Without them, clients get the balancers' addresses.
      advertise:
        bootstrap: kafka.example.com:9094
        brokers: kafka-{id}.example.com:9094
  authorization: {type: Acl} # a user may do only what its User resource allows
  allowedNamespaces:
    - {name: shop, prefixes: [shop.]} # Topics and Users in the namespace `shop` may have names that start with "shop."
  resources:
    requests: {cpu: 2, memory: 2Gi}
    limits: {memory: 2Gi}
  config:
    log.retention.ms: 3d
---
apiVersion: daybook.dev/v1alpha1
kind: Topic
metadata:
  name: orders
spec:
  brokerRef: {name: main}
  partitions: 12
  replicationFactor: 3
  config:
    retention.ms: 30d
    retention.bytes: 10000000000
