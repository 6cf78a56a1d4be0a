{{/*
A role and its binding. It takes root, component, account, name and rules, and a
namespace unless the role is for the whole cluster.
*/}}
{{- define "sluice.grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- range $suffix := list "" "Binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ $suffix }}
metadata:
  name: {{ $.name }}
  {{- with $.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "sluice.labels" (list $.root $.component) | nindent 4 }}
  {{- if eq $.component "uninstall" }}
  {{- include "sluice.hook" 0 | nindent 2 }}
  {{- end }}
{{- if $suffix }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $.account }}, namespace: {{ quote $.root.Release.Namespace }}}
{{- else }}
rules:
  {{- trim $.rules | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* Marks an object of the uninstall hook, with the given weight. */}}
{{- define "sluice.hook" -}}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- define "sluice.rules.serve" }}
{{ include "sluice.watched" "[get, list, watch]" }}
# A create cannot be limited by name.
- {apiGroups: [sluice.dev], resources: [ledgers, histories], verbs: [create]}
- {apiGroups: [sluice.dev], resources: [ledgers, histories], resourceNames: [sluice], verbs: [get, update]}
- {apiGroups: [sluice.dev], resources: [pools/status, poolgroups/status], verbs: [update]}
- {apiGroups: [autoscaling.x-k8s.io], resources: [provisioningrequests/status, capacitybuffers/status], verbs: [patch]}
- {apiGroups: [""], resources: [events, pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [nodes], verbs: [patch]}
{{- if .Values.forceRemovals }}
- {apiGroups: [""], resources: [pods], verbs: [delete]}
{{- end }}
{{- if .Values.steer }}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
{{- end }}
{{- if .Values.deleteNodes }}
- {apiGroups: [""], resources: [nodes], verbs: [delete]}
{{- end }}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create, delete]}
# Before an eviction: does another autoscaler run?
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [list]}
# After a takeover, that Lease keeps an autoscaler that comes back on standby.
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [patch]}
# Who is calling, and may it?
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- if .Values.takeover.enabled }}
- {apiGroups: [sluice.dev], resources: [handovers], resourceNames: [sluice], verbs: [update, delete]}
- {apiGroups: [sluice.dev], resources: [pools], verbs: [patch]}
{{- end }}
{{- end }}

{{/* Only restart.yaml grants these, with the policy that confines them. */}}
{{- define "sluice.rules.restart" }}
- {apiGroups: [apps], resources: [deployments], verbs: [patch]}
# For "sluice doctor" in a replica's pod.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [sluice-restart]
  verbs: [get]
{{- end }}

{{- define "sluice.rules.source" }}
{{- if include "sluice.ownSource" . }}
{{ include "sluice.watched" "[list, watch]" }}
- {apiGroups: [sluice.dev], resources: [ledgers], verbs: [list, watch]}
{{- else }}
# Eventing checks for all three verbs before it starts an adapter.
{{ include "sluice.watched" "[get, list, watch]" }}
{{- end }}
{{- end }}

{{- define "sluice.rules.uninstall" }}
- {apiGroups: [sluice.dev], resources: [pools], verbs: [list, patch]}
- {apiGroups: [sluice.dev], resources: [handovers], resourceNames: [sluice], verbs: [get]}
- {apiGroups: [sluice.dev], resources: [ledgers], verbs: [create]}
- {apiGroups: [sluice.dev], resources: [ledgers], resourceNames: [sluice], verbs: [get, update]}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, delete]}
{{- end }}

{{/* (list $ component) */}}
{{- define "sluice.rules.clusterAPI" }}
{{- $ := first . }}
{{- $component := last . }}
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters, machinedeployments, machinesets, machinepools, machines]
  verbs: {{ and (eq $component "source") (include "sluice.ownSource" $) | empty | ternary "[get, list, watch]" "[list, watch]" }}
{{- if eq $component "serve" }}
- {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments/scale, machinesets/scale, machinepools/scale, machines], verbs: [patch]}
{{- end }}
{{- if and (ne $component "source") $.Values.clusterAPI.templates }}
- {apiGroups: [infrastructure.cluster.x-k8s.io], resources: {{ toJson $.Values.clusterAPI.templates }}, verbs: [get]}
{{- end }}
{{- end }}
