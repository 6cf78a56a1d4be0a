// Package e2e tests the sluice binary as its users run it: in processes of its
// own, against a real control plane and the OVHcloud simulator. A test judges by
// the simulator's record and the cluster, not by what Sluice says of itself.
//
// Every replica and source runs as the Helm chart's pod would: with its arguments
// and variables, a token of its ServiceAccount, and only the chart's permissions.
//
// The files named harness_* hold what the suites share. A test starts with
// newWorld, and waits on conditions, never for a time. If it fails, it prints
// the Ledger, the cloud's writes and the log of every process. It has its control
// plane to itself, though an earlier test may have used it and left it as it was.
//
// The build tag knative adds tests against the real Knative: see docs/development/chart.md.
package e2e
