package pack

import (
	"cmp"
	"math"
	"slices"
)

// host is a node in a forecast.
type host struct {
	offer int
	free  Vector
	// turn is where in its order it arrives, from 0 to 1.
	turn float64
}

// hosts lists the owned and bought nodes, with the offers' arrivals interleaved.
func (s *solver) hosts(buy []int) []host {
	var hosts []host
	for o := range s.Offers {
		n := buy[o]
		if s.Offers[o].Owned {
			n = s.Offers[o].Limit
		}
		for k := range n {
			hosts = append(hosts, host{offer: o, free: s.Offers[o].Free, turn: (float64(k) + 0.5) / float64(n)})
		}
	}
	slices.SortStableFunc(hosts, func(a, b host) int { return cmp.Compare(a.turn, b.turn) })
	return hosts
}

func (s *solver) accepts(h *host, item int) bool {
	for d, need := range s.Items[item].Need[:s.dims] {
		if need > h.free[d] && need > 0 {
			return false
		}
	}
	return s.takes[h.offer][item]
}

// oneByOne forecasts nodes that arrive some seconds apart: the scheduler fills
// each from the head of its queue. It returns the pods left, by item.
func (s *solver) oneByOne(hosts []host, queue []int) []int {
	left, cursor := make([]int, len(s.Items)), make([]int, len(s.Items))
	for _, item := range queue {
		for cursor[item] < len(hosts) && !s.accepts(&hosts[cursor[item]], item) {
			cursor[item]++
		}
		if cursor[item] == len(hosts) {
			left[item]++
			continue
		}
		s.take(&hosts[cursor[item]].free, pick{item, 1})
	}
	s.work += len(queue) + len(hosts)*len(s.Items)
	return left
}

// allAtOnce forecasts nodes that arrive together: the scheduler gives each pod the
// node that its default profile scores best, which is the emptiest and most even
// one, and for a replica the one with fewest of its kind.
func (s *solver) allAtOnce(hosts []host, queue []int) []int {
	zones := 1
	for _, o := range s.Offers {
		zones = max(zones, o.Zone+1)
	}
	left := make([]int, len(s.Items))
	onHost, inZone := make([]float64, len(s.Items)*len(hosts)), make([]float64, len(s.Items)*zones)
	var feasible []int
	crowding := make([]float64, len(hosts))
	for _, item := range queue {
		feasible = feasible[:0]
		for h := range hosts {
			if s.accepts(&hosts[h], item) {
				feasible = append(feasible, h)
			}
		}
		s.work += len(hosts)
		if len(feasible) == 0 {
			left[item]++
			continue
		}
		here, nearby := onHost[item*len(hosts):], inZone[item*zones:]
		least, most := math.Inf(1), 0.0
		if s.Items[item].Spread {
			// The scheduler's built-in constraints: a skew of 3 over hosts, and of 5 over zones.
			hostWeight, zoneWeight := math.Log(float64(len(feasible)+2)), math.Log(float64(zones+1))
			for _, h := range feasible {
				crowding[h] = here[h]*hostWeight + 2
				if zone := s.Offers[hosts[h].offer].Zone; zone != 0 {
					crowding[h] += nearby[zone]*zoneWeight + 4
				}
				crowding[h] = math.Round(crowding[h])
				least, most = min(least, crowding[h]), max(most, crowding[h])
			}
		}
		best, bestScore := -1, 0.0
		for _, h := range feasible {
			score := s.resourceScore(&hosts[h], item)
			if most > 0 {
				score += 2 * (most + least - crowding[h]) / most
			}
			if best < 0 || score > bestScore {
				best, bestScore = h, score
			}
		}
		s.take(&hosts[best].free, pick{item, 1})
		here[best]++
		nearby[s.Offers[hosts[best].offer].Zone]++
	}
	return left
}

// resourceScore is the sum of the least-allocated and balanced-allocation scores.
func (s *solver) resourceScore(h *host, item int) float64 {
	capacity, need := &s.Offers[h.offer].Capacity, &s.Items[item].Need
	cpu := float64(h.free[0]-need[0]) / float64(capacity[0])
	memory := float64(h.free[1]-need[1]) / float64(capacity[1])
	return (cpu+memory)/2 + 1 - math.Abs(cpu-memory)/2
}
