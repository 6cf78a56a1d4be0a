package ovh

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/kelseyhightower/envconfig"
	govh "github.com/ovh/go-ovh/ovh"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/provider/cloudhttp"
)

const (
	defaultSettle  = 60 * time.Second
	defaultTimeout = 8 * time.Second
)

// tokenURLs are the OAuth2 routes of OVHcloud's own endpoints.
var tokenURLs = map[string]string{
	govh.OvhEU: "https://auth.eu.ovhcloud.com/oauth2/token",
	govh.OvhCA: "https://auth.ca.ovhcloud.com/oauth2/token",
	govh.OvhUS: "https://auth.us.ovhcloud.com/oauth2/token",
}

// subsidiaries are the price lists that OVHcloud's own endpoints have by default.
var subsidiaries = map[string]string{govh.OvhEU: "FR", govh.OvhCA: "CA", govh.OvhUS: "US"}

// noSubsidiary turns the price list off.
const noSubsidiary = "NONE"

var subsidiaryCode = regexp.MustCompile(`^[A-Z]{2,4}$`)

// Config names one cluster, and exactly one way to authenticate.
type Config struct {
	// Project is the ID of the Public Cloud project.
	Project string
	// Cluster is the ID of the Kubernetes cluster.
	Cluster string
	// Settle is how long after a request every read shows its effect. Zero means the default.
	Settle time.Duration
	// Timeout bounds each request. Zero means the default.
	Timeout time.Duration
	// TokenURL is the OAuth2 token route of an endpoint that is not one of OVHcloud's own.
	TokenURL string
	// Subsidiary picks the price list and its currency, such as FR or GB, or is "none". The default follows the endpoint.
	Subsidiary string

	// Endpoint is ovh-eu, ovh-ca, ovh-us or a URL. It has no default.
	Endpoint string
	// ApplicationKey, ApplicationSecret and ConsumerKey sign each request.
	ApplicationKey, ApplicationSecret, ConsumerKey string
	// ClientID and ClientSecret are OAuth2 client credentials.
	ClientID, ClientSecret string
	// AccessToken is a bearer token that is never renewed.
	AccessToken string

	// Clock times pauses, caches and token renewal. Nil means the wall clock.
	Clock clock.PassiveClock
	// Transport carries the requests, and must not repeat them. Nil means the network.
	Transport http.RoundTripper
}

// String leaves out the credentials, so that a Config is safe to print.
func (c Config) String() string {
	return fmt.Sprintf("OVHcloud project %q, cluster %q", c.Project, c.Cluster)
}

// GoString is String, for the %#v verb.
func (c Config) GoString() string { return c.String() }

// LogValue is String, for structured logs.
func (c Config) LogValue() slog.Value { return slog.StringValue(c.String()) }

// settings are the provider's own variables. The endpoint and the credentials are in OVH_*.
//
// +settings SLUICE_OVH OVHcloud
type settings struct {
	// Project is the ID of the Public Cloud project. With neither this nor the cluster, the provider is off.
	Project string
	// Cluster is the ID of the cluster.
	Cluster string
	// Settle is how long after a request every read shows its effect: request delay, read lag and clock skew.
	// Too short is unsafe, and too long only delays. The default is an estimate, not measured on a real cloud.
	Settle string `default:"60s"`
	// Timeout bounds each request, authentication included.
	Timeout string `default:"8s"`
	// TokenURL is the OAuth2 token route, for an endpoint that is not OVHcloud's own.
	TokenURL string `split_words:"true"`
	// Subsidiary picks the price list and its currency, or is `none`. The default is `FR`, `CA` or `US` by endpoint, and otherwise `none`.
	Subsidiary string
}

// FromEnv reads and validates the settings. Configured is false, and nothing
// else is looked at, when neither the project nor the cluster is set.
func FromEnv() (cfg Config, configured bool, err error) {
	var own settings
	if err := envconfig.Process("SLUICE_OVH", &own); err != nil {
		return Config{}, true, err
	}
	if strings.TrimSpace(own.Project+own.Cluster) == "" {
		return Config{}, false, nil
	}
	cfg = Config{
		Project: own.Project, Cluster: own.Cluster, TokenURL: own.TokenURL, Subsidiary: own.Subsidiary, Endpoint: os.Getenv("OVH_ENDPOINT"),
	}
	for _, method := range cfg.authMethods() {
		for _, v := range method {
			*v.value = os.Getenv(v.name)
		}
	}
	if err := errors.Join(
		cloudhttp.ParseDuration("SLUICE_OVH_SETTLE", own.Settle, &cfg.Settle),
		cloudhttp.ParseDuration("SLUICE_OVH_TIMEOUT", own.Timeout, &cfg.Timeout)); err != nil {
		return Config{}, true, err
	}
	if err := cfg.complete(); err != nil {
		return Config{}, true, err
	}
	return cfg, true, nil
}

