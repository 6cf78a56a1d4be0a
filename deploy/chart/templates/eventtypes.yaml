{{/* What a replica sends to its sink. */}}
{{- define "sluice.eventTypes" -}}
dev.sluice.pool.resized.v1: The provider has confirmed a pool's new size.
dev.sluice.pool.failed.v1: A pool does not do what it is asked to.
dev.sluice.node.removed.v1: A node that Sluice chose is gone.
dev.sluice.node.blocked.v1: A node should go, and cannot.
dev.sluice.pod.stuck.v1: Pods get no node.
dev.sluice.pod.unstuck.v1: Pods that were stuck no longer are.
dev.sluice.paused.v1: Sluice has stopped resizing.
dev.sluice.resumed.v1: The pause has ended.
dev.sluice.decision.v1: The whole plan of a pass that has acted.
{{- end }}

{{- if eq .Values.shape "knative" }}
{{- range $type, $description := include "sluice.eventTypes" . | fromYaml }}
---
# The stored version, which needs no conversion webhook.
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata:
  {{- include "sluice.metadata" (list $ "eventing" $type) | nindent 2 }}
spec:
  type: {{ $type }}
  source: /sluice/serve
  schema: urn:sluice:schema:{{ $type }}
  description: {{ quote $description }}
  {{- if $.Values.knative.eventsToBroker }}
  reference: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: sluice}
  {{- end }}
{{- end }}
{{- end }}
