{{/* Mistakes that the values schema cannot see, or cannot explain. */}}
{{- $v := .Values }}

{{- range $name, $_ := $v.settings }}
  {{- if regexMatch "(_SECRET|_PASSWORD|_ACCESS_TOKEN|_CONSUMER_KEY)$" $name }}
    {{- fail (printf "settings.%s is a credential: put it in the Secret that credentials.envSecret names" $name) }}
  {{- else if eq $name "SLUICE_STEER" }}
    {{- fail "settings.SLUICE_STEER is the chart's to set: use the value steer, which also grants the permission" }}
  {{- else if regexMatch "^(PORT|K_(SINK|SERVICE|CONFIGURATION|REVISION)|SLUICE_(HOST|HEALTH_PORT|AUTH_.*|TOKEN_FILE|MANAGEMENT_KUBECONFIG))$" $name }}
    {{- fail (printf "settings.%s is the chart's to set: see the values auth, decisionSink and clusterAPI" $name) }}
  {{- end }}
{{- end }}

{{- range $v.tolerations }}
  {{- if and (ne (.effect | default "") "NoExecute") (or (not .key) (hasPrefix "sluice.dev/" (.key | default ""))) }}
    {{- fail "tolerations must not cover the taints sluice.dev/*, or Sluice's pods return to the nodes that it drains" }}
  {{- end }}
{{- end }}

{{- if and $v.takeover.autoscalers (not $v.takeover.enabled) }}
  {{- fail "takeover.autoscalers needs takeover.enabled" }}
{{- end }}
{{- if and $v.auth.subjects (not (include "sluice.authenticatesEvents" .)) }}
  {{- fail "auth.subjects needs auth.enabled" }}
{{- end }}
{{- if and $v.clusterAPI.namespaces $v.clusterAPI.kubeconfigSecret }}
  {{- fail "clusterAPI.namespaces grants permissions in this cluster, but clusterAPI.kubeconfigSecret leads to another: set only one" }}
{{- end }}
{{- if and $v.clusterAPI.sourceKubeconfigSecret (not $v.clusterAPI.kubeconfigSecret) }}
  {{- fail "clusterAPI.sourceKubeconfigSecret needs clusterAPI.kubeconfigSecret" }}
{{- end }}
{{- if and $v.monitoring.podMonitor $v.networkPolicy.enabled (not $v.networkPolicy.from) }}
  {{- fail "monitoring.podMonitor needs Prometheus in networkPolicy.from, or the NetworkPolicy shuts it out" }}
{{- end }}

{{- if eq $v.shape "knative" }}
  {{- if gt (int $v.knative.minScale) (int $v.knative.maxScale) }}
    {{- fail "knative.minScale is above knative.maxScale" }}
  {{- end }}
  {{- if and $v.knative.eventsToBroker $v.decisionSink }}
    {{- fail "knative.eventsToBroker and decisionSink each set the one sink: choose one" }}
  {{- end }}
  {{- /* Without a cluster nothing is found, and Serving's webhook refuses the field by name. */}}
  {{- if and $v.priorityClassName (not (has "priorityclassname" $v.knative.podSpecFeatures)) }}
    {{- range $namespace := $v.knative.namespaces }}
      {{- /* Eventing has a config-features too. */}}
      {{- if lookup "v1" "ConfigMap" $namespace "config-autoscaler" }}
        {{- $flag := "kubernetes.podspec-priorityclassname" }}
        {{- $features := lookup "v1" "ConfigMap" $namespace "config-features" }}
        {{- if not (has (dig "data" $flag "" $features | lower) (list "enabled" "allowed")) }}
          {{- $patch := dict "data" (dict $flag "enabled") | toJson }}
          {{- $fix := printf "kubectl -n %s patch configmap config-features --type merge -p '%s'" $namespace $patch }}
          {{- fail (print "without a priority class, waiting pods can preempt Sluice, and Knative refuses one until you run: " $fix) }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- range list "nodeSelector" "affinity" "tolerations" }}
    {{- if and (get $v .) (not (has (lower .) $v.knative.podSpecFeatures)) }}
      {{- fail (printf "Knative refuses %s unless kubernetes.podspec-%s is enabled: enable it, and list it in knative.podSpecFeatures" . (lower .)) }}
    {{- end }}
  {{- end }}
{{- end }}
