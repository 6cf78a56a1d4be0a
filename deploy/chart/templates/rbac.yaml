{{- range $component, $account := dict "serve" "sluice" "source" "sluice-source" "uninstall" "sluice-uninstall" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sluice.metadata" (list $ $component $account) | nindent 2 }}
  {{- if eq $component "uninstall" }}
  {{- include "sluice.hook" 0 | nindent 2 }}
  {{- end }}
{{- $to := dict "root" $ "component" $component "account" $account }}
{{- include "sluice.grant" (merge (dict "name" $account "rules" (include (print "sluice.rules." $component) $)) $to) }}
{{- range $.Values.clusterAPI.namespaces }}
{{- $rules := include "sluice.rules.clusterAPI" (list $ $component) }}
{{- include "sluice.grant" (merge (dict "name" (print $account "-cluster-api") "namespace" . "rules" $rules) $to) }}
{{- end }}
{{- end }}

{{- /* For "sluice doctor" in a replica's pod, which reads there that ticks arrive. */}}
{{- $heartbeat := "- {apiGroups: [\"\"], resources: [events], verbs: [get]}" }}
{{- include "sluice.grant" (dict "root" $ "component" "serve" "account" "sluice" "name" "sluice-doctor" "namespace" "default" "rules" $heartbeat) }}

{{- range .Values.takeover.autoscalers }}
{{- $rules := printf "- {apiGroups: [apps], resources: [deployments], resourceNames: [%q], verbs: [patch]}" (base .) }}
{{- include "sluice.grant" (dict "root" $ "component" "serve" "account" "sluice" "name" (print "sluice-takeover-" (base .)) "namespace" (dir .) "rules" $rules) }}
{{- end }}
