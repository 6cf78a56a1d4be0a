package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PriceList is what a cloud's public prices say about the cluster's groups.
type PriceList struct {
	// At is when the cloud was last asked.
	At metav1.MicroTime `json:"at"`
	// Currency is a code such as EUR.
	// +optional
	Currency string `json:"currency,omitempty"`
	// Groups is the last answer, sorted by key. A failure leaves it as it is.
	// +listType=atomic
	// +optional
	Groups []ListPrice `json:"groups,omitempty"`
	// Failures counts the failed attempts since that answer.
	// +optional
	Failures int `json:"failures,omitempty"`
	// Failure says why the last of them failed.
	// +optional
	Failure string `json:"failure,omitempty"`
}

// ListPrice is the list price of one group's machines.
type ListPrice struct {
	// Key names the group.
	Key string `json:"key"`
	// ID is the provider's identifier of the group. One that is made anew may have another flavor.
	// +optional
	ID string `json:"id,omitempty"`
	// PerHour is the price of one machine. It is empty if the list has none.
	// +optional
	PerHour Decimal `json:"perHour,omitempty"`
	// UnlistedSince is when the list was first seen without that price, which is then the last one known.
	// +optional
	UnlistedSince metav1.MicroTime `json:"unlistedSince,omitzero"`
}

// Listed reports whether the list had the price when it was last read.
func (p *ListPrice) Listed() bool { return p.PerHour != "" && p.UnlistedSince.IsZero() }

// ListPrice returns the entry for a group, or nil if the cloud has not been asked about that very group.
func (s *LedgerSpec) ListPrice(key string) *ListPrice {
	if s.Prices == nil {
		return nil
	}
	for i := range s.Prices.Groups {
		entry := &s.Prices.Groups[i]
		if entry.Key != key {
			continue
		}
		if g := s.Group(key); g == nil || g.Reading.ID == "" || g.Reading.ID == entry.ID {
			return entry
		}
	}
	return nil
}
