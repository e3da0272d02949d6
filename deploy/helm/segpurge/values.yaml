image:
  # Where you pushed the image. Required.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Where the tables are. Give at least one place; a controller and a store do not go together.
tables:
  controller: ""
  store: ""
  # The folder with a store's Pinot configs. Mount it with extraVolumes.
  configs: ""
  appendOnly: false
  iceberg: []
  delta: []
  # Folders, S3 prefixes or REST catalogs in which lake tables may be registered.
  lakeRoots: []

# Where receipts are filed: s3://bucket/prefix, or the mountPath of one of extraVolumeMounts. Required.
receipts: ""

# Each entry names a key of a Secret that you make. The chart holds no secret itself.
secrets:
  redis: {name: segpurge, key: redis-url}
  token: {name: segpurge, key: token}
  # Prometheus and KEDA use this one.
  readToken: {name: segpurge, key: read-token}
  receiptKey: {name: segpurge, key: receipt-key}
  # Also: pinotPassword, pinotToken, icebergToken, icebergCredential, awsAccessKeyId, awsSecretAccessKey.

# More for both programs: flags such as --pinot-user=purger, variables such as AWS_REGION, and volumes such as certificates.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

serviceAccount:
  create: true
  # The default is the release's name.
  name: ""
  # For a cloud role, such as eks.amazonaws.com/role-arn.
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

scheduler:
  replicas: 2
  # Folders or S3 prefixes under which requests may name key files.
  keyRoots: []
  # How long every task waits, and can be cancelled, before it starts.
  hold: 0s
  extraArgs: []
  # How long requests in flight may go on after SIGTERM. The pod's grace period is 30 s more.
  shutdownSeconds: 60
  # A scheduler reads segments and files to plan, so size it as a minion unless all its tables are in a live cluster.
  resources:
    requests: {cpu: 500m, memory: 4Gi}
    limits: {memory: 4Gi}
  # Caches. With a storageClass it is a claim that lives as long as the pod, and otherwise the node's disk.
  work: {size: 2Gi, storageClass: ""}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

minion:
  # Used only without autoscaling.
  replicas: 2
  # Segments or files in flight in each pod, as far as half of its memory limit holds them.
  workers: 2
  extraArgs: []
  # How long a rewrite may go on after SIGTERM. The pod's grace period is 30 s more.
  shutdownSeconds: 600
  resources:
    requests: {cpu: "2", memory: 8Gi}
    limits: {memory: 8Gi}
  work: {size: 10Gi, storageClass: ""}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  autoscaling:
    # none, keda or hpa.
    mode: none
    minReplicas: 1
    maxReplicas: 10
    # One minion for this much of segpurge_queue_depth.
    queueDepthPerMinion: 20
    # How long the queue must stay short before minions are removed.
    scaleDownSeconds: 300

service:
  type: ClusterIP
  port: 8090
  annotations: {}

# The API carries the token and personal data, so an Ingress always has TLS.
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Labels by which your Prometheus selects ServiceMonitors and rules.
  labels: {}
