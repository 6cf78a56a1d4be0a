package pack

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// host is a node in a forecast.
type host struct {
	offer int
	free  Vector
	// turn orders the arrivals.
	turn float64
}

// lineup is the order in which the nodes of several pools arrive.
type lineup int

const (
	interleaved lineup = iota
	// leanFirst brings pool after pool, from the least memory for a core to the most.
	leanFirst
	leanLast
)

// future is one way in which a scale-up may meet the scheduler. Nobody knows
// beforehand which it will be, and a scale-up that suits one can be poor in another.
type future struct {
	lineup lineup
	// laps is how often the scheduler gets through its queue while the nodes arrive.
	laps float64
	// backward reverses the queue. Pods that were tried before come back in the order
	// of their back-off, which cannot be seen from outside.
	backward bool
	// jumbled shuffles the queue, as the pods' back-offs do when nodes arrive while it is being tried.
	jumbled bool
	// steered has a soft taint keep each pod off the added nodes of all but its best offer.
	steered bool
	// noise, unless zero, seeds errors in the scores: the real ones have parts that are not modelled.
	noise uint64
}

// taintWeight is what an untolerated soft taint takes off a score.
const taintWeight = 3

// maxNoise is a tenth of the range of the scores.
const maxNoise = 0.4

// The ends of the scale of laps.
const (
	together = 0
	apart    = math.MaxFloat64
)

// futures come in the order in which they are worth their time.
var futures = []future{
	{lineup: interleaved, laps: together}, {lineup: interleaved, laps: apart},
	{lineup: interleaved, laps: together, backward: true},
	{lineup: leanFirst, laps: apart}, {lineup: leanLast, laps: apart},
	{lineup: leanFirst, laps: 0.7}, {lineup: leanLast, laps: 0.7},
	{lineup: leanFirst, laps: 2}, {lineup: leanLast, laps: 2},
	{lineup: interleaved, laps: 1}, {lineup: interleaved, laps: 3},
}

// likely are the futures by whose mean a round is judged that has another to mend it. The nodes of a real cloud arrive apart.
var likely = []future{
	{lineup: interleaved, laps: apart}, {lineup: interleaved, laps: together},
	{lineup: interleaved, laps: apart, jumbled: true},
	{lineup: leanFirst, laps: apart}, {lineup: leanLast, laps: apart},
	{lineup: leanFirst, laps: apart, jumbled: true}, {lineup: leanLast, laps: apart, jumbled: true},
}

// outcome is what the scheduler makes of a scale-up.
type outcome struct {
	// left holds, by item, the pods that it finds no node for.
	left []int
	// idle is the price of the added nodes that it puts no pod on.
	idle float64
}

func (s *solver) play(toAdd, queue []int, f future) outcome {
	var o outcome
	hosts := s.hosts(toAdd, f.lineup)
	if f.backward {
		queue = slices.Clone(queue)
		slices.Reverse(queue)
		slices.SortStableFunc(queue, func(a, b int) int { return cmp.Compare(s.Items[b].Priority, s.Items[a].Priority) })
	}
	if f.jumbled {
		queue = s.jumble(queue)
	}
	if f.laps == apart {
		o.left = s.oneByOne(hosts, queue)
	} else {
		o.left = s.schedule(hosts, queue, f)
	}
	for _, h := range hosts {
		if offer := &s.Offers[h.offer]; !offer.Owned && h.free == offer.Free {
			o.idle += offer.Cost
		}
	}
	return o
}

// jumble shuffles the pods of each priority, always alike. A solver has one queue, so it is done once.
func (s *solver) jumble(queue []int) []int {
	if s.jumbled == nil {
		s.jumbled = slices.Clone(queue)
		random := rand.New(rand.NewPCG(1, 1))
		random.Shuffle(len(queue), func(i, j int) { s.jumbled[i], s.jumbled[j] = s.jumbled[j], s.jumbled[i] })
		slices.SortStableFunc(s.jumbled, func(a, b int) int { return cmp.Compare(s.Items[b].Priority, s.Items[a].Priority) })
	}
	return s.jumbled
}

