{{- define "sluice.sink" -}}
sink:
  ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: sluice}
{{- end }}

{{/* A retried event holds up the rest of its kind, and the next tick makes good a lost one. */}}
{{- define "sluice.delivery" -}}
delivery:
  retry: 2
  backoffPolicy: exponential
  backoffDelay: PT0.2S
  timeout: PT{{ add (include "sluice.passSeconds" .) 5 }}S
{{- end }}

{{- if eq .Values.shape "knative" }}
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata:
  {{- include "sluice.metadata" (list . "eventing" "sluice") | nindent 2 }}
  {{- with .Values.knative.brokerClass }}
  annotations:
    eventing.knative.dev/broker.class: {{ quote . }}
  {{- end }}
spec:
  {{- include "sluice.delivery" . | nindent 2 }}

{{- /* No filter matches an event that a replica sends, so those cause no loop. */}}
{{- range $name, $takes := include "sluice.triggers" . | fromYaml }}
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  {{- include "sluice.metadata" (list $ "eventing" $name) | nindent 2 }}
spec:
  broker: sluice
  filters:
    - any:
        {{- range $takes.types }}
        - exact: {type: {{ . }}}
        {{- end }}
        {{- range $takes.kinds }}
        - all:
            - prefix: {type: dev.knative.apiserver.}
            - exact: {kind: {{ . }}}
        {{- end }}
  subscriber:
    ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: sluice}
    {{- if include "sluice.authenticatesEvents" $ }}
    audience: {{ quote $.Values.auth.audience }}
    {{- end }}
  {{- include "sluice.delivery" $ | nindent 2 }}
{{- end }}

{{- if .Values.knative.eventsToBroker }}
---
apiVersion: sources.knative.dev/v1
kind: SinkBinding
metadata:
  {{- include "sluice.metadata" (list . "serve" "sluice") | nindent 2 }}
spec:
  subject: {apiVersion: serving.knative.dev/v1, kind: Service, name: sluice}
  {{- include "sluice.sink" . | nindent 2 }}
{{- end }}

{{- if include "sluice.ownSource" . }}
---
apiVersion: sources.knative.dev/v1
kind: SinkBinding
metadata:
  {{- include "sluice.metadata" (list . "source" "sluice-source") | nindent 2 }}
spec:
  subject: {apiVersion: apps/v1, kind: Deployment, name: sluice-source}
  {{- include "sluice.sink" . | nindent 2 }}
{{- else }}
{{- /* Eventing restarts an adapter whenever the namespaces that it selects change. These kinds need none. */}}
---
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  {{- include "sluice.metadata" (list . "source" "sluice") | nindent 2 }}
spec:
  mode: Resource
  serviceAccountName: sluice-source
  resources:
    - {apiVersion: v1, kind: Node}
    - {apiVersion: sluice.dev/v1alpha1, kind: Pool}
    - {apiVersion: sluice.dev/v1alpha1, kind: PoolGroup}
    {{- if .Capabilities.APIVersions.Has "resource.k8s.io/v1/ResourceSlice" }}
    - {apiVersion: resource.k8s.io/v1, kind: DeviceClass}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice}
    {{- end }}
  {{- include "sluice.sink" . | nindent 2 }}
---
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  {{- include "sluice.metadata" (list . "source" "sluice-workloads") | nindent 2 }}
  annotations:
    # The check is three reviews for each kind and each namespace of the cluster, at every change of one.
    features.knative.dev/apiserversource-skip-permissions-check: "true"
spec:
  mode: Resource
  serviceAccountName: sluice-source
  # Empty means one watch for all namespaces. Absent would mean only this one.
  namespaceSelector: {}
  resources:
    - {apiVersion: v1, kind: Pod}
    - {apiVersion: apps/v1, kind: Deployment}
    - {apiVersion: apps/v1, kind: StatefulSet}
    - {apiVersion: batch/v1, kind: Job}
    - {apiVersion: batch/v1, kind: CronJob}
    - {apiVersion: v1, kind: PodTemplate}
    {{- /* An adapter fails on a kind that is not served. One that is installed later waits for the tick, until the next upgrade. */}}
    {{- range include "sluice.optionalKinds" . | fromYamlArray }}
    {{- if $.Capabilities.APIVersions.Has . }}
    - {apiVersion: {{ dir . }}, kind: {{ base . }}}
    {{- end }}
    {{- end }}
  {{- include "sluice.sink" . | nindent 2 }}
{{- with .Values.clusterAPI.namespaces }}
---
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  {{- include "sluice.metadata" (list $ "source" "sluice-cluster-api") | nindent 2 }}
spec:
  mode: Resource
  serviceAccountName: sluice-source
  namespaceSelector:
    matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
  resources:
    {{- range list "MachineDeployment" "MachineSet" "Machine" "Cluster" }}
    - {apiVersion: cluster.x-k8s.io/{{ $.Values.clusterAPI.version }}, kind: {{ . }}}
    {{- end }}
    {{- if $.Values.clusterAPI.watchMachinePools }}
    - {apiVersion: cluster.x-k8s.io/{{ $.Values.clusterAPI.version }}, kind: MachinePool}
    {{- end }}
  {{- include "sluice.sink" $ | nindent 2 }}
{{- end }}
{{- end }}

{{- if ne .Values.knative.source "sluice" }}
---
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata:
  {{- include "sluice.metadata" (list . "source" "sluice") | nindent 2 }}
spec:
  schedule: {{ quote .Values.knative.schedule }}
  {{- include "sluice.sink" . | nindent 2 }}
{{- end }}
{{- end }}
