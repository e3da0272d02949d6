{{- $scaling := .Values.minion.autoscaling -}}
{{- $name := include "segpurge.name" . -}}
{{- $behavior := dict "scaleDown" (dict "stabilizationWindowSeconds" $scaling.scaleDownSeconds) -}}
{{- if eq $scaling.mode "keda" }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "segpurge.metadata" (list . "") | nindent 2 }}
spec:
  secretTargetRef:
    - {{ merge (dict "parameter" "token") .Values.secrets.readToken | toJson }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "segpurge.metadata" (list . "-minion") | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $name }}-minion}
  minReplicaCount: {{ $scaling.minReplicas }}
  maxReplicaCount: {{ $scaling.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      name: {{ $name }}-minion
      behavior: {{ toJson $behavior }}
  triggers:
    - type: metrics-api
      metricType: AverageValue
      authenticationRef: {name: {{ $name }}}
      metadata:
        url: http://{{ $name }}.{{ .Release.Namespace }}.svc:{{ .Values.service.port }}/metrics
        format: prometheus
        valueLocation: segpurge_queue_depth
        targetValue: {{ int $scaling.queueDepthPerMinion | quote }}
        authMode: bearer
{{- else if eq $scaling.mode "hpa" }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "segpurge.metadata" (list . "-minion") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}-minion}
  minReplicas: {{ $scaling.minReplicas }}
  maxReplicas: {{ $scaling.maxReplicas }}
  behavior: {{ toJson $behavior }}
  metrics:
    - type: External
      external:
        metric:
          name: segpurge_queue_depth
          selector: {matchLabels: {job: {{ $name }}}}
        target: {type: AverageValue, averageValue: {{ int $scaling.queueDepthPerMinion | quote }}}
{{- end }}
