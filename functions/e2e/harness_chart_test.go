package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/sandbox/chart"
	"sluice.dev/sluice/internal/sandbox/controlplane"
)

const cloudSecret = "cloud"

var (
	baseValues = []string{"credentials.envSecret=" + cloudSecret, "settings.SLUICE_LOG_LEVEL=debug"}
	// sluiceUsers are all that a sluice process can be to the API server.
	sluiceUsers = []string{
		user, controlplane.ServiceAccountUser(chart.Namespace, "sluice"),
		controlplane.ServiceAccountUser(chart.Namespace, "sluice-source"),
		controlplane.ServiceAccountUser(chart.Namespace, "sluice-uninstall"),
	}
)

// release is the chart as a world has it.
type release struct {
	rendered chart.Objects
	pods     map[string]corev1.PodTemplateSpec
	// credentials are by the name of the ServiceAccount.
	credentials map[string]controlplane.Account
	// sourceToken is what the test calls a replica with.
	sourceToken string
	// mayBeDenied is the message of the log lines that may tell of a missing permission.
	mayBeDenied string
}

func (w *world) createChartNamespace() {
	w.t.Helper()
	restricted := metav1.ObjectMeta{
		Name: chart.Namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}
	_, err := w.core.CoreV1().Namespaces().Create(w.t.Context(),
		&corev1.Namespace{ObjectMeta: restricted}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		w.check(err)
	}
}

// applyChart stores the chart's accounts and permissions. Its pods are played by startPod.
func (w *world) applyChart(values ...string) {
	w.t.Helper()
	w.createChartNamespace()
	var err error
	w.rendered, err = chart.ForTest(w.t).Render(slices.Concat(baseValues, values)...)
	w.check(err)
	w.pods, err = w.rendered.Pods()
	w.check(err)
	w.check(w.plane.Apply(w.t.Context(), w.rendered.Access()...))
	w.credentials = map[string]controlplane.Account{}
	w.authenticate("sluice", "sluice-source")
}

// authenticate gets new tokens for the chart's accounts, so that a pod can start while the API server is down.
func (w *world) authenticate(serviceAccounts ...string) {
	w.t.Helper()
	for _, name := range serviceAccounts {
		account, err := w.plane.ServiceAccount(w.t.Context(), chart.Namespace, name)
		w.check(err)
		w.keepSecret(account.Config.BearerToken)
		w.credentials[name] = account
		if name == "sluice-source" {
			w.sourceToken = w.token(name, "sluice")
		}
	}
}

// token returns a new token of an account in Sluice's namespace. An empty audience is the API server's.
func (w *world) token(serviceAccount, audience string) string {
	w.t.Helper()
	token, err := w.plane.Token(w.t.Context(), chart.Namespace, serviceAccount, audience)
	w.check(err)
	w.keepSecret(token)
	return token
}

// startPod does a kubelet's work for a component. The world's variables are
// addresses, timings and the cloud's Secret, which only a pod that names it gets.
func (w *world) startPod(component string, env []string) (*process, error) {
	pod := w.pods[component].Spec
	container, own := pod.Containers[0], []string{"KUBECONFIG=" + w.credentials[pod.ServiceAccountName].Kubeconfig}
	tokens, err := w.projectTokens(pod)
	if err != nil {
		return nil, err
	}
	for _, v := range container.Env {
		if file, projected := tokens[v.Value]; projected {
			v.Value = file
		}
		own = append(own, v.Name+"="+v.Value)
	}
	hasSecret := slices.ContainsFunc(container.EnvFrom, func(from corev1.EnvFromSource) bool {
		return from.SecretRef.Name == cloudSecret
	})
	given := slices.DeleteFunc(slices.Clone(w.env), func(v string) bool {
		return !hasSecret && (strings.HasPrefix(v, "OVH_") || strings.HasPrefix(v, "OS_"))
	})
	return w.startProgram(binary, slices.Concat(own, given, env), container.Args...)
}

// projectTokens writes a pod's projected tokens, and returns the files by their path in the container.
func (w *world) projectTokens(pod corev1.PodSpec) (map[string]string, error) {
	files := map[string]string{}
	for _, mount := range pod.Containers[0].VolumeMounts {
		i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.Projected != nil })
		if i < 0 {
			continue
		}
		for _, source := range pod.Volumes[i].Projected.Sources {
			token, err := w.plane.Token(w.t.Context(), chart.Namespace,
				pod.ServiceAccountName, source.ServiceAccountToken.Audience)
			if err != nil {
				return nil, err
			}
			w.keepSecret(token)
			file := filepath.Join(w.dir, "token-"+rand.Text())
			if err := os.WriteFile(file, []byte(token), 0o600); err != nil {
				return nil, err
			}
			files[mount.MountPath+"/"+source.ServiceAccountToken.Path] = file
		}
	}
	return files, nil
}

// wantNoDenial finds the missing permissions that Sluice works around, such as that to write an Event.
func (w *world) wantNoDenial() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range w.processes {
		for line := range strings.Lines(p.Log()[p.excused:]) {
			if !p.revoked && strings.Contains(line, "is forbidden: User") &&
				strings.Contains(line, controlplane.ServiceAccountUser(chart.Namespace, "")) &&
				!strings.Contains(line, fmt.Sprintf(`"msg":%q`, w.mayBeDenied)) {
				w.t.Errorf("the chart denies %s a permission: %s", p.Name, line)
				break
			}
		}
	}
}
