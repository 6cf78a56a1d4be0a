package clusterapi

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/providertest"
	"sluice.dev/sluice/internal/sandbox/capisim"
)

const workers = "workers"

// TestOnARealAPIServer has Cluster API's own reconcilers at v1beta2, and stand-ins at v1beta1.
func TestOnARealAPIServer(t *testing.T) {
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			m := newManagement(t, version)
			t.Run("ClusterAPIMayBeInstalledLater", m.installWhileWatching)
			if version == capisim.V1Beta2 {
				capisim.RunReconcilers(t, m.plane)
			}
			// These mostly wait, so they run side by side whatever -parallel says.
			var running sync.WaitGroup
			defer running.Wait()
			for _, kind := range []string{api.MachineDeployment, api.MachineSet} {
				running.Go(func() {
					t.Run(kind, func(t *testing.T) {
						providertest.Run(t, func(t *testing.T) providertest.Cloud { return m.rig(t, kind) })
					})
				})
			}
			for some := range slices.Chunk(scenes, (len(scenes)+2)/3) {
				running.Go(func() {
					for _, c := range some {
						t.Run(c.name, func(t *testing.T) { c.run(m.scene(t)) })
					}
				})
			}
		})
	}
}

func (m *management) scene(t *testing.T) *scene {
	r := m.rig(t, api.MachineDeployment)
	r.AddGroup(workers, 3, 0, 9)
	s := &scene{rig: r, p: r.providerWith(r.config)}
	for _, n := range r.Nodes(workers) {
		s.machines = append(s.machines, n.Name)
	}
	return s
}

func (m *management) installWhileWatching(t *testing.T) {
	r := &rig{T: t, namespace: "early", kind: api.MachineDeployment}
	p := New(Config{Management: m.plane.Config(), Timeout: patience})
	if _, err := p.Read(t.Context(), r.Ref(workers)); !errors.Is(err, provider.ErrNotFound) ||
		!strings.Contains(err.Error(), "serves neither") {
		t.Errorf("got %v, want to hear that Cluster API is not served", err)
	}
	seen := r.watch(p)
	r.await("the watch has failed", func() bool { return slices.Contains(seen(), "Cluster is down") })
	r.check(capisim.InstallCRDs(t.Context(), m.plane, m.version))
	_, err := capisim.New(t.Context(), capisim.Config{Management: m.plane.Config(), Version: m.version, Namespace: r.namespace})
	r.check(err)
	r.await("the Cluster is reported", func() bool { return slices.Contains(seen(), "Cluster prod") })
}

// watch returns a function that tells what has been reported so far.
func (r *rig) watch(p *Provider) func() []string {
	var seen []string
	note := func(text string) { r.locked(func() { seen = append(seen, text) }) }
	var running sync.WaitGroup
	r.Cleanup(running.Wait)
	for _, kind := range KindsOf(*r.Ref(workers).ClusterAPI) {
		running.Go(func() {
			p.Watch(r.Context(), r.namespace, kind, func(c Change) { note(c.Kind + " " + c.Name) }, func(err error) {
				if err != nil {
					note(kind + " is down")
				}
			})
		})
	}
	return func() (now []string) {
		r.locked(func() { now = slices.Clone(seen) })
		return now
	}
}

// scene is a MachineDeployment of three.
type scene struct {
	*rig
	p        *Provider
	machines []string
}

var scenes = []struct {
	name string
	run  func(*scene)
}{
	{"SiblingClustersGroupIsNotListed", siblingClustersGroupIsNotListed},
	{"StatusWriteDoesNotStopAResize", statusWriteDoesNotStopAResize},
	{"AnothersResizeIsNotOverwritten", anothersResizeIsNotOverwritten},
	{"RepeatedShrinkRemovesOneMachine", repeatedShrinkRemovesOneMachine},
	{"ForeignAnnotationStopsAShrinkAndStays", foreignAnnotationStopsAShrinkAndStays},
	{"OwnMachineStillGoingAbsorbsNothing", ownMachineStillGoingAbsorbsNothing},
	{"MachineInDoubtStopsShrinking", machineInDoubtStopsShrinking},
	{"AnnotationsOfACrashAreListedAndTidied", annotationsOfACrashAreListedAndTidied},
	{"TemplateChangeOutdatesEveryMachineAtOnce", templateChangeOutdatesEveryMachineAtOnce},
	{"HeldRolloutIsDescribedByTheTemplateThatGrows", heldRolloutIsDescribedByTheTemplateThatGrows},
	{"OnlyTheAutoscalersAnnotationsAreCleared", onlyTheAutoscalersAnnotationsAreCleared},
	{"RolloutAfterOutdatesByTheClock", rolloutAfterOutdatesByTheClock},
	{"GroupThatIsNotOursToSizeIsBlocked", groupThatIsNotOursToSizeIsBlocked},
	{"MachineWithoutANodeShowsItsConditions", machineWithoutANodeShowsItsConditions},
	{"NamedClusterDecidesOnlyWhatMachinesCannot", namedClusterDecidesOnlyWhatMachinesCannot},
	{"WatchReportsOnlyWhatAReadShows", watchReportsOnlyWhatAReadShows},
}

