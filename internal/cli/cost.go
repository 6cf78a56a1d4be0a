package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/bill"
	"sluice.dev/sluice/internal/cli/needs"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/publish/history"
	"sluice.dev/sluice/internal/reason"
)

// Cost prints the bill, with the pods that a selector picks, and what the files would make of it.
func (e Env) Cost(ctx context.Context, in Inputs, pods labels.Selector, checks Checks, format render.Format) error {
	if err := checks.needFiles(in); err != nil {
		return err
	}
	s, err := e.subject(ctx, in)
	if err != nil {
		return err
	}
	out := s.Plan()
	pinned := needs.In(s.Scene, out, labels.Everything())
	answer := render.BillWhatIf{Bill: e.billOf(ctx, in, s.Scene, out, pinned, pods), WhatIf: s.whatIf()}
	if format == render.FormatCSV {
		err = errors.Join(answer.Before(e.Err), render.BillCSV(e.Out, answer.Bill))
	} else {
		err = render.Write(e.Out, format, answer, render.BillAndWhatIf)
	}
	return cmp.Or(err, checks.judge(answer.Forecast, out.Plan.Stuck))
}

// billOf returns the whole bill of a scene. The present stands without the past, so a History that cannot be read is only a warning.
func (e Env) billOf(
	ctx context.Context, in Inputs, scene *engine.Scene, out plan.Output, pinned needs.Needs, pods labels.Selector,
) bill.Bill {
	b := bill.Of(scene.Input, out.Plan, pods)
	b.AddPossible(savingsOf(pinned)...)
	if in.Offline || scene.Uninstalled {
		b.AddPast(scene.Dumped.History.Usage)
		return b
	}
	if err := e.addPast(ctx, &b); err != nil {
		fmt.Fprintln(e.Err, "sluice: warning: the past is left out:", display.Escape(err.Error()))
	}
	return b
}

func (e Env) addPast(ctx context.Context, b *bill.Bill) error {
	client, err := e.Client()
	if err != nil {
		return err
	}
	h, err := history.Read(ctx, client)
	if err != nil {
		return err
	}
	b.AddPast(h.Spec.Usage)
	return nil
}

// savingsOf lists each fix for pinned nodes, with what pins them.
func savingsOf(n needs.Needs) (savings []bill.Saving) {
	pins := map[int][]string{}
	for _, node := range n.Pinned {
		for _, blocker := range node.Blockers {
			pins[node.Fix] = append(pins[node.Fix], cmp.Or(blocker.Object, reason.Node(node.Name)))
		}
	}
	for _, fix := range n.Fixes {
		saving := bill.Saving{Objects: append([]string{}, slices.Compact(slices.Sorted(slices.Values(pins[fix.Number])))...)}
		if perMonth := fix.Saving.PerMonth; perMonth != nil {
			saving.SavingPerHour = new(api.DecimalOf(*perMonth / display.HoursPerMonth).Float())
		}
		var changes []string
		for _, change := range fix.Changes {
			changes = append(changes, change.What)
		}
		kind := "is safe"
		if !fix.Safe {
			kind = "needs your decision"
		}
		saving.Message = fmt.Sprintf("fix %d of `sluice status` frees %s and %s: %s",
			fix.Number, reason.Count(len(fix.Frees), "node"), kind, display.Some(changes, 3))
		savings = append(savings, saving)
	}
	return savings
}
