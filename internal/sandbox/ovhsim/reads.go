package ovhsim

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// A view is what reads show of one moment.
type view struct {
	at    time.Time
	pools []poolBody
	nodes []nodeBody
	gone  int // length of the history
}

// A query answers a read, with the lock held. A status that is not empty
// replaces the status of every object in the answer.
type query func(r *http.Request, status string) reply

func (s *Sim) currentView() view {
	v := view{at: s.cfg.Clock.Now(), gone: len(s.history)}
	for _, p := range s.pools {
		v.pools = append(v.pools, s.poolBody(p))
	}
	v.nodes = make([]nodeBody, 0, len(s.machines))
	for _, m := range s.machines {
		v.nodes = append(v.nodes, s.nodeBody(m))
	}
	return v
}

// publish must follow every change, so that lagging reads can go back to it.
func (s *Sim) publish() {
	lag := s.cfg.Behaviour.ReadLag
	if lag <= 0 {
		s.views = nil
		return
	}
	s.views = append(s.views, s.currentView())
	s.views = slices.Delete(s.views, 0, s.viewIndex(lag))
}

func (s *Sim) viewIndex(age time.Duration) int {
	then := s.cfg.Clock.Now().Add(-age)
	i := len(s.views) - 1
	for i > 0 && s.views[i].at.After(then) {
		i--
	}
	return i
}

func (s *Sim) laggingView() view {
	age := s.cfg.Behaviour.ReadLag
	if age <= 0 {
		return s.currentView()
	}
	if s.cfg.Behaviour.ReadLagJitter {
		age = time.Duration(s.ages.Int64N(int64(age) + 1))
	}
	return s.views[s.viewIndex(age)]
}

func (s *Sim) getCluster(_ *http.Request, status string) reply {
	return ok(clusterBody{
		ID: s.cfg.ClusterID, Name: "sandbox", Region: s.cfg.Region, Version: kubernetesVersion, Plan: s.cfg.Plan,
		Status: cmp.Or(status, StatusReady), UpToDate: true, CreatedAt: stamp(s.created), UpdatedAt: stamp(s.created),
	})
}

func (s *Sim) listFlavors(r *http.Request, _ string) reply {
	if region := r.URL.Query().Get("region"); region != "" && region != s.cfg.Region {
		return notFound("region", region)
	}
	var flavors []flavorBody
	for _, name := range slices.Sorted(maps.Keys(s.flavors)) {
		f, state := s.flavors[name], "available"
		if f.Unavailable {
			state = "unavailable"
		}
		flavors = append(flavors, flavorBody{
			Name: name, Category: f.Category, State: state, VCPUs: f.VCPUs, GPUs: f.GPUs, RAM: f.RAMGB,
		})
	}
	return ok(flavors)
}

func (s *Sim) getQuota(r *http.Request, _ string) reply {
	if region := r.PathValue("region"); region != s.cfg.Region {
		return notFound("region", region)
	}
	body := quotaBody{Region: s.cfg.Region}
	if q := s.cfg.Quota; q != nil {
		// The schema gives RAM no unit. OpenStack counts MB, and says -1 for no limit.
		used := s.usage()
		body.Instance = &instanceQuotaBody{
			MaxCores: cmp.Or(q.Cores, -1), UsedCores: used.Cores,
			MaxInstances: cmp.Or(q.Instances, -1), UsedInstances: used.Instances,
			MaxRAM: cmp.Or(q.RAMGB*1000, -1), UsedRAM: used.RAMGB * 1000,
		}
	}
	return ok(body)
}

func (s *Sim) listPools(_ *http.Request, status string) reply {
	pools := []poolBody{}
	for _, p := range s.laggingView().pools {
		p.Status = cmp.Or(status, p.Status)
		pools = append(pools, p)
	}
	return ok(pools)
}

func (s *Sim) getPool(r *http.Request, status string) reply {
	for _, p := range s.laggingView().pools {
		if p.ID == r.PathValue("pool") {
			p.Status = cmp.Or(status, p.Status)
			return ok(p)
		}
	}
	return notFound("node pool", r.PathValue("pool"))
}

func (s *Sim) getNode(r *http.Request, status string) reply {
	for _, n := range s.laggingView().nodes {
		if n.ID == r.PathValue("node") {
			n.Status = cmp.Or(status, n.Status)
			return ok(n)
		}
	}
	return notFound("node", r.PathValue("node"))
}

func (s *Sim) listNodes(r *http.Request, status string) reply {
	v, poolID := s.laggingView(), r.PathValue("pool")
	if poolID != "" && !slices.ContainsFunc(v.pools, func(p poolBody) bool { return p.ID == poolID }) {
		return notFound("node pool", poolID)
	}
	history, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("history"), "false"))
	if err != nil {
		return refuse(http.StatusBadRequest, "history must be true or false")
	}
	from, err := decodeCursor(r.Header.Get("X-Pagination-Cursor"))
	if err != nil {
		return refuse(http.StatusBadRequest, "invalid pagination cursor")
	}
	nodes := v.nodes
	if history {
		nodes = nil
		for i, m := range slices.Backward(s.history[:v.gone]) {
			n := s.nodeBody(m)
			n.position = -i
			nodes = append(nodes, n)
		}
	}
	page, next := make([][]byte, 0, len(nodes)), ""
	for _, n := range nodes {
		if n.position < from || poolID != "" && n.NodePoolID != poolID {
			continue
		}
		if size := s.cfg.Behaviour.PageSize; size > 0 && len(page) == size {
			next = base64.RawURLEncoding.EncodeToString([]byte(strconv.Itoa(n.position)))
			break
		}
		n.Status = cmp.Or(status, n.Status)
		page = append(page, s.textOf(n))
	}
	return reply{
		status: http.StatusOK, body: slices.Concat([]byte("["), bytes.Join(page, []byte(",")), []byte("]")), nextCursor: next,
	}
}

type nodeText struct {
	body nodeBody
	text []byte
}

// textOf encodes a node only when it has changed, so that a benchmark of a large pool does not time the simulator.
func (s *Sim) textOf(n nodeBody) []byte {
	if known := s.texts[n.ID]; known.body == n {
		return known.text
	}
	s.texts[n.ID] = nodeText{n, ok(n).body}
	return s.texts[n.ID].text
}

func decodeCursor(cursor string) (int, error) {
	if cursor == "" {
		return math.MinInt, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(text))
}
