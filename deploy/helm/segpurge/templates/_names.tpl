{{- /* Short enough to leave room for "-scheduler" in a 63-character name. */ -}}
{{- define "segpurge.name" -}}
{{- ternary .Release.Name (printf "%s-segpurge" .Release.Name) (contains "segpurge" .Release.Name) | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "segpurge.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (ternary (include "segpurge.name" .) "default" .Values.serviceAccount.create) -}}
{{- end -}}

{{- define "segpurge.selector" -}}
app.kubernetes.io/name: segpurge
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "segpurge.labels" -}}
{{ include "segpurge.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end -}}

{{- /* The metadata of an object, from a list of the root and the end of its name. */ -}}
{{- define "segpurge.metadata" -}}
{{- $root := first . -}}
name: {{ include "segpurge.name" $root }}{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "segpurge.labels" $root | nindent 2 }}
{{- end -}}
