package snapshot

import (
	"cmp"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// Port is a port of the node that a pod holds.
type Port struct {
	// IP is empty for every address.
	IP       string
	Protocol corev1.Protocol
	Number   int32
}

// Clashes reports whether two pods cannot hold these ports on one node.
func (p Port) Clashes(o Port) bool {
	return p.Number == o.Number && p.Protocol == o.Protocol && (p.IP == o.IP || p.IP == "" || o.IP == "")
}

func (p Port) String() string {
	address := strconv.Itoa(int(p.Number))
	if p.IP != "" {
		address = net.JoinHostPort(p.IP, address)
	}
	return address + "/" + string(p.Protocol)
}

// portsOf leaves out ordinary init containers, as the scheduler does.
func portsOf(spec *corev1.PodSpec) []Port {
	var ports []Port
	add := func(c *corev1.Container) {
		for _, p := range c.Ports {
			port := Port{IP: p.HostIP, Protocol: cmp.Or(p.Protocol, corev1.ProtocolTCP), Number: p.HostPort}
			if spec.HostNetwork { // the API server does this to a pod, but not to a template
				port.Number = cmp.Or(p.HostPort, p.ContainerPort)
			}
			if port.IP == "0.0.0.0" {
				port.IP = ""
			}
			if port.Number > 0 {
				ports = append(ports, port)
			}
		}
	}
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; isSidecar(c) {
			add(c)
		}
	}
	for i := range spec.Containers {
		add(&spec.Containers[i])
	}
	return ports
}

func isSidecar(c *corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}
