{{/*
Helm does not upgrade crds/. Rather than roll out replicas that cannot work, this
refuses while a CRD of the cluster lacks a field. It renders nothing.
*/}}
{{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
  {{- $wanted := $.Files.Get $path | fromYaml }}
  {{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $wanted.metadata.name }}
    {{- $schemas := list (first $wanted.spec.versions).schema.openAPIV3Schema (first .spec.versions).schema.openAPIV3Schema }}
    {{- if include "sluice.missingFields" $schemas }}
      {{- $fix := "helm show crds deploy/chart | kubectl apply --server-side --force-conflicts -f -" }}
      {{- fail (printf "the CRD %s is older than this chart, and Helm does not upgrade CRDs. First run: %s" .metadata.name $fix) }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* The names of the fields that a schema lacks, at any depth. (list wanted present) */}}
{{- define "sluice.missingFields" }}
  {{- $wanted := first . }}
  {{- $present := last . }}
  {{- range $name, $field := $wanted.properties }}
    {{- if hasKey ($present.properties | default dict) $name }}
      {{- include "sluice.missingFields" (list $field (get $present.properties $name)) }}
    {{- else }}
      {{- $name }}
    {{- end }}
  {{- end }}
  {{- with $wanted.items }}
    {{- include "sluice.missingFields" (list . ($present.items | default dict)) }}
  {{- end }}
{{- end }}