func (s *scene) read() provider.Group {
	s.Helper()
	g, err := s.p.Read(s.Context(), s.Ref(workers))
	s.check(err)
	return g
}

func (s *scene) remove(g provider.Group, key, chosen string) error {
	_, err := s.p.Resize(s.Context(), g, provider.ResizeRequest{Key: key, From: g.Size, To: g.Size - 1, Remove: []string{chosen}})
	return err
}

func (s *scene) justBefore(suffix string, f func()) { s.locked(func() { s.before[suffix] = f }) }

func (s *scene) annotationOf(machine string) string {
	m, err := s.sim.Objects(KindMachine).Get(s.Context(), machine, metav1.GetOptions{})
	s.check(err)
	return m.GetAnnotations()[deleteAnnotation]
}

func (s *scene) wantRemoved(size int, toRemove ...string) {
	s.Helper()
	s.Advance(0)
	var gone []string
	for _, server := range s.sim.Removals() {
		gone = append(gone, server.Name)
	}
	slices.Sort(gone)
	if s.Size(workers) != size || !slices.Equal(gone, slices.Sorted(slices.Values(toRemove))) {
		s.Errorf("the size is %d and %q went, want %d and %q", s.Size(workers), gone, size, toRemove)
	}
}

func (s *scene) wantStale(err error) {
	s.Helper()
	if !errors.Is(err, provider.ErrStale) {
		s.Errorf("got %v, want ErrStale", err)
	}
}

func (s *scene) wantReason(got *api.Reason, code events.Code, text string) {
	s.Helper()
	if got == nil || got.Code != code || !strings.Contains(got.Message, text) {
		s.Errorf("got %+v, want %s and a mention of %q", got, code, text)
	}
}

func statusWriteDoesNotStopAResize(s *scene) {
	s.justBefore("/scale", func() { s.patch(s.kind, workers, `{status: {replicas: 77}}`, "status") })
	s.check(s.remove(s.read(), "k", s.machines[1]))
	s.wantRemoved(2, s.machines[1])
}

func anothersResizeIsNotOverwritten(s *scene) {
	s.justBefore("/scale", func() { s.patch(s.kind, workers, `{spec: {replicas: 4}}`) })
	g := s.read()
	s.wantStale(s.remove(g, "k", s.machines[1]))
	_, err := s.p.Resize(s.Context(), g, provider.ResizeRequest{Key: "k", From: 3, To: 6})
	s.wantStale(err)
	s.wantRemoved(4)
	if s.annotationOf(s.machines[1]) != "" {
		s.Error("the annotation was left behind")
	}
}

func repeatedShrinkRemovesOneMachine(s *scene) {
	g := s.read()
	s.check(s.remove(g, "k", s.machines[2]))
	s.wantStale(s.remove(g, "k", s.machines[2]))
	// At v1beta1 nothing has acted yet, so the annotation is all that protects the others.
	s.check(s.p.Tidy(s.Context(), g, []string{"k"}))
	if s.version == capisim.V1Beta1 && !s.read().Busy {
		s.Error("the group is not busy, though it owes a removal")
	}
	s.wantRemoved(2, s.machines[2])
}

