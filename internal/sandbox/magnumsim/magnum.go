package magnumsim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
)

// call is a request to Magnum that has passed the checks common to all.
type call struct {
	http.ResponseWriter
	*http.Request
	minor   int
	cluster *Cluster
}

func refuse(w http.ResponseWriter, status int, format string, args ...any) {
	detail := fmt.Sprintf(format, args...)
	reply(w, status, object{
		"errors": []object{
			{"request_id": "", "code": "client", "status": status, "title": detail, "detail": detail, "links": []string{}},
		},
	})
}

func (s *Sim) showVersions(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, object{
		"versions": []object{
			{"id": "v1", "status": "CURRENT", "min_version": "1.1", "max_version": fmt.Sprint("1.", s.cfg.MaxVersion)},
		},
	})
}

// askedVersion is the minor microversion in a header, or 0 if that is malformed.
func (s *Sim) askedVersion(header string) int {
	service, version, _ := strings.Cut(header, " ")
	number, isOne := strings.CutPrefix(version, "1.")
	switch minor, err := strconv.Atoi(number); {
	case header == "":
		return 1
	case version == "latest":
		return s.cfg.MaxVersion
	case service == "container-infra" && isOne && err == nil:
		return minor
	}
	return 0
}

// magnum guards a route that exists since a microversion.
func (s *Sim) magnum(since int, h func(call)) http.HandlerFunc {
	return s.authorized(func(w http.ResponseWriter, r *http.Request) {
		minor := s.askedVersion(r.Header.Get("OpenStack-API-Version"))
		if minor < since {
			refuse(w, http.StatusNotAcceptable, "The requested version is not supported for this call.")
			return
		}
		service := "container-infra"
		if s.cfg.MaxVersion >= 13 {
			service = "container-infrastructure-management"
		}
		w.Header().Set("X-Openstack-Request-Id", fmt.Sprint("req-", s.front.requests))
		w.Header().Set("OpenStack-API-Minimum-Version", service+" 1.1")
		w.Header().Set("OpenStack-API-Maximum-Version", fmt.Sprintf("%s 1.%d", service, s.cfg.MaxVersion))
		if minor > s.cfg.MaxVersion {
			reply(w, http.StatusNotAcceptable, object{"errors": []object{{
				"code": "magnum.microversion-unsupported", "title": "Requested microversion is unsupported",
				"min_version": "1.1", "max_version": fmt.Sprint("1.", s.cfg.MaxVersion),
			}}})
			return
		}
		w.Header().Set("OpenStack-API-Version", fmt.Sprintf("%s 1.%d", service, minor))
		if s.cfg.LacksReader && r.Method == http.MethodGet {
			refuse(w, http.StatusForbidden, "Policy doesn't allow cluster:get to be performed (HTTP 403).")
			return
		}
		var found []*Cluster
		for _, c := range s.clusters {
			if ref := r.PathValue("cluster"); c.UUID == ref || c.Name == ref {
				found = append(found, c)
			}
		}
		switch len(found) {
		case 0:
			refuse(w, http.StatusNotFound, "Cluster %s could not be found.", r.PathValue("cluster"))
		case 1:
			h(call{w, r, minor, found[0]})
		default:
			refuse(w, http.StatusConflict, "Multiple clusters exist with same name. Please use the cluster uuid instead.")
		}
	})
}

func (s *Sim) showCluster(c call) {
	workers, addresses := 0, []string{}
	for _, g := range c.cluster.groups[1:] {
		workers, addresses = workers+g.Count, append(addresses, g.Addresses...)
	}
	stack := "stack_id"
	if c.minor >= 13 {
		stack = "cluster_id"
	}
	skipped := maps.Clone(c.cluster.template)
	for key := range c.cluster.labels {
		delete(skipped, key)
	}
	reply(c.ResponseWriter, http.StatusOK, object{
		"uuid": c.cluster.UUID, "name": c.cluster.Name, "status": c.cluster.status,
		"status_reason": nil, stack: c.cluster.StackID, "labels": c.cluster.labels, "labels_skipped": skipped,
		"node_count": workers, "master_count": 1, "node_addresses": addresses, "master_addresses": c.cluster.groups[0].Addresses,
	})
}

