package settings

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// portSettings has no prefix.
//
// +settings - Serving
type portSettings struct {
	// Port is the port of `sluice serve`. 0 picks a free one, which is logged.
	Port port `default:"8080"`
}

// hostSettings serve both servers.
//
// +settings SLUICE Serving
type hostSettings struct {
	// Host is the address to listen on. The default is 127.0.0.1, and under Knative all addresses.
	Host string
}

type port uint16

func (p *port) Decode(text string) error {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return errors.New("want a port from 0 to 65535")
	}
	*p = port(n)
	return nil
}

// healthSettings has no SourcePort: Kubernetes sets SLUICE_SOURCE_PORT in every pod beside a Service named sluice-source.
//
// +settings SLUICE Serving
type healthSettings struct {
	// HealthPort is the port for the probes of `sluice source`.
	HealthPort port `split_words:"true" default:"8081"`
}

// Address is where a server listens.
type Address struct {
	hostPort string
	// variable is the one that gave the port.
	variable string
}

// EventAddress returns the address on which a replica takes events.
func EventAddress() (Address, error) {
	s, err := load[portSettings]("")
	if err != nil {
		return Address{}, err
	}
	hostPort, err := listenAddress(s.Port)
	return Address{hostPort, "PORT"}, err
}

// HealthAddress returns the address of the event source's probes.
func HealthAddress() (Address, error) {
	s, err := load[healthSettings](prefix)
	if err != nil {
		return Address{}, err
	}
	hostPort, err := listenAddress(s.HealthPort)
	return Address{hostPort, "SLUICE_HEALTH_PORT"}, err
}

// Listen opens the port.
func (a Address) Listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", a.hostPort)
	if err != nil {
		return nil, fmt.Errorf("check SLUICE_HOST and %s: %w", a.variable, err)
	}
	return listener, nil
}

// listenAddress is on loopback unless told otherwise. Under Knative the kubelet's probes must reach us.
func listenAddress(p port) (string, error) {
	own, ownErr := load[hostSettings](prefix)
	platform, platformErr := load[platformSettings]("")
	host := strings.Trim(own.Host, "[]")
	if host == "" && platform.Service == "" {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, strconv.Itoa(int(p))), errors.Join(ownErr, platformErr)
}

// Private reports that only this machine can call. It goes by the address that we
// listen on, never by a peer's: Knative's sidecar passes anyone on from loopback.
func Private() (bool, error) {
	address, err := listenAddress(0)
	if err != nil {
		return false, err
	}
	platform, err := load[platformSettings]("")
	if err != nil || platform.Service != "" {
		return false, err
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return false, fmt.Errorf("check SLUICE_HOST: %w", err)
	}
	return resolved.IP.IsLoopback(), nil
}
