package magnumsim

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"time"
)

type flavor struct {
	ID, Name         string
	VCPUs, RAM, Disk int
	Specs            map[string]string
}

var flavors = []flavor{
	{ID: "2", Name: "m1.small", VCPUs: 2, RAM: 4096, Disk: 20},
	{ID: "4", Name: "m1.large", VCPUs: 4, RAM: 16384, Disk: 80},
	{ID: "6f1c0b52-8a0e-4c57-9d55-0d7a3c1e9b21", Name: "v1.large", VCPUs: 4, RAM: 16384},
	{
		ID: "g1", Name: "g1.a100", VCPUs: 8, RAM: 65536, Disk: 100,
		Specs: map[string]string{"pci_passthrough:alias": "a100:2, mlx5:1"},
	},
	{ID: "g2", Name: "g2.virtual", VCPUs: 4, RAM: 16384, Disk: 100, Specs: map[string]string{"resources:VGPU": "1"}},
	{ID: "n1", Name: "n1.fast", VCPUs: 4, RAM: 16384, Disk: 100, Specs: map[string]string{"pci_passthrough:alias": "mlx5:1"}},
}

// findFlavor returns a zero one for an unknown name or ID.
func findFlavor(ref string) flavor {
	if i := slices.IndexFunc(flavors, func(f flavor) bool { return f.ID == ref || f.Name == ref }); i >= 0 {
		return flavors[i]
	}
	return flavor{}
}

func (s *Sim) novaList(w http.ResponseWriter, r *http.Request, key string, items []object) {
	page, next, ok := paged(r, s.cfg.PageSize, items, "id")
	if !ok {
		reply(w, http.StatusBadRequest, object{"badRequest": object{"code": 400, "message": "marker not found"}})
		return
	}
	body := object{key: page}
	if next != "" {
		body[key+"_links"] = []object{{"rel": "next", "href": next}}
	}
	reply(w, http.StatusOK, body)
}

func (s *Sim) listFlavors(w http.ResponseWriter, r *http.Request) {
	var items []object
	for _, f := range flavors {
		item := object{"id": f.ID, "name": f.Name, "vcpus": f.VCPUs, "ram": f.RAM, "disk": f.Disk, "swap": ""}
		// Nova has these from microversion 2.61.
		if r.Header.Get("OpenStack-API-Version") == "compute latest" {
			item["extra_specs"] = f.Specs
		}
		items = append(items, item)
	}
	s.novaList(w, r, "flavors", items)
}

func (s *Sim) listServers(w http.ResponseWriter, r *http.Request) {
	name, err := regexp.Compile(r.URL.Query().Get("name"))
	if err != nil {
		reply(w, http.StatusBadRequest, object{
			"badRequest": object{"code": 400, "message": "Invalid input for query parameter name."},
		})
		return
	}
	var items []object
	for _, m := range slices.Backward(s.servers) {
		if !name.MatchString(cmp.Or(m.renamed, m.Name)) {
			continue
		}
		item := object{
			"id": m.ID, "name": cmp.Or(m.renamed, m.Name), "status": m.Status, "created": m.Created.UTC().Format(time.RFC3339),
			"metadata": object{}, "addresses": object{}, "OS-EXT-STS:task_state": nil, "OS-SRV-USG:launched_at": nil,
		}
		item["image"] = ""
		if m.image != "" {
			item["image"] = object{"id": m.image}
		}
		switch m.Status {
		case active:
			item["addresses"] = object{"private": []object{{"addr": m.Address, "version": 4, "OS-EXT-IPS:type": "fixed"}}}
			item["OS-SRV-USG:launched_at"] = m.Created.UTC().Format("2006-01-02T15:04:05.000000")
		case failed:
			item["fault"] = object{"code": 500, "message": noHostText}
		}
		if m.Deleting {
			item["OS-EXT-STS:task_state"] = "deleting"
		}
		items = append(items, item)
	}
	s.novaList(w, r, "servers", items)
}

func (s *Sim) showServer(w http.ResponseWriter, r *http.Request) {
	i := slices.IndexFunc(s.servers, func(m *Server) bool { return m.ID == r.PathValue("id") })
	if i < 0 {
		reply(w, http.StatusNotFound, object{"itemNotFound": object{"code": 404, "message": "Instance could not be found."}})
		return
	}
	reply(w, http.StatusOK, object{"server": object{"id": s.servers[i].ID, "status": s.servers[i].Status}})
}
