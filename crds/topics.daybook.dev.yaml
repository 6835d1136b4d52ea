# Generated from operator/src/resources by: UPDATE_DOCS=1 cargo test -p daybook-operator
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: topics.daybook.dev
spec:
  group: daybook.dev
  names:
    categories:
    - daybook
    kind: Topic
    plural: topics
    shortNames:
    - dtopic
    singular: topic
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.brokerRef.name
      name: Broker
      type: string
    - jsonPath: .status.topic
      name: Topic
      type: string
    - jsonPath: .status.partitions
      name: Partitions
      type: integer
    - jsonPath: .status.replicationFactor
      name: Copies
      type: integer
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
        description: A Kafka topic of a Daybook cluster. It is created, or adopted if it exists.
        properties:
          spec:
            description: The topic that is wanted.
            properties:
              brokerRef:
                description: The Broker that serves the topic. Fixed.
                properties:
                  name:
                    description: The name of the Broker.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: Its namespace, if that is not this resource's. The Broker must then list this one in `allowedNamespaces`.
                    maxLength: 63
                    minLength: 1
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: brokerRef is fixed, since a topic cannot move. Undo this change, and create another Topic.
                  rule: self == oldSelf
              config:
                additionalProperties:
                  maxItems: 0
                  maxProperties: 0
                  minItems: 1
                  minProperties: 1
                  x-kubernetes-preserve-unknown-fields: true
                description: Settings of the topic, each a string, a boolean or a number. A change made to one of these by other means is reverted, and a key that is taken out returns to its default.
                type: object
              deletionPolicy:
                default: Retain
                description: What becomes of the topic when this resource is deleted. With `Retain` it stays. With `Delete` it goes, and its records with it.
                enum:
                - Retain
                - Delete
                type: string
              name:
                description: The topic's name in Kafka. The default is the name of this resource. Fixed.
                maxLength: 249
                type: string
                x-kubernetes-validations:
                - message: Make a topic's name of letters, digits, dots, hyphens and underscores, and not just one or two dots.
                  rule: self.matches('^[-_.a-zA-Z0-9]+$') && self != '.' && self != '..'
                - message: The brokers look after this topic themselves. Change it through the config of the Broker.
                  rule: '!(self in [''__consumer_offsets'', ''__transaction_state''])'
              partitions:
                description: How many partitions it has, up to 10,000. It only grows. Without it, the broker's value stands.
                format: int32
                maximum: 10000.0
                minimum: 1.0
                type: integer
                x-kubernetes-validations:
                - message: Partitions cannot be taken away. Keep their number, or create another topic with fewer.
                  rule: self >= oldSelf
              replicationFactor:
                description: How many bookies hold a copy of each record. Without it, the broker's value stands. After a change, the bookies add or drop copies of the records that they already hold.
                format: int32
                maximum: 32767.0
                minimum: 1.0
                type: integer
            required:
            - brokerRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the operator last saw.
            properties:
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
              configKeys:
                description: The settings that this resource has set, and resets when they leave `config`.
                items:
                  type: string
                type: array
              observedGeneration:
                default: -1
                description: The `metadata.generation` that this status describes. It is -1 until the operator has seen the resource.
                format: int64
                type: integer
              partitions:
                description: How many partitions it has.
                format: int32
                type: integer
              replicationFactor:
                description: How many bookies hold a copy of each record.
                format: int32
                type: integer
              topic:
                description: The topic's name in Kafka, for as long as this resource is the one that holds the topic.
                type: string
            type: object
        required:
        - spec
        title: Topic
        type: object
        x-kubernetes-validations:
        - message: A topic's name has at most 249 characters. Choose a shorter name, or give one as spec.name.
          rule: has(self.spec.name) || size(self.metadata.name) <= 249
        - message: spec.name is fixed, since a topic cannot be renamed. Undo this change, and create another Topic.
          rule: '(has(self.spec.name) ? self.spec.name : self.metadata.name) == (has(oldSelf.spec.name) ? oldSelf.spec.name : self.metadata.name)'
    served: true
    storage: true
    subresources:
      status: {}