// hosts lists the owned nodes, which were requested earlier, and then the added ones.
func (s *solver) hosts(toAdd []int, l lineup) []host {
	var hosts []host
	for o := range s.Offers {
		offer, n := &s.Offers[o], toAdd[o]
		if offer.Owned {
			n = offer.Limit
		}
		for k := range n {
			h := host{offer: o, free: offer.Free, turn: (float64(k) + 0.5) / float64(n)}
			switch memory := float64(offer.Capacity[1]) / float64(max(1, offer.Capacity[0])); {
			case offer.Owned:
				h.turn -= 2
			case l == leanFirst:
				h.turn = memory
			case l == leanLast:
				h.turn = 1 / (1 + memory)
			}
			hosts = append(hosts, h)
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

// schedule forecasts nodes that arrive while the scheduler works. It gives each
// pod the best of the nodes that are there, and sends one that fits none to the
// back of its queue. It returns the pods left, by item.
func (s *solver) schedule(hosts []host, queue []int, f future) []int {
	scores := newScorer(s, hosts)
	if f.steered {
		scores.preferred = s.preferredOffers(hosts)
	}
	if f.noise != 0 {
		scores.noise = rand.New(rand.NewPCG(f.noise, 1))
	}
	// No host before an item's cursor will ever take it.
	left, cursor := make([]int, len(s.Items)), make([]int, len(s.Items))
	span := f.laps * float64(len(queue))
	queue = slices.Clone(queue)
	var feasible []int
	for tried := 0; tried < len(queue); tried++ {
		item, there := queue[tried], len(hosts)
		if float64(tried) < span {
			there = min(there, 1+int(float64(tried*len(hosts))/span))
		}
		feasible = feasible[:0]
		for h := cursor[item]; h < there; h++ {
			if s.accepts(&hosts[h], item) {
				feasible = append(feasible, h)
			}
		}
		s.work += 1 + there - cursor[item]
		switch {
		case len(feasible) > 0:
			cursor[item] = feasible[0]
			scores.bind(item, scores.best(item, feasible))
		case there < len(hosts):
			cursor[item], queue = there, append(queue, item)
		default:
			cursor[item] = there
			left[item]++
		}
	}
	return left
}

// scorer follows the scheduler's default profile, which prefers the emptiest and
// most even node, and for a replica the one with fewest of its kind.
type scorer struct {
	*solver
	hosts []host
	zones int
	noise *rand.Rand
	// preferred holds, by item, the offer that it is steered to. It is nil without steering.
	preferred []int
	// onHost and inZone count the pods of each item.
	onHost, inZone, crowding []float64
}

func newScorer(s *solver, hosts []host) *scorer {
	c := &scorer{solver: s, hosts: hosts, zones: 1, crowding: make([]float64, len(hosts))}
	for o := range s.Offers {
		c.zones = max(c.zones, s.Offers[o].Zone+1)
	}
	c.onHost, c.inZone = make([]float64, len(s.Items)*len(hosts)), make([]float64, len(s.Items)*c.zones)
	for h := range hosts {
		offer := &s.Offers[hosts[h].offer]
		for item, n := range offer.Has {
			c.onHost[item*len(hosts)+h] += float64(n)
			c.inZone[item*c.zones+offer.Zone] += float64(n)
		}
	}
	return c
}

func (c *scorer) best(item int, feasible []int) int {
	least, most := math.Inf(1), 0.0
	if c.Items[item].Spread {
		here, nearby := c.onHost[item*len(c.hosts):], c.inZone[item*c.zones:]
		// The scheduler's built-in constraints: a skew of 3 over hosts, and of 5 over zones.
		hostWeight, zoneWeight := math.Log(float64(len(feasible)+2)), math.Log(float64(c.zones+1))
		for _, h := range feasible {
			crowding := here[h]*hostWeight + 2
			if zone := c.Offers[c.hosts[h].offer].Zone; zone != 0 {
				crowding += nearby[zone]*zoneWeight + 4
			}
			c.crowding[h] = math.Round(crowding)
			least, most = min(least, c.crowding[h]), max(most, c.crowding[h])
		}
	}
	best, bestScore := -1, 0.0
	for _, h := range feasible {
		score := c.resourceScore(&c.hosts[h], item)
		if most > 0 {
			score += 2 * (most + least - c.crowding[h]) / most
		}
		if offer := c.hosts[h].offer; c.preferred != nil && !c.Offers[offer].Owned && offer != c.preferred[item] {
			score -= taintWeight
		}
		if c.noise != nil {
			score += maxNoise * c.noise.Float64()
		}
		if best < 0 || score > bestScore {
			best, bestScore = h, score
		}
	}
	return best
}

func (c *scorer) bind(item, h int) {
	c.take(&c.hosts[h].free, pick{item, 1})
	c.onHost[item*len(c.hosts)+h]++
	c.inZone[item*c.zones+c.Offers[c.hosts[h].offer].Zone]++
}

// resourceScore is the sum of the least-allocated and balanced-allocation scores.
func (s *solver) resourceScore(h *host, item int) float64 {
	capacity, need := &s.Offers[h.offer].Capacity, &s.Items[item].Need
	cpu := float64(h.free[0]-need[0]) / float64(capacity[0])
	memory := float64(h.free[1]-need[1]) / float64(capacity[1])
	return (cpu+memory)/2 + 1 - math.Abs(cpu-memory)/2
}
