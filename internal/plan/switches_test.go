package plan_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

func TestASwitchIsReadHoweverItIsSpeltAndAnUnclearOneKeepsTheNode(t *testing.T) {
	const namespace, node, pod = "namespace/kube-system", "node/n1", "pod/shop/web-0"
	for _, tc := range []struct {
		on, key, value string
		// kept is empty if the node goes.
		kept    events.Code
		unclear bool
	}{
		{namespace, api.PauseAnnotation, "True", events.CodePaused, false},
		{namespace, api.PauseAnnotation, " TRUE\n", events.CodePaused, false},
		{namespace, api.PauseAnnotation, "1", events.CodePaused, true},
		{namespace, api.PauseAnnotation, "", events.CodePaused, true},
		{namespace, api.PauseAnnotation, "False", "", false},
		{node, autoscalerKey + "scale-down-disabled", "yes", events.CodeScaleDownDisabled, true},
		{node, autoscalerKey + "scale-down-disabled", "false ", "", false},
		{node, "karpenter.sh/do-not-disrupt", "True", events.CodeScaleDownDisabled, false},
		{pod, autoscalerKey + "safe-to-evict", "False", events.CodeNotSafeToEvict, false},
		{pod, autoscalerKey + "safe-to-evict", "false ", events.CodeNotSafeToEvict, false},
		{pod, autoscalerKey + "safe-to-evict", "On-Completion", events.CodeNotSafeToEvict, false},
		{pod, autoscalerKey + "safe-to-evict", "no", events.CodeNotSafeToEvict, true},
		{pod, autoscalerKey + "safe-to-evict", " True", "", false},
		{pod, "karpenter.sh/do-not-disrupt", "FALSE", "", false},
		{pod, "karpenter.sh/do-not-disrupt", "a while", events.CodeNotSafeToEvict, true},
	} {
		t.Run(tc.key+"="+tc.value, func(t *testing.T) {
			w := underused(t)
			annotations := map[string]map[string]string{
				namespace: add(w, &corev1.Namespace{ObjectMeta: w.meta("", "kube-system")}).Annotations,
				node:      w.nodeNamed("n1").Annotations,
				pod:       w.running("n1", "web-0", "1").Annotations,
			}
			annotations[tc.on][tc.key] = tc.value
			o := w.plan()
			if tc.kept == "" {
				o.drains("n1 Underutilized")
			} else {
				o.drains().keeps("n1", tc.kept)
			}
			if tc.unclear {
				o.warns("UnclearValue " + tc.on)
			} else {
				o.warns()
			}
		})
	}
}

func TestAnUnclearPermissionPermitsNothing(t *testing.T) {
	w, _, node, pod := leaving(t)
	node.Annotations[api.RemoveAnnotation] = "yes"
	w.plan().drains().warns("UnclearValue node/n1")

	node.Annotations[api.RemoveAnnotation] = "True"
	pod.OwnerReferences, pod.Annotations[autoscalerKey+"daemonset-pod"] = nil, "ture"
	w.plan().keeps("n1", events.CodeNotReplicated).warns("RemovalBlocked node/n1", "UnclearValue pod/shop/web-0")

	pod.Annotations[autoscalerKey+"daemonset-pod"] = "TRUE"
	w.plan().drains("n1 RemoveRequested").warns()
}
