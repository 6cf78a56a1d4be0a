# This runs while the replicas still do. It shuts them out through the Ledger
# before it lifts anything, so they cannot put a mark back.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "sluice.metadata" (list . "uninstall" "sluice-uninstall") | nindent 2 }}
  {{- include "sluice.hook" 1 | nindent 2 }}
spec:
  {{- /* `helm template` sees no cluster, and kubectl would start this at once: Helm's hooks mean nothing to it. */}}
  suspend: {{ empty (lookup "v1" "Namespace" "" "kube-system") }}
  backoffLimit: 2
  template:
    {{- include "sluice.pod" (list . "uninstall") | nindent 4 }}
