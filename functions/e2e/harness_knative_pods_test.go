//go:build knative && linux

package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/sandbox/chart"
)

// mountHosts runs a program with its first argument as /etc/hosts.
const mountHosts = `mount --bind "$0" /etc/hosts && exec "$@"`

// containers does the part of a kubelet's work that package kubelet leaves out. It runs the containers of
// Knative's pods and the chart's as processes, with their own variables and account, and restarts those that end.
type containers struct {
	w *world
	// programs holds a directory of Knative's programs for each project.
	programs string
	// connect gives a new pod its ways out.
	connect func(*runningPod) error
	// env is given to every container, and hosts is the path of its /etc/hosts.
	env   []string
	hosts string

	mu sync.Mutex
	// all has every pod that has run, oldest first.
	all []*runningPod
}

type runningPod struct {
	corev1.Pod
	network *podNetwork
	// ip is of a range reserved for tests, since endpoints refuse loopback. Only the proxy knows the way to it.
	ip   string
	ctx  context.Context
	stop context.CancelFunc
	// runs holds the processes by the name of their container. containers.mu guards it.
	runs map[string][]*process
}

// hasProgram reports whether a pod is Knative's or the chart's.
func hasProgram(pod *corev1.Pod) bool { return programOf(pod.Spec.Containers[0].Image, "") != "" }

// programOf returns the path of what an image would run, or nothing.
func programOf(image, programs string) string {
	if strings.HasPrefix(image, chart.Repository) {
		return binary
	}
	if name, ok := strings.CutPrefix(image, "ko://knative.dev/"); ok {
		project, _, _ := strings.Cut(name, "/")
		return filepath.Join(programs, project, path.Base(name))
	}
	return ""
}

// run follows the cluster's pods until ctx ends.
func (c *containers) run(ctx context.Context) {
	var supervisors sync.WaitGroup
	defer supervisors.Wait()
	started := map[types.UID]*runningPod{}
	for ; ctx.Err() == nil; time.Sleep(5 * pollInterval) {
		list, err := c.w.core.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running"})
		if err != nil {
			continue
		}
		for uid, p := range started {
			if !slices.ContainsFunc(list.Items, func(pod corev1.Pod) bool { return pod.UID == uid }) {
				p.stop()
			}
		}
		for _, pod := range list.Items {
			if started[pod.UID] != nil || !hasProgram(&pod) {
				continue
			}
			p, err := c.admit(ctx, pod)
			if err != nil {
				c.w.t.Logf("pod %s does not start: %v", pod.Name, err)
				continue
			}
			started[pod.UID] = p
			supervisors.Go(func() { c.probe(p) })
			for _, container := range pod.Spec.Containers {
				supervisors.Go(func() { c.supervise(p, container) })
			}
		}
	}
}

