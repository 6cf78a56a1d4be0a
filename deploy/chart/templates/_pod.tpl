{{/* The pod template of a component: serve, source or uninstall. (list $ component) */}}
{{- define "sluice.pod" -}}
{{- $ := first . -}}
{{- $component := last . -}}
{{- $v := $.Values -}}
{{- $serve := eq $component "serve" -}}
{{- $source := eq $component "source" -}}
{{- $function := and $serve (eq $v.shape "knative") -}}
{{- $features := $v.knative.podSpecFeatures -}}
{{- $management := include "sluice.managementSecret" . -}}
{{- $files := and (not $source) $v.credentials.fileSecret -}}
{{- $authenticates := include "sluice.authenticatesEvents" $ -}}
{{- $token := and $source $authenticates (eq $v.shape "plain") -}}
{{- $pass := include "sluice.passSeconds" $ -}}

{{- $annotations := deepCopy $v.podAnnotations -}}
{{- if $function -}}
  {{- $_ := set $annotations "autoscaling.knative.dev/min-scale" (toString $v.knative.minScale) -}}
  {{- $_ := set $annotations "autoscaling.knative.dev/max-scale" (toString $v.knative.maxScale) -}}
{{- end -}}

{{- $env := deepCopy $v.settings -}}
{{- if and (not $function) (or $serve $source) }}{{ $_ := set $env "SLUICE_HOST" "0.0.0.0" }}{{ end -}}
{{- if and $serve $v.steer }}{{ $_ := set $env "SLUICE_STEER" "true" }}{{ end -}}
{{- if $management }}{{ $_ := set $env "SLUICE_MANAGEMENT_KUBECONFIG" "/etc/sluice/management/kubeconfig" }}{{ end -}}
{{- if $token }}{{ $_ := set $env "SLUICE_TOKEN_FILE" "/var/run/secrets/sluice/token" }}{{ end -}}
{{- if and $source (eq $v.shape "plain") }}{{ $_ := set $env "K_SINK" (printf "http://sluice.%s.svc" $.Release.Namespace) }}{{ end -}}
{{- if and $serve $v.decisionSink }}{{ $_ := set $env "K_SINK" $v.decisionSink }}{{ end -}}
{{- if and $serve $authenticates -}}
  {{- $_ := set $env "SLUICE_AUTH_AUDIENCE" $v.auth.audience -}}
  {{- with $v.auth.subjects }}{{ $_ := set $env "SLUICE_AUTH_SUBJECTS" (join "," .) }}{{ end -}}
{{- end -}}

{{/* Nothing ticks while the source is down, so it leaves a dead node sooner than the usual five minutes. */}}
{{- $tolerations := $v.tolerations -}}
{{- if $source -}}
  {{- range list "not-ready" "unreachable" -}}
    {{- $tolerations = append $tolerations (dict "key" (print "node.kubernetes.io/" .) "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" 30) -}}
  {{- end -}}
{{- end -}}

metadata:
  labels:
    {{- merge (include "sluice.labels" . | fromYaml) $v.podLabels | toYaml | nindent 4 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ $serve | ternary "sluice" (print "sluice-" $component) }}
  {{- /* Service links would fill the environment with SLUICE_* variables. */}}
  enableServiceLinks: false
  {{- if $function }}
  timeoutSeconds: {{ add $pass 35 }}
  {{- else if $serve }}
  terminationGracePeriodSeconds: {{ add $pass 15 }}
  {{- /* Only a preference: Sluice must not buy or keep a node for its own spread. */}}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "sluice.selector" $component | nindent 10 }}
  {{- else if not $source }}
  restartPolicy: Never
  {{- end }}
  {{- /* Serving refuses this unless its flag is on. That is better than a function that any pod can preempt. */}}
  {{- with $v.priorityClassName }}
  priorityClassName: {{ quote . }}
  {{- end }}
  {{- if or (not $function) (has "securitycontext" $features) }}
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  {{- end }}
  {{- range $field, $value := dict "nodeSelector" $v.nodeSelector "affinity" $v.affinity "tolerations" $tolerations }}
  {{- with $value }}
  {{ $field }}:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  {{- with $v.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  containers:
    - name: sluice
      {{- $repository := required "set image.repository to where you pushed the image" $v.image.repository }}
      {{- if $v.image.digest }}
      image: {{ print $repository "@" $v.image.digest | quote }}
      {{- else }}
      image: {{ print $repository ":" ($v.image.tag | default $.Chart.AppVersion | replace "+" "_") | quote }}
      {{- end }}
      imagePullPolicy: {{ $v.image.pullPolicy }}
      {{- if or $serve $source }}
      args: [{{ $component }}]
      {{- $port := $serve | ternary 8080 8081 }}
      ports:
        - containerPort: {{ $port }}
          name: {{ $function | ternary "http1" "http" }}
      readinessProbe:
        httpGet: {path: /readyz, port: {{ $port }}}
        {{- if not $function }}
        periodSeconds: 5
        timeoutSeconds: 3
        {{- end }}
      livenessProbe:
        httpGet: {path: /healthz, port: {{ $port }}}
        periodSeconds: 20
        timeoutSeconds: 5
      {{- else }}
      args: [release, --no-restore, --yes]
      {{- end }}
      terminationMessagePolicy: FallbackToLogsOnError
      {{- with $env }}
      env:
        {{- range $name, $value := . }}
        - name: {{ quote $name }}
          value: {{ quote $value }}
        {{- end }}
      {{- end }}
      {{- if and (not $source) $v.credentials.envSecret }}
      envFrom:
        - secretRef:
            name: {{ quote $v.credentials.envSecret }}
      {{- end }}
      resources:
        {{- ($serve | ternary $v.serve $v.source).resources | toYaml | nindent 8 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
  {{- if or $files $management $token }}
      volumeMounts:
        {{- if $files }}
        - {name: credentials, mountPath: /etc/sluice/credentials, readOnly: true}
        {{- end }}
        {{- if $management }}
        - {name: management, mountPath: /etc/sluice/management, readOnly: true}
        {{- end }}
        {{- if $token }}
        - {name: token, mountPath: /var/run/secrets/sluice, readOnly: true}
        {{- end }}
  volumes:
    {{- if $files }}
    - name: credentials
      secret: {secretName: {{ quote $files }}}
    {{- end }}
    {{- if $management }}
    - name: management
      secret: {secretName: {{ quote $management }}}
    {{- end }}
    {{- if $token }}
    - name: token
      projected:
        sources:
          - serviceAccountToken: {path: token, audience: {{ quote $v.auth.audience }}, expirationSeconds: 3600}
    {{- end }}
  {{- end }}
{{- end }}
