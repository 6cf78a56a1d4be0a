package snapshot

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
)

// readAnnotations notes what a pod's owner has said about its eviction.
func (p *Pod) readAnnotations(from *corev1.Pod) {
	annotations := from.Annotations
	_, mirror := annotations[corev1.MirrorPodAnnotationKey]
	p.DaemonOrMirror = mirror || p.Owner.Kind == KindDaemonSet || p.Unclear.permits(annotations, DaemonSetPodAnnotation)
	if mirror {
		return
	}
	p.SafeToEvict = api.Permits(annotations, SafeToEvictAnnotation)
	p.AllowsDowntime = p.Unclear.permits(annotations, api.AllowDowntimeAnnotation)
	p.RestartedFor = annotations[api.RestartAnnotation]
	if failures, set := annotations[batchv1.JobIndexFailureCountAnnotation]; set {
		p.IndexFailures, _ = strconv.Atoi(failures) // the Job controller also reads nonsense as zero
	}
	p.readPinned(from)
	if window, set := annotations[api.EvictionWindowAnnotation]; set {
		p.EvictionWindow = cmp.Or(window, "{}") // an empty value protects too
	}
	switch {
	case !p.DaemonOrMirror || p.Unclear.forbids(annotations, evictDaemon):
	case api.Permits(annotations, evictDaemon):
		p.Dismiss = DismissAlways
	default:
		p.Dismiss = DismissIfOccupied
	}
}

// readPinned notes the annotation that forbids a pod's eviction. As in the autoscalers they
// come from, only Karpenter's holds for a DaemonSet's pod, and only for as long as it says.
func (p *Pod) readPinned(from *corev1.Pod) {
	word := func(key string) string { return strings.ToLower(strings.TrimSpace(from.Annotations[key])) }
	if api.Protects(from.Annotations, doNotDisrupt) {
		p.Pinned = doNotDisrupt
		span, err := time.ParseDuration(word(doNotDisrupt))
		if err != nil {
			p.Unclear.note(from.Annotations, doNotDisrupt, "true")
		} else if from.Status.StartTime != nil {
			p.PinnedUntil = from.Status.StartTime.Add(span).Unix()
		}
	}
	if p.DaemonOrMirror {
		return
	}
	if word(SafeToEvictAnnotation) == "on-completion" || p.Unclear.forbids(from.Annotations, SafeToEvictAnnotation) {
		p.Pinned, p.PinnedUntil = SafeToEvictAnnotation, 0
	}
}

// localVolumeOf names a hostPath before an emptyDir, since fewer settings waive it, and scratch space last.
func localVolumeOf(p *corev1.Pod) (name string, hostPath bool) {
	for i := range p.Spec.Volumes {
		v := &p.Spec.Volumes[i]
		local := v.HostPath != nil || v.EmptyDir != nil && !inMemory(v.EmptyDir.Medium)
		if !local || listed(p.Annotations[safeLocalVolumes], v.Name) {
			continue
		}
		if v.HostPath != nil {
			return v.Name, true
		}
		if name == "" || NamedAsScratch(name) && !NamedAsScratch(v.Name) {
			name = v.Name
		}
	}
	return name, false
}

// NamedAsScratch reports whether a volume's name says that it holds nothing to keep.
func NamedAsScratch(name string) bool {
	scratch := false
	for word := range strings.SplitSeq(name, "-") {
		switch word {
		case "data":
			return false
		case "tmp", "temp", "cache", "scratch":
			scratch = true
		}
	}
	return scratch
}

func inMemory(medium corev1.StorageMedium) bool {
	return medium == corev1.StorageMediumMemory || strings.HasPrefix(string(medium), string(corev1.StorageMediumHugePages))
}

// listed reports whether name is among those that commas separate.
func listed(names, name string) bool {
	return slices.ContainsFunc(strings.Split(names, ","), func(entry string) bool { return strings.TrimSpace(entry) == name })
}
