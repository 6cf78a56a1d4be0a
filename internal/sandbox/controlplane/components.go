package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/sandbox/child"
)

const probeTimeout = 5 * time.Second

// The node lifecycle controller is left out: it would turn every Node NotReady
// for want of heartbeats.
const controllers = "deployment,replicaset,daemonset,statefulset,job,disruption," +
	"garbagecollector,podgc,namespace,serviceaccount,resourcequota"

// A probe returns nil once a component is ready.
type probe func(context.Context) error

// startComponent starts one, with its log in the plane's directory. To stop it, kill it: there is
// no data to save, and an API server asked politely waits up to a minute for its watches.
func (p *Plane) startComponent(binary string, flags []string) (*child.Process, error) {
	return child.Start(child.Command{
		Name: binary, Path: filepath.Join(p.opts.BinDir, binary), Args: flags, Dir: p.Dir, LogFile: p.path(binary + ".log"),
		Env: []string{"HOME=" + p.Dir, "GOGC=" + os.Getenv("GOGC")},
	})
}

// launch starts a component and waits for it. On failure nothing is left running.
func (p *Plane) launch(ctx context.Context, binary string, flags []string, ready probe) (*child.Process, error) {
	proc, err := p.startComponent(binary, flags)
	if err != nil {
		return nil, err
	}
	if err := proc.AwaitReady(ctx, ready); err != nil {
		if proc.Gone() && strings.Contains(proc.Log(), "address already in use") {
			return nil, fmt.Errorf("%w: %w", errPortTaken, err)
		}
		proc.Kill()
		return nil, err
	}
	return proc, nil
}

func (p *Plane) startEtcd(ctx context.Context) error {
	ports, err := FreePorts(2)
	if err != nil {
		return err
	}
	p.etcdPort = ports[0]
	// The data of an earlier run or attempt names other ports.
	data := p.path("etcd-data")
	if err := os.RemoveAll(data); err != nil {
		return fmt.Errorf("clear etcd's data: %w", err)
	}
	name, client, peer := rand.Text(), loopbackURL(ports[0]), loopbackURL(ports[1])
	flags := []string{
		"--name=" + name, "--data-dir=" + data, "--unsafe-no-fsync", "--initial-cluster=" + name + "=" + peer,
		"--listen-client-urls=" + client, "--advertise-client-urls=" + client,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer,
	}

	proc, err := p.launch(ctx, etcdBinary, flags, func(ctx context.Context) error {
		if _, err := fetch(ctx, http.DefaultClient, http.MethodGet, client+"/health", nil); err != nil {
			return err
		}
		// After a port clash, the etcd that answers may be another test's.
		members, err := fetch(ctx, http.DefaultClient, http.MethodPost, client+"/v3/cluster/member/list", strings.NewReader("{}"))
		if err == nil && !strings.Contains(members, name) {
			return errors.New("this etcd is not yet a member")
		}
		return err
	})
	if err != nil {
		return err
	}
	p.others = append(p.others, proc)
	return nil
}

func (p *Plane) apiServerFlags() []string {
	// Only the node lifecycle controller lifts the taint that this plugin sets.
	disabled := "TaintNodesByCondition"
	if p.opts.NoControllerManager {
		disabled += ",ServiceAccount"
	}
	flags := []string{
		"--etcd-servers=" + loopbackURL(p.etcdPort),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", fmt.Sprintf("--secure-port=%d", p.apiPort),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file=" + p.path(servingCertFile), "--tls-private-key-file=" + p.path(servingKeyFile),
		"--service-account-key-file=" + p.path(signingKeyFile),
		"--service-account-signing-key-file=" + p.path(signingKeyFile),
		"--service-account-issuer=https://127.0.0.1",
		"--token-auth-file=" + p.path(tokensFile), "--authorization-mode=RBAC",
		"--disable-admission-plugins=" + disabled,
	}
	if len(p.opts.Users) > 0 {
		flags = append(flags, "--audit-policy-file="+p.path(auditPolicyFile), "--audit-log-path="+p.path(auditLogFile),
			"--audit-log-mode=blocking", "--audit-log-maxsize=100000")
	}
	return append(flags, p.opts.APIServerFlags...)
}

// startControllers starts the scheduler and the controller manager side by side.
func (p *Plane) startControllers(ctx context.Context) error {
	server, path := p.apiServer, "/api/v1/namespaces/default"
	if !p.opts.NoControllerManager {
		own := []string{"--controllers=" + controllers + ",serviceaccount-token", "--service-account-private-key-file=" + p.path(signingKeyFile)}
		manager, err := p.startComponent(controllerManagerBinary, p.controllerFlags(own, p.opts.ControllerManagerFlags))
		if err != nil {
			return err
		}
		p.others = append(p.others, manager)
		server, path = manager, path+"/serviceaccounts/default"
	}
	if !p.opts.NoScheduler {
		if err := p.StartScheduler(ctx); err != nil {
			return err
		}
	}
	return server.AwaitReady(ctx, p.answers(path))
}

func (p *Plane) controllerFlags(extra ...[]string) []string {
	// At their default rate, the controllers take most of a minute to create 1,000 pods.
	common := []string{
		"--kubeconfig=" + p.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=2000",
	}
	return append(common, slices.Concat(extra...)...)
}

// answers is ready when the API server answers 200 at path.
func (p *Plane) answers(path string) probe {
	return func(ctx context.Context) error {
		config := p.Config()
		client, err := rest.HTTPClientFor(config)
		if err != nil {
			return err
		}
		_, err = fetch(ctx, client, http.MethodGet, config.Host+path, nil)
		return err
	}
}

func fetch(ctx context.Context, client *http.Client, method, url string, body io.Reader) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return "", err
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s", method, url, resp.Status)
	}
	return string(reply), err
}

func loopbackURL(port int) string { return fmt.Sprintf("http://127.0.0.1:%d", port) }
