{{- /*
The Deployment of either program. It takes a dict of root, program, port, args, secrets (those that only this program
gets) and replicas (none if an autoscaler sets them).
*/ -}}
{{- define "segpurge.deployment" -}}
{{- $values := .root.Values -}}
{{- $own := get $values .program -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "segpurge.metadata" (list .root (print "-" .program)) | nindent 2 }}
spec:
  {{- with .replicas }}
  replicas: {{ . }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "segpurge.selector" .root | nindent 6 }}
      app.kubernetes.io/component: {{ .program }}
  template:
    metadata:
      labels:
        {{- include "segpurge.labels" .root | nindent 8 }}
        app.kubernetes.io/component: {{ .program }}
      annotations: {{ toJson $own.podAnnotations }}
    spec:
      serviceAccountName: {{ include "segpurge.serviceAccount" .root }}
      automountServiceAccountToken: false
      # Service links would add SEGPURGE_* variables, and those are flags.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $own.shutdownSeconds 30 }}
      securityContext: {{ toJson $values.podSecurityContext }}
      nodeSelector: {{ toJson $own.nodeSelector }}
      tolerations: {{ toJson $own.tolerations }}
      affinity: {{ toJson $own.affinity }}
      {{- with $values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ .program }}
          image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          command: [{{ .program }}]
          args:
            {{- $shared := include "segpurge.places" $values.tables | fromJsonArray }}
            {{- $shutdown := list (printf "--shutdown-timeout=%ds" (int $own.shutdownSeconds)) }}
            {{- concat $shared $shutdown .args $values.extraArgs $own.extraArgs | toYaml | nindent 12 }}
          env:
            - {name: HOME, value: /work}
            - {name: TMPDIR, value: /work}
            {{- range $name, $secret := merge (omit $values.secrets "token" "readToken" "receiptKey") .secrets }}
            - name: {{ ternary "" "SEGPURGE_" (hasPrefix "aws" $name) }}{{ snakecase $name | upper }}
              valueFrom: {secretKeyRef: {{ toJson $secret }}}
            {{- end }}
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ .port }}}
          # /healthz fails while Redis is away. A restart would not mend that, so only readiness asks it.
          startupProbe: {tcpSocket: {port: http}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {tcpSocket: {port: http}, periodSeconds: 20, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5}
          resources: {{ toJson $own.resources }}
          securityContext: {{ toJson $values.securityContext }}
          volumeMounts:
            - {name: work, mountPath: /work}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: work
          {{- if $own.work.storageClass }}
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                storageClassName: {{ quote $own.work.storageClass }}
                resources: {requests: {storage: {{ $own.work.size }}}}
          {{- else }}
          emptyDir: {sizeLimit: {{ $own.work.size }}}
          {{- end }}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end -}}

{{- /* The flags that say where the tables are, as a JSON array. */ -}}
{{- define "segpurge.places" -}}
{{- $args := list -}}
{{- with .controller }}{{ $args = append $args (print "--controller=" .) }}{{ end -}}
{{- with .store }}{{ $args = append $args (print "--store=" .) }}{{ end -}}
{{- with .configs }}{{ $args = append $args (print "--tables=" .) }}{{ end -}}
{{- if .appendOnly }}{{ $args = append $args "--append-only" }}{{ end -}}
{{- range .iceberg }}{{ $args = append $args (print "--iceberg=" .) }}{{ end -}}
{{- range .delta }}{{ $args = append $args (print "--delta=" .) }}{{ end -}}
{{- range .lakeRoots }}{{ $args = append $args (print "--lake-root=" .) }}{{ end -}}
{{- toJson $args -}}
{{- end -}}
