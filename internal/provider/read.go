package provider

import (
	"context"

	"sluice.dev/sluice/internal/api"
)

// ReadWhole returns a group with its members, however its provider finds them. Nodes are
// all that the cluster has, and machines the IDs of members whose Nodes may be gone.
func ReadWhole(ctx context.Context, p Provider, ref api.ProviderRef, nodes []Node, machines []string) (Group, error) {
	group, err := p.Read(ctx, ref)
	if finder, ok := p.(MemberFinder); ok && err == nil {
		return finder.FindMembers(ctx, group, nodes, machines)
	}
	return group, err
}

// VerifyFor checks that a group which was just read belongs to the cluster of these Nodes.
func VerifyFor(ctx context.Context, p Provider, group Group, nodes []Node) error {
	if verifier, ok := p.(GroupVerifier); ok {
		return verifier.VerifyGroup(ctx, group, nodes)
	}
	return p.Verify(ctx, nodes)
}
