package memcluster

import (
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// serveDiscovery answers the paths that describe the server, and says whether
// path was one of them.
func serveDiscovery(w http.ResponseWriter, path string) bool {
	switch path {
	case "/healthz", "/livez", "/readyz":
		_, _ = w.Write([]byte("ok")) // fails only if the client has gone
	case "/version":
		writeJSON(w, http.StatusOK, version.Info{Major: "1", Minor: "34", GitVersion: "v1.34.0-memcluster"})
	case "/api":
		writeJSON(w, http.StatusOK, metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}})
	case "/apis":
		writeJSON(w, http.StatusOK, groupList())
	default:
		gv, rest, ok := splitPath(path)
		if !ok || len(rest) > 0 {
			return false
		}
		list := resourceList(gv)
		if len(list.APIResources) == 0 {
			return false
		}
		writeJSON(w, http.StatusOK, list)
	}
	return true
}

func groupList() metav1.APIGroupList {
	list := metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
	for _, r := range resources {
		if r.group == "" || slices.ContainsFunc(list.Groups, func(g metav1.APIGroup) bool { return g.Name == r.group }) {
			continue
		}
		only := metav1.GroupVersionForDiscovery{GroupVersion: r.gvk().GroupVersion().String(), Version: r.version}
		list.Groups = append(list.Groups, metav1.APIGroup{
			Name: r.group, Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only,
		})
	}
	return list
}

func resourceList(gv schema.GroupVersion) metav1.APIResourceList {
	list := metav1.APIResourceList{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: gv.String(),
	}
	for _, r := range resources {
		if r.gvk().GroupVersion() != gv {
			continue
		}
		add := func(described metav1.APIResource, verbs ...string) {
			described.Name, described.Namespaced, described.Verbs = r.plural+described.Name, r.is(namespaced), verbs
			list.APIResources = append(list.APIResources, described)
		}
		add(metav1.APIResource{Kind: r.kind, SingularName: strings.ToLower(r.kind)},
			"create", "delete", "get", "list", "patch", "update", "watch")
		if r.is(withStatus) {
			add(metav1.APIResource{Name: "/status", Kind: r.kind}, "get", "patch", "update")
		}
		switch r {
		case deployments:
			add(metav1.APIResource{Name: "/scale", Group: "autoscaling", Version: "v1", Kind: "Scale"}, "get", "patch", "update")
		case pods:
			add(metav1.APIResource{Name: "/eviction", Group: "policy", Version: "v1", Kind: "Eviction"}, "create")
		}
	}
	return list
}
