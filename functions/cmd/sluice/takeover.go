package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/handover"
)

// longestLook bounds the gap between two steps, so that progress shows promptly.
const longestLook = 2 * time.Second

// handoverOptions are what takeover and release share.
type handoverOptions struct {
	cluster     *cluster
	yes, dryRun bool
	timeout     time.Duration

	config engine.Config
	driver *handover.Driver
}

func (o *handoverOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show the plan, and change nothing")
	flags.DurationVar(&o.timeout, "timeout", 5*time.Minute, "how long each phase may take, beyond the waits whose length is known")
}

func takeoverCommand(c *cluster) *cobra.Command {
	o := &handoverOptions{cluster: c}
	var request handover.Request
	cmd := &cobra.Command{
		Use:   "takeover",
		Short: "Stop the Cluster Autoscaler, and make the Pools Active",
		Long: `Takeover finds the Cluster Autoscaler, shows a plan and asks. It then scales the
autoscaler to 0, waits until its pods are gone, turns off the provider's own
autoscaler, lifts leftover taints and makes the Pools Active. Progress is stored
in the cluster: run it again to resume, or run sluice release to go back.`,
		Example: `  sluice takeover --dry-run
  sluice takeover --retire old-workers
  sluice takeover --autoscaler kube-system/cluster-autoscaler --pool general --yes`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.takeOver(cmd, request) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&request.Autoscalers, "autoscaler", nil, "Deployment to stop, as `namespace/name`; may be repeated (default: the only candidate)")
	flags.StringArrayVar(&request.Pools, "pool", nil, "`name` of a Pool to take over; may be repeated (default: all)")
	flags.StringArrayVar(&request.Retire, "retire", nil, "`name` of a Pool to take over and empty; may be repeated")
	completeFlag(cmd, "autoscaler", c.completeAutoscalers)
	completeFlag(cmd, "pool", c.completePools)
	completeFlag(cmd, "retire", c.completePools)
	o.addFlags(cmd)
	return cmd
}

func (o *handoverOptions) takeOver(cmd *cobra.Command, request handover.Request) error {
	if err := o.connect(cmd); err != nil {
		return err
	}
	proposal, err := o.driver.ProposeTakeover(cmd.Context(), request)
	if err != nil {
		return err
	}
	foreseen := o.config
	foreseen.Providers = proposal.Providers
	then, err := engine.WhatIf(cmd.Context(), foreseen, proposal.Overlay, time.Time{})
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	fmt.Fprint(out, proposal.Describe(then), "Once active, Sluice would start with this.\n\n")
	if err := render.Plan(out, then); err != nil {
		return err
	}
	fmt.Fprintln(out)
	if agreed, err := o.confirm(cmd); !agreed {
		return err
	}
	h, err := o.driver.BeginTakeover(cmd.Context(), proposal, o.timeout)
	if err != nil {
		return err
	}
	switch h, err = o.follow(cmd, h); {
	case err != nil:
		return fmt.Errorf("%w\nthe takeover is unfinished: run sluice takeover to go on, or sluice release to go back", err)
	case h == nil || h.Spec.Phase != api.HandoverDone:
		return errors.New("someone has released the cluster, or deleted the Handover, meanwhile")
	}
	fmt.Fprintln(out, "Done: the Pools are Active, and sluice serve resizes them. To go back, run sluice release.")
	return nil
}

// connect checks the flags and settings, and makes no request.
func (o *handoverOptions) connect(cmd *cobra.Command) error {
	if o.timeout <= 0 {
		return fmt.Errorf("--timeout: %s is not a positive duration", o.timeout)
	}
	log, err := newLogger(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if o.config, err = engineConfig(o.cluster, log); err != nil {
		return err
	}
	o.driver = engine.Handover(o.config)
	return nil
}

// confirm reports whether to go on after the plan.
func (o *handoverOptions) confirm(cmd *cobra.Command) (bool, error) {
	in, isFile := cmd.InOrStdin().(*os.File)
	switch {
	case o.dryRun:
		fmt.Fprintln(cmd.OutOrStdout(), "Dry run: nothing was changed.")
		return false, nil
	case o.yes:
		return true, nil
	case !isFile || !term.IsTerminal(int(in.Fd())):
		return false, errors.New("nothing was changed: there is no terminal to ask on, so pass --yes to go on")
	}
	err := ask(in, cmd.ErrOrStderr())
	return err == nil, err
}

// ask returns nil only for a clear yes.
func ask(in io.Reader, out io.Writer) error {
	fmt.Fprint(out, "Go on? [y/N] ")
	answer, err := bufio.NewReader(in).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); err != nil || answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

// follow takes steps and shows them, until the record is done, gone or turned round.
func (o *handoverOptions) follow(cmd *cobra.Command, h *api.Handover) (*api.Handover, error) {
	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	out, releasing, uid := cmd.OutOrStdout(), h.Spec.Releasing(), h.UID
	var phase api.HandoverPhase
	var detail string
	tell := func(text string) {
		if text != "" && text != detail {
			detail = text
			fmt.Fprintln(out, "      "+display.Escape(text))
		}
	}
	for h != nil && h.UID == uid && h.Spec.UnderWay() && h.Spec.Releasing() == releasing {
		if h.Spec.Halted {
			return h, errors.New(display.Escape(h.Spec.Message))
		}
		if h.Spec.Phase != phase {
			phase = h.Spec.Phase
			fmt.Fprintln(out, o.driver.Progress(&h.Spec))
		} else if err := sleep(ctx, min(o.config.Settings.Poll, longestLook)); err != nil {
			return h, err
		}
		next, err := o.driver.Step(ctx)
		switch {
		case err == nil:
			if h = next; h != nil && h.Spec.Phase == phase && !h.Spec.Halted {
				tell(h.Spec.Message)
			}
		case ctx.Err() != nil:
			return h, errInterrupted
		// Without the API server, Step cannot even record that time is up.
		case handover.Denied(err) || time.Now().After(h.Spec.Deadline.Time):
			return h, err
		default:
			tell("trying again: " + err.Error())
		}
	}
	return h, nil
}

var errInterrupted = errors.New("interrupted; a running sluice serve carries on only if it has the rights (takeover.enabled)")

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return errInterrupted
	case <-time.After(d):
		return nil
	}
}
