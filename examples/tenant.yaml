# What a team applies in its own namespace, `shop`, to use the cluster of production.yaml in the namespace `kafka`.
apiVersion: daybook.dev/v1alpha1
kind: Topic
metadata:
  name: orders
spec:
  brokerRef: {name: main, namespace: kafka}
  name: shop.orders
---
apiVersion: daybook.dev/v1alpha1
kind: User
metadata:
  name: checkout
spec:
  brokerRef: {name: main, namespace: kafka}
  name: shop.checkout
  acls:
    - {resource: Topic, name: shop.orders, operations: [Read, Write]}
    - {resource: Group, prefix: shop.checkout, operations: [Read]}
  quotas: {producerByteRate: 10Mi, consumerByteRate: 20Mi}
---
# It prints the topic's records. All that it knows of the cluster comes from the User's Secret.
apiVersion: v1
kind: Pod
metadata:
  name: reader
spec:
  containers:
    - name: kcat
      image: docker.io/edenhill/kcat:1.7.1
      command:
        - kcat
        - -b$(BOOTSTRAP)
        - -Xsecurity.protocol=SASL_SSL
        - -Xssl.ca.location=/etc/kafka/ca.crt
        - -Xssl.endpoint.identification.algorithm=https
        - -Xsasl.mechanism=SCRAM-SHA-512
        - -Xsasl.username=shop.checkout
        - -Xsasl.password=$(PASSWORD)
        - -Xauto.offset.reset=earliest
        - -u
        - -Gshop.checkout
        - shop.orders
      env:
        - {name: BOOTSTRAP, valueFrom: {secretKeyRef: {name: checkout-kafka, key: bootstrap.servers}}}
        - {name: PASSWORD, valueFrom: {secretKeyRef: {name: checkout-kafka, key: password}}}
      volumeMounts: [{name: kafka, mountPath: /etc/kafka}]
  volumes: [{name: kafka, secret: {secretName: checkout-kafka}}]
