{{- /* What the schema cannot say in plain words. */ -}}
{{- $tables := .Values.tables -}}
{{- if not .Values.image.repository -}}
  {{- fail "set image.repository to where you pushed the image" -}}
{{- end -}}
{{- if not (or $tables.controller $tables.store $tables.iceberg $tables.delta $tables.lakeRoots) -}}
  {{- fail "say where the tables are, with tables.controller, tables.store, tables.iceberg or tables.delta" -}}
{{- end -}}
{{- if and $tables.controller $tables.store -}}
  {{- fail "tables.store is for segments that no cluster serves, so it does not go with tables.controller" -}}
{{- end -}}
{{- if and $tables.store (not (or $tables.configs $tables.appendOnly)) -}}
  {{- fail "tables.store needs tables.configs, or tables.appendOnly as your word that no table is upsert" -}}
{{- end -}}

{{- $lasting := hasPrefix "s3://" .Values.receipts -}}
{{- range .Values.extraVolumeMounts -}}
  {{- $lasting = or $lasting (hasPrefix (print (clean .mountPath) "/") (print (clean $.Values.receipts) "/")) -}}
{{- end -}}
{{- if not $lasting -}}
  {{- fail "set receipts to s3://bucket/prefix or to a folder in one of extraVolumeMounts, so that they outlive a pod" -}}
{{- end -}}

{{- range concat .Values.extraArgs .Values.scheduler.extraArgs .Values.minion.extraArgs -}}
  {{- $flag := splitList "=" . | first -}}
  {{- if regexMatch "^--(redis|receipt-key|(.*-)?(token|password|credential))$" $flag -}}
    {{- fail (printf "%s would show in the pod's spec: name a Secret under secrets instead" $flag) -}}
  {{- end -}}
{{- end -}}

{{- with .Values.minion.autoscaling -}}
  {{- if gt (int .minReplicas) (int .maxReplicas) -}}
    {{- fail "minion.autoscaling.minReplicas is above maxReplicas" -}}
  {{- end -}}
{{- end -}}
{{- if and .Values.ingress.enabled (not (and .Values.ingress.host .Values.ingress.tlsSecret)) -}}
  {{- fail "an Ingress needs ingress.host and ingress.tlsSecret" -}}
{{- end -}}
