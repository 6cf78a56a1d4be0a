package faults

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	policyv1 "k8s.io/api/policy/v1"

	"sluice.dev/sluice/internal/api"
)

// batchLife is how long a read of the Ledger permits taints and evictions.
const batchLife = 5 * time.Second

// judge holds what the invariants remember. They go by the simulators and the
// wire. Of the Ledger they read only its drains, send permits and sizes, and whether it is at rest.
type judge struct {
	// peak is the most replicas that each Deployment has had.
	peak map[string]int
	// listed is when the Ledger last had a drain, by its ID and by its node.
	listed map[string]time.Time
	// tainted holds the nodes that have ever had a drain's taint.
	tainted map[string]bool

	// sent is when each of the cloud's writes left its replica.
	sent           []time.Time
	lastSent       time.Time
	judgedWrites   map[int]bool
	judgedRemovals int
	// flying are the resizes on their way to the cloud.
	flying []*call
	// had is when each pool last had a size, and recorded when the Ledger took on its present one.
	had      map[poolSize]time.Time
	recorded map[string]time.Time
	// newest is the index of the applied write that was sent last, by pool.
	newest map[string]int

	// meddled is when someone else last resized a pool, and raced says that a write of Sluice's crossed that.
	meddled map[string]time.Time
	raced   bool
	// foreign holds the machines that Sluice did not remove.
	foreign map[string]bool
	// spoiled pools do not deliver now, and scarred ones may never again. undelivered is what was requested meanwhile.
	spoiled, scarred map[string]bool
	undelivered      int
	retires          bool
	// rebuilt counts the condemned machines that Heat has replaced during a grow.
	rebuilt int

	// mostInWindow is the largest size of the first pool while its schedule's window was open.
	mostInWindow int

	restingSince time.Time
}

func newJudge() judge {
	return judge{
		peak: map[string]int{}, listed: map[string]time.Time{}, tainted: map[string]bool{},
		judgedWrites: map[int]bool{}, newest: map[string]int{},
		had: map[poolSize]time.Time{}, recorded: map[string]time.Time{},
		meddled: map[string]time.Time{}, foreign: map[string]bool{}, spoiled: map[string]bool{}, scarred: map[string]bool{},
	}
}

func (s *sim) plan(pool string) poolPlan { return s.pools[pool[0]-'a'] }

func (s *sim) minimum(p poolPlan) int {
	if s.retires && p.name == "a" {
		return 0
	}
	return p.min
}

func (s *sim) total() (size int) {
	for _, p := range s.pools {
		size += s.cloud.size(p.name)
	}
	return size
}

// unmade counts the machines that the cloud has promised a pool and not begun.
func (s *sim) unmade(pool string) int {
	owed := s.cloud.size(pool)
	for _, deleting := range s.cloud.machines(pool) {
		if !deleting {
			owed--
		}
	}
	return max(0, owed)
}

func (s *sim) noteDrains() {
	if s.ledger == nil {
		return
	}
	for _, g := range s.ledger.Spec.Groups {
		for _, v := range g.Removals {
			s.listed[v.DrainID], s.listed[v.Node] = time.Now(), time.Now()
		}
	}
}

func (s *sim) judgeTaint(node, drain string) {
	s.tainted[node] = true
	s.judgeDrainBegun(node)
	s.judgeAction("node "+node+" was tainted", batchLife+maxDelay)
	if s.listed[drain].IsZero() {
		s.violate("recorded", "node %s was tainted for a drain that no Ledger has listed", node)
	}
}

// witness judges a request as it leaves its replica, and returns the time.
func (s *sim) witness(c *call) time.Time {
	switch {
	case c.resizes():
		s.lastSent = time.Now()
		s.tracef("p%d sends %s", c.from.id, c.body)
		s.judgeClaim(c)
		s.judgeAction("a resize was sent", s.settings().AttemptLifetime+2*maxSkew)
	case c.Method == http.MethodDelete && !strings.Contains(c.key, "/poddisruptionbudgets/"):
		s.violate("recorded", "a replica sent %s", c.key)
	case strings.HasSuffix(c.URL.Path, "/eviction") && !c.URL.Query().Has("dryRun"):
		s.judgeEviction(c)
	case c.Method == http.MethodPatch && strings.Contains(string(c.body), api.RestartAnnotation) && !c.URL.Query().Has("dryRun"):
		s.judgeRestart(c)
	}
	return time.Now()
}

