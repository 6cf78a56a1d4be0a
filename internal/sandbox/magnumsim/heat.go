package magnumsim

import (
	"encoding/json"
	"net/http"
	"strconv"
)

// workersOf returns the group that a stack scales, or answers 404 and returns nil.
func (s *Sim) workersOf(w http.ResponseWriter, r *http.Request) *group {
	for _, c := range s.clusters {
		for _, g := range c.groups {
			if g.StackID == r.PathValue("id") && g.Role != "master" {
				return g
			}
		}
	}
	reply(w, http.StatusNotFound, object{"error": object{"message": "The Stack could not be found."}})
	return nil
}

func (s *Sim) showStack(w http.ResponseWriter, r *http.Request) {
	g := s.workersOf(w, r)
	if g == nil {
		return
	}
	stack := object{
		"id": g.StackID, "stack_name": g.stack.name, "stack_status": g.stack.status, "stack_status_reason": g.stack.reason,
		"parameters": object{"number_of_minions": strconv.Itoa(g.stack.want), "number_of_masters": "1", "kube_version": "v1"},
	}
	if r.URL.Query().Get("resolve_outputs") != "False" {
		stack["outputs"] = []object{
			{"output_key": "kube_minions_private", "output_value": g.stack.addresses()},
			{"output_key": "kube_masters_private", "output_value": g.cluster.groups[0].stack.addresses()},
		}
	}
	reply(w, http.StatusOK, object{"stack": stack})
}

func (s *Sim) updateStack(w http.ResponseWriter, r *http.Request) {
	g := s.workersOf(w, r)
	if g == nil {
		return
	}
	var body struct {
		Parameters struct {
			Count    *int     `json:"number_of_minions"`
			ToRemove []string `json:"minions_to_remove"`
		}
	}
	fault := g.fault
	g.fault = NoFault
	s.driven++
	switch err := json.NewDecoder(r.Body).Decode(&body); {
	case err != nil || body.Parameters.Count == nil:
		reply(w, http.StatusBadRequest, object{"error": object{"message": "number_of_minions is missing."}})
	case fault == DriverFails:
		s.condemn(g, body.Parameters.ToRemove)
		reply(w, http.StatusConflict, object{"error": object{"message": "the driver refused the update"}})
	default:
		s.scale(g, *body.Parameters.Count, body.Parameters.ToRemove, fault)
		w.WriteHeader(http.StatusAccepted)
	}
}
