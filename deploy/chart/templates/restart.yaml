{{- /*
To patch Deployments amounts to cluster-admin, so that permission comes only with the policy that confines it.
Without a cluster Helm knows no kinds at all. Every version that the chart accepts serves policies by default.
*/}}
{{- $kinds := .Capabilities.APIVersions }}
{{- $served := or ($kinds.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy") (not ($kinds.Has "apps/v1/Deployment")) }}
{{- if and .Values.restartDeployments $served }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sluice-restart
  labels:
    {{- include "sluice.labels" (list . "serve") | nindent 4 }}
spec:
  failurePolicy: Fail
  # The defaults are spelt out. This is one value to a server-side apply, which would otherwise see a change each time.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [apps]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [deployments, deployments/scale, deployments/status]
        scope: "*"
  matchConditions:
    - name: the-replicas
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:sluice'
  variables:
    - {name: annotation, expression: "'sluice.dev/restarted-for'"}
    # A takeover may scale these.
    - name: autoscaler
      expression: request.namespace + '/' + request.name in {{ toJson .Values.takeover.autoscalers }}
    # Each level of the object, with the fields that may differ in it. A field that is not listed may not.
    - name: levels
      expression: |-
        [
          [dyn(object), dyn(oldObject), dyn(['metadata', 'spec'])],
          [dyn(object.metadata), dyn(oldObject.metadata), dyn(['generation', 'managedFields'])],
          [dyn(object.spec), dyn(oldObject.spec), dyn(variables.autoscaler ? ['template', 'replicas'] : ['template'])],
          [dyn(object.spec.template), dyn(oldObject.spec.template), dyn(['metadata'])],
          [dyn(object.spec.template.metadata), dyn(oldObject.spec.template.metadata), dyn(['annotations'])],
          [
            dyn(object.spec.template.metadata.?annotations.orValue({})),
            dyn(oldObject.spec.template.metadata.?annotations.orValue({})),
            dyn([variables.annotation])
          ]
        ]
    - {name: managers, expression: "dyn(object.metadata).?managedFields.orValue([])"}
    - {name: oldManagers, expression: "dyn(oldObject.metadata).?managedFields.orValue([])"}
    # The API server takes a field from the manager who had it: the annotation after a rollback, or an empty map of them.
    - name: displaced
      expression: |-
        variables.oldManagers.filter(m, variables.autoscaler ||
          m.?fieldsV1[?'f:spec'][?'f:template'][?'f:metadata'][?'f:annotations'].optMap(owned,
            'f:' + variables.annotation in owned || !has(oldObject.spec.template.metadata.annotations)).orValue(false)
        ).map(m, m.?manager.orValue(''))
  validations:
    - expression: |-
        request.?subResource.orValue('') == '' && variables.levels.all(level,
          level[0].all(field, field in level[2] || field in level[1] && level[0][field] == level[1][field]) &&
          level[1].all(field, field in level[2] || field in level[0]))
      message: Sluice may change only the annotation sluice.dev/restarted-for of a Deployment's pod template
    - expression: |-
        variables.managers.all(m, m in variables.oldManagers ||
          (m.manager == 'sluice' ? m.operation == 'Update' : m.manager in variables.displaced)) &&
        variables.oldManagers.all(m, m in variables.managers || m.manager == 'sluice' || m.manager in variables.displaced)
      message: Sluice may change only its own entry in a Deployment's managedFields, and not by a server-side apply
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sluice-restart
  labels:
    {{- include "sluice.labels" (list . "serve") | nindent 4 }}
spec:
  policyName: sluice-restart
  validationActions: [Deny]
{{- $rules := include "sluice.rules.restart" . }}
{{- include "sluice.grant" (dict "root" . "component" "serve" "account" "sluice" "name" "sluice-restart" "rules" $rules) }}
{{- end }}
