package functions

import (
	"os"
	"testing"

	"sluice.dev/sluice/events"
)

func TestRecordedKnativeEventsGiveTheRightHint(t *testing.T) {
	want := map[string]string{
		"deployment-update-scaled.json": "Deployment shop/web@307",
		"node-add.json":                 "Node /general-1@292",
		"node-delete.json":              "Node /general-1@336",
		"node-update-ready.json":        "Node /general-1@294",
		"pod-add.json":                  "",
		"pod-delete.json":               "Pod shop/web-5c75bcf78f-thxqf@324",
		"pod-update-scheduled.json":     "",
		"pod-update-unschedulable.json": "Pod shop/web-5c75bcf78f-thxqf@312",
		"ref-node-add.json":             "Node /general-2@0",
		"ref-pod-update.json":           "Pod shop/batch-1@0",
	}
	files, err := os.ReadDir("testdata")
	if err != nil || len(files) != len(want) {
		t.Fatalf("testdata has %d files, want %d: %v", len(files), len(want), err)
	}
	for name, hint := range want {
		t.Run(name, func(t *testing.T) {
			wantPass(t, recorded(t, name).binary(), hint)
			wantPass(t, recorded(t, name).structured(), hint)
		})
	}
}

func TestSamplesWorkWithOneCurlLine(t *testing.T) {
	want := map[string]string{
		events.TypeNode:             "Node /general-1@0",
		events.TypePodPending:       "Pod shop/web-1@0",
		events.TypeDeploymentChange: "Deployment shop/web@0",
		events.TypeTick:             "tick Pool /general@0",
		events.TypeDecision:         "",
	}
	for _, eventType := range events.Types() {
		t.Run(eventType, func(t *testing.T) {
			for _, contentType := range []string{structuredJSON, curlDefault, "application/json"} {
				wantPass(t, post(contentType, string(events.Sample(eventType))), want[eventType])
			}
		})
	}
}