func foreignAnnotationStopsAShrinkAndStays(s *scene) {
	s.justBefore(s.machines[2], func() { s.annotate(KindMachine, s.machines[0], deleteAnnotation, `"yes"`) })
	s.wantStale(s.remove(s.read(), "k", s.machines[2]))
	s.wantReason(s.read().GrowOnly, events.CodeMembersInDoubt, s.machines[0])
	if s.annotationOf(s.machines[0]) != "yes" || s.annotationOf(s.machines[2]) != "" {
		s.Error("want the foreign annotation kept, and ours removed")
	}

	s.annotate(KindMachine, s.machines[0], deleteAnnotation, "null")
	s.justBefore(s.machines[2], func() { s.annotate(KindMachine, s.machines[2], deleteAnnotation, `"yes"`) })
	s.wantStale(s.remove(s.read(), "k", s.machines[2]))
	s.wantRemoved(3)
	if s.annotationOf(s.machines[2]) != "yes" {
		s.Error("a foreign annotation on the Machine to remove was overwritten")
	}
}

func ownMachineStillGoingAbsorbsNothing(s *scene) {
	s.sim.HoldDeletions(true)
	s.check(s.remove(s.read(), "first", s.machines[2]))
	s.Advance(0)
	g := s.read()
	if len(g.Members) != 3 || len(g.AnnotatedBy) > 0 || g.Busy {
		s.Errorf("got %+v, want three members and no annotations", g)
	}
	s.check(s.remove(g, "second", s.machines[1]))
	s.Advance(0)
	s.sim.HoldDeletions(false)
	s.wantRemoved(1, s.machines[1:]...)
}

func machineInDoubtStopsShrinking(s *scene) {
	s.annotate(KindMachine, s.machines[1], remediateAnnotation, `""`)
	s.wantReason(s.read().GrowOnly, events.CodeMembersInDoubt, "remediated")
	s.annotate(KindMachine, s.machines[1], remediateAnnotation, "null")

	g := s.read()
	s.check(s.sim.Objects(KindMachine).Delete(s.Context(), s.machines[0], metav1.DeleteOptions{}))
	s.wantStale(s.remove(g, "k", s.machines[2]))
	s.wantReason(s.read().GrowOnly, events.CodeMembersInDoubt, "wants 3 Machines and has 2")
	s.wantRemoved(3, s.machines[0])
}

func annotationsOfACrashAreListedAndTidied(s *scene) {
	s.annotate(KindMachine, s.machines[0], deleteAnnotation, annotationPrefix+"closed")
	s.annotate(KindMachine, s.machines[1], deleteAnnotation, annotationPrefix+"open")
	g := s.read()
	if !slices.Equal(slices.Sorted(slices.Values(g.AnnotatedBy)), []string{"closed", "open"}) {
		s.Errorf("the annotations are %q", g.AnnotatedBy)
	}
	s.wantStale(s.remove(g, "open", s.machines[1]))
	s.check(s.p.Tidy(s.Context(), g, []string{"closed"}))
	g = s.read()
	if !slices.Equal(g.AnnotatedBy, []string{"open"}) {
		s.Errorf("after tidying the annotations are %q", g.AnnotatedBy)
	}
	s.check(s.remove(g, "open", s.machines[1]))
	s.wantRemoved(2, s.machines[1])
}

// outdated counts among the first three Machines.
func (s *scene) outdated(g provider.Group) int {
	return len(slices.DeleteFunc(slices.Clone(g.Members), func(m provider.Member) bool {
		return !m.Outdated || !slices.Contains(s.machines, m.ID)
	}))
}

func templateChangeOutdatesEveryMachineAtOnce(s *scene) {
	before := s.read()
	if got := before.Template; got.Allocatable.Cpu().String() != "3860m" || got.Labels["kubernetes.io/arch"] != "arm64" {
		s.Errorf("the template is %+v", got)
	}
	s.patch(s.kind, workers, `{spec: {template: {metadata: {labels: {node.cluster.x-k8s.io/tier: web}}}}}`)
	if g := s.read(); s.outdated(g) != 0 || g.GrowOnly != nil || g.ID != before.ID ||
		g.Template.Labels["node.cluster.x-k8s.io/tier"] != "web" {
		s.Errorf("after a new label: %+v", g)
	}
	s.check(s.sim.AddTemplate(s.Context(), "large", "8", "32Gi"))
	s.patch(s.kind, workers, `{spec: {template: {spec: {infrastructureRef: {name: large}}}}}`)
	g := s.read()
	s.wantReason(g.GrowOnly, events.CodeRollout, workers)
	if s.outdated(g) != 3 || g.ID == before.ID || g.Template.Allocatable.Cpu().String() != "7820m" {
		s.Errorf("after a new infrastructure template: %+v", g)
	}
	s.patch(s.kind, workers, `{spec: {template: {spec: {infrastructureRef: {name: missing}}}}}`)
	s.wantReason(s.read().Remark, events.CodeNoTemplate, "missing")
}

