package magnum

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/kelseyhightower/envconfig"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/provider/cloudhttp"
)

const (
	defaultSettle  = 60 * time.Second
	defaultTimeout = 8 * time.Second
)

// Driver is what builds a Magnum cluster's machines. The API does not name it.
type Driver string

// The drivers that Sluice knows. Under any other, and under none, groups only grow.
const (
	// DriverHeat is Magnum's own Heat driver.
	DriverHeat Driver = "heat"
	// DriverClusterAPI is magnum-cluster-api.
	DriverClusterAPI Driver = "cluster-api"
	// DriverHelm is magnum-capi-helm, which ignores nodes_to_remove.
	DriverHelm Driver = "capi-helm"
)

// Config names one cluster, and one way to authenticate.
type Config struct {
	// Cluster is the cluster's UUID or name.
	Cluster string
	Driver  Driver
	// Settle is how long after a request every read shows its effect. Zero means the default.
	Settle time.Duration
	// Timeout bounds each request. Zero means the default.
	Timeout time.Duration
	// GPUs maps a flavor's PCI aliases and resource classes to Kubernetes resources.
	GPUs        map[string]corev1.ResourceName
	Credentials Credentials
	// Clock times pauses, caches and token renewal. Nil means the wall clock.
	Clock clock.PassiveClock
	// Transport carries the requests, and must not repeat them. Nil means the network, with the credentials' TLS settings.
	Transport http.RoundTripper
}

// String leaves out the credentials, so that a Config is safe to print.
func (c Config) String() string { return fmt.Sprintf("Magnum cluster %q", c.Cluster) }

// GoString is String, for the %#v verb.
func (c Config) GoString() string { return c.String() }

// LogValue is String, for structured logs.
func (c Config) LogValue() slog.Value { return slog.StringValue(c.String()) }

// settings are the provider's own variables. The credentials are in OS_*.
//
// +settings SLUICE_MAGNUM OpenStack Magnum
type settings struct {
	// Cluster is the cluster's UUID, or its name if that is unique. Without it, the provider is off.
	Cluster string
	// Driver is `heat`, `cluster-api` or `capi-helm`. Pools shrink only with one of the first two.
	Driver string
	// Settle is the settle time, like SLUICE_OVH_SETTLE. It must cover Magnum's queue and its call to the driver, but not the build.
	Settle string `default:"60s"`
	// Timeout bounds each request, authentication included.
	Timeout string `default:"8s"`
	// GPUs maps a flavor's PCI aliases and resource classes to resources, as `a100=nvidia.com/gpu,VGPU=nvidia.com/gpu`.
	GPUs string
	// CloudConfig is the path of a cloud-config file with the credentials. It wins over OS_CLOUD, and that over an openrc's variables.
	CloudConfig string `split_words:"true"`
}

// FromEnv reads and validates the settings, and the files that they name.
// Configured is false, and nothing else is looked at, when no cluster is set.
func FromEnv() (cfg Config, configured bool, err error) {
	var own settings
	if err := envconfig.Process("SLUICE_MAGNUM", &own); err != nil {
		return Config{}, true, err
	}
	if strings.TrimSpace(own.Cluster) == "" {
		return Config{}, false, nil
	}
	cfg = Config{Cluster: own.Cluster, Driver: Driver(strings.ToLower(strings.TrimSpace(own.Driver)))}
	if err := errors.Join(
		cloudhttp.ParseDuration("SLUICE_MAGNUM_SETTLE", own.Settle, &cfg.Settle),
		cloudhttp.ParseDuration("SLUICE_MAGNUM_TIMEOUT", own.Timeout, &cfg.Timeout)); err != nil {
		return Config{}, true, err
	}
	cfg.GPUs, err = parseGPUs(own.GPUs)
	if err != nil {
		return Config{}, true, err
	}
	cfg.Credentials, err = findCredentials(strings.TrimSpace(own.CloudConfig))
	if err != nil {
		return Config{}, true, err
	}
	if err := cfg.complete(); err != nil {
		return Config{}, true, err
	}
	return cfg, true, nil
}

func parseGPUs(text string) (map[string]corev1.ResourceName, error) {
	gpus := map[string]corev1.ResourceName{}
	for pair := range strings.SplitSeq(text, ",") {
		pair = strings.TrimSpace(pair)
		if pair == "" {
			continue
		}
		key, name, _ := strings.Cut(pair, "=")
		key, name = strings.TrimSpace(key), strings.TrimSpace(name)
		if key == "" || !strings.Contains(name, "/") || len(validation.IsQualifiedName(name)) > 0 {
			return nil, fmt.Errorf("SLUICE_MAGNUM_GPUS must list pairs such as a100=nvidia.com/gpu, not %.60q", pair)
		}
		gpus[key] = corev1.ResourceName(name)
	}
	return gpus, nil
}

// complete trims, validates and fills in defaults.
func (c *Config) complete() error {
	c.Cluster = strings.TrimSpace(c.Cluster)
	c.Settle, c.Timeout = cmp.Or(c.Settle, defaultSettle), cmp.Or(c.Timeout, defaultTimeout)
	switch {
	case !isSegment(c.Cluster):
		return errors.New("SLUICE_MAGNUM_CLUSTER must be set to a cluster's UUID or name")
	case c.Settle < 0:
		return errors.New("SLUICE_MAGNUM_SETTLE must be positive")
	case c.Timeout < 0:
		return errors.New("SLUICE_MAGNUM_TIMEOUT must be positive")
	}
	return c.Credentials.check(variableNames)
}

// isSegment reports whether name can stand for one object in a path. Servers
// read dots, and even an escaped slash, as another route.
func isSegment(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.Contains(name, "/")
}

var uuidPattern = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

func isUUID(text string) bool { return uuidPattern.MatchString(text) }
