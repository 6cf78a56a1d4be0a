{{/* Binds ServiceAccounts of the release's namespace to one of the roles below. (list $ role accounts) */}}
{{- define "sluice.callers" }}
{{- $ := first . }}
{{- $role := index . 1 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels:
    {{- include "sluice.labels" (list $ "access") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  {{- range last . }}
  - {kind: ServiceAccount, name: {{ . }}, namespace: {{ quote $.Release.Namespace }}}
  {{- end }}
{{- end }}

{{- /* What a caller of Sluice's own port may do. The API server serves none of these resources. */}}
{{- range $role, $permission := dict "sender" "create cloudevents" "plan-reader" "get plans" "metrics-reader" "get metrics" }}
{{- $words := splitList " " $permission }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-{{ $role }}
  labels:
    {{- include "sluice.labels" (list $ "access") | nindent 4 }}
rules:
  - {apiGroups: [sluice.dev], resources: [{{ last $words }}], verbs: [{{ first $words }}]}
{{- end }}

{{- if include "sluice.authenticatesEvents" . }}
{{- $senders := include "sluice.senders" . | fromYamlArray }}
{{- include "sluice.callers" (list . "sluice-sender" $senders) }}
{{- /* Never the Triggers: the Broker's filter hands their replies to whoever knows a Trigger's UID. */}}
{{- if eq .Values.shape "plain" }}
{{- include "sluice.callers" (list . "sluice-plan-reader" $senders) }}
{{- end }}
{{- end }}