func heldRolloutIsDescribedByTheTemplateThatGrows(s *scene) {
	before := s.read()
	s.check(s.sim.AddTemplate(s.Context(), "large", "8", "32Gi"))
	s.patch(s.kind, workers, `{spec: {paused: true, template: {spec: {infrastructureRef: {name: large}}}}}`)
	g := s.read()
	s.wantReason(g.GrowOnly, events.CodeRollout, workers)
	if s.outdated(g) != 0 || g.ID != before.ID || g.Blocked != nil || g.Template.Allocatable.Cpu().String() != "3860m" {
		s.Errorf("while the rollout is held: %+v", g)
	}
	_, err := s.p.Resize(s.Context(), g, provider.ResizeRequest{Key: "grow", From: 3, To: 4})
	s.check(err)
	s.Advance(0)
	machines, err := s.sim.Objects(KindMachine).List(s.Context(), metav1.ListOptions{})
	s.check(err)
	sets, err := s.sim.Objects(api.MachineSet).List(s.Context(), metav1.ListOptions{})
	s.check(err)
	if len(machines.Items) != 4 || len(sets.Items) != 1 {
		s.Fatalf("got %d Machines in %d MachineSets, want the old one to have grown", len(machines.Items), len(sets.Items))
	}

	// A second MachineSet, as a rollout leaves it that is held halfway.
	second := sets.Items[0]
	second.SetName("second")
	second.SetResourceVersion("")
	s.check(unstructured.SetNestedField(second.Object, "large", "spec", "template", "spec", "infrastructureRef", "name"))
	s.annotate(s.kind, workers, pausedAnnotation, `""`) // or the reconcilers would even the two out
	second.SetAnnotations(map[string]string{pausedAnnotation: ""})
	_, err = s.sim.Objects(api.MachineSet).Create(s.Context(), &second, metav1.CreateOptions{})
	s.check(err)
	v, err := s.p.look(s.Context(), s.Ref(workers).ClusterAPI.Defaulted())
	s.check(err)
	s.wantReason(s.p.mixedGrowth(s.Context(), v, s.read()), events.CodeRollout, "spec.paused")
}

func onlyTheAutoscalersAnnotationsAreCleared(s *scene) {
	s.annotate(KindMachine, s.machines[0], deleteAnnotation, fmt.Sprintf("%q", time.Now().String()))
	s.annotate(KindMachine, s.machines[1], deleteAnnotation, `"yes"`)
	g := s.read()
	if !slices.Equal(g.AutoscalerChose, s.machines[:1]) {
		s.Errorf("the autoscaler is taken to have chosen %q", g.AutoscalerChose)
	}
	s.check(s.p.ClearLeftovers(s.Context(), g))
	if left, own := s.annotationOf(s.machines[0]), s.annotationOf(s.machines[1]); left != "" || own != "yes" {
		s.Errorf("the autoscaler's annotation is %q and a person's %q", left, own)
	}
}

func rolloutAfterOutdatesByTheClock(s *scene) {
	after := time.Now().Add(time.Hour).Truncate(time.Second)
	patch := map[string]string{
		capisim.V1Beta1: `{spec: {rolloutAfter: %q}}`, capisim.V1Beta2: `{spec: {rollout: {after: %q}}}`,
	}[s.version]
	s.patch(s.kind, workers, fmt.Sprintf(patch, after.UTC().Format(time.RFC3339)))
	if g := s.read(); !g.ChangesAt.Equal(after) || s.outdated(g) != 0 || g.GrowOnly != nil {
		s.Errorf("before the time: %+v", g)
	}
	s.clock.SetTime(after)
	g := s.read()
	s.wantReason(g.GrowOnly, events.CodeRollout, workers)
	if !g.ChangesAt.IsZero() || s.outdated(g) != 3 {
		s.Errorf("at the time: %+v", g)
	}
}

