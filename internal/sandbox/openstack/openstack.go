// Package openstack runs the real Keystone and Magnum, from Debian's packages
// python3-keystone and python3-magnum, on loopback and SQLite. Heat and Nova are
// the caller's to provide, and clusters are put straight into Magnum's database.
package openstack

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
)

var (
	//go:embed keystone.py
	keystoneScript string
	//go:embed magnum.py
	magnumScript string
)

// Catalog holds the URLs that Keystone gives out.
type Catalog struct{ Magnum, Nova, Heat string }

// Accounts are the ways to authenticate as a member of the project that owns the clusters.
type Accounts struct {
	UserID, Username, Password                     string
	ProjectID, ProjectName                         string
	CredentialID, CredentialName, CredentialSecret string
	TrusteeID, TrusteePassword, TrustID            string
}

// Keystone is a running one.
type Keystone struct {
	*Process
	Accounts Accounts
}

// StartKeystone keeps its files in dir, which must be empty, and returns once it is ready.
func StartKeystone(ctx context.Context, dir string, catalog Catalog) (*Keystone, error) {
	p, err := start(ctx, "Keystone", dir, keystoneScript, catalog.Magnum, catalog.Nova, catalog.Heat)
	if err != nil {
		return nil, err
	}
	return &Keystone{Process: p, Accounts: p.ready.Accounts}, nil
}

// Magnum is a running API and conductor, with the Heat driver.
type Magnum struct{ *Process }

// StartMagnum is like StartKeystone. Magnum offers microversions up to 1.minor.
func StartMagnum(ctx context.Context, dir string, k *Keystone, minor int) (*Magnum, error) {
	p, err := start(ctx, "Magnum", dir, magnumScript, filepath.Join(k.dir, readyFile), fmt.Sprint("1.", minor))
	if err != nil {
		return nil, err
	}
	return &Magnum{p}, nil
}

// Cluster is a row of Magnum's database. Empty fields are left as they are.
type Cluster struct {
	UUID    string            `json:"uuid"`
	Name    string            `json:"name,omitempty"`
	StackID string            `json:"stack_id,omitempty"`
	Status  string            `json:"status,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
}

// Group is a row of Magnum's database.
type Group struct {
	UUID      string   `json:"uuid"`
	Name      string   `json:"name"`
	Cluster   string   `json:"cluster_id"`
	StackID   string   `json:"stack_id"`
	Role      string   `json:"role"`
	Flavor    string   `json:"flavor_id"`
	IsDefault bool     `json:"is_default"`
	Count     int      `json:"node_count"`
	Min       int      `json:"min_node_count"`
	Max       int      `json:"max_node_count,omitempty"`
	Addresses []string `json:"node_addresses"`
}

// AddCluster adds one, which then needs the groups default-master and default-worker.
func (m *Magnum) AddCluster(ctx context.Context, c Cluster) error {
	_, err := control(ctx, m.URL, "add-cluster", c)
	return err
}

// UpdateCluster changes one.
func (m *Magnum) UpdateCluster(ctx context.Context, c Cluster) error {
	_, err := control(ctx, m.URL, "update-cluster", c)
	return err
}

// AddGroup adds one.
func (m *Magnum) AddGroup(ctx context.Context, g Group) error {
	_, err := control(ctx, m.URL, "add-group", g)
	return err
}

// Poll has Magnum copy the state of a cluster's stacks, as it would every ten seconds.
func (m *Magnum) Poll(ctx context.Context, cluster string) error {
	_, err := control(ctx, m.URL, "poll", Cluster{UUID: cluster})
	return err
}

// Resizes counts those that the conductor has passed on, dropped or failed.
func (m *Magnum) Resizes(ctx context.Context) (int, error) {
	return control(ctx, m.URL, "resizes", Cluster{})
}

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func control[Row Cluster | Group](ctx context.Context, root *url.URL, action string, row Row) (result int, err error) {
	body, err := json.Marshal(row)
	if err != nil {
		return 0, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, root.JoinPath("control", action).String(), bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, fmt.Errorf("%s in Magnum: %w", action, err)
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK || json.Unmarshal(body, &result) != nil {
		return 0, fmt.Errorf("%s in Magnum: status %d: %s", action, resp.StatusCode, body)
	}
	return result, nil
}
