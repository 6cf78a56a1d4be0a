{{- $labels := merge (include "sluice.labels" (list . "monitoring") | fromYaml) .Values.monitoring.labels }}
{{- $metadata := dict "name" "sluice" "namespace" .Release.Namespace "labels" $labels }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sluice.metadata" (list . "monitoring" "sluice-metrics") | nindent 2 }}
automountServiceAccountToken: false
{{- include "sluice.callers" (list . "sluice-metrics-reader" (list "sluice-metrics")) }}
---
# A PodMonitor takes its token only from a Secret. Kubernetes fills this one in.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  {{- include "sluice.metadata" (list . "monitoring" "sluice-metrics") | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: sluice-metrics
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "sluice.selector" "serve" | nindent 6 }}
  podMetricsEndpoints:
    {{- /* Serving renames the container's port. */}}
    - port: {{ eq .Values.shape "knative" | ternary "user-port" "http" }}
      path: /metrics
      authorization:
        credentials: {name: sluice-metrics, key: token}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
{{- $rules := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- /* A function that scales to zero is meant to be absent. */}}
{{- if and (eq .Values.shape "knative") (eq (int .Values.knative.minScale) 0) }}
  {{- range $group := $rules.groups }}
    {{- $kept := list }}
    {{- range $group.rules }}{{ if ne .alert "SluiceDown" }}{{ $kept = append $kept . }}{{ end }}{{ end }}
    {{- $_ := set $group "rules" $kept }}
  {{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sluice.metadata" (list . "monitoring" "sluice-dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  sluice.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
