package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// deny has the API server refuse to create some pods, or with "pods/eviction" their evictions.
func (w *world) deny(resource, prefix, message string) {
	w.t.Helper()
	policies, meta := w.core.AdmissionregistrationV1(), metav1.ObjectMeta{Name: prefix}
	rule := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Create},
		Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
	}
	_, err := policies.ValidatingAdmissionPolicies().Create(w.t.Context(), &admissionv1.ValidatingAdmissionPolicy{
		ObjectMeta: meta,
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{
				ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: rule}},
			},
			Validations: []admissionv1.Validation{{
				Expression: fmt.Sprintf("!object.metadata.name.startsWith(%q)", prefix),
				Message:    message, Reason: new(metav1.StatusReasonForbidden),
			}},
		},
	}, metav1.CreateOptions{})
	w.check(err)
	_, err = policies.ValidatingAdmissionPolicyBindings().Create(w.t.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: meta,
		Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: prefix, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		},
	}, metav1.CreateOptions{})
	w.check(err)
	w.await("the policy on "+prefix+" is in force", func() bool {
		if resource == "pods" {
			probe := &corev1.Pod{ObjectMeta: meta, Spec: podSpec("1m")}
			_, err = w.core.CoreV1().Pods(namespace).Create(w.t.Context(),
				probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		} else {
			err = w.custom.DryRunEviction(w.t.Context(), namespace, prefix, "none")
		}
		return err != nil && strings.Contains(err.Error(), message)
	})
}

// awaitKept waits until a replica's plan keeps a node for this reason, with this in its message.
func (w *world) awaitKept(p *process, node string, code events.Code, text string) {
	w.t.Helper()
	w.await(fmt.Sprintf("node %s is kept for %s, with %q", node, code, text), func() bool {
		return slices.ContainsFunc(w.decodePlan(w.get(p, "/v1/plan").body).Kept, func(k events.Kept) bool {
			return k.Node == node && k.Reasons[0].Code == code && strings.Contains(k.Reasons[0].Message, text)
		})
	})
}

// Each pool has an underused node that runs one kind of workload, and a spare one that stays.
func TestDrainsThatSaveMoneyHarmNoWorkload(t *testing.T) {
	var s setup
	for _, pool := range []string{"web", "etcd", "refused", "guarded", "job"} {
		s.pools = append(s.pools, ovhsim.PoolSpec{Name: pool, Desired: 2})
	}
	s.env = []string{"SLUICE_GATHER=1s"}
	w := newWorld(t, s)
	node, spare := map[string]string{}, map[string]string{}
	for _, pool := range s.pools {
		node[pool.Name], spare[pool.Name] = w.nodes(pool.Name)[0], w.nodes(pool.Name)[1]
		w.patch(kube.Nodes, spare[pool.Name],
			`{"metadata":{"annotations":{"cluster-autoscaler.kubernetes.io/scale-down-disabled":"True"}},"spec":{"unschedulable":true}}`)
	}
	in := func(pool, app string, replicas int32) *appsv1.Deployment {
		d := deployment(app, replicas, podSpec("100m"))
		d.Spec.Template.Spec.NodeSelector = map[string]string{"nodepool": pool}
		d.Spec.Template.Annotations = map[string]string{kubelet.StartAfterAnnotation: "1s"}
		return d
	}
	etcd, job := in("etcd", "etcd", 3), in("job", "job", 1)
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	for _, obj := range []kube.Object{
		in("web", "web", 2), in("refused", "refused", 12), in("guarded", "guarded", 1), in("guarded", "bystander", 1),
		&appsv1.StatefulSet{ObjectMeta: etcd.ObjectMeta, Spec: appsv1.StatefulSetSpec{
			Replicas: etcd.Spec.Replicas, Selector: etcd.Spec.Selector, Template: etcd.Spec.Template,
		}},
		&batchv1.Job{ObjectMeta: job.ObjectMeta, Spec: batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: job.Spec.Template}},
	} {
		w.check(w.custom.Create(t.Context(), kube.KindOf(obj), obj, obj))
	}
	for app, replicas := range map[string]int{"web": 2, "etcd": 3, "refused": 12, "guarded": 1, "bystander": 1, "job": 1} {
		w.await("all pods of "+app+" run", func() bool { return len(w.running(app)) == replicas })
	}
	w.deny("pods", "refused", "such pods are no longer allowed")
	w.deny("pods/eviction", "guarded", "ask the DBA first")

	judge := w.watchDisruptions()
	for _, pool := range s.pools {
		w.patch(kube.Nodes, spare[pool.Name], `{"spec":{"unschedulable":false}}`)
		w.addPool(pool.Name, api.PoolSpec{ScaleDown: api.ScaleDown{After: "1s"}})
	}
	server, _ := w.install()
	w.install()

	for _, pool := range []string{"web", "etcd"} {
		w.await("pool "+pool+" has shrunk", func() bool { return slices.Equal(w.nodes(pool), []string{spare[pool]}) })
		judge.wantWithin(pool, 1)
	}
	w.awaitKept(server, node["refused"], events.CodeWorkloadShort, "such pods are no longer allowed")
	w.awaitKept(server, node["guarded"], events.CodeEvictionRefused, "ask the DBA first")
	w.awaitKept(server, node["job"], events.CodeJobCannotRetry, "backoffLimit")
	if stopped, _ := judge.moves(); stopped != 2+3+1 {
		t.Errorf("%d pods were stopped, want those of web and etcd, and one whose successor was refused", stopped)
	}
	w.awaitCleanedUp()
	w.await("a warning names the cause", func() bool {
		list, err := w.core.CoreV1().Events(namespace).List(t.Context(), metav1.ListOptions{
			FieldSelector: "reason=SuccessorMissing,involvedObject.kind=Deployment",
		})
		w.check(err)
		return len(list.Items) > 0 && strings.Contains(list.Items[0].Message, "such pods are no longer allowed")
	})
}