func (s *sim) judgeEviction(c *call) {
	s.note(evicted)
	s.judgeAction("an eviction was sent", batchLife)
	s.noteDrains()
	var eviction policyv1.Eviction
	s.must(json.Unmarshal(c.body, &eviction))
	switch pod, options := s.pods[path.Base(path.Dir(c.URL.Path))], eviction.DeleteOptions; {
	case options == nil || options.Preconditions == nil || options.Preconditions.UID == nil || *options.Preconditions.UID == "":
		s.violate("recorded", "the eviction of %s names no UID", eviction.Name)
	case pod == nil:
	case len(pod.OwnerReferences) == 0 && !s.wasSilent[pod.Spec.NodeName]: // on a dead node it protects nothing
		s.violate("drained", "pod %s was evicted, though nothing replaces it", pod.Name)
	case time.Since(s.listed[pod.Spec.NodeName]) > batchLife:
		s.violate("recorded", "pod %s was evicted from %s, which the Ledger has not listed for %s",
			pod.Name, pod.Spec.NodeName, batchLife)
	default:
		s.asked[pod.UID] = time.Now()
	}
}

// arrived follows each resize that reaches the cloud.
func (s *sim) arrived(c *call, sent time.Time) {
	s.flying = slices.DeleteFunc(s.flying, func(other *call) bool { return other == c })
	if len(s.cloud.writes()) > len(s.sent) {
		s.sent = append(s.sent, sent)
	}
	s.judgeCloud()
}

// judgeCloud looks at what the cloud has done since the last time.
func (s *sim) judgeCloud() {
	s.noteSizes()
	writes := s.cloud.writes()
	for i, w := range writes {
		if w.applied && !s.judgedWrites[i] {
			s.judgedWrites[i] = true
			s.judgeWrite(writes, i)
		}
	}
	removals := s.cloud.removals()
	for _, r := range removals[s.judgedRemovals:] {
		if r.named && s.cameTooLate(r.machine) {
			s.foreign[r.machine] = true
			s.facts[cameTooLate]++
		}
	}
	for _, r := range removals[s.judgedRemovals:] {
		s.judgeRemoval(r)
	}
	s.judgedRemovals = len(removals)
	s.judgeCondemned()
}

func (s *sim) judgeWrite(writes []write, i int) {
	w, p := writes[i], s.plan(writes[i].pool)
	s.tracef("the cloud takes %s, from %d", w.resize(), w.before)
	// The check behind this write may have come before the outside resize, or within the read lag of it.
	s.raced = s.sent[i].Sub(s.meddled[w.pool]) < maxLag+s.settings().AttemptLifetime
	if s.raced {
		s.note(excused)
		if s.spoiled[w.pool] {
			s.undelivered += max(0, w.to-w.before)
		}
		return
	}
	if j, some := s.newest[w.pool]; !some || s.sent[i].After(s.sent[j]) {
		s.newest[w.pool] = i
	} else {
		s.note(reordered)
		if w.resize() != writes[j].resize() {
			s.violate("in order", "%s landed after %s, which was sent later", w.resize(), writes[j].resize())
		}
	}
	switch {
	case w.to == w.before:
		s.note(repeated)
	case w.to > w.before:
		s.note(grew)
		s.judgeGrowth(w, p)
		s.judgeAdded(p, w.to-w.before)
	default:
		s.note(shrank)
		if w.to < s.minimum(p) && s.undelivered == 0 {
			s.violate("bounds", "pool %s shrank to %d, below its minimum of %d", p.name, w.to, p.min)
		}
	}
}

