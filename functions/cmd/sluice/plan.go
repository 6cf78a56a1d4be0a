package main

import "github.com/spf13/cobra"

func planCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Print what Sluice would do, and change nothing",
		Long: `Plan prints what Sluice would do, and why it would do no more. Files are laid over
the live cluster, to ask "what if I applied this?". With --offline the files are
the whole world, and no cluster or cloud is needed.`,
		Example: `  sluice plan
  sluice plan -f bigger-deployment.yaml
  kubectl get nodes,pods,deployments,daemonsets,pdb -A -o yaml | sluice plan --offline -f - -f pools.yaml`,
		Args: noFilesAsArguments,
	}
	inputs := inputFlags(cmd)
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		in, err := inputs()
		if err != nil {
			return err
		}
		return c.env(cmd).Plan(cmd.Context(), in, output.format)
	}
	return cmd
}
