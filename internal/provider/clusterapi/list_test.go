package clusterapi

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
)

func TestAListedGroupHasTheAutoscalersOptions(t *testing.T) {
	s := &scalable{objectMeta: objectMeta{Name: "md", Annotations: map[string]string{
		minAnnotation: "1", optionPrefix + "scaledownunneededtime": "3m", optionPrefix + "scaledownunreadytime": "4m",
		optionPrefix + "scaledownutilizationthreshold": "0.6", optionPrefix + "maxnodestartuptime": "1h",
		optionPrefix + "ignoredaemonsetsutilization": "false",
	}}}
	l := s.listed(api.ClusterAPIRef{Namespace: "ns", Kind: api.MachineDeployment, Name: "md"})
	if d := l.ScaleDown; d.After != "3m" || d.UnreadyAfter != "4m" || d.Utilization != "0.6" || l.Min != 1 || l.Max != nil ||
		l.IgnoreDaemonSets != "false" || len(l.Notes) != 1 || l.IDs[0] != "MachineDeployment/ns/md" {
		t.Errorf("got %+v", l)
	}
	s.Owners = []metav1.OwnerReference{{Kind: api.MachineDeployment, Controller: new(true)}}
	masters := &scalable{}
	masters.Spec.Template.Metadata.Labels = map[string]string{controlPlaneLabel: ""}
	if s.isWorkerGroup(api.MachineSet) || masters.isWorkerGroup(api.MachineSet) {
		t.Error("a part of a MachineDeployment, or a group of masters, would be listed")
	}
}

func siblingClustersGroupIsNotListed(s *scene) {
	s.AddGroup("sibling", 0, 0, 9)
	s.patch(s.kind, "sibling", `{spec: {clusterName: another}}`)
	if groups, err := s.p.List(s.Context(), s.Nodes(workers)); err != nil || len(groups) != 1 || groups[0].Name != workers {
		s.Errorf("got %+v and the error %v, want only %s", groups, err, workers)
	}
}
