# Generated from operator/src/resources by: UPDATE_DOCS=1 cargo test -p daybook-operator
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: users.daybook.dev
spec:
  group: daybook.dev
  names:
    categories:
    - daybook
    kind: User
    plural: users
    shortNames:
    - duser
    singular: user
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.brokerRef.name
      name: Broker
      type: string
    - jsonPath: .status.user
      name: User
      type: string
    - jsonPath: .status.secret
      name: Secret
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
        description: A login to a Daybook cluster, with its ACLs and quotas, and a Secret that has all that a client needs.
        properties:
          spec:
            description: The user that is wanted.
            properties:
              acls:
                description: All that the user may do. Any other ACL that names this user is removed.
                items:
                  properties:
                    effect:
                      description: '`Allow`, which is the default, or `Deny`, which wins.'
                      enum:
                      - Allow
                      - Deny
                      type: string
                    name:
                      description: The exact name, or `*` for all.
                      maxLength: 249
                      minLength: 1
                      type: string
                    operations:
                      description: Kafka's operations, such as `Read`, `Write`, `Describe` or `All`.
                      items:
                        enum:
                        - All
                        - Read
                        - Write
                        - Create
                        - Delete
                        - Alter
                        - Describe
                        - ClusterAction
                        - DescribeConfigs
                        - AlterConfigs
                        - IdempotentWrite
                        type: string
                      maxItems: 10
                      minItems: 1
                      type: array
                    prefix:
                      description: The start of the names.
                      maxLength: 249
                      minLength: 1
                      type: string
                    resource:
                      description: '`Topic`, `Group`, `TransactionalId` or `Cluster`.'
                      enum:
                      - Topic
                      - Group
                      - TransactionalId
                      - Cluster
                      type: string
                  required:
                  - operations
                  - resource
                  type: object
                  x-kubernetes-validations:
                  - message: Give an ACL either a name or a prefix. One on the Cluster has neither.
                    rule: 'self.resource == ''Cluster'' ? !has(self.name) && !has(self.prefix) : has(self.name) != has(self.prefix)'
                  - message: The operations on a Topic are Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs and All.
                    rule: self.resource != 'Topic' || self.operations.all(each, each in ['Read', 'Write', 'Create', 'Delete', 'Alter', 'Describe', 'DescribeConfigs', 'AlterConfigs', 'All'])
                  - message: The operations on a Group are Read, Delete, Describe, DescribeConfigs, AlterConfigs and All.
                    rule: self.resource != 'Group' || self.operations.all(each, each in ['Read', 'Delete', 'Describe', 'DescribeConfigs', 'AlterConfigs', 'All'])
                  - message: The operations on a TransactionalId are Write, Describe and All.
                    rule: self.resource != 'TransactionalId' || self.operations.all(each, each in ['Write', 'Describe', 'All'])
                  - message: The operations on a Cluster are Create, Alter, Describe, ClusterAction, DescribeConfigs, AlterConfigs, IdempotentWrite and All.
                    rule: self.resource != 'Cluster' || self.operations.all(each, each in ['Create', 'Alter', 'Describe', 'ClusterAction', 'DescribeConfigs', 'AlterConfigs', 'IdempotentWrite', 'All'])
                maxItems: 100
                type: array
              authentication:
                default:
                  type: ScramSha512
                description: How the user logs in.
                properties:
                  type:
                    default: ScramSha512
                    description: '`ScramSha512` for a password, or `Certificate`. The brokers know a user with a certificate as `CN=NAME`.'
                    enum:
                    - ScramSha512
                    - Certificate
                    type: string
                type: object
              brokerRef:
                description: The Broker that the user logs in to. Fixed.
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
                - message: brokerRef is fixed, since a user cannot move. Undo this change, and create another User.
                  rule: self == oldSelf
              name:
                description: The user's name in Kafka. The default is the name of this resource. Fixed.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: Start a user's name with a letter or a digit, and go on with those, dots, hyphens and underscores.
                  rule: self.matches('^[a-zA-Z0-9][-_.a-zA-Z0-9]*$')
              passwordFrom:
                description: A Secret in this namespace that has the password, and is followed when it changes. Without it, a password is generated once.
                properties:
                  key:
                    description: The key that has the password.
                    maxLength: 253
                    minLength: 1
                    type: string
                  name:
                    description: The name of the Secret.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - key
                - name
                type: object
              quotas:
                description: The user's limits on each broker. One that is left out is removed, so that the cluster's default holds.
                properties:
                  consumerByteRate:
                    description: The bytes that it may fetch in a second.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: Give a number of bytes, with a unit of Kubernetes, such as 10Mi.
                      rule: isQuantity(string(self)) && !quantity(string(self)).isLessThan(quantity('1'))
                  producerByteRate:
                    description: The bytes that it may produce in a second, such as `10Mi`.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: Give a number of bytes, with a unit of Kubernetes, such as 10Mi.
                      rule: isQuantity(string(self)) && !quantity(string(self)).isLessThan(quantity('1'))
                  requestPercentage:
                    description: The share of one thread's time that its requests may take, in per cent.
                    format: int32
                    maximum: 100000.0
                    minimum: 1.0
                    type: integer
                type: object
              secret:
                description: The Secret that is written beside this resource.
                properties:
                  listener:
                    description: The listener that it leads to. The default is the first that takes this kind of login, or the very first if none asks for any.
                    maxLength: 15
                    minLength: 1
                    type: string
                  name:
                    description: Its name. The default is the name of this resource, followed by `-kafka`.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                type: object
            required:
            - brokerRef
            type: object
            x-kubernetes-validations:
            - message: A user with a certificate has no password. Remove passwordFrom, or set authentication.type to ScramSha512.
              rule: '!has(self.passwordFrom) || self.authentication.type == ''ScramSha512'''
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
              observedGeneration:
                default: -1
                description: The `metadata.generation` that this status describes. It is -1 until the operator has seen the resource.
                format: int64
                type: integer
              secret:
                description: The name of the Secret, once it is written.
                type: string
              user:
                description: The name by which the brokers know the user, for as long as this resource is the one that holds it.
                type: string
            type: object
        required:
        - spec
        title: User
        type: object
        x-kubernetes-validations:
        - message: The name of a User is a label of its Secret. Use at most 63 characters.
          rule: size(self.metadata.name) <= 63
        - message: spec.name is fixed, since clients log in by it. Undo this change, and create another User.
          rule: '(has(self.spec.name) ? self.spec.name : self.metadata.name) == (has(oldSelf.spec.name) ? oldSelf.spec.name : self.metadata.name)'
    served: true
    storage: true
    subresources:
      status: {}
