package clusterapi

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/provider/cloudhttp"
)

const (
	defaultSettle    = 30 * time.Second
	defaultTimeout   = 8 * time.Second
	defaultMarkDelay = time.Second
)

// Config says how to reach the management cluster. A zero duration means the default.
type Config struct {
	// Management is the cluster that holds Cluster API's objects.
	Management *rest.Config
	// Cluster is empty, or the namespace/name of the Cluster that the operator says this one is.
	Cluster string
	// Settle is how long after a request every read shows its effect.
	Settle time.Duration
	// Timeout bounds each request but a watch.
	Timeout time.Duration
	// MarkDelay is how long the delete-machine annotations stand before the size is lowered.
	MarkDelay time.Duration
	// TrustMarks is the operator's word that Cluster API is at 1.9 or later, where its objects do not show that.
	TrustMarks bool
	// Clock times pauses and rollouts. Nil means the wall clock.
	Clock clock.PassiveClock
}

// FromEnv reads the settings, and makes no request. Unless they name another,
// the management cluster is own.
func FromEnv(own *rest.Config) (Config, error) {
	c := Config{Management: own, Cluster: env("SLUICE_CLUSTERAPI_CLUSTER")}
	namespace, name, _ := strings.Cut(c.Cluster, "/")
	if c.Cluster != "" && (namespace == "" || name == "" || strings.Contains(name, "/")) {
		return Config{}, fmt.Errorf("SLUICE_CLUSTERAPI_CLUSTER must be NAMESPACE/NAME, not %.60q", c.Cluster)
	}
	var err error
	c.TrustMarks, err = strconv.ParseBool(cmp.Or(env("SLUICE_CLUSTERAPI_TRUST_MARKS"), "false"))
	if err != nil {
		return Config{}, errors.New("SLUICE_CLUSTERAPI_TRUST_MARKS must be true or false")
	}
	err = errors.Join(
		cloudhttp.DurationFromEnv("SLUICE_CLUSTERAPI_SETTLE", &c.Settle),
		cloudhttp.DurationFromEnv("SLUICE_CLUSTERAPI_TIMEOUT", &c.Timeout),
		cloudhttp.DurationFromEnv("SLUICE_CLUSTERAPI_MARK_DELAY", &c.MarkDelay))
	if path := env("SLUICE_MANAGEMENT_KUBECONFIG"); path != "" && err == nil {
		c.Management, err = loadKubeconfig(path)
		if err != nil {
			err = fmt.Errorf("SLUICE_MANAGEMENT_KUBECONFIG: %w", err)
		}
	}
	return c, err
}

func env(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// loadKubeconfig never falls back on the pod's ServiceAccount, as client-go's
// usual loader does for an empty file: that would be another cluster.
func loadKubeconfig(path string) (*rest.Config, error) {
	// Neither the value nor a parser's complaint is quoted, as both may hold a token.
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("want the path of a kubeconfig file: %w", errors.Unwrap(err))
	}
	file, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read as a kubeconfig", path)
	}
	if err := clientcmd.ResolveLocalPaths(file); err != nil {
		return nil, err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("%s has no current context that names a cluster", path)
	}
	return config, err
}
