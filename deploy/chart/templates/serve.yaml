{{- if eq .Values.shape "plain" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sluice.metadata" (list . "serve" "sluice") | nindent 2 }}
spec:
  replicas: {{ .Values.serve.replicas }}
  selector:
    matchLabels:
      {{- include "sluice.selector" "serve" | nindent 6 }}
  template:
    {{- include "sluice.pod" (list . "serve") | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "sluice.metadata" (list . "serve" "sluice") | nindent 2 }}
spec:
  selector:
    {{- include "sluice.selector" "serve" | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- else }}
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  {{- include "sluice.metadata" (list . "serve" "sluice") | nindent 2 }}
    networking.knative.dev/visibility: cluster-local
spec:
  template:
    {{- include "sluice.pod" (list . "serve") | nindent 4 }}
{{- end }}
---
# Replicas move one at a time, and even the only one may move.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "sluice.metadata" (list . "serve" "sluice") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "sluice.selector" "serve" | nindent 6 }}