// admit gives a pod its network.
func (c *containers) admit(ctx context.Context, pod corev1.Pod) (p *runningPod, err error) {
	p = &runningPod{Pod: pod, runs: map[string][]*process{}}
	p.ctx, p.stop = context.WithCancel(ctx)
	p.network, err = newPodNetwork(p.ctx)
	if err == nil {
		err = c.connect(p)
	}
	if err != nil {
		p.stop()
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.all = append(c.all, p)
	p.ip = fmt.Sprintf("198.18.%d.%d", len(c.all)/256, len(c.all)%256)
	return p, nil
}

func (c *containers) supervise(p *runningPod, container corev1.Container) {
	for ; p.ctx.Err() == nil; time.Sleep(time.Second) {
		run, err := c.start(p, container)
		if err != nil {
			if p.ctx.Err() == nil {
				c.w.t.Logf("container %s of %s does not start: %v", container.Name, p.Name, err)
			}
			continue
		}
		select {
		case <-run.Exited():
		case <-p.ctx.Done():
			run.Kill()
		}
	}
}

func (c *containers) start(p *runningPod, container corev1.Container) (*process, error) {
	nsenter, err := exec.LookPath("nsenter")
	if err != nil {
		return nil, err
	}
	account, err := c.w.plane.ServiceAccount(p.ctx, p.Namespace, p.Spec.ServiceAccountName)
	if err != nil {
		return nil, err
	}
	c.w.keepSecret(account.Config.BearerToken)
	env, err := c.variables(p, container)
	if err != nil {
		return nil, err
	}
	token, err := c.boundToken(p, container)
	if err != nil {
		return nil, err
	}
	env = slices.Concat(env, token, c.env, []string{"KUBECONFIG=" + account.Kubeconfig})
	args := append([]string{
		"--net=" + p.network.path, "unshare", "--mount", "sh", "-c", mountHosts, c.hosts, programOf(container.Image, c.programs),
	}, container.Args...)
	run, err := c.w.startNamed(p.Name+"/"+container.Name, nsenter, env, args...)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p.runs[container.Name] = append(p.runs[container.Name], run)
	return run, nil
}

// variables resolves the kinds of reference that these pods use.
func (c *containers) variables(p *runningPod, container corev1.Container) (env []string, err error) {
	core := c.w.core.CoreV1()
	for _, from := range container.EnvFrom {
		secret, err := core.Secrets(p.Namespace).Get(p.ctx, from.SecretRef.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		for name, value := range secret.Data {
			env = append(env, name+"="+string(value))
		}
	}
	fields := map[string]string{"metadata.name": p.Name, "metadata.namespace": p.Namespace, "status.podIP": p.ip, "status.hostIP": p.ip}
	for _, v := range container.Env {
		switch from := v.ValueFrom; {
		case from == nil:
		case from.FieldRef != nil:
			v.Value = fields[from.FieldRef.FieldPath]
		case from.ConfigMapKeyRef != nil:
			config, err := core.ConfigMaps(p.Namespace).Get(p.ctx, from.ConfigMapKeyRef.Name, metav1.GetOptions{})
			if err != nil {
				return nil, err
			}
			v.Value = config.Data[from.ConfigMapKeyRef.Key]
		default:
			return nil, fmt.Errorf("%s comes from %v, which the test cannot read", v.Name, from)
		}
		env = append(env, v.Name+"="+v.Value)
	}
	return env, nil
}

// boundToken stands in for the volume that a SinkBinding mounts under OIDC. It returns the variable that leads to the file.
func (c *containers) boundToken(p *runningPod, container corev1.Container) ([]string, error) {
	for _, volume := range p.Spec.Volumes {
		if !slices.ContainsFunc(container.VolumeMounts,
			func(m corev1.VolumeMount) bool { return m.Name == volume.Name && m.MountPath == "/oidc" }) {
			continue
		}
		secret, err := c.w.core.CoreV1().Secrets(p.Namespace).Get(p.ctx, volume.Projected.Sources[0].Secret.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		c.w.keepSecret(string(secret.Data["token"]))
		file := filepath.Join(c.w.dir, p.Name+".token")
		return []string{"SLUICE_TOKEN_FILE=" + file}, os.WriteFile(file, secret.Data["token"], 0o600)
	}
	return nil, nil
}

// pods returns those that have ever run with these labels, oldest first.
func (c *containers) pods(namespace string, selector labels.Set) []*runningPod {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.all), func(p *runningPod) bool {
		return p.Namespace != namespace || !selector.AsSelector().Matches(labels.Set(p.Labels))
	})
}

// dial connects to a pod by its IP.
func (c *containers) dial(ip string, port int32) (net.Conn, error) {
	c.mu.Lock()
	all := c.all
	c.mu.Unlock()
	for _, p := range all {
		if p.ip == ip {
			return p.network.dial(port)
		}
	}
	return nil, fmt.Errorf("no pod has the IP %s", ip)
}

// processes returns every run of a container in the chart's pods with these labels.
func (c *containers) processes(selector labels.Set, container string) (runs []*process) {
	pods := c.pods(chart.Namespace, selector)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range pods {
		runs = append(runs, p.runs[container]...)
	}
	return runs
}
