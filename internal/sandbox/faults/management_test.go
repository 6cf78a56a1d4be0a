package faults

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	capiGroup     = "cluster.x-k8s.io"
	deleteMachine = capiGroup + "/delete-machine"
)

// capiObject has the fields of every kind that capiCloud serves, and of the patches that it takes.
type capiObject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		ClusterName string               `json:"clusterName"`
		Replicas    int                  `json:"replicas"`
		Selector    metav1.LabelSelector `json:"selector,omitzero"`
		ProviderID  string               `json:"providerID,omitempty"`
	} `json:"spec"`
	Status struct {
		NodeRef struct {
			Name string `json:"name"`
		} `json:"nodeRef,omitzero"`
		V1Beta2 struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"v1beta2,omitzero"`
	} `json:"status"`
}

type capiList struct {
	Items []capiObject `json:"items"`
}

func newCAPIObject(name string, version int, owner string) (o capiObject) {
	o.Metadata = metav1.ObjectMeta{
		Name: name, UID: types.UID(name), ResourceVersion: strconv.Itoa(version), Annotations: map[string]string{},
	}
	o.Spec.ClusterName = "shop"
	if owner != "" {
		o.Metadata.OwnerReferences = []metav1.OwnerReference{{Name: owner, UID: types.UID(owner), Controller: new(true)}}
	}
	return o
}

func (g *machineGroup) deployment() capiObject {
	const capacity = "capacity.cluster-autoscaler.kubernetes.io/"
	o := newCAPIObject(g.name, g.version, "")
	o.Metadata.Generation = int64(g.generation)
	o.Spec.Replicas = g.size
	o.Spec.Selector.MatchLabels = map[string]string{"pool": g.name}
	o.Metadata.Annotations[capacity+"cpu"], o.Metadata.Annotations[capacity+"memory"] = "4", "16Gi"
	if g.paused {
		o.Metadata.Annotations[capiGroup+"/paused"] = ""
	}
	return o
}

func (g *machineGroup) describe(m *machine) capiObject {
	o := newCAPIObject(m.name, m.version, g.name+"-set")
	o.Metadata.CreationTimestamp = metav1.NewTime(m.created)
	if !m.deleted.IsZero() {
		o.Metadata.DeletionTimestamp = new(metav1.NewTime(m.deleted))
	}
	if m.annotation != "" {
		o.Metadata.Annotations[deleteMachine] = m.annotation
	}
	if m.registered {
		o.Spec.ProviderID, o.Status.NodeRef.Name = "sim:///"+m.name, m.name
	}
	return o
}

func answer[T capiObject | capiList | metav1.Status](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.MarshalWrite(w, body, json.Deterministic(true)) // it goes to memory
}

func refuse(w http.ResponseWriter, code int, reason metav1.StatusReason, name string) {
	answer(w, code, metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure,
		Code: int32(code), Reason: reason, Message: fmt.Sprint(reason, " ", name), Details: &metav1.StatusDetails{Name: name},
	})
}

// route serves one version. The rest, infrastructure templates included, is not found.
func (c *capiCloud) route(version string) {
	c.ServeMux = http.NewServeMux()
	handle := func(method, route string, h http.HandlerFunc) {
		c.HandleFunc(method+" /apis/"+capiGroup+"/"+version+"/namespaces/default/"+route, h)
	}
	list := func(route string, items func(*machineGroup) []capiObject) {
		handle(http.MethodGet, route, func(w http.ResponseWriter, r *http.Request) {
			var all capiList
			for _, g := range c.groups {
				if pool, narrow := strings.CutPrefix(r.URL.Query().Get("labelSelector"), "pool="); !narrow || pool == g.name {
					all.Items = append(all.Items, items(g)...)
				}
			}
			answer(w, http.StatusOK, all)
		})
	}
	handle(http.MethodGet, "clusters/shop", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, newCAPIObject("shop", 1, ""))
	})
	handle(http.MethodGet, "machinedeployments/{name}", func(w http.ResponseWriter, r *http.Request) {
		answer(w, http.StatusOK, c.group(r.PathValue("name")).deployment())
	})
	list("machinesets", func(g *machineGroup) []capiObject {
		o := newCAPIObject(g.name+"-set", g.version, g.name)
		o.Spec.Replicas = g.setSize
		if version == "v1beta1" {
			// as from release 1.9
			o.Status.V1Beta2.Conditions = []metav1.Condition{{Type: "Paused", Status: metav1.ConditionFalse}}
		}
		return []capiObject{o}
	})
	list("machines", func(g *machineGroup) (items []capiObject) {
		for _, m := range g.machines {
			items = append(items, g.describe(m))
		}
		return items
	})
	handle(http.MethodGet, "machines/{name}", c.serveMachine)
	handle(http.MethodPatch, "machines/{name}", c.serveMachine)
	handle(http.MethodPatch, "machinedeployments/{name}/scale", c.serveScale)
}

// patchOf reads a patch, and refuses it if it states another version than this.
func (c *capiCloud) patchOf(w http.ResponseWriter, r *http.Request, version int) (patch capiObject, ok bool) {
	c.sim.must(json.UnmarshalRead(r.Body, &patch))
	stated := patch.Metadata.ResourceVersion
	ok = stated == "" || stated == strconv.Itoa(version)
	if !ok {
		refuse(w, http.StatusConflict, metav1.StatusReasonConflict, r.PathValue("name"))
	}
	return patch, ok
}

func (c *capiCloud) serveMachine(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	g := c.group(name)
	for _, m := range g.machines {
		if m.name != name {
			continue
		}
		if r.Method == http.MethodPatch {
			patch, ok := c.patchOf(w, r, m.version)
			if !ok {
				return
			}
			m.annotation, m.annotated, m.version = patch.Metadata.Annotations[deleteMachine], time.Now(), c.next()
			c.sim.tracef("Machine %s has the mark %q", name, m.annotation)
		}
		answer(w, http.StatusOK, g.describe(m))
		return
	}
	refuse(w, http.StatusNotFound, metav1.StatusReasonNotFound, name)
}

func (c *capiCloud) serveScale(w http.ResponseWriter, r *http.Request) {
	g := c.group(r.PathValue("name"))
	patch, ok := c.patchOf(w, r, g.version)
	c.written = append(c.written, write{pool: g.name, applied: ok, before: g.size, to: patch.Spec.Replicas})
	if ok {
		g.size, g.generation, g.version = patch.Spec.Replicas, g.generation+1, c.next()
		answer(w, http.StatusOK, g.deployment())
	}
}
