package provider

// MemberIndex finds the machine behind a Node.
type MemberIndex struct {
	byProviderID map[string]*Member
	byName       map[string]*Member
}

// IndexMembers indexes members. A key that two members share matches neither,
// unless one of them is being deleted: its replacement may reuse the name.
func IndexMembers(members []Member) MemberIndex {
	r := MemberIndex{byProviderID: make(map[string]*Member, len(members)), byName: make(map[string]*Member, len(members))}
	for i := range members {
		m := &members[i]
		index(r.byProviderID, m.ProviderID, m)
		index(r.byName, m.Name, m)
	}
	return r
}

func index(by map[string]*Member, key string, m *Member) {
	other, taken := by[key]
	switch {
	case key == "":
	case !taken, other != nil && other.State == Deleting:
		by[key] = m
	case m.State != Deleting:
		by[key] = nil
	}
}

// Find returns the member that n runs on, or nil. The provider ID decides. The
// name counts only while either side lacks one: when both are known and differ,
// the Node is a leftover of another machine.
func (r MemberIndex) Find(n Node) *Member {
	if m := r.byProviderID[n.ProviderID]; m != nil {
		return m
	}
	if m := r.byName[n.Name]; m != nil && (m.ProviderID == "" || n.ProviderID == "") {
		return m
	}
	return nil
}