type variable struct {
	name  string
	value *string
}

func (c *Config) authMethods() [][]variable {
	return [][]variable{
		{
			{"OVH_APPLICATION_KEY", &c.ApplicationKey},
			{"OVH_APPLICATION_SECRET", &c.ApplicationSecret}, {"OVH_CONSUMER_KEY", &c.ConsumerKey},
		},
		{{"OVH_CLIENT_ID", &c.ClientID}, {"OVH_CLIENT_SECRET", &c.ClientSecret}},
		{{"OVH_ACCESS_TOKEN", &c.AccessToken}},
	}
}

// complete trims, validates and fills in defaults. Its errors quote no text
// setting, since a secret may have been put in the wrong variable.
func (c *Config) complete() error {
	for _, v := range []variable{{"SLUICE_OVH_PROJECT", &c.Project}, {"SLUICE_OVH_CLUSTER", &c.Cluster}} {
		*v.value = strings.TrimSpace(*v.value)
		if !isSegment(*v.value) {
			return fmt.Errorf("%s must be set to an ID", v.name)
		}
	}
	c.Settle, c.Timeout = cmp.Or(c.Settle, defaultSettle), cmp.Or(c.Timeout, defaultTimeout)
	c.Endpoint, c.TokenURL = strings.TrimRight(strings.TrimSpace(c.Endpoint), "/"), strings.TrimSpace(c.TokenURL)
	c.Subsidiary = strings.ToUpper(strings.TrimSpace(c.Subsidiary))
	switch {
	case c.Subsidiary != "" && !subsidiaryCode.MatchString(c.Subsidiary):
		return errors.New("SLUICE_OVH_SUBSIDIARY must be a code such as FR, GB or CA, or none")
	case c.Settle < 0:
		return errors.New("SLUICE_OVH_SETTLE must be positive")
	case c.Timeout < 0:
		return errors.New("SLUICE_OVH_TIMEOUT must be positive")
	case !cloudhttp.IsBaseURL(c.endpointURL()):
		return errors.New("OVH_ENDPOINT must be set to ovh-eu, ovh-ca, ovh-us, or an http(s) URL without user or query")
	case c.TokenURL != "" && !cloudhttp.IsBaseURL(c.TokenURL):
		return errors.New("SLUICE_OVH_TOKEN_URL must be an http(s) URL without user or query")
	}
	if err := c.completeCredentials(); err != nil {
		return err
	}
	if c.ClientID != "" && c.tokenURL() == "" {
		return errors.New("SLUICE_OVH_TOKEN_URL must be set for OAuth2 when OVH_ENDPOINT is not one of OVHcloud's own")
	}
	return nil
}

func (c *Config) completeCredentials() error {
	var chosen, missing []string
	for _, method := range c.authMethods() {
		var set, unset []string
		for _, v := range method {
			*v.value = strings.TrimSpace(*v.value)
			switch {
			case *v.value == "":
				unset = append(unset, v.name)
			case strings.ContainsFunc(*v.value, func(r rune) bool { return r < ' ' || r > '~' }):
				return fmt.Errorf("%s holds a character that is not printable ASCII", v.name)
			default:
				set = append(set, v.name)
			}
		}
		if len(set) > 0 {
			chosen, missing = append(chosen, strings.Join(set, " and ")), unset
		}
	}
	switch {
	case len(chosen) == 0:
		return errors.New("no OVHcloud credentials: set OVH_CLIENT_ID and OVH_CLIENT_SECRET; " +
			"or OVH_APPLICATION_KEY, OVH_APPLICATION_SECRET and OVH_CONSUMER_KEY; or OVH_ACCESS_TOKEN")
	case len(chosen) > 1:
		return fmt.Errorf("more than one kind of OVHcloud credentials: keep only %s", strings.Join(chosen, ", or only "))
	case len(missing) > 0:
		return fmt.Errorf("%s must be set along with %s", strings.Join(missing, " and "), chosen[0])
	}
	return nil
}

func (c Config) endpointURL() string { return cmp.Or(govh.Endpoints[c.Endpoint], c.Endpoint) }

func (c Config) tokenURL() string { return cmp.Or(c.TokenURL, tokenURLs[c.endpointURL()]) }

// subsidiary is empty if there is no price list to read.
func (c Config) subsidiary() string {
	if c.Subsidiary == noSubsidiary {
		return ""
	}
	return cmp.Or(c.Subsidiary, subsidiaries[c.endpointURL()])
}

// isSegment reports whether id, once escaped, names something in a path. Dots
// survive escaping, and a server reads them as another route.
func isSegment(id string) bool { return id != "" && id != "." && id != ".." }
