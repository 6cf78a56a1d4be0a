package settings

import (
	"errors"
	"os"

	"sluice.dev/sluice/internal/publish/sink"
)

// senderSettings say how Sluice shows who it is to K_SINK.
//
// +settings SLUICE Sending events
type senderSettings struct {
	// TokenFile holds a bearer token for the sink, and is read for each request. The default is `/oidc/token`, if that exists.
	TokenFile string `split_words:"true"`
}

// boundToken is where a SinkBinding mounts a token, if its sink has an audience.
const boundToken = "/oidc/token"

// Sink says where events are sent. Its URL is empty if K_SINK is not set.
func Sink() (sink.Config, error) {
	platform, platformErr := load[platformSettings]("")
	own, ownErr := load[senderSettings](prefix)
	if _, err := os.Stat(boundToken); err == nil && own.TokenFile == "" {
		own.TokenFile = boundToken
	}
	config := sink.Config{URL: platform.Sink, Overrides: platform.Overrides, CACerts: platform.CACerts, TokenFile: own.TokenFile}
	return config, errors.Join(platformErr, ownErr)
}