func TestOnlyEventsThatCanChangeAPlanGetAPass(t *testing.T) {
	const (
		update     = events.KnativeResourcePrefix + "update"
		remove     = events.KnativeResourcePrefix + "delete"
		meta       = `"metadata":{"namespace":"a","name":"x","resourceVersion":"7","generation":2`
		pod        = `{"apiVersion":"v1","kind":"Pod",` + meta
		deployment = `{"apiVersion":"apps/v1","kind":"Deployment",` + meta
		met        = `},"spec":{"replicas":3},"status":{"observedGeneration":2,"replicas":3,"updatedReplicas":3`
		image      = `"containers":[{"image":"example.com/cluster-autoscaler:v1"}]`
		podRef     = `{"apiVersion":"v1","kind":"Pod","namespace":"a","name":"x"}`
	)
	for name, c := range map[string]struct{ eventType, data, want string }{
		"running pod": {update, pod + `},"spec":{"nodeName":"n"},"status":{"phase":"Running"}}`, ""},
		"gated pod": {
			update, pod + `},"status":{"conditions":[{"type":"PodScheduled","status":"False","reason":"SchedulingGated"}]}}`, "",
		},
		"finished pod": {update, pod + `},"spec":{"nodeName":"n"},"status":{"phase":"Succeeded"}}`, "Pod a/x@7"},
		"failed pod":   {update, pod + `},"spec":{"nodeName":"n"},"status":{"phase":"Failed"}}`, "Pod a/x@7"},
		"terminating pod": {
			update, pod + `,"deletionTimestamp":"2026-01-05T09:00:00Z"},"status":{"phase":"Running"}}`, "Pod a/x@7",
		},
		"deleted pod":     {remove, pod + `},"status":{"phase":"Running"}}`, "Pod a/x@7"},
		"new pod ref":     {events.KnativeRefPrefix + "add", podRef, ""},
		"deleted pod ref": {events.KnativeRefPrefix + "delete", podRef, "Pod a/x@0"},

		"pinned pod": {
			update, pod + `,"annotations":{"karpenter.sh/do-not-disrupt":"true"}},"spec":{"nodeName":"n"}}`, "Pod a/x@7",
		},
		"waived pod": {
			update, pod + `,"annotations":{"cluster-autoscaler.kubernetes.io/safe-to-evict":"true"}},` +
				`"spec":{"nodeName":"n"}}`, "Pod a/x@7",
		},
		"pod with a window": {
			update, pod + `,"annotations":{"sluice.dev/eviction-window":""}},"spec":{"nodeName":"n"}}`, "Pod a/x@7",
		},
		"annotated pod":    {update, pod + `,"annotations":{"cni.example/ip":"10.0.0.1"}},"spec":{"nodeName":"n"}}`, ""},
		"autoscaler's pod": {update, pod + `},"spec":{"nodeName":"n",` + image + `}}`, "Pod a/x@7"},

		"autoscaler met": {update, deployment + `,"labels":{"k8s-app":"cluster-autoscaler"}` + met + `}}`, "Deployment a/x@7"},
		"autoscaler by image": {
			update, deployment + `},"spec":{"replicas":0,"template":{"spec":{` + image + `}}},` +
				`"status":{"observedGeneration":2}}`, "Deployment a/x@7",
		},
		"deployment met":     {update, deployment + met + `}}`, ""},
		"deployment deleted": {remove, deployment + met + `}}`, "Deployment a/x@7"},
		"deployment failing": {
			update, deployment + met + `,"conditions":[{"type":"ReplicaFailure","status":"True"}]}}`, "Deployment a/x@7",
		},
		"deployment short": {
			update, deployment + `},"spec":{"replicas":3},"status":{"observedGeneration":2,"replicas":2,` +
				`"updatedReplicas":2}}`, "Deployment a/x@7",
		},
		"deployment rolling": {
			update, deployment + `},"spec":{"replicas":3},"status":{"observedGeneration":2,"replicas":4,` +
				`"updatedReplicas":1}}`, "Deployment a/x@7",
		},
		"deployment scaled in": {
			update, deployment + `},"spec":{"replicas":0},"status":{"observedGeneration":1}}`, "Deployment a/x@7",
		},

		"pool":       {update, `{"apiVersion":"sluice.dev/v1alpha1","kind":"Pool",` + meta + `}}`, "Pool /x@7"},
		"pool group": {update, `{"apiVersion":"sluice.dev/v1alpha1","kind":"PoolGroup",` + meta + `}}`, "PoolGroup /x@7"},
		"handover":   {update, `{"apiVersion":"sluice.dev/v1alpha1","kind":"Handover",` + meta + `}}`, "Handover /x@7"},
		"namespace":  {update, `{"apiVersion":"v1","kind":"Namespace",` + meta + `}}`, "Namespace /x@7"},
		"PDB": {
			update, `{"apiVersion":"policy/v1","kind":"PodDisruptionBudget","metadata":{"name":"Web:1"}}`,
			"PodDisruptionBudget default/Web:1@0",
		},
		"ledger":               {update, `{"apiVersion":"sluice.dev/v1alpha1","kind":"Ledger",` + meta + `}}`, ""},
		"secret":               {update, `{"apiVersion":"v1","kind":"Secret",` + meta + `}}`, ""},
		"another group's Node": {update, `{"apiVersion":"longhorn.io/v1beta2","kind":"Node","status":7}`, ""},

		"short form": {events.TypePodPending, `{"name":"x","resourceVersion":"9"}`, "Pod default/x@9"},
		"bare tick":  {events.TypeTick, "", "tick"},
		"newer source": {
			events.TypeTick, `{"changed":[{"kind":"Later","name":"x"},{"kind":"Node","name":"n"}]}`, "tick Node /n@0",
		},
		"ping": {events.TypeKnativePing, "any text", "tick"},
	} {
		t.Run(name, func(t *testing.T) { wantPass(t, binary(c.eventType, c.data), c.want) })
	}
}
