package snapshot

// OwnerKey identifies the controller of a pod in the whole cluster.
type OwnerKey struct {
	Namespace string
	Owner
}

// OwnerKey returns the key of the pod's controller.
func (p *Pod) OwnerKey() OwnerKey { return OwnerKey{p.Namespace, p.Owner} }
