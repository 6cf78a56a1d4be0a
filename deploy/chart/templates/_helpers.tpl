{{/*
Names are fixed. A cluster has one Ledger, so a second release must collide with the first.
Helpers that take a list take the root context first.
*/}}

{{/* sluice doctor finds the replicas' account by these labels. */}}
{{- define "sluice.selector" -}}
app.kubernetes.io/name: sluice
app.kubernetes.io/component: {{ eq . "serve" | ternary "server" . }}
{{- end }}

{{/* (list $ component) */}}
{{- define "sluice.labels" -}}
{{- $ := first . -}}
{{ include "sluice.selector" (last .) }}
app.kubernetes.io/instance: {{ $.Release.Name | quote }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | replace "+" "_" | trunc 63 | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{/* (list $ component name) */}}
{{- define "sluice.metadata" -}}
{{- $ := first . -}}
name: {{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "sluice.labels" (initial .) | nindent 2 }}
{{- end }}

{{/* Not empty if `sluice source` runs. */}}
{{- define "sluice.ownSource" -}}
{{ if or (eq .Values.shape "plain") (ne .Values.knative.source "knative") }}true{{ end }}
{{- end }}

{{/* SLUICE_PASS_TIMEOUT in seconds. The limits around a pass must outlast it. */}}
{{- define "sluice.passSeconds" -}}
{{- $start := toDate "2006-01-02" "2000-01-01" -}}
{{ sub ($start | mustDateModify (.Values.settings.SLUICE_PASS_TIMEOUT | default "25s") | unixEpoch) ($start | unixEpoch) }}
{{- end }}

{{/* (list $ component) */}}
{{- define "sluice.managementSecret" -}}
{{- $api := (first .).Values.clusterAPI -}}
{{ eq (last .) "source" | ternary $api.sourceKubeconfigSecret "" | default $api.kubeconfigSecret }}
{{- end }}

{{/* The Triggers' names, each with the event types and the kinds that its handler takes. */}}
{{- define "sluice.triggers" -}}
sluice-node: {types: [dev.sluice.node.v1], kinds: [Node]}
sluice-pod: {types: [dev.sluice.pod.pending.v1], kinds: [Pod]}
sluice-deployment: {types: [dev.sluice.deployment.change.v1], kinds: [Deployment, MachineDeployment, MachineSet, MachinePool, Machine, Cluster]}
sluice-tick:
  types: [dev.sluice.tick.v1, dev.knative.sources.ping]
  kinds: [Pool, PoolGroup, StatefulSet, Job, CronJob, PodTemplate, PodGroup, ProvisioningRequest, CapacityBuffer,
    DeviceClass, ResourceSlice, ResourceClaim, ResourceClaimTemplate]
{{- end }}

{{/* The namespaced kinds that an ApiServerSource watches if the cluster serves them. */}}
{{- define "sluice.optionalKinds" -}}
- scheduling.volcano.sh/v1beta1/PodGroup
- scheduling.x-k8s.io/v1alpha1/PodGroup
- scheduling.k8s.io/v1alpha2/PodGroup
- scheduling.k8s.io/v1beta1/PodGroup
- autoscaling.x-k8s.io/v1/ProvisioningRequest
- autoscaling.x-k8s.io/v1beta1/CapacityBuffer
- resource.k8s.io/v1/ResourceClaim
- resource.k8s.io/v1/ResourceClaimTemplate
{{- end }}

{{/* Not empty if events need a token. Knative sends none unless its OIDC feature is on. */}}
{{- define "sluice.authenticatesEvents" -}}
{{- $enabled := toString .Values.auth.enabled -}}
{{ if or (eq $enabled "true") (and (eq $enabled "auto") (eq .Values.shape "plain")) }}true{{ end }}
{{- end }}

{{/* The ServiceAccounts that send events. Behind a Broker they are those that Eventing makes for the Triggers. */}}
{{- define "sluice.senders" -}}
{{- if eq .Values.shape "plain" }}
- sluice-source
{{- else }}
{{- range $name, $_ := include "sluice.triggers" . | fromYaml }}
- {{ $name }}-oidc-eventing.knative.dev-trigger
{{- end }}
{{- end }}
{{- end }}
