package main

import "github.com/spf13/cobra"

func planCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Print what Sluice would do, and change nothing",
		Long: `Plan prints what Sluice would do, and why it would do no more.

Files are laid over the live cluster, to ask "what if I applied this?". Plan then
follows their rollouts to the end, and prints the nodes and the bill: now, as they
would settle without the files, at the peak, and as they would settle with them.
A workload keeps its replicas if its manifest states none, or if it has an HPA, whose
bounds apply. Kustomizations and charts must be piped in rendered.

Where Sluice is not installed, this and cost, report, status, nodes, explain and advise
are a trial that only reads. The Pools are those in the files, or else discover's.

With --offline the files are the whole world, and no cluster or cloud is needed. The
change is then each object that replaces an earlier one, and each workload that has
neither a UID nor a status.`,
		Example: `  sluice plan
  sluice plan -f bigger-deployment.yaml
  kubectl kustomize overlays/prod | sluice plan -f - --fail-on-stuck=new --fail-on-rise 100/month
  kubectl get nodes,pods,deployments,daemonsets,pdb -A -o yaml | sluice plan --offline -f - -f pools.yaml`,
		Args: noFilesAsArguments,
	}
	inputs := inputFlags(cmd)
	checks := checkFlags(cmd)
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		in, err := inputs()
		if err != nil {
			return err
		}
		failOn, err := checks()
		if err != nil {
			return err
		}
		return c.env(cmd).Plan(cmd.Context(), in, failOn, output.format)
	}
	return cmd
}
