package announce

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/reason"
)

// maxNamedPods is how many pods of a set an event names, and the Ledger remembers.
const maxNamedPods = 5

// podSet is the stuck pods of one namespace that have the same reasons.
type podSet struct {
	namespace, gist string
	// names are sorted, as the plan's list is.
	names   []string
	count   int
	reasons []events.Reason
	// told says that the sink knows of it.
	told bool
}

func (s *podSet) named() []string { return s.names[:min(len(s.names), maxNamedPods)] }

// hasAnyOf reports whether the set holds a pod that was named in an earlier event.
func (s *podSet) hasAnyOf(told api.Announced) bool {
	_, namespace, _ := reason.Split(told.Subject)
	return namespace == s.namespace && slices.ContainsFunc(told.Pods, func(name string) bool {
		_, found := slices.BinarySearch(s.names, name)
		return found
	})
}

// gistOf leaves out messages, whose times and counts move, and the objects that differ from pod to pod.
func gistOf(r events.Reason) string {
	if reason.PoolNamedBy(r) == "" {
		return string(r.Code) + " "
	}
	return r.Object + string(r.Code) + " "
}

func setsOf(stuck []events.Stuck) []*podSet {
	var sets []*podSet
	for _, alike := range display.Alike(stuck, gistOf) {
		var set *podSet
		for _, pod := range alike {
			namespace, name, _ := strings.Cut(pod.Pod, "/")
			if set == nil || set.namespace != namespace {
				set = &podSet{namespace: namespace, gist: digest(namespace, pod.Reasons), reasons: pod.Reasons}
				sets = append(sets, set)
			}
			set.names = append(set.names, name)
			set.count += max(1, pod.Replicas)
		}
	}
	return sets
}

func digest(namespace string, reasons []events.Reason) string {
	text := namespace + " "
	for _, r := range reasons {
		text += gistOf(r)
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

// findStuckPods keeps a set's subject for as long as its pods are stuck, whatever for, so that each has exactly one end.
func (f *finder) findStuckPods() {
	sets := setsOf(f.Decision.Plan.Stuck)
	announced := f.announced(events.TypePodStuck)
	for _, set := range sets {
		set.told = slices.ContainsFunc(announced, func(a api.Announced) bool { return a.Gist == set.gist })
	}
	var subjects []string
	for _, told := range announced {
		if now, lasts := f.followSet(told, sets); lasts {
			f.keep(now)
			subjects = append(subjects, now.Subject)
		}
	}
	for _, set := range sets {
		if set.told || len(subjects) >= maxAnnounced || f.spare <= 0 {
			continue
		}
		subject := set.subjectBeside(subjects)
		subjects = append(subjects, subject)
		f.keep(f.tellStuck(subject, f.Now, set))
	}
}

// subjectBeside names the set after its first pod, unless that one has given its name to a set which it has since left.
func (s *podSet) subjectBeside(taken []string) string {
	first := reason.Object("pod", s.namespace, s.names[0])
	subject := first
	for i := 2; slices.Contains(taken, subject); i++ {
		subject = fmt.Sprintf("%s#%d", first, i)
	}
	return subject
}

// followSet returns what has become of a set that the sink knows of, and whether its pods are still stuck.
func (f *finder) followSet(told api.Announced, sets []*podSet) (now api.Announced, lasts bool) {
	if i := slices.IndexFunc(sets, func(s *podSet) bool { return s.gist == told.Gist }); i >= 0 {
		if sets[i].hasAnyOf(told) {
			return told, true
		}
		return sets[i].continuing(told), true
	}
	if f.spare <= 0 {
		return told, true
	}
	i := slices.IndexFunc(sets, func(s *podSet) bool { return s.hasAnyOf(told) })
	switch {
	case i < 0:
		f.tellUnstuck(told)
		return told, false
	case sets[i].told:
		return sets[i].continuing(told), true // its pods have joined others, and end with them
	}
	return f.tellStuck(told.Subject, told.Since.Time, sets[i]), true
}

// continuing has the set take the place of one that the sink knows of, which is no news.
func (s *podSet) continuing(told api.Announced) api.Announced {
	pods := told.Pods
	if !s.hasAnyOf(told) {
		pods = s.named()
	}
	return api.Announced{
		Type: told.Type, Subject: told.Subject, Gist: s.gist, Since: told.Since, Pool: told.Pool, Reason: told.Reason, Pods: pods,
	}
}

func (f *finder) tellStuck(subject string, since time.Time, set *podSet) api.Announced {
	set.told = true
	reasons := slices.Clone(set.reasons)
	slices.SortStableFunc(reasons, func(a, b events.Reason) int { return rank(a) - rank(b) })
	code, pool := firstCode(reasons), ""
	if len(reasons) == 1 || len(reasons) > 1 && rank(reasons[0]) == 0 {
		pool = reason.PoolNamedBy(reasons[0])
	}
	data := events.PodsStuck{Namespace: set.namespace, Count: set.count, Pods: set.named(), Reasons: brief(reasons)}
	f.tell(transition{eventType: events.TypePodStuck, subject: subject, pool: pool, reason: code, data: dataOf(data)})
	return api.Announced{
		Type: events.TypePodStuck, Subject: subject, Gist: set.gist, Since: api.At(since), Pool: pool, Reason: code, Pods: set.named(),
	}
}

func (f *finder) tellUnstuck(a api.Announced) {
	_, namespace, _ := reason.Split(a.Subject)
	data := events.PodsUnstuck{Namespace: namespace, Pods: a.Pods, Since: a.Since.UTC()}
	f.tell(transition{eventType: events.TypePodUnstuck, subject: a.Subject, pool: a.Pool, reason: a.Reason, data: dataOf(data)})
}

// rank puts the pools that a pod is meant for, which have a limit to raise or a failure to mend, before those that it does not fit.
func rank(r events.Reason) int {
	switch r.Code {
	case events.CodeInsufficientResources, events.CodeNodeSelector, events.CodeTaint, events.CodeHostPort, events.CodePodAffinity,
		events.CodePodAntiAffinity, events.CodeTopologySpread, events.CodeVolume, events.CodeVolumeLimit, events.CodeAcceleratorPool,
		events.CodeDevice, events.CodeLeftOut:
		return 1
	}
	return 0
}
