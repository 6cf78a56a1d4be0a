//go:build kueue && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/chart"
)

const kueueConfig = `
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
leaderElection: {leaderElect: false}
internalCertManagement: {enable: false}
webhook: {host: 127.0.0.1, certDir: %s}
integrations: {frameworks: [batch/job]}
featureGates: {VisibilityOnDemand: false}
`

// queues admit any Job, once its nodes are there.
const queues = `
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ProvisioningRequestConfig
metadata: {name: sluice}
spec: {provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata: {name: nodes}
spec:
  controllerName: kueue.x-k8s.io/provisioning-request
  parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: sluice}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: all}
spec:
  namespaceSelector: {}
  resourceGroups: [{coveredResources: [cpu], flavors: [{name: any, resources: [{name: cpu, nominalQuota: 100}]}]}]
  admissionChecksStrategy: {admissionChecks: [{name: nodes}]}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: team, namespace: default}, spec: {clusterQueue: all}}
`

// startKueue runs its controller. Its webhooks are not registered, so a Job must be created suspended.
func (w *world) startKueue(program string) {
	certificate, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	w.check(err)
	for name, content := range map[string][]byte{"tls.crt": certificate, "tls.key": key, "kueue.yaml": fmt.Appendf(nil, kueueConfig, w.dir)} {
		w.check(os.WriteFile(filepath.Join(w.dir, name), content, 0o600))
	}
	// It reads a certificate from a fixed path, so it gets an /etc of its own.
	const script = `mount -t tmpfs none /etc && mkdir -p /etc/kueue/metrics && ln -s "$PWD" /etc/kueue/metrics/certs && ` +
		`exec "$0" --config kueue.yaml`
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir, "KUBECONFIG=" + w.plane.Kubeconfig}
	_, err = w.startNamed("kueue", "unshare", env, "--mount", "sh", "-c", script, program)
	w.check(err)
}

func TestTheRealKueueStartsAJobOnceAllItsNodesAreUsable(t *testing.T) {
	program, crds := os.Getenv("SLUICE_TEST_KUEUE"), os.Getenv("SLUICE_TEST_KUEUE_CRDS")
	if program == "" || crds == "" {
		t.Fatal("set SLUICE_TEST_KUEUE and SLUICE_TEST_KUEUE_CRDS, as docs/development/batch.md says")
	}
	requireLoopbackOnly(t)
	w := newWorld(t, setup{pools: generalPool(0), together: true})
	w.check(w.plane.InstallCRDs(t.Context(), os.DirFS(crds)))
	w.addPool(general, api.PoolSpec{MaxNodes: new(int32(2))})
	server, _ := w.install()
	w.startKueue(program)
	objects, err := chart.Parse([]byte(queues))
	w.check(err)
	w.check(w.plane.Apply(t.Context(), objects...))

	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: "train", Labels: map[string]string{"kueue.x-k8s.io/queue-name": "team"}}, Spec: jobIn(general, 3),
	}
	job.Spec.Suspend = new(true)
	w.createObject(job)
	w.await("Kueue's request is stuck", func() bool {
		stuck := w.decodePlan(w.get(server, "/v1/plan").body).Stuck
		return len(stuck) == 1 && stuck[0].Replicas == 3 && stuck[0].Reasons[0].Code == events.CodeAllOrNone
	})
	w.wantResizes()

	w.patch(kube.Pools, general, `{"spec":{"maxNodes":3}}`)
	w.await("the Job has a pod", func() bool { return w.count(general).all > 0 })
	if nodes := w.nodes(general); len(nodes) != 3 {
		t.Errorf("the Job started with the nodes %q", nodes)
	}
	w.await("all of its pods run", func() bool { return len(w.running(general)) == 3 })
	w.deliver(server, tickEvent())
	w.wantResizes(resize(general, 0, 3))

	// The real CRD of a buffer takes our status too.
	w.patch(kube.Pools, general, `{"spec":{"maxNodes":4}}`)
	w.addBuffer(server, general, 1)
	w.awaitGrowth(general, 4)
}
