package clusterapi

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/kelseyhightower/envconfig"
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

// managementSettings has a prefix of its own.
//
// +settings SLUICE_MANAGEMENT Cluster API
type managementSettings struct {
	// Kubeconfig is the path of the management cluster's kubeconfig. The default is this cluster.
	Kubeconfig string
}

// settings are the provider's other variables.
//
// +settings SLUICE_CLUSTERAPI Cluster API
type settings struct {
	// Cluster is the `NAMESPACE/NAME` of this cluster's Cluster. It is needed only if that may have no running Machine.
	Cluster string
	// Settle is the settle time, like SLUICE_OVH_SETTLE.
	Settle string `default:"30s"`
	// Timeout bounds each request.
	Timeout string `default:"8s"`
	// MarkDelay is how long the annotations on Machines stand before replicas are lowered. Keep it well below SLUICE_ATTEMPT_LIFETIME.
	MarkDelay string `split_words:"true" default:"1s"`
	// TrustMarks lets pools shrink even if nothing shows that Cluster API is at 1.9 or later.
	TrustMarks string `split_words:"true" default:"false"`
}

// FromEnv reads the settings, and makes no request. Unless they name another,
// the management cluster is own.
func FromEnv(own *rest.Config) (Config, error) {
	var (
		env        settings
		management managementSettings
	)
	err := errors.Join(envconfig.Process("SLUICE_CLUSTERAPI", &env), envconfig.Process("SLUICE_MANAGEMENT", &management))
	if err != nil {
		return Config{}, err
	}
	c := Config{Management: own, Cluster: strings.TrimSpace(env.Cluster)}
	namespace, name, _ := strings.Cut(c.Cluster, "/")
	if c.Cluster != "" && (namespace == "" || name == "" || strings.Contains(name, "/")) {
		return Config{}, fmt.Errorf("SLUICE_CLUSTERAPI_CLUSTER must be NAMESPACE/NAME, not %.60q", c.Cluster)
	}
	c.TrustMarks, err = strconv.ParseBool(cmp.Or(strings.TrimSpace(env.TrustMarks), "false"))
	if err != nil {
		return Config{}, errors.New("SLUICE_CLUSTERAPI_TRUST_MARKS must be true or false")
	}
	err = errors.Join(
		cloudhttp.ParseDuration("SLUICE_CLUSTERAPI_SETTLE", env.Settle, &c.Settle),
		cloudhttp.ParseDuration("SLUICE_CLUSTERAPI_TIMEOUT", env.Timeout, &c.Timeout),
		cloudhttp.ParseDuration("SLUICE_CLUSTERAPI_MARK_DELAY", env.MarkDelay, &c.MarkDelay))
	if path := strings.TrimSpace(management.Kubeconfig); path != "" && err == nil {
		c.Management, err = loadKubeconfig(path)
		if err != nil {
			err = fmt.Errorf("SLUICE_MANAGEMENT_KUBECONFIG: %w", err)
		}
	}
	return c, err
}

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
