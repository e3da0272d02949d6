{{- $minion := .Values.minion -}}
{{- $args := list "--health-listen=:8091" (printf "--workers=%d" (int $minion.workers)) -}}
{{- $replicas := ternary $minion.replicas 0 (eq $minion.autoscaling.mode "none") -}}
{{ include "segpurge.deployment" (dict "root" . "program" "minion" "port" 8091 "args" $args "secrets" (pick .Values.secrets "readToken") "replicas" $replicas) }}