func (s *sim) judgeGrowth(w write, p poolPlan) {
	if len(w.toRemove) > 0 {
		s.violate("in order", "%s made the pool grow from %d", w.resize(), w.before)
	}
	if w.to > p.max+p.surge {
		s.violate("bounds", "pool %s grew to %d, above its maximum of %d", p.name, w.to, p.max)
	}
	// Sluice cannot know at once what someone else has added to another pool.
	alone := len(s.meddled) == 0
	// A machine that has failed counts toward no limit.
	if total := s.total() - s.undelivered; s.groupMax > 0 && alone && total > s.groupMax {
		s.violate("limit", "pool %s grew to %d, which makes %d nodes in a PoolGroup of at most %d",
			p.name, w.to, total, s.groupMax)
	} else if total == s.groupMax {
		s.facts[atGroupLimit]++
	}

	// Each pod fills a node, so the most pods there have been is the most nodes that were ever needed.
	pools, need := s.pools, s.peak[anywhere]
	if s.shape == pinned {
		pools, need = []poolPlan{p}, s.peak[p.name]
		if p.headroom {
			need++
		}
	}
	for _, r := range s.cloud.removals()[s.judgedRemovals:] {
		if r.named && s.tainted[r.machine] && s.provider == api.CloudMagnum {
			s.rebuilt++
		}
	}
	for _, p := range pools {
		need += s.scheduledSoFar(p)
	}
	have := -s.undelivered - s.rebuilt
	for _, p := range pools {
		have += s.cloud.size(p.name)
		for name, deleting := range s.cloud.machines(p.name) {
			if !deleting && (!s.listed[name].IsZero() || s.wasSilent[name] || s.unusable[name] || s.due[name]) {
				have-- // it was no capacity while it was leaving, due to, or out of order
			}
		}
	}
	// A node that has gone silent does not make up its pool's minimum.
	minimum := p.min
	for name := range s.cloud.machines(p.name) {
		if s.wasSilent[name] {
			minimum++
		}
	}
	// Nodes that the scheduler refuses are no capacity either, and "bounded" judges how many there are.
	if s.shape != packed && s.trouble != refusingScheduler && (alone || s.shape == pinned) && w.to > minimum && have > need {
		s.violate("bought once", "pool %s grew to %d, which makes %d good nodes where at most %d were ever needed",
			p.name, w.to, have, need)
	}
	if s.spoiled[p.name] {
		s.undelivered += w.to - w.before
	}
}

// cameTooLate reports whether a machine registered just after it was named for never having done so.
func (s *sim) cameTooLate(machine string) bool {
	node := s.nodes[machine]
	return node != nil && s.undelivered > 0 && !s.tainted[machine] &&
		time.Since(node.CreationTimestamp.Time) < s.settings().AttemptLifetime+settle
}

func (s *sim) judgeRemoval(r removal) {
	s.tracef("the cloud removes %s", r.machine)
	s.judgeData(r)
	node := s.nodes[r.machine]
	switch {
	case s.raced || r.healed:
		s.foreign[r.machine] = true
		return
	case !r.named:
		s.violate("named", "machine %s was removed, though nobody named it", r.machine)
		return
	case node == nil, s.cameTooLate(r.machine):
		return
	case len(s.podsAtStake(r.machine)) > 0:
		s.violate("drained", "node %s was removed while it ran %s", r.machine, s.podsAtStake(r.machine))
	case drainOf(node) == "":
		s.violate("drained", "node %s was removed while it was open to pods", r.machine)
	}
	all := 0
	for _, p := range s.pools {
		leaving, staying := 0, 0
		for name, deleting := range s.cloud.machines(p.name) {
			switch {
			case s.nodes[name] == nil || s.foreign[name]:
			case deleting:
				leaving++
			default:
				staying++
			}
		}
		if node.Labels["pool"] == p.name && staying < s.minimum(p) && s.meddled[p.name].IsZero() {
			s.violate("bounds", "pool %s is left with %d Nodes, below its minimum of %d", p.name, staying, p.min)
		}
		all += leaving
		if leaving > p.budget {
			s.violate("budget", "%d nodes of pool %s are being deleted, with a budget of %d", leaving, p.name, p.budget)
		}
	}
	if s.groupBudget > 0 && all > s.groupBudget {
		s.violate("budget", "%d nodes of the PoolGroup are being deleted, with a budget of %d", all, s.groupBudget)
	}
}

func summary(l *api.Ledger) string {
	var b strings.Builder
	for _, g := range l.Spec.Groups {
		fmt.Fprintf(&b, "%s size %d target %d", g.Pool, g.Size, g.Target)
		if op := g.Operation; op != nil {
			fmt.Fprintf(&b, " (to %d, attempt %d, accepted %t, abandoned %t)", op.To, op.Attempt, op.Accepted, op.Abandoned)
		}
		if g.Drift != nil {
			fmt.Fprintf(&b, " (drift to %d)", g.Drift.Size)
		}
		for _, v := range g.Removals {
			fmt.Fprintf(&b, " %s=%s", v.Node, v.Phase)
		}
		b.WriteString("; ")
	}
	return b.String() + "wake at " + l.Spec.WakeAt.UTC().Format(time.TimeOnly)
}
