image: {repository: registry.example/segpurge, tag: 1.2.3, pullSecrets: [registry]}
tables:
  store: s3://pinot/segments
  configs: /etc/tables
  appendOnly: true
  iceberg: ["https://catalog.example"]
  delta: ["old=s3://archive/a: b #c", s3://lake/spans]
  lakeRoots: [s3://lake]
receipts: /records/purges
secrets:
  redis: {name: redis, key: url}
  pinotPassword: {name: pinot, key: password}
  pinotToken: {name: pinot, key: token}
  icebergToken: {name: catalog, key: token}
  icebergCredential: {name: catalog, key: credential}
  awsAccessKeyId: {name: s3, key: id}
  awsSecretAccessKey: {name: s3, key: key}
extraArgs: [--pinot-user=purger]
extraEnv: [{name: AWS_REGION, value: eu-west-1}]
extraVolumes:
  - {name: tables, configMap: {name: tables}}
  - {name: records, persistentVolumeClaim: {claimName: records}}
extraVolumeMounts:
  - {name: tables, mountPath: /etc/tables}
  - {name: records, mountPath: /records}
serviceAccount: {name: purger, annotations: {eks.amazonaws.com/role-arn: a-role}}
scheduler: {keyRoots: [s3://keys/a, s3://keys/b], hold: 1h15m, extraArgs: [--rate-limit=10]}
minion:
  workers: 8
  shutdownSeconds: 1800
  work: {size: 50Gi, storageClass: fast}
  autoscaling: {mode: keda, maxReplicas: 40, queueDepthPerMinion: 1000000}
service: {port: 80}
ingress: {enabled: true, className: nginx, host: purge.example, tlsSecret: purge-tls}
monitoring: {serviceMonitor: true, alerts: true, dashboard: true, labels: {release: prometheus}}
