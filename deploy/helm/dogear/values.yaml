# Set image.repository, upstream, secret, and either brokerIds or advertiseBrokers. See docs/guides/kubernetes.md.

image:
  repository: ""
  tag: "" # The chart's appVersion by default.
  pullPolicy: IfNotPresent
  pullSecrets: []

# Some brokers of the cluster, each as HOST:PORT.
upstream: []

# A Secret of yours, with the keys peer-secret, admin-token and metrics-token. Each of its keys is a file in secret/.
# While peer-secret is being changed, keep the old one in peer-secret-previous.
secret: ""
# More Secrets. Each key is a file in secrets/NAME/.
extraSecrets: []

# The host by which clients reach the Service. By default it is the Service's name inside the cluster.
advertise: ""
# The bootstrap port.
port: 9092
# The ids of all brokers. Broker N is served on port + 1 + N.
brokerIds: []
# In place of brokerIds, serve all brokers on the bootstrap port, as in "b{id}.kafka.example.com". It needs tlsSecret.
advertiseBrokers: ""
# A Secret with tls.crt and tls.key, to speak TLS to clients.
tlsSecret: ""
# Require a load balancer's PROXY header from every client.
proxyProtocol: false
# "[::]" where pods have IPv6 addresses.
bindAddress: 0.0.0.0
peerPort: 9081
logFormat: json

# Any other settings, as the text of dogear.toml. It goes into a ConfigMap, so name secrets by their files.
config: ""

# The web page, the API, metrics and probes. They have a Service of their own, inside the cluster.
http:
  port: 9080
  tlsSecret: ""

# The Service for Kafka's clients.
service:
  type: ClusterIP
  annotations: {}
  loadBalancerClass: ""
  loadBalancerSourceRanges: []

# Only dogear's pods may reach the peer port. Each list takes NetworkPolicy peers, and admits everyone if it is empty.
networkPolicy:
  enabled: true
  clientsFrom: []
  httpFrom: []

replicas: 3
# How long a new pod is ready before an old one is stopped, so that it has taken its share of the groups.
minReadySeconds: 10
# How long a pod goes on serving after it was taken out of the Service. Cover the time that your balancer needs.
drainSeconds: 10
disruptionBudget:
  enabled: true

# These two need the Prometheus Operator. Give them the labels by which your Prometheus selects them.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  tlsConfig: {} # With http.tlsSecret.
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# dogear starts a network thread for each core within its CPU limit. Without a limit, set threads in config.
resources:
  requests:
    cpu: 500m
    memory: 512Mi
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 9092
  runAsGroup: 9092
  fsGroup: 9092
  seccompProfile:
    type: RuntimeDefault
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Pods are spread over these, where the scheduler can.
spreadOver: [kubernetes.io/hostname, topology.kubernetes.io/zone]
