{{- $args := list "--listen=:8090" (print "--receipts=" .Values.receipts) (print "--hold=" .Values.scheduler.hold) -}}
{{- range .Values.scheduler.keyRoots }}{{ $args = append $args (print "--key-root=" .) }}{{ end -}}
{{- $secrets := pick .Values.secrets "token" "readToken" "receiptKey" -}}
{{ include "segpurge.deployment" (dict "root" . "program" "scheduler" "port" 8090 "args" $args "secrets" $secrets "replicas" .Values.scheduler.replicas) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "segpurge.metadata" (list . "") | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "segpurge.selector" . | nindent 4 }}
    app.kubernetes.io/component: scheduler
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
{{- if gt (int .Values.scheduler.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "segpurge.metadata" (list . "-scheduler") | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "segpurge.selector" . | nindent 6 }}
      app.kubernetes.io/component: scheduler
{{- end }}