func groupThatIsNotOursToSizeIsBlocked(s *scene) {
	sets, err := s.sim.Objects(api.MachineSet).List(s.Context(), metav1.ListOptions{})
	s.check(err)
	owned, err := s.p.Read(s.Context(), api.ProviderRef{
		ClusterAPI: &api.ClusterAPIRef{Namespace: s.namespace, Kind: api.MachineSet, Name: sets.Items[0].GetName()},
	})
	s.check(err)
	s.wantReason(owned.Blocked, events.CodeUnsupportedGroup, "MachineDeployment "+workers)

	class := map[string]string{capisim.V1Beta1: "class: c", capisim.V1Beta2: "classRef: {name: c}"}[s.version]
	topology := `{spec: {topology: {` + class + `, version: v1.34.0, workers: {machineDeployments: [{class: w, name: md%s}]}}}}`
	s.patch(s.kind, workers, fmt.Sprintf(`{metadata: {labels: {%s: "", %s: md}}}`, topologyLabel, topologyEntryLabel))
	s.patch(KindCluster, capisim.ClusterName, fmt.Sprintf(topology, ", replicas: 3"))
	s.wantReason(s.read().Blocked, events.CodeProviderAutoscaling, "spec.topology")
	s.patch(KindCluster, capisim.ClusterName, fmt.Sprintf(topology, ""))
	if blocked := s.read().Blocked; blocked != nil {
		s.Errorf("a topology without replicas blocks: %+v", blocked)
	}

	// Each of these takes precedence over the one before.
	for _, bad := range []string{`"0"`, `"-1"`, "many"} {
		s.annotate(s.kind, workers, maxAnnotation, bad)
		s.wantReason(s.read().Blocked, events.CodeInvalidPool, maxAnnotation)
	}
	s.patch(KindCluster, capisim.ClusterName, `{spec: {paused: true}}`)
	s.wantReason(s.read().Blocked, events.CodeProviderBusy, "Cluster prod is paused")
	s.annotate(s.kind, workers, managedByAnnotation, "external")
	s.wantReason(s.read().Blocked, events.CodeProviderAutoscaling, managedByAnnotation)
}

func machineWithoutANodeShowsItsConditions(s *scene) {
	s.sim.SpoilNext(1)
	s.patch(s.kind, workers, `{spec: {replicas: 4}}`)
	s.Advance(0)
	g := s.read()
	dud := g.Members[slices.IndexFunc(g.Members, func(m provider.Member) bool { return m.State == provider.Creating })]
	s.wantReason(dud.Failure, events.CodeNeverRegistered, "InfrastructureReady: Quota exceeded for cores")
	s.check(s.remove(g, "k", dud.ID))
	s.wantRemoved(3, dud.ID)
}

func namedClusterDecidesOnlyWhatMachinesCannot(s *scene) {
	g, own, foreign := s.read(), s.Nodes(workers), []provider.Node{{Name: "n", ProviderID: "elsewhere:///1"}}
	verify := func(cluster string, nodes []provider.Node, want error) {
		s.Helper()
		s.p.config.Cluster = cluster
		if err := s.p.VerifyGroup(s.Context(), g, nodes); !errors.Is(err, want) {
			s.Errorf("as Cluster %q: got %v, want %v", cluster, err, want)
		}
	}
	verify(s.namespace+"/staging", own, provider.ErrWrongCluster)
	verify(s.namespace+"/prod", foreign, provider.ErrWrongCluster)
	s.patch(s.kind, workers, `{spec: {replicas: 0}}`)
	s.Advance(0)
	verify("", foreign, provider.ErrWrongCluster)
	verify(s.namespace+"/prod", foreign, nil)
}

func watchReportsOnlyWhatAReadShows(s *scene) {
	seen := s.watch(s.p)
	times := func(machine string) int {
		return len(slices.DeleteFunc(seen(), func(text string) bool { return text != "Machine "+machine }))
	}
	s.await("what exists is reported", func() bool { return times(s.machines[0]) == 1 && times(s.machines[1]) == 1 })
	s.patch(KindMachine, s.machines[0], `{status: {phase: Running}}`, "status")
	s.annotate(KindMachine, s.machines[0], "example.com/note", "x")
	s.check(s.sim.Objects(KindMachine).Delete(s.Context(), s.machines[1], metav1.DeleteOptions{}))
	s.await("the deletion is reported", func() bool { return times(s.machines[1]) == 2 })
	if times(s.machines[0]) != 1 {
		s.Errorf("an idle change was reported: %q", seen())
	}
}
