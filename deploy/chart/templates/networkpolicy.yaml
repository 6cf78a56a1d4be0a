{{- if .Values.networkPolicy.enabled }}
# Shuts all of Sluice's pods. The next policy opens the replicas to their senders.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sluice.metadata" (list . "network" "sluice") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: sluice}
  {{- with .Values.networkPolicy.egress }}
  policyTypes: [Ingress, Egress]
  egress:
    {{- toYaml . | nindent 4 }}
    - to:
        - podSelector:
            matchLabels:
              {{- include "sluice.selector" "serve" | nindent 14 }}
  {{- else }}
  policyTypes: [Ingress]
  {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sluice.metadata" (list . "network" "sluice-serve") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sluice.selector" "serve" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- if eq .Values.shape "plain" }}
    - ports: [{port: 8080}]
      from:
        - podSelector:
            matchLabels:
              {{- include "sluice.selector" "source" | nindent 14 }}
    {{- else }}
    - from:
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson .Values.knative.namespaces }}}
    {{- end }}
    {{- with .Values.networkPolicy.from }}
    - ports: [{port: 8080}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}
