# Each resource is created, and then each of its merge patches is tried by itself, on the spec.
# A refusal is listed under words that its message must have.

- {kind: Bookie, name: a.b, spec: {storage: {size: 1Gi}}, refusal: Start it with a letter}
- {kind: Bookie, name: a-name-of-thirty-seven-characters-xxx, spec: {storage: {size: 1Gi}}, refusal: at most 36}
- {kind: Bookie, name: even, spec: {storage: {size: 1Gi}, etcd: {replicas: 2}}, refusal: An even number}
- {kind: Broker, name: 1st, spec: {bookieRef: {name: a}}, refusal: Start it with a letter}
- {kind: Topic, name: empty, spec: {brokerRef: {name: a}, partitions: 0}, refusal: greater than or equal to 1}
- kind: Broker
  name: misspelt
  spec: {bookieRef: {name: a}, listeners: [{name: a, port: 9092, ssl: {enabled: true}}]}
  refusal: unknown field

- kind: Bookie
  name: plain
  spec: {storage: {size: 1Gi}}
  accepted:
    - {replicas: 4, storage: {size: 1.5Ti, storageClassName: ssd}, etcd: {replicas: 3}, deletionPolicy: Delete}
    - {replicas: 2}
    - {etcd: {backup: {schedule: "@hourly", claimName: backups}}}
    - {storage: {size: 10000000000}, resources: {requests: {cpu: 2}, limits: {cpu: 2500m, memory: 4Gi}}}
    - {config: {a: 0.95, b: true, c: 10000000000, d: text}, podTemplate: {spec: {aFutureField: 1}}}
  refused:
    has zones is fixed: [{zones: [a]}]
    has journal volumes is fixed: [{journal: {size: 1Gi}}]
    number of volumes is fixed: [{storage: {volumes: 2}}]
    at least 1Mi: [{storage: {size: 10GB}}, {storage: {size: 10}}]
    name of a StorageClass: [{storage: {storageClassName: Fast_SSD}}]
    as Kubernetes writes them: [{resources: {limits: {memory: lots}}}, {resources: {requests: {cpu: -1}}}]
    etcd members cannot be lowered: [{etcd: {replicas: 1}}]
    Write spec.etcd.backup.schedule as: [{etcd: {backup: {schedule: every day, claimName: backups}}}]
    name of a PersistentVolumeClaim: [{etcd: {backup: {schedule: "@hourly", claimName: No_Good}}}]
    runs etcd is fixed: [{etcd: {endpoints: ["http://etcd:2379"]}}]
    Give endpoints too: [{etcd: {prefix: /a}}]
    spec.config.a: [{config: {a: [1]}}, {config: {a: []}}, {config: {a: {b: 1}}}, {config: {a: {}}}]

- kind: Bookie
  name: zoned
  spec: {replicas: 5, zones: [a, b, c], storage: {size: 1Gi, volumes: 2}, journal: {size: 1Gi}, etcd: {replicas: 1}}
  accepted: [{zones: [a, b, c, d]}, {zones: [c, b, a]}, {zones: [a, b], replicas: 4}, {etcd: {replicas: 3}}]
  refused:
    has zones is fixed: [{zones: null}]
    has journal volumes is fixed: [{journal: null}]
    number of volumes is fixed: [{storage: {volumes: null}}]
    each zone once: [{zones: [a, b, c, a], replicas: 9}]
    part of the names of pods: [{zones: [a, b, c, D], replicas: 9}]
    at most 44 characters: [{zones: [a, b, c, a-zone-of-forty-characters-xxxxxxxxxxxxx], replicas: 9}]

- kind: Bookie
  name: given
  spec: {storage: {size: 1Gi}, etcd: {endpoints: ["http://etcd:2379"], prefix: /main}}
  accepted:
    - {etcd: {endpoints: ["http://etcd-0.etcd:2379", "http://[fd00::1]:2379"]}}
    - {etcd: {endpoints: ["https://etcd:2379"], tls: {secretName: etcd}}}
  refused:
    runs no etcd: [{etcd: {replicas: 3}}, {etcd: {storage: {size: 1Gi}}}]
    runs etcd is fixed: [{etcd: null}]
    prefix is fixed: [{etcd: {prefix: /other}}, {etcd: {prefix: null}}]
    prefix as a path: [{etcd: {prefix: main/}}]
    Write an endpoint as: [{etcd: {endpoints: ["etcd:2379"]}}]
    or else neither: [{etcd: {endpoints: ["https://etcd:2379"]}}, {etcd: {tls: {secretName: etcd}}}]

