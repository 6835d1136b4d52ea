# Generated from operator/src/resources by: UPDATE_DOCS=1 cargo test -p daybook-operator
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bookies.daybook.dev
spec:
  group: daybook.dev
  names:
    categories:
    - daybook
    kind: Bookie
    plural: bookies
    shortNames:
    - dbookie
    singular: bookie
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.bookies
      name: Bookies
      type: string
    - jsonPath: .status.writable
      name: Writable
      type: integer
    - jsonPath: .status.fullest
      name: Fullest
      type: string
    - jsonPath: .status.underReplicated
      name: Under-replicated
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
        description: A pool of bookies, which store the records of one Daybook cluster, and the etcd that holds its metadata.
        properties:
          spec:
            description: The pool that is wanted.
            properties:
              config:
                additionalProperties:
                  maxItems: 0
                  maxProperties: 0
                  minItems: 1
                  minProperties: 1
                  x-kubernetes-preserve-unknown-fields: true
                description: Settings of the bookies, other than those that the operator sets. Each is a string, a boolean or a number.
                type: object
              deletionPolicy:
                default: Retain
                description: 'What becomes of the volumes when this resource is deleted. With `Retain` they stay, and a Bookie of the same name adopts them. With `Delete` they go, and every record with them. The keys in an etcd of your own are never deleted: remove those before you use their prefix again.'
                enum:
                - Retain
                - Delete
                type: string
              etcd:
                default: {}
                description: 'Where the cluster''s metadata is kept: in an etcd that the operator runs, unless `endpoints` names another.'
                properties:
                  backup:
                    description: Scheduled backups of the metadata. Without one, the records cannot outlive etcd's volumes.
                    properties:
                      claimName:
                        description: A PersistentVolumeClaim of yours in this namespace, which keeps the last 48. The operator never deletes it.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: Give the name of a PersistentVolumeClaim, as kubectl get pvc shows it.
                          rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                      podTemplate:
                        description: Part of a pod template, merged into that of backups and restores, whose container is `backup`.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      schedule:
                        description: 'When, as for a CronJob: `@hourly`, or five fields such as `0 3 * * *`.'
                        maxLength: 200
                        type: string
                        x-kubernetes-validations:
                        - message: 'Write spec.etcd.backup.schedule as for a CronJob: @hourly, @daily, or five fields such as 0 3 * * *.'
                          rule: self.matches('^(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|@every [0-9][.0-9hms]*|[-*?,/0-9]+( +[-*?,/0-9]+){2}( +[-*?,/0-9a-zA-Z]+){2})$')
                    required:
                    - claimName
                    - schedule
                    type: object
                  endpoints:
                    description: The client URLs of an etcd of your own, as `https://HOST:PORT` or `http://HOST:PORT`. The list may change, but having one is fixed.
                    items:
                      maxLength: 300
                      type: string
                      x-kubernetes-validations:
                      - message: Write an endpoint as https://HOST:PORT or http://HOST:PORT.
                        rule: self.matches('^https?://[-_.:a-zA-Z0-9\\[\\]]+:[0-9]{1,5}/?$')
                    maxItems: 16
                    minItems: 1
                    type: array
                  podTemplate:
                    description: Part of a pod template, merged into that of the members.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prefix:
                    description: Where the cluster's keys lie in an etcd of your own. The default is `/daybook.dev/NAMESPACE/NAME`. Fixed.
                    maxLength: 200
                    type: string
                    x-kubernetes-validations:
                    - message: Write the prefix as a path such as /main, of letters, digits, dots, hyphens and underscores.
                      rule: self.matches('^(/[-_.a-zA-Z0-9]+)+$')
                  replicas:
                    description: 'How many members the operator runs: 1 or 3. The default is 3. It only grows.'
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: Give etcd 3 members, or 1 for a trial. An even number survives no more failures than the odd one below it.
                      rule: self == 1 || self == 3
                  resources:
                    description: The CPU and memory of each member.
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
                  storage:
                    description: The volume of each member. The default is `8Gi`, of the cluster's default class. A quarter of it, up to `8Gi`, is the quota of etcd's database.
                    properties:
                      size:
                        description: The least size of a volume, such as `10Gi`. A larger one is left as it is.
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: Give a size of at least 1Mi, with a unit of Kubernetes, such as 10Gi.
                          rule: isQuantity(string(self)) && !quantity(string(self)).isLessThan(quantity('1Mi'))
                      storageClassName:
                        description: The StorageClass of new claims. Without it they get the cluster's default.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: Give the name of a StorageClass, as kubectl get storageclass shows it.
                          rule: self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')
                    required:
                    - size
                    type: object
                  tls:
                    description: How to reach `https://` endpoints.
                    properties:
                      secretName:
                        description: A Secret with that etcd's CA in `ca.crt`, and a client's certificate in `tls.crt` and `tls.key`. New ones in it need no restart.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - secretName
                    type: object
                type: object
                x-kubernetes-validations:
                - message: With endpoints, the operator runs no etcd. Remove either endpoints, or replicas, storage, resources and podTemplate.
                  rule: '!has(self.endpoints) || !(has(self.replicas) || has(self.storage) || has(self.resources) || has(self.podTemplate))'
                - message: A prefix is for an etcd of your own. Give endpoints too, or remove prefix.
                  rule: has(self.endpoints) || !has(self.prefix)
                - message: Whether the operator runs etcd is fixed, since the metadata would be left behind. Undo this change.
                  rule: has(self.endpoints) == has(oldSelf.endpoints)
                - message: The number of etcd members cannot be lowered. Undo this change, or create another Bookie.
                  rule: self.?replicas.orValue(3) >= oldSelf.?replicas.orValue(3)
                - message: The prefix is fixed, since the metadata lies under it. Undo this change.
                  rule: has(self.prefix) == has(oldSelf.prefix) && (!has(self.prefix) || self.prefix == oldSelf.prefix)
                - message: Give tls together with endpoints that are all https://, or else neither.
                  rule: 'has(self.endpoints) ? self.endpoints.all(url, url.startsWith(''https:'') == has(self.tls)) : !has(self.tls)'
              image:
                description: The image of the bookies. Without it they follow the operator's `--image`.
                minLength: 1
                type: string
              journal:
                description: A further volume for each bookie's journal, at the price of writing every record twice. Having one is fixed.
                properties:
                  size:
                    description: The least size of a volume, such as `10Gi`. A larger one is left as it is.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: Give a size of at least 1Mi, with a unit of Kubernetes, such as 10Gi.
                      rule: isQuantity(string(self)) && !quantity(string(self)).isLessThan(quantity('1Mi'))
                  storageClassName:
                    description: The StorageClass of new claims. Without it they get the cluster's default.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: Give the name of a StorageClass, as kubectl get storageclass shows it.
                      rule: self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')
                required:
                - size
                type: object
              podTemplate:
                description: Part of a pod template, merged into that of the bookies.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replicas:
                default: 3
                description: How many bookies there are, in all zones together. Lowering it drains the last ones, and then deletes their volumes. Raising it again calls that off.
                format: int32
                maximum: 1000.0
                minimum: 1.0
                type: integer
              resources:
                description: The CPU and memory of each bookie. Its caches size themselves from the memory limit.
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
              storage:
                description: The volumes on which each bookie keeps its ledgers.
                properties:
                  size:
                    description: The least size of a volume, such as `10Gi`. A larger one is left as it is.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: Give a size of at least 1Mi, with a unit of Kubernetes, such as 10Gi.
                      rule: isQuantity(string(self)) && !quantity(string(self)).isLessThan(quantity('1Mi'))
                  storageClassName:
                    description: The StorageClass of new claims. Without it they get the cluster's default.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: Give the name of a StorageClass, as kubectl get storageclass shows it.
                      rule: self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')
                  volumes:
                    default: 1
                    description: How many such volumes each bookie has. Fixed.
                    format: int32
                    maximum: 16.0
                    minimum: 1.0
                    type: integer
                    x-kubernetes-validations:
                    - message: The number of volumes is fixed. For more room, raise size or add bookies.
                      rule: self == oldSelf
                required:
                - size
                type: object
              zones:
                description: Values of the nodes' `topology.kubernetes.io/zone` label. Bookies are dealt to the zones in this order, and the copies of a record are spread over them. One that is taken away is drained. Having zones is fixed.
                items:
                  maxLength: 43
                  type: string
                  x-kubernetes-validations:
                  - message: A zone is part of the names of pods. Use lower-case letters, digits and inner hyphens.
                    rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: Name each zone once.
                  rule: self.all(a, self.exists_one(b, a == b))
            required:
            - storage
            type: object
            x-kubernetes-validations:
            - message: Whether a pool has zones is fixed. Undo this change, or create another Bookie.
              rule: has(self.zones) == has(oldSelf.zones)
            - message: Whether a pool has journal volumes is fixed. Undo this change, or create another Bookie.
              rule: has(self.journal) == has(oldSelf.journal)
          status:
            default:
              observedGeneration: -1
            description: What the operator last saw.
            properties:
              bookies:
                description: The bookies that are ready and those that are wanted, as in `5/6`.
                type: string
              clientsCa:
                description: The CA that signs the certificates of Users.
                properties:
                  expires:
                    description: When it expires. A change begins by itself long before that.
                    format: date-time
                    type: string
                  step:
                    description: 'During a change: `Announcing` while the old CA still signs, and `Reissuing` while it is still trusted.'
                    enum:
                    - Announcing
                    - Reissuing
                    type: string
                  stepEnds:
                    description: When that step ends. It is known once the step has reached every server.
                    format: date-time
                    type: string
                required:
                - expires
                type: object
              clusterCa:
                description: The CA that signs the certificates of servers and listeners.
                properties:
                  expires:
                    description: When it expires. A change begins by itself long before that.
                    format: date-time
                    type: string
                  step:
                    description: 'During a change: `Announcing` while the old CA still signs, and `Reissuing` while it is still trusted.'
                    enum:
                    - Announcing
                    - Reissuing
                    type: string
                  stepEnds:
                    description: When that step ends. It is known once the step has reached every server.
                    format: date-time
                    type: string
                required:
                - expires
                type: object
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
              fullest:
                description: How full the fullest volume is, as in `42%`. It may be off by one.
                type: string
              lastBackup:
                description: When the metadata was last backed up.
                format: date-time
                type: string
              observedGeneration:
                default: -1
                description: The `metadata.generation` that this status describes. It is -1 until the operator has seen the resource.
                format: int64
                type: integer
              readyReplicas:
                default: 0
                description: How many bookies are ready.
                format: int32
                type: integer
              restore:
                description: What has become of the last `daybook.dev/restore`.
                properties:
                  request:
                    description: The value of the annotation.
                    type: string
                  step:
                    description: '`Checking` the backup, `Stopping` the brokers, `Emptying` etcd, `Restoring`, and then `Done`. It is `Declined` if there was nothing to restore.'
                    enum:
                    - Checking
                    - Stopping
                    - Emptying
                    - Restoring
                    - Done
                    - Declined
                    type: string
                required:
                - request
                - step
                type: object
              underReplicated:
                description: How many closed ledgers have fewer copies than their topics ask for.
                format: int64
                type: integer
              writable:
                description: How many bookies take writes.
                format: int32
                type: integer
            type: object
        required:
        - spec
        title: Bookie
        type: object
        x-kubernetes-validations:
        - message: The name is part of the names of pods and Services. Start it with a letter, and use at most 36 lower-case letters, digits and inner hyphens.
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')
        - message: The name and a zone are too long for the names of pods. Choose a name that has at most 44 characters together with each zone.
          rule: '!has(self.spec.zones) || self.spec.zones.all(zone, size(self.metadata.name) + size(zone) <= 44)'
    served: true
    storage: true
    subresources:
      status: {}
