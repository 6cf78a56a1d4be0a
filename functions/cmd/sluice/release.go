package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

func releaseCommand(c *cluster) *cobra.Command {
	o := &handoverOptions{cluster: c}
	var noRestore bool
	cmd := &cobra.Command{
		Use:   "release",
		Short: "Put the Pools in mode Observe, and restore the old autoscaler",
		Long: `Release is the way back from a takeover, finished or not. It puts every Pool in
mode Observe, calls off drains, waits for open resizes, and removes Sluice's taints
and temporary disruption budgets. Only then does it restore what the takeover
changed. It needs no running server, and resumes if it is run again.`,
		Example: `  sluice release --dry-run
  sluice release --yes`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.release(cmd, noRestore) },
	}
	cmd.Flags().BoolVar(&noRestore, "no-restore", false, "only stand down: restore no autoscaler, and keep the record of a takeover")
	o.addFlags(cmd)
	return cmd
}

func (o *handoverOptions) release(cmd *cobra.Command, noRestore bool) error {
	if err := o.connect(cmd); err != nil {
		return err
	}
	again := "sluice release"
	if noRestore {
		driver, err := o.driver.WithoutRestoring(cmd.Context())
		if err != nil {
			return err
		}
		o.driver, again = driver, again+" --no-restore"
	}
	plan, err := o.driver.DescribeRelease(cmd.Context())
	if err != nil {
		return err
	}
	fmt.Fprint(cmd.OutOrStdout(), plan)
	if agreed, err := o.confirm(cmd); !agreed {
		return err
	}
	h, err := o.driver.BeginRelease(cmd.Context(), o.timeout)
	if err != nil {
		return err
	}
	now, err := o.follow(cmd, h)
	if err != nil {
		if noRestore && errors.Is(err, errInterrupted) {
			err = errors.New("interrupted") // no replica knows of this release
		}
		return fmt.Errorf("%w\nthe release is unfinished: run %s to go on", err, again)
	}
	if now != nil {
		return errors.New("someone has begun a takeover meanwhile")
	}
	switch left, err := o.driver.LeftUndone(cmd.Context(), &h.Spec); {
	case err != nil:
		return fmt.Errorf("the release has ended, but its result could not be checked: %w", err)
	case left != "":
		fmt.Fprint(cmd.OutOrStdout(), left)
		return errors.New("the release is unfinished: someone has deleted the Handover, or undone a step, meanwhile")
	}
	fmt.Fprintln(cmd.OutOrStdout(), "Done: Sluice only observes, and has left no marks.")
	return nil
}
