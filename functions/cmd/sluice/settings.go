package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/kelseyhightower/envconfig"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/functions"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/auth"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/clusterapi"
	"sluice.dev/sluice/internal/provider/magnum"
	"sluice.dev/sluice/internal/provider/ovh"
	"sluice.dev/sluice/internal/publish/sink"
)

// prefix begins the names of Sluice's own variables. Their fields must not have
// an envconfig tag, or envconfig would also read the name without the prefix.
const prefix = "SLUICE"

// platformSettings are the variables that Knative sets. They have no prefix.
type platformSettings struct {
	Service   string `envconfig:"K_SERVICE"`
	Sink      string `envconfig:"K_SINK"`
	Overrides string `envconfig:"K_CE_OVERRIDES"`
	CACerts   string `envconfig:"K_CA_CERTS"`
}

// portSettings has no prefix either.
type portSettings struct {
	Port port `default:"8080"`
}

type hostSettings struct{ Host string }

type logSettings struct {
	LogLevel  logLevel `split_words:"true" default:"info"`
	LogFormat string   `split_words:"true" default:"json"`
}

// authSettings say who may call, and senderSettings how Sluice shows who it is to K_SINK.
type authSettings struct {
	AuthAudience string   `split_words:"true"`
	AuthSubjects []string `split_words:"true"`
}

type senderSettings struct {
	TokenFile string `split_words:"true"`
}

type sourceSettings struct {
	// HealthPort is not called SourcePort: Kubernetes sets SLUICE_SOURCE_PORT in
	// every pod beside a Service named sluice-source.
	HealthPort  port   `split_words:"true" default:"8081"`
	Resync      period `default:"5m"`
	SendTimeout period `split_words:"true" default:"1m"`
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

type period time.Duration

func (p *period) Decode(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("want a positive duration such as 30s")
	}
	*p = period(d)
	return nil
}

type logLevel slog.Level

func (l *logLevel) Decode(text string) error {
	if (*slog.Level)(l).UnmarshalText([]byte(text)) != nil {
		return errors.New("want debug, info, warn or error")
	}
	return nil
}

// load reads one group of settings. Its error names the variable.
func load[T any](prefix string) (T, error) {
	var settings T
	err := envconfig.Process(prefix, &settings)
	if bad, ok := errors.AsType[*envconfig.ParseError](err); ok {
		err = fmt.Errorf("%s is %.60q: %w", bad.KeyName, bad.Value, bad.Err)
	}
	return settings, err
}

// newLogger also takes over client-go's log, so that all lines have one format.
func newLogger(w io.Writer) (*slog.Logger, error) {
	s, err := load[logSettings](prefix)
	if err != nil {
		return nil, err
	}
	options := &slog.HandlerOptions{Level: slog.Level(s.LogLevel)}
	var log *slog.Logger
	switch strings.ToLower(s.LogFormat) {
	case "json":
		log = slog.New(slog.NewJSONHandler(w, options))
	case "text":
		log = slog.New(slog.NewTextHandler(w, options))
	default:
		return nil, fmt.Errorf("SLUICE_LOG_FORMAT is %.60q: want json or text", s.LogFormat)
	}
	klog.SetSlogLogger(log)
	return log, nil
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

func engineSettings() (engine.Settings, error) {
	s, err := load[engine.Settings](prefix)
	if err != nil {
		return s, err
	}
	return s, s.Validate()
}

// engineConfig checks every setting of a live engine, and makes no request.
func engineConfig(c *cluster, log *slog.Logger) (engine.Config, error) {
	config := engine.Config{Log: log}
	var err error
	if config.Settings, err = engineSettings(); err != nil {
		return config, err
	}
	if config.Providers, err = providers(); err != nil {
		return config, err
	}
	if config.Providers[api.CloudClusterAPI], err = c.clusterAPI(); err != nil {
		return config, err
	}
	config.Client, err = c.client()
	return config, err
}

// clusterAPI needs no setting, so it is always there. It makes no request.
func (c *cluster) clusterAPI() (*clusterapi.Provider, error) {
	config, _, err := c.clusterAPIConfig()
	if err != nil {
		return nil, err
	}
	return clusterapi.New(config), nil
}

// clusterAPIConfig takes this cluster for its own management cluster, unless another is named.
func (c *cluster) clusterAPIConfig() (config clusterapi.Config, selfManaged bool, err error) {
	own, err := kube.LoadConfig(c.kubeconfig, c.context)
	if err != nil {
		return config, false, err
	}
	config, err = clusterapi.FromEnv(own)
	return config, config.Management == own, err
}

// providers returns the clouds that have settings.
func providers() (map[api.Cloud]provider.Provider, error) {
	clouds := map[api.Cloud]provider.Provider{}
	config, configured, err := ovh.FromEnv()
	if err == nil && configured {
		clouds[api.CloudOVH], err = ovh.New(config)
	}
	if err != nil {
		return nil, err
	}
	openstack, configured, err := magnum.FromEnv()
	if err == nil && configured {
		clouds[api.CloudMagnum], err = magnum.New(openstack)
	}
	return clouds, err
}

// boundToken is where a SinkBinding mounts a token, if its sink has an audience.
const boundToken = "/oidc/token"

// sinkConfig has an empty URL if K_SINK is not set.
func sinkConfig() (sink.Config, error) {
	platform, platformErr := load[platformSettings]("")
	own, ownErr := load[senderSettings](prefix)
	if _, err := os.Stat(boundToken); err == nil && own.TokenFile == "" {
		own.TokenFile = boundToken
	}
	return sink.Config{URL: platform.Sink, Overrides: platform.Overrides, CACerts: platform.CACerts, TokenFile: own.TokenFile}, errors.Join(platformErr, ownErr)
}

// private reports that only this machine can call. It goes by the address that we
// listen on, never by a peer's: Knative's sidecar passes anyone on from loopback.
func private() (bool, error) {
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

// access returns the options that say who may call. They have no Guard if every caller is trusted.
func access(client *kube.Client) (functions.Options, error) {
	s, err := load[authSettings](prefix)
	if err != nil {
		return functions.Options{}, err
	}
	audience, subjects := strings.TrimSpace(s.AuthAudience), withoutBlanks(s.AuthSubjects)
	if audience == "" && len(subjects) > 0 {
		return functions.Options{}, errors.New("SLUICE_AUTH_SUBJECTS needs SLUICE_AUTH_AUDIENCE")
	}
	local, err := private()
	if err != nil || local && audience == "" {
		return functions.Options{}, err
	}
	config := auth.Config{Client: client, Audience: cmp.Or(audience, auth.DefaultAudience), Subjects: subjects, Clock: clock.RealClock{}}
	return functions.Options{Guard: auth.NewGuard(config), AnyoneMaySend: audience == ""}, nil
}

func withoutBlanks(list []string) (kept []string) {
	for _, item := range list {
		item = strings.TrimSpace(item)
		if item != "" {
			kept = append(kept, item)
		}
	}
	return kept
}