// summary has constant fillers in place of the bounds.
func (g *group) summary() object {
	return object{
		"uuid": g.UUID, "name": g.Name, "flavor_id": g.Flavor, "image_id": cmp.Or(g.Image, "image"),
		"node_count": g.Count, "role": g.Role, "is_default": g.IsDefault,
		"stack_id": orNull(g.StackID), "status": g.Status, "min_node_count": 0, "max_node_count": nil, "merge_labels": false,
	}
}

func orNull[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}

func (s *Sim) listGroups(c call) {
	var items []object
	for _, g := range c.cluster.groups {
		if role := c.URL.Query().Get("role"); role == "" || role == g.Role {
			items = append(items, g.summary())
		}
	}
	page, next, ok := paged(c.Request, s.cfg.PageSize, items, "uuid")
	if !ok {
		refuse(c.ResponseWriter, http.StatusNotFound, "The marker could not be found.")
		return
	}
	body := object{"nodegroups": page}
	if next != "" {
		body["next"] = next
	}
	reply(c.ResponseWriter, http.StatusOK, body)
}

func (s *Sim) showGroup(c call) {
	g := c.cluster.find(c.PathValue("group"))
	if g == nil {
		refuse(c.ResponseWriter, http.StatusNotFound, "Nodegroup %s could not be found.", c.PathValue("group"))
		return
	}
	body := g.summary()
	body["cluster_id"] = c.cluster.UUID
	body["labels"] = g.Labels
	body["node_addresses"] = g.Addresses
	body["status_reason"] = orNull(g.Reason)
	body["docker_volume_size"], body["version"], body["updated_at"] = nil, nil, nil
	// No limit is spelt both ways: as null for the default groups, and as 0 for the others.
	body["min_node_count"] = g.Min
	if !g.IsDefault {
		body["max_node_count"] = g.Max
	}
	if c.minor >= 14 {
		body["node_labels"], body["node_taints"] = g.NodeLabels, g.NodeTaints
	}
	reply(c.ResponseWriter, http.StatusOK, body)
}

type resizeRequest struct {
	Count    *int     `json:"node_count"`
	Group    *string  `json:"nodegroup"`
	ToRemove []string `json:"nodes_to_remove"`
}

func decodeResize(body []byte) (resizeRequest, error) {
	req := resizeRequest{Group: new("default-worker")}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&req)
	if err == nil && (req.Count == nil || *req.Count < 0 || req.Group == nil || *req.Group == "") {
		err = errors.New("node_count or nodegroup")
	}
	return req, err
}

// resize looks at neither the servers to remove nor any status.
func (s *Sim) resize(c call) {
	w := c.ResponseWriter
	body, _ := io.ReadAll(c.Body) // it is in memory
	req, err := decodeResize(body)
	if err != nil {
		refuse(w, http.StatusBadRequest, "Invalid input for field/attribute: %v", err)
		return
	}
	switch g, count := c.cluster.find(*req.Group), *req.Count; {
	case count == 0 && c.minor < 10:
		refuse(w, http.StatusBadRequest, "Resizing a nodegroup to zero is not supported in the provided microversion.")
	case g == nil:
		refuse(w, http.StatusNotFound, "Nodegroup %s could not be found.", *req.Group)
	case g.Role == "master" && s.cfg.Driver != ClusterAPI:
		refuse(w, http.StatusBadRequest, "Resizing a master nodegroup is not supported.")
	case g.Role != "master" && (count < g.Min || g.Max > 0 && count > g.Max):
		refuse(w, http.StatusBadRequest, "Resizing %s outside the allowed range: min_node_count = %d, max_node_count = %d",
			g.Name, g.Min, g.Max)
	default:
		q := queued{group: g, write: len(s.writes), due: s.cfg.Clock.Now().Add(s.cfg.Timings.Queue)}
		q.tokenExpiry = s.tokens[c.Request.Header.Get("X-Auth-Token")]
		for _, each := range c.cluster.groups {
			q.counts = append(q.counts, each.Count)
		}
		s.queue = append(s.queue, q)
		s.writes = append(s.writes, Write{Group: g.Name, Count: count, ToRemove: req.ToRemove, Status: http.StatusAccepted})
		reply(w, http.StatusAccepted, object{"uuid": c.cluster.UUID})
	}
}