- kind: Broker
  name: a-name-of-thirty-six-characters-xxxx
  spec: {bookieRef: {name: absent}}
  accepted:
    - {replicas: 1, allowedNamespaces: [{name: shop, prefixes: [shop., ""]}]}
    - listeners:
        - {name: a, port: 9092, expose: {type: NodePort, bootstrap: {nodePort: 30090}, brokers: {firstNodePort: 30091}}}
        - {name: b, port: 9093, expose: {type: NodePort, brokers: {firstNodePort: 30094}}}
        - {name: c, port: 9094, expose: {type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.0/24]}}
        - {name: d, port: 9095, advertise: {bootstrap: "[fd00::1]:9095", brokers: "kafka-{id}.example.com:9095"}}
        - {name: e, port: 9096, expose: {type: ClusterIP}, advertise: {brokers: "localhost:3009{id}"}}
    - authorization: {type: Acl, superUsers: [a, "CN=b c,O=d"]}
      listeners:
        - {name: a, port: 9092, tls: {enabled: true, secretName: a}, authentication: {type: Certificate, caSecretName: b}}
        - {name: b, port: 9093, authentication: {type: ScramSha512}}
  refused:
    bookieRef is fixed: [{bookieRef: {name: other}}]
    port is fixed: [{listeners: [{name: internal, port: 9093}]}]
    a name of its own: [{listeners: [{name: a, port: 9092}, {name: a, port: 9093}]}]
    a port of its own: [{listeners: [{name: a, port: 9092}, {name: b, port: 9092}]}]
    Start a listener's name: [{listeners: [{name: OUT_SIDE, port: 9092}]}]
    a broker's own ports: [{listeners: [{name: http, port: 9092}]}]
    from 1024 to 65535: [{listeners: [{name: a, port: 443}]}]
    Choose another port: [{listeners: [{name: a, port: 9192}]}, {listeners: [{name: a, port: 9193}]}]
    or remove secretName: [{listeners: [{name: a, port: 9092, tls: {enabled: false, secretName: a}}]}]
    or remove caSecretName: [{listeners: [{name: a, port: 9092, authentication: {type: None, caSecretName: a}}]}]
    only over TLS: [{listeners: [{name: a, port: 9092, authentication: {type: Certificate}}], authorization: {type: Acl}}]
    what its users may do: [{listeners: [{name: a, port: 9092, authentication: {type: ScramSha512}}]}]
    or remove superUsers: [{authorization: {type: None, superUsers: [a]}}]
    name of one user: [{authorization: {type: Acl, superUsers: ["User:a"]}}, {authorization: {type: Acl, superUsers: [a;b]}}]
    Set type to LoadBalancer: [{listeners: [{name: a, port: 9092, expose: {type: NodePort, loadBalancerClass: a/b}}]}]
    has no node port: [{listeners: [{name: a, port: 9092, expose: {type: ClusterIP, bootstrap: {nodePort: 30090}}}]}]
    ADDRESS/BITS: [{listeners: [{name: a, port: 9092, expose: {type: LoadBalancer, loadBalancerSourceRanges: [any]}}]}]
    as HOST:PORT.: [{listeners: [{name: a, port: 9092, advertise: {bootstrap: kafka.example.com}}]}]
    each broker has its own: [{listeners: [{name: a, port: 9092, advertise: {brokers: "kafka.example.com:9092"}}]}]
    no patterns: [{allowedNamespaces: [{name: "*", prefixes: [a]}]}]
    Duplicate value: [{allowedNamespaces: [{name: a, prefixes: [a]}, {name: a, prefixes: [b]}]}]
    a nodePort of its own:
      - listeners:
          - {name: a, port: 9092, expose: {type: NodePort, bootstrap: {nodePort: 30090}}}
          - {name: b, port: 9093, expose: {type: NodePort, bootstrap: {nodePort: 30090}}}
    further apart:
      - listeners:
          - {name: a, port: 9092, expose: {type: NodePort, bootstrap: {nodePort: 30092}, brokers: {firstNodePort: 30090}}}
      - listeners:
          - {name: a, port: 9092, expose: {type: NodePort, brokers: {firstNodePort: 30090}}}
          - {name: b, port: 9093, expose: {type: NodePort, brokers: {firstNodePort: 30092}}}

- kind: Topic
  name: orders
  spec: {brokerRef: {name: absent}, partitions: 3}
  accepted: [{partitions: 4}, {partitions: null}, {name: orders}]
  refused:
    cannot be taken away: [{partitions: 2}]
    less than or equal to 10000: [{partitions: 10001}]
    cannot be renamed: [{name: other}]
    cannot move: [{brokerRef: {name: other}}, {brokerRef: {namespace: other}}]

- kind: Topic
  name: named
  spec: {brokerRef: {name: absent}, name: Shop.orders_v1}
  refused:
    cannot be renamed: [{name: null}]
    not just one or two dots: [{name: a b}, {name: ..}]
    look after this topic: [{name: __consumer_offsets}]

- kind: Topic
  name: "a-name-of-two-hundred-and-fifty-characters-xxxxxxx\
    xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx\
    xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"
  spec: {brokerRef: {name: absent}}
  refusal: at most 249

- kind: User
  name: app
  spec: {brokerRef: {name: absent}, passwordFrom: {name: vault, key: password}}
  accepted:
    - {name: app, authentication: {type: Certificate}, passwordFrom: null, secret: {name: app.kafka, listener: mutual}}
    - quotas: {producerByteRate: 10Mi, consumerByteRate: 1000000, requestPercentage: 150}
      acls:
        - {resource: Topic, name: "*", operations: [Read, Write], effect: Deny}
        - {resource: Group, prefix: a b, operations: [All]}
        - {resource: Cluster, operations: [Describe]}
  refused:
    clients log in by it: [{name: other}]
    a user cannot move: [{brokerRef: {namespace: other}}]
    Start a user's name: [{name: "*"}, {name: CN=app}, {name: ..}]
    has no password: [{authentication: {type: Certificate}}]
    a number of bytes: [{quotas: {producerByteRate: 0}}, {quotas: {consumerByteRate: 10MB}}]
    either a name or a prefix:
      - {acls: [{resource: Topic, name: a, prefix: a, operations: [Read]}]}
      - {acls: [{resource: Cluster, name: a, operations: [Alter]}]}
    on a Topic are: [{acls: [{resource: Topic, name: a, operations: [IdempotentWrite]}]}]
    on a Group are: [{acls: [{resource: Group, name: a, operations: [Read, Write]}]}]
    on a TransactionalId are: [{acls: [{resource: TransactionalId, name: a, operations: [Read]}]}]
    on a Cluster are: [{acls: [{resource: Cluster, operations: [Read]}]}]

- kind: User
  name: a-name-of-sixty-four-characters-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  spec: {brokerRef: {name: absent}}
  refusal: at most 63
