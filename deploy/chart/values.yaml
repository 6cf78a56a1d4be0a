# plain: a Deployment fed by `sluice source`. knative: a Service behind a Broker.
shape: plain

image:
  # Required: where you pushed the result of `make image`.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Variables of docs/reference/settings.md that are not secret, such as SLUICE_OVH_CLUSTER.
settings: {}

# Secrets that you have made in the release's namespace. The source gets neither.
credentials:
  # Each key becomes a variable, such as OVH_CLIENT_SECRET.
  envSecret: ""
  # Each key becomes a file in /etc/sluice/credentials, such as clouds.yaml.
  fileSecret: ""

clusterAPI:
  # If this cluster manages itself: the namespaces that Pools name.
  namespaces: []
  # Infrastructure templates to read there, such as openstackmachinetemplates.
  templates: []
  # The version that Knative's ApiServerSource watches.
  version: v1beta2
  # Whether it watches MachinePools too, which must then be served.
  watchMachinePools: false
  # If another cluster manages it: a Secret with the key kubeconfig.
  kubeconfigSecret: ""
  # A read-only one for the source. The default is the one above.
  sourceKubeconfigSecret: ""

# Lets the replicas delete a Node whose server is gone. Only Magnum's Heat driver needs it.
deleteNodes: true

# Lets the replicas delete a pod whose eviction is refused, once its node is past a Pool's scaleDown.forceAfter.
forceRemovals: false

# Lets the replicas restart a Deployment to move its lone replica. An admission policy confines that to one annotation.
restartDeployments: true

# Nominates waiting pods to the nodes that are added for them, which lets the replicas patch the status of any pod.
steer: false

# Lets the replicas finish a takeover or release whose command was interrupted.
takeover:
  enabled: false
  # The Deployments that they may scale, as NAMESPACE/NAME.
  autoscalers: []

# Plans, metrics and the causes of failures always need a token. This is about events.
auth:
  # Whether an event needs one too. auto: in the plain shape. Knative needs its OIDC feature for true.
  enabled: auto
  audience: sluice
  # Users who may call every route without a role binding.
  subjects: []

# A URL that gets Sluice's own CloudEvents: every transition and every decision.
decisionSink: ""

serve:
  # For the plain shape.
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}

source:
  resources:
    requests: {cpu: 50m, memory: 128Mi}

knative:
  # both: `sluice source` and a PingSource. sluice: only the former, for scaling to zero.
  # knative: ApiServerSources and a PingSource. One adapter restarts whenever a namespace comes or goes.
  source: both
  # One replica stays warm, because a full cluster cannot start its own autoscaler.
  minScale: 1
  maxScale: 3
  # The PingSource's schedule, with seconds.
  schedule: "*/15 * * * * *"
  # The default is the cluster's.
  brokerClass: ""
  # Sends Sluice's own events to the Broker, for Triggers of your own. They name pods and nodes.
  eventsToBroker: false
  # Which kubernetes.podspec-* flags of Serving's config-features are on: affinity,
  # nodeselector, priorityclassname, securitycontext, tolerations.
  podSpecFeatures: []
  # Where the activator, the Broker and the ingress gateway run.
  namespaces: [knative-serving, knative-eventing, kourier-system, istio-system]

# Keeps waiting pods from preempting Sluice. Knative needs kubernetes.podspec-priorityclassname for it.
priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
podLabels: {}

networkPolicy:
  enabled: true
  # More peers that may reach the replicas, such as Prometheus.
  from: []
  # Egress rules. With none, egress is not limited.
  egress: []

monitoring:
  podMonitor: false
  prometheusRule: false
  # A ConfigMap labelled grafana_dashboard.
  dashboard: false
  # Labels by which your Prometheus selects the first two.
  labels: {}
