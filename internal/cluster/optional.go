package cluster

import (
	"reflect"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/extension"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// optionalKinds are the rows of [WatchedKinds] that Sluice works without. While the cluster does not
// serve one, or Sluice may not list it, it has no objects. No failure to watch one stops a pass.
var optionalKinds = []*WatchedKind{
	declare(row[*batchv1.CronJob, snapshot.CronJob]{
		kind: kube.Optional(kube.Namespaced(batchv1.SchemeGroupVersion, "cronjobs", &batchv1.CronJob{}, &batchv1.CronJobList{})),
		trim: snapshot.CronJobOf,
		list: func(s *snapshot.Snapshot) *[]*snapshot.CronJob { return &s.CronJobs },
	}),
	declare(row[*corev1.PodTemplate, snapshot.PodTemplate]{
		kind: kube.Optional(kube.Namespaced(corev1.SchemeGroupVersion, "podtemplates", &corev1.PodTemplate{}, &corev1.PodTemplateList{})),
		trim: snapshot.PodTemplateOf,
		list: func(s *snapshot.Snapshot) *[]*snapshot.PodTemplate { return &s.PodTemplates },
	}),
	declare(row[*extension.VolcanoPodGroup, snapshot.PodGroup]{
		kind: kube.Extension(extension.Volcano, "PodGroup", "podgroups", &extension.VolcanoPodGroup{}, &extension.VolcanoPodGroupList{}),
		trim: snapshot.VolcanoGroupOf,
		list: func(s *snapshot.Snapshot) *[]*snapshot.PodGroup { return &s.VolcanoGroups },
	}),
	declare(row[*extension.PluginsPodGroup, snapshot.PodGroup]{
		kind: kube.Extension(extension.SchedulerPlugins, "PodGroup", "podgroups",
			&extension.PluginsPodGroup{}, &extension.PluginsPodGroupList{}),
		trim: func(g *extension.PluginsPodGroup) *snapshot.PodGroup {
			return snapshot.PodGroupOf(&g.ObjectMeta, &g.Spec)
		},
		list: func(s *snapshot.Snapshot) *[]*snapshot.PodGroup { return &s.PluginsGroups },
	}),
	declare(row[*extension.AlphaPodGroup, snapshot.PodGroup]{
		kind: kube.Extension(extension.SchedulingAlpha, "PodGroup", "podgroups", &extension.AlphaPodGroup{}, &extension.AlphaPodGroupList{}),
		trim: func(g *extension.AlphaPodGroup) *snapshot.PodGroup {
			return snapshot.PodGroupOf(&g.ObjectMeta, &g.Spec)
		},
		list: func(s *snapshot.Snapshot) *[]*snapshot.PodGroup { return &s.AlphaGroups },
	}),
	declare(row[*extension.BetaPodGroup, snapshot.PodGroup]{
		kind: kube.Extension(extension.SchedulingBeta, "PodGroup", "podgroups", &extension.BetaPodGroup{}, &extension.BetaPodGroupList{}),
		trim: func(g *extension.BetaPodGroup) *snapshot.PodGroup { return snapshot.PodGroupOf(&g.ObjectMeta, &g.Spec) },
		list: func(s *snapshot.Snapshot) *[]*snapshot.PodGroup { return &s.BetaGroups },
	}),
	declare(row[*extension.ProvisioningRequest, extension.ProvisioningRequest]{
		kind: kube.ProvisioningRequests,
		trim: func(r *extension.ProvisioningRequest) *extension.ProvisioningRequest {
			return &extension.ProvisioningRequest{ObjectMeta: identityOf(r), Spec: r.Spec, Status: r.Status}
		},
		list: func(s *snapshot.Snapshot) *[]*extension.ProvisioningRequest { return &s.Requests },
		equal: func(a, b *extension.ProvisioningRequest) bool {
			return sameObject(a, b) && reflect.DeepEqual(a.Spec, b.Spec) && reflect.DeepEqual(a.Status, b.Status)
		},
		fingerprint: specFingerprint[*extension.ProvisioningRequest],
	}),
	declare(row[*extension.CapacityBuffer, extension.CapacityBuffer]{
		kind: kube.CapacityBuffers,
		trim: func(b *extension.CapacityBuffer) *extension.CapacityBuffer {
			return &extension.CapacityBuffer{ObjectMeta: identityOf(b), Spec: b.Spec, Status: b.Status}
		},
		list: func(s *snapshot.Snapshot) *[]*extension.CapacityBuffer { return &s.Buffers },
		equal: func(a, b *extension.CapacityBuffer) bool {
			return sameObject(a, b) && reflect.DeepEqual(a.Spec, b.Spec) && reflect.DeepEqual(a.Status, b.Status)
		},
		fingerprint: specFingerprint[*extension.CapacityBuffer],
	}),
	declare(row[*resourcev1.ResourceSlice, snapshot.Slice]{
		kind: kube.Optional(kube.ClusterScoped(resourcev1.SchemeGroupVersion, "resourceslices",
			&resourcev1.ResourceSlice{}, &resourcev1.ResourceSliceList{})),
		joined:      func(p *placement) index { return sliceIndex{p} },
		fingerprint: func(s *resourcev1.ResourceSlice) uint64 { return jsonFingerprint(s, &s.Spec) },
	}),
	declare(row[*resourcev1.DeviceClass, resourcev1.DeviceClass]{
		kind: kube.Optional(kube.ClusterScoped(resourcev1.SchemeGroupVersion, "deviceclasses",
			&resourcev1.DeviceClass{}, &resourcev1.DeviceClassList{})),
		trim: snapshot.DeviceClassOf,
		list: func(s *snapshot.Snapshot) *[]*resourcev1.DeviceClass { return &s.DeviceClasses },
	}),
	declare(row[*resourcev1.ResourceClaim, snapshot.Claim]{
		kind: kube.Optional(kube.Namespaced(resourcev1.SchemeGroupVersion, "resourceclaims",
			&resourcev1.ResourceClaim{}, &resourcev1.ResourceClaimList{})),
		trim: snapshot.ClaimOf,
		list: func(s *snapshot.Snapshot) *[]*snapshot.Claim { return &s.Claims },
	}),
	declare(row[*resourcev1.ResourceClaimTemplate, snapshot.ClaimTemplate]{
		kind: kube.Optional(kube.Namespaced(resourcev1.SchemeGroupVersion, "resourceclaimtemplates",
			&resourcev1.ResourceClaimTemplate{}, &resourcev1.ResourceClaimTemplateList{})),
		trim: snapshot.ClaimTemplateOf,
		list: func(s *snapshot.Snapshot) *[]*snapshot.ClaimTemplate { return &s.ClaimTemplates },
	}),
}

// identityOf is the metadata that a plan reads, and that a patch of the status needs.
func identityOf(obj kube.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion(),
		Generation: obj.GetGeneration(), CreationTimestamp: obj.GetCreationTimestamp(), DeletionTimestamp: obj.GetDeletionTimestamp(),
	}
}

func sameObject(a, b kube.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetDeletionTimestamp().Equal(b.GetDeletionTimestamp())
}
