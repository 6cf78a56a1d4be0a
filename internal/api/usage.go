package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Usage is what the Pools have held and cost. Only package usage changes it.
type Usage struct {
	// Currency is that of its sums, if it is known.
	// +optional
	Currency string `json:"currency,omitempty"`
	// Latest is the last look at the Pools. What has followed it is in no period yet.
	Latest UsageSample `json:"latest"`
	// SavingPerHour is the price of the nodes that Sluice has removed this month, less that of those added since.
	// +optional
	SavingPerHour Decimal `json:"savingPerHour,omitempty"`
	// Fewer has those nodes by pool, so that the saving can follow their prices.
	// +listType=atomic
	// +optional
	Fewer []FewerNodes `json:"fewer,omitempty"`
	// Periods are the past, oldest first. None spans two months. The time between two of them is unknown.
	// +listType=atomic
	// +optional
	Periods []UsagePeriod `json:"periods,omitempty"`
}

// FewerNodes is one Pool's part in a saving.
type FewerNodes struct {
	// Name is the Pool's. It may have been deleted since.
	Name string `json:"name"`
	// Nodes counts those removed, less those added. It may be below zero.
	Nodes int `json:"nodes"`
	// Price is the last that was known for one node and hour.
	// +optional
	Price Decimal `json:"price,omitempty"`
}

// UsageSample is the Pools at one moment.
type UsageSample struct {
	// At is that moment.
	At metav1.MicroTime `json:"at"`
	// Replacing says that nodes may have been added only so that others can go.
	// +optional
	Replacing bool `json:"replacing,omitempty"`
	// Pools are sorted by name.
	// +listType=atomic
	// +optional
	Pools []PoolSample `json:"pools,omitempty"`
}

// PoolSample is one Pool at one moment.
type PoolSample struct {
	// Name is the Pool's.
	Name string `json:"name"`
	// Nodes counts its Nodes.
	Nodes int `json:"nodes"`
	// Price is that of one node for an hour, if it is known.
	// +optional
	Price Decimal `json:"price,omitempty"`
	// Observed says that the Pool is in mode Observe.
	// +optional
	Observed bool `json:"observed,omitempty"`
	// WouldHold is then the number of nodes that Sluice would have.
	// +optional
	WouldHold int `json:"wouldHold,omitempty"`
}

// UsagePeriod sums up a stretch of time.
type UsagePeriod struct {
	// From is when it began.
	From metav1.MicroTime `json:"from"`
	// To is when it ended.
	To metav1.MicroTime `json:"to"`
	// Hours is how much of it is on record. That is all, unless it was joined with another across a gap.
	Hours Decimal `json:"hours"`
	// TrialHours is for how many of those a Pool was in mode Observe.
	// +optional
	TrialHours Decimal `json:"trialHours,omitempty"`
	// Saved is what the removed nodes would have cost.
	// +optional
	Saved Decimal `json:"saved,omitempty"`
	// Pools are sorted by name. One that had and would have had no node is left out.
	// +listType=atomic
	// +optional
	Pools []PoolUsage `json:"pools,omitempty"`
}

// PoolUsage is one Pool over a period.
type PoolUsage struct {
	// Name is the Pool's.
	Name string `json:"name"`
	// Held is what it had.
	// +optional
	Held NodeUsage `json:"held,omitzero"`
	// Observed is the part of that in mode Observe.
	// +optional
	Observed NodeUsage `json:"observed,omitzero"`
	// WouldHold is what Sluice would have had meanwhile.
	// +optional
	WouldHold NodeUsage `json:"wouldHold,omitzero"`
}

// NodeUsage is some nodes over some time.
type NodeUsage struct {
	// Hours are node-hours.
	// +optional
	Hours Decimal `json:"hours,omitempty"`
	// Unpriced counts those of them that had no price.
	// +optional
	Unpriced Decimal `json:"unpriced,omitempty"`
	// Cost is that of the others.
	// +optional
	Cost Decimal `json:"cost,omitempty"`
}
