# Generated from operator/src/resources by: UPDATE_DOCS=1 cargo test -p daybook-operator
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: brokers.daybook.dev
spec:
  group: daybook.dev
  names:
    categories:
    - daybook
    kind: Broker
    plural: brokers
    shortNames:
    - dbroker
    singular: broker
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.brokers
      name: Brokers
      type: string
    - jsonPath: .status.bootstrap
      name: Bootstrap
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The brokers of one Daybook cluster. They serve Kafka clients, and keep all their data in a Bookie.
        properties:
          spec:
            description: The brokers that are wanted.
            properties:
              allowedNamespaces:
                description: The other namespaces whose Topics and Users may use this Broker. Its own always may.
                items:
                  properties:
                    name:
                      description: The name of the namespace.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: Give the exact name of one namespace. There are no patterns.
                        rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                    prefixes:
                      description: The names of its topics and users, and those in its ACLs, must start with one of these. The empty prefix allows any name.
                      items:
                        maxLength: 249
                        pattern: ^[-_.a-zA-Z0-9]*$
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                    readPrefixes:
                      description: Its users may also be given `Read`, `Describe` and `DescribeConfigs` on topics that start with one of these.
                      items:
                        maxLength: 249
                        pattern: ^[-_.a-zA-Z0-9]*$
                        type: string
                      maxItems: 64
                      type: array
                  required:
                  - name
                  - prefixes
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              authorization:
                description: What users may do. It must be given once a listener has logins. On one that has none, the user is `ANONYMOUS`.
                properties:
                  superUsers:
                    description: The users whom no ACL binds, such as `admin` or `CN=admin`.
                    items:
                      maxLength: 255
                      type: string
                      x-kubernetes-validations:
                      - message: 'Give the name of one user, without User: before it, a semicolon in it or spaces around it.'
                        rule: self.matches('^[^;[:space:][:cntrl:]]([^;[:cntrl:]]*[^;[:space:][:cntrl:]])?$') && !self.startsWith('User:')
                    maxItems: 64
                    type: array
                  type:
                    description: With `Acl`, a user may do only what an ACL allows. With `None`, whoever connects may do everything.
                    enum:
                    - Acl
                    - None
                    type: string
                required:
                - type
                type: object
                x-kubernetes-validations:
                - message: Without ACLs every user may do everything. Set type to Acl, or remove superUsers.
                  rule: self.type == 'Acl' || size(self.?superUsers.orValue([])) == 0
              bookieRef:
                description: The Bookie that holds the data. It is in the same namespace, and serves one Broker. Fixed.
                properties:
                  name:
                    description: The name of the Bookie.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: 'bookieRef is fixed. To use another Bookie, delete this Broker and create it again: it holds no data.'
                  rule: self == oldSelf
              config:
                additionalProperties:
                  maxItems: 0
                  maxProperties: 0
                  minItems: 1
                  minProperties: 1
                  x-kubernetes-preserve-unknown-fields: true
                description: Settings of the brokers, other than those that the operator sets. Each is a string, a boolean or a number.
                type: object
              image:
                description: The image of the brokers. Without it they follow the operator's `--image`.
                minLength: 1
                type: string
              listeners:
                default:
                - name: internal
                  port: 9092
                description: Where clients connect.
                items:
                  properties:
                    advertise:
                      description: The addresses that clients use, where they are not those of the Services.
                      properties:
                        bootstrap:
                          description: The `HOST:PORT` that clients first connect to, as the status shows it.
                          maxLength: 260
                          type: string
                          x-kubernetes-validations:
                          - message: Write the address as HOST:PORT.
                            rule: self.matches('^([-_.a-zA-Z0-9]+|\\[[0-9a-fA-F:.]+\\]):[0-9]{1,5}$')
                        brokers:
                          description: The `HOST:PORT` that each broker tells clients to use, in which `{id}` stands for its id.
                          maxLength: 260
                          type: string
                          x-kubernetes-validations:
                          - message: 'Write the address as HOST:PORT, with {id} in it so that each broker has its own: kafka-{id}.example.com:9094.'
                            rule: self.matches('^(([-_.a-zA-Z0-9]|[{]id[}])+|\\[[0-9a-fA-F:.]+\\]):([0-9]|[{]id[}]){1,5}$') && self.contains('{id}')
                      type: object
                    authentication:
                      description: How its clients log in. Without it, they do not.
                      properties:
                        caSecretName:
                          description: A Secret whose `ca.crt` has the CAs of clients' certificates. Without it, that is the clients' CA of the Bookie, which signs those of Users.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                        type:
                          description: '`None`, `ScramSha512` for a password, or `Certificate`, with which the user is the subject, such as `CN=app`.'
                          enum:
                          - None
                          - ScramSha512
                          - Certificate
                          type: string
                      required:
                      - type
                      type: object
                      x-kubernetes-validations:
                      - message: Set type to Certificate, or remove caSecretName.
                        rule: self.type == 'Certificate' || !has(self.caSecretName)
                    expose:
                      description: Gives the listener a bootstrap Service of its own and a Service for each broker, for clients outside Kubernetes.
                      properties:
                        bootstrap:
                          description: The Service that clients first connect to.
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              description: Its annotations.
                              type: object
                            nodePort:
                              description: Its node port. Without it, Kubernetes picks one.
                              format: int32
                              maximum: 65535.0
                              minimum: 1.0
                              type: integer
                          type: object
                        brokers:
                          description: The Service of each broker.
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              description: Their annotations. In a value, `{id}` stands for the broker's id.
                              type: object
                            firstNodePort:
                              description: The node port of broker 0. Each further broker takes the next. Without it, Kubernetes picks them. A change cuts this listener's clients off from each broker until that broker has restarted.
                              format: int32
                              maximum: 65535.0
                              minimum: 1.0
                              type: integer
                          type: object
                        loadBalancerClass:
                          description: Which implementation makes the load balancers.
                          maxLength: 317
                          minLength: 1
                          type: string
                        loadBalancerSourceRanges:
                          description: The client addresses that the load balancers let in, such as `192.0.2.0/24`.
                          items:
                            maxLength: 49
                            type: string
                            x-kubernetes-validations:
                            - message: Write a range as ADDRESS/BITS, such as 192.0.2.0/24.
                              rule: self.matches('^[0-9a-fA-F.:]+/[0-9]{1,3}$')
                          maxItems: 256
                          type: array
                        type:
                          description: The type of the Services. `ClusterIP` is for a gateway in front of them.
                          enum:
                          - LoadBalancer
                          - NodePort
                          - ClusterIP
                          type: string
                      required:
                      - type
                      type: object
                      x-kubernetes-validations:
                      - message: Set type to LoadBalancer, or remove loadBalancerClass and loadBalancerSourceRanges.
                        rule: self.type == 'LoadBalancer' || !(has(self.loadBalancerClass) || has(self.loadBalancerSourceRanges))
                      - message: A ClusterIP Service has no node port. Change type, or remove nodePort and firstNodePort.
                        rule: self.type != 'ClusterIP' || !(self.?bootstrap.?nodePort.hasValue() || self.?brokers.?firstNodePort.hasValue())
                    name:
                      description: The name of its port, which is also part of the names of its Services.
                      maxLength: 15
                      type: string
                      x-kubernetes-validations:
                      - message: Start a listener's name with a lower-case letter, and go on with those, digits and single inner hyphens.
                        rule: self.matches('^[a-z](-?[a-z0-9])*$')
                      - message: The names http, https and peer belong to a broker's own ports. Choose another.
                        rule: '!(self in [''http'', ''https'', ''peer''])'
                    port:
                      description: Its port, on the pods and on the Services. Fixed.
                      format: int32
                      type: integer
                      x-kubernetes-validations:
                      - message: Choose a port from 1024 to 65535, since brokers do not run as root.
                        rule: self >= 1024 && self <= 65535
                      - message: Brokers keep 9192, 9193 and 9292 for themselves. Choose another port.
                        rule: '!(self in [9192, 9193, 9292])'
                    tls:
                      description: Its encryption. Without it, there is none. Changing whether it has any cuts off the clients that it has.
                      properties:
                        enabled:
                          description: Whether its connections are encrypted.
                          type: boolean
                        secretName:
                          description: A Secret with the `tls.crt` and `tls.key` to present, and perhaps a `ca.crt` for Users' Secrets, as cert-manager writes them. A new certificate in it needs no restart. Without it, the cluster's CA signs one.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - enabled
                      type: object
                      x-kubernetes-validations:
                      - message: Set enabled to true, or remove secretName.
                        rule: self.enabled || !has(self.secretName)
                  required:
                  - name
                  - port
                  type: object
                  x-kubernetes-validations:
                  - message: A client can show a certificate only over TLS. Set tls.enabled to true.
                    rule: self.?authentication.?type.orValue('None') != 'Certificate' || self.?tls.?enabled.orValue(false)
                maxItems: 8
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: Give each listener a name of its own.
                  rule: self.all(a, self.exists_one(b, a.name == b.name))
                - message: Give each listener a port of its own.
                  rule: self.all(a, self.exists_one(b, a.port == b.port))
                - message: Give each listener's bootstrap Service a nodePort of its own.
                  rule: self.all(a, !a.?expose.?bootstrap.?nodePort.hasValue() || self.exists_one(b, b.?expose.?bootstrap.?nodePort.orValue(0) == a.expose.bootstrap.nodePort))
                - message: A listener's port is fixed, since its clients would be cut off until every broker had restarted. Add a listener with the new port, move the clients, and then remove the old one.
                  rule: self.all(a, oldSelf.all(b, a.name != b.name || a.port == b.port))
              podTemplate:
                description: Part of a pod template, merged into that of the brokers.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replicas:
                default: 3
                description: How many brokers there are. Changing it moves no data. Leave it out under an autoscaler.
                format: int32
                maximum: 1000.0
                minimum: 1.0
                type: integer
              resources:
                description: The CPU and memory of each broker. Its caches size themselves from the memory limit.
                properties:
                  limits:
                    additionalProperties:
                      maxLength: 32
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: Give an amount as Kubernetes writes them, such as 2, 500m or 4Gi.
                        rule: isQuantity(string(self)) && !string(self).startsWith('-')
                    description: The most that the container may use.
                    maxProperties: 16
                    type: object
                  requests:
                    additionalProperties:
                      maxLength: 32
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: Give an amount as Kubernetes writes them, such as 2, 500m or 4Gi.
                        rule: isQuantity(string(self)) && !string(self).startsWith('-')
                    description: 'What the container is sure to get, such as `cpu: 500m` and `memory: 4Gi`.'
                    maxProperties: 16
                    type: object
                type: object
            required:
            - bookieRef
            type: object
            x-kubernetes-validations:
            - message: Each broker takes a node port, counting from firstNodePort, and these run into another of this Broker's. Move them further apart.
              rule: 'self.listeners.all(a, !a.?expose.?brokers.?firstNodePort.hasValue() || self.listeners.all(b, [b.?expose.?bootstrap.?nodePort.orValue(0), a.name == b.name ? 0 : b.?expose.?brokers.?firstNodePort.orValue(0)].all(port, port < a.expose.brokers.firstNodePort || port >= a.expose.brokers.firstNodePort + self.replicas)))'
            - message: 'A listener has logins, so say what its users may do: set authorization.type to Acl, or to None for everything.'
              rule: has(self.authorization) || self.listeners.all(a, a.?authentication.?type.orValue('None') == 'None')
          status:
            default:
              observedGeneration: -1
            description: What the operator last saw.
            properties:
              bootstrap:
                description: Where clients of the first listener connect.
                type: string
              brokers:
                description: The brokers that are ready and those that are wanted, as in `2/3`.
                type: string
              conditions:
                description: One condition of each type.
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the next step, for a person.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - 'True'
                      - 'False'
                      type: string
                    type:
                      description: '`Ready`: it serves. `Reconciling`: a change is under way. `Stalled`: a person must act. `Degraded`: it serves with less safety.'
                      enum:
                      - Ready
                      - Reconciling
                      - Stalled
                      - Degraded
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              listeners:
                description: The listeners whose addresses are known.
                items:
                  properties:
                    bootstrap:
                      description: What its clients give as `bootstrap.servers`.
                      type: string
                    name:
                      description: The name of the listener.
                      type: string
                  required:
                  - bootstrap
                  - name
                  type: object
                type: array
              observedGeneration:
                default: -1
                description: The `metadata.generation` that this status describes. It is -1 until the operator has seen the resource.
                format: int64
                type: integer
              readyReplicas:
                default: 0
                description: How many of them are ready.
                format: int32
                type: integer
              replicas:
                default: 0
                description: How many pods there are.
                format: int32
                type: integer
              selector:
                description: The label selector of the pods, for an autoscaler.
                type: string
              version:
                description: The release of Daybook that the brokers run.
                type: string
            type: object
        required:
        - spec
        title: Broker
        type: object
        x-kubernetes-validations:
        - message: The name is part of the names of pods and Services. Start it with a letter, and use at most 36 lower-case letters, digits and inner hyphens.
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
