{{- if include "sluice.ownSource" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sluice.metadata" (list . "source" "sluice-source") | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "sluice.selector" "source" | nindent 6 }}
  template:
    {{- include "sluice.pod" (list . "source") | nindent 4 }}
{{- end }}
