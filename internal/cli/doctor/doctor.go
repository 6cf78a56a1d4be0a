// Package doctor checks an installation, and names the fix for each fault. It changes nothing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/version"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/snapshot"
)

const (
	reachTimeout = 10 * time.Second
	checkTimeout = time.Minute
)

// Result is the verdict of a check.
type Result string

// The results. Only Fail fails the command.
const (
	OK   Result = "ok"
	Warn Result = "warn"
	Fail Result = "fail"
	// Skip says that there was nothing to judge by.
	Skip Result = "skip"
)

// Finding is one result. A check may have several.
type Finding struct {
	Check   string `json:"check"`
	Result  Result `json:"result"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Report is all that was found.
type Report struct {
	Failures int       `json:"failures"`
	Findings []Finding `json:"findings"`
}

// Config says what to check.
type Config struct {
	Client *kube.Client
	// Clouds are those that this process has settings for, and SettingsErr what is wrong with them.
	Clouds      map[api.Cloud]provider.Provider
	SettingsErr error
	// Account is the replicas' ServiceAccount. If zero, it is found by its labels, or else is the caller.
	Account Account
	// ReviewsTokens says that the replicas authenticate their senders.
	ReviewsTokens bool
	// Steers says that they nominate pods.
	Steers bool
	Now    time.Time
}

// exam is one run.
type exam struct {
	Config
	report Report
	// ledger is nil if there is none.
	ledger *api.Ledger
	// pools have the modes that are in force, and overrides say where these are not the spec's.
	pools     []*api.Pool
	overrides []*api.Reason
	groups    []*api.PoolGroup
	handovers []*api.Handover
	nodes     []*corev1.Node
	// blocked holds what the provider, or else the Ledger, has against each Pool.
	blocked map[string]*api.Reason
	// growOnly likewise holds why the provider takes no removals.
	growOnly map[string]*api.Reason
	// unserved holds the optional kinds that the cluster lacks.
	unserved map[*kube.Kind]bool
}

// Run makes every check that the earlier ones leave possible.
func Run(ctx context.Context, c Config) Report {
	e := &exam{Config: c, blocked: map[string]*api.Reason{}, growOnly: map[string]*api.Reason{}}
	reached := e.reach(ctx)
	if !reached {
		return e.report
	}
	run := func(checks ...func(context.Context)) {
		for _, check := range checks {
			ctx, cancel := context.WithTimeout(ctx, checkTimeout)
			check(ctx)
			cancel()
		}
	}
	run(e.crds, e.optionalKinds, e.permissions, e.passes)
	if err := e.read(ctx); err != nil {
		e.add("pools", Fail, err.Error()+"; the other checks need that",
			"mend what is above, or run doctor with permission to read what a plan reads")
		return e.report
	}
	run(e.checkPools, e.clouds, e.otherAutoscalers, e.workloads, e.ticks, e.events)
	return e.report
}

func (e *exam) add(check string, result Result, message, fix string) {
	e.report.Findings = append(e.report.Findings, Finding{Check: check, Result: result, Message: message, Fix: fix})
	if result == Fail {
		e.report.Failures++
	}
}

// unknown is for a check that the caller could not make, which says nothing against the replicas.
func (e *exam) unknown(check string, err error) {
	e.add(check, Warn, "not checked: "+err.Error(), "run doctor again, as someone who may read that")
}

func (e *exam) reach(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	info, err := kube.Document[version.Info](ctx, e.Client, "/version")
	if err != nil {
		e.add("cluster", Fail, err.Error(), "check KUBECONFIG and --context; kubectl version must work")
		return false
	}
	e.add("cluster", OK, "Kubernetes "+info.GitVersion+" answers", "")
	return true
}

func (e *exam) read(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	snap := &snapshot.Snapshot{}
	snap.Pools, err = kube.All[*api.Pool](ctx, e.Client, kube.Pools)
	if err != nil {
		return err
	}
	snap.Handovers, err = kube.All[*api.Handover](ctx, e.Client, kube.Handovers)
	if err != nil {
		return err
	}
	e.groups, err = kube.All[*api.PoolGroup](ctx, e.Client, kube.PoolGroups)
	if err != nil {
		return err
	}
	e.nodes, err = kube.All[*corev1.Node](ctx, e.Client, kube.Nodes)
	if err != nil {
		return err
	}
	e.ledger, err = store.Store{Client: e.Client}.Read(ctx)
	recorded := &api.LedgerSpec{}
	if err == nil {
		recorded = &e.ledger.Spec
	} else if !errors.Is(err, store.ErrMissing) {
		return err
	}
	e.handovers = snap.Handovers
	for _, p := range pool.NewSurveyUnder(snap, recorded).Pools {
		e.pools = append(e.pools, p.Pool)
		if p.Overridden != nil {
			e.overrides = append(e.overrides, p.Overridden)
		}
	}
	return nil
}

func (e *exam) checkPools(ctx context.Context) {
	before := len(e.report.Findings)
	if len(e.pools) == 0 {
		e.add("pools", Warn, "there are no Pools, so nothing is scaled", "sluice discover | kubectl apply -f -")
	}
	for _, p := range pool.NewSurvey(&snapshot.Snapshot{Pools: e.pools}).Pools {
		for _, problem := range p.Problems() {
			e.add("pools", Fail, "pool "+p.Name+": "+problem.Message, "kubectl edit pools.sluice.dev "+p.Name)
		}
	}
	for _, g := range e.groups {
		e.checkGroup(g)
	}
	if len(e.report.Findings) == before {
		e.add("pools", OK, fmt.Sprintf("every Pool is valid (%d)", len(e.pools)), "")
	}
	for _, override := range e.overrides {
		e.add("pools", Warn, override.Message, "bring the manifest in line")
	}
	if unfinished := pool.UnfinishedHandover(e.handovers); unfinished != nil {
		e.add("handover", Fail, unfinished.Message, "sluice takeover, or sluice release")
	}
	if paused, err := kube.Paused(ctx, e.Client); err != nil {
		e.unknown("pools", err)
	} else if paused {
		e.add("pools", Warn, "Sluice is paused", "sluice resume")
	}
}
