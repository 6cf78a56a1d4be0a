package magnum

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"gopkg.in/ini.v1"

	"sluice.dev/sluice/internal/provider/cloudhttp"
)

// Credentials say how to get a token from Keystone: by application credential if there
// is one, or else by password, with a trust or a project.
type Credentials struct {
	AuthURL string
	// Region may be empty if the cloud has only one.
	Region string
	// Interface is public, internal or admin. Empty means public.
	Interface string

	UserID, Username, UserDomainID, UserDomainName             string
	Password                                                   string
	ProjectID, ProjectName, ProjectDomainID, ProjectDomainName string
	TrustID                                                    string
	CredentialID, CredentialName, CredentialSecret             string

	// TLS is nil for the system's authorities and no client certificate.
	TLS *tls.Config
}

// String leaves out everything, so that Credentials are safe to print.
func (Credentials) String() string { return "OpenStack credentials" }

// GoString is String, for the %#v verb.
func (c Credentials) GoString() string { return c.String() }

// LogValue is String, for structured logs.
func (c Credentials) LogValue() slog.Value { return slog.StringValue(c.String()) }

// spelling turns the name of a setting in clouds.yaml into that of another source.
type spelling func(key string) string

func variableNames(key string) string { return "OS_" + strings.ToUpper(key) }

func cloudsYAMLNames(key string) string { return key }

func cloudConfigNames(key string) string {
	return cmp.Or(map[string]string{
		"region_name": "region", "interface": "os-endpoint-type", "project_id": "tenant-id", "project_name": "tenant-name",
		"project_domain_id": "tenant-domain-id", "project_domain_name": "tenant-domain-name",
		"cacert": "ca-file", "cert": "cert-file", "key": "key-file", "insecure": "tls-insecure",
	}[key], strings.ReplaceAll(key, "_", "-"))
}

// findCredentials takes the first source that is named: a cloud-config file, an entry
// of clouds.yaml, or the variables of an openrc.
func findCredentials(cloudConfig string) (Credentials, error) {
	switch cloud := strings.TrimSpace(os.Getenv("OS_CLOUD")); {
	case cloudConfig != "":
		c, err := fromCloudConfig(cloudConfig)
		if err != nil {
			err = fmt.Errorf("the file that SLUICE_MAGNUM_CLOUD_CONFIG names: %w", err)
		}
		return c, err
	case cloud != "":
		c, err := fromCloudsYAML(cloud)
		if err != nil {
			err = fmt.Errorf("the entry of clouds.yaml that OS_CLOUD names: %w", err)
		}
		return c, err
	case os.Getenv("OS_AUTH_URL") == "":
		return Credentials{},
			errors.New("no OpenStack credentials: set OS_AUTH_URL and the rest of an openrc, " +
				"or OS_CLOUD, or SLUICE_MAGNUM_CLOUD_CONFIG")
	}
	// gophercloud's own reader refuses an ordinary openrc, and knows no trust.
	return readCredentials(os.Getenv, variableNames)
}

func readCredentials(lookup func(string) string, name spelling) (Credentials, error) {
	get := func(keys ...string) string {
		for _, key := range keys {
			if value := strings.TrimSpace(lookup(name(key))); value != "" {
				return value
			}
		}
		return ""
	}
	c := Credentials{
		AuthURL: get("auth_url"), Region: get("region_name"),
		Interface: strings.TrimSuffix(get("interface", "endpoint_type"), "URL"),
		UserID:    get("user_id"), Username: get("username"), TrustID: get("trust_id"),
		// A password may end in a space, but a newline comes from a Secret.
		Password:  strings.TrimRight(lookup(name("password")), "\r\n"),
		ProjectID: get("project_id", "tenant_id"), ProjectName: get("project_name", "tenant_name"),
		UserDomainID: get("user_domain_id"), UserDomainName: get("user_domain_name"),
		ProjectDomainID: get("project_domain_id"), ProjectDomainName: get("project_domain_name"),
		CredentialID: get("application_credential_id"), CredentialName: get("application_credential_name"),
		CredentialSecret: get("application_credential_secret"),
	}
	if c.UserDomainID+c.UserDomainName == "" {
		c.UserDomainID, c.UserDomainName = get("domain_id", "default_domain"), get("domain_name")
	}
	if c.ProjectDomainID+c.ProjectDomainName == "" {
		c.ProjectDomainID, c.ProjectDomainName = get("domain_id", "default_domain"), get("domain_name")
	}
	if err := c.check(name); err != nil {
		return Credentials{}, err
	}
	var err error
	c.TLS, err = readTLS(get("cacert"), get("cert"), get("key"), get("insecure"), name)
	return c, err
}

func readTLS(ca, cert, key, insecure string, name spelling) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	var err error
	config.InsecureSkipVerify, err = strconv.ParseBool(cmp.Or(insecure, "false"))
	if err != nil {
		return nil, fmt.Errorf("%s must be true or false", name("insecure"))
	}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return nil, fmt.Errorf("read the file that %s names: %w", name("cacert"), withoutPath(err))
		}
		config.RootCAs, err = x509.SystemCertPool()
		if err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		// Magnum's Cluster API driver writes an empty file for a cloud without an authority of its own.
		if strings.TrimSpace(string(pem)) != "" && !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("the file that %s names holds no PEM certificate", name("cacert"))
		}
	}
	if cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s must name the files of a certificate and its key: %w",
				name("cert"), name("key"), withoutPath(err))
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// withoutPath drops a file's name, in whose place someone may have put its content.
func withoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

// fromCloudConfig reads the file of OpenStack's cloud controller manager.
func fromCloudConfig(path string) (Credentials, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Credentials{}, withoutPath(err)
	}
	// Magnum's generated passwords are written bare or quoted, and may hold a comment sign.
	file, err := ini.LoadSources(ini.LoadOptions{
		Insensitive: true, IgnoreInlineComment: true, IgnoreContinuation: true,
		AllowBooleanKeys: true, UnescapeValueDoubleQuotes: true,
	}, text)
	if err != nil {
		return Credentials{}, errors.New("it is not an INI file") // the parser would quote the line
	}
	global := file.Section("global")
	return readCredentials(func(key string) string { return global.Key(key).Value() }, cloudConfigNames)
}

// trimVariables mends the variables that gophercloud reads by itself. Its option
// for the file's path would also change where it looks for secure.yaml.
func trimVariables() error {
	for _, name := range []string{"OS_CLIENT_CONFIG_FILE", "OS_REGION_NAME", "OS_INTERFACE", "OS_CACERT", "OS_CERT", "OS_KEY"} {
		if value := os.Getenv(name); value != strings.TrimSpace(value) {
			if err := os.Setenv(name, strings.TrimSpace(value)); err != nil {
				return err
			}
		}
	}
	return nil
}

func fromCloudsYAML(cloud string) (Credentials, error) {
	if err := trimVariables(); err != nil {
		return Credentials{}, err
	}
	auth, endpoint, config, err := clouds.Parse(clouds.WithCloudName(cloud))
	if err != nil {
		if strings.Contains(err.Error(), "yaml: ") && !strings.Contains(err.Error(), "clouds.yaml: ") {
			// the parser would quote a value
			err = errors.New("clouds.yaml or secure.yaml is not valid YAML of the expected shape")
		}
		return Credentials{}, err
	}
	scope := cmp.Or(auth.Scope, &gophercloud.AuthScope{})
	c := Credentials{
		AuthURL: auth.IdentityEndpoint, Region: endpoint.Region, Interface: string(endpoint.Availability), TLS: config,
		UserID: auth.UserID, Username: auth.Username, UserDomainID: auth.DomainID, UserDomainName: auth.DomainName,
		// The file that Horizon offers for download leaves the password to the variable.
		Password:  strings.TrimRight(cmp.Or(auth.Password, os.Getenv("OS_PASSWORD")), "\r\n"),
		ProjectID: scope.ProjectID, ProjectName: scope.ProjectName, TrustID: scope.TrustID,
		CredentialID: auth.ApplicationCredentialID, CredentialName: auth.ApplicationCredentialName,
		CredentialSecret: auth.ApplicationCredentialSecret,
	}
	if c.ProjectName != "" {
		c.ProjectDomainID, c.ProjectDomainName = scope.DomainID, scope.DomainName
	}
	// A value that a template took from a Secret, or a block scalar, ends in a newline.
	for _, value := range []*string{
		&c.AuthURL, &c.Region, &c.UserID, &c.Username, &c.UserDomainID, &c.UserDomainName, &c.ProjectID, &c.ProjectName,
		&c.ProjectDomainID, &c.ProjectDomainName, &c.TrustID, &c.CredentialID, &c.CredentialName, &c.CredentialSecret,
	} {
		*value = strings.TrimSpace(*value)
	}
	return c, c.check(cloudsYAMLNames)
}

func (c Credentials) byCredential() bool {
	return c.CredentialID+c.CredentialName+c.CredentialSecret != ""
}

// check quotes no value, since a secret may have been put in the wrong place.
func (c Credentials) check(name spelling) error {
	need := func(keys ...string) error {
		for i, key := range keys {
			keys[i] = name(key)
		}
		return fmt.Errorf("%s must be set", strings.Join(keys, " or "))
	}
	switch {
	case !cloudhttp.IsBaseURL(c.AuthURL):
		return fmt.Errorf("%s must be an http(s) URL without user or query", name("auth_url"))
	case !slices.Contains([]string{"", "public", "internal", "admin"}, c.Interface):
		return fmt.Errorf("%s must be public, internal or admin", name("interface"))
	case c.byCredential() && c.CredentialSecret == "":
		return need("application_credential_secret")
	case c.byCredential() && c.CredentialID+c.CredentialName == "":
		return need("application_credential_id", "application_credential_name")
	case c.CredentialID != "":
		return nil
	case !c.byCredential() && c.Password == "":
		return need("password", "application_credential_secret")
	case c.UserID+c.Username == "":
		return need("username", "user_id")
	case c.UserID+c.UserDomainID+c.UserDomainName == "":
		return need("user_domain_name", "user_domain_id")
	case c.byCredential() || c.TrustID != "" || c.ProjectID != "":
		return nil
	case c.ProjectName == "":
		return need("project_name", "project_id", "trust_id")
	case c.ProjectDomainID+c.ProjectDomainName+c.UserDomainID+c.UserDomainName == "":
		return need("project_domain_name", "project_domain_id")
	}
	return nil
}

// options keeps an ID over a name. An openrc often gives both, which gophercloud refuses.
func (c Credentials) options() *gophercloud.AuthOptions {
	o := &gophercloud.AuthOptions{UserID: c.UserID}
	if c.UserID == "" {
		o.Username = c.Username
		o.DomainID, o.DomainName = idOrName(c.UserDomainID, c.UserDomainName)
	}
	if c.byCredential() {
		o.ApplicationCredentialID, o.ApplicationCredentialName = idOrName(c.CredentialID, c.CredentialName)
		o.ApplicationCredentialSecret = c.CredentialSecret
		return o
	}
	o.Password, o.Scope = c.Password, &gophercloud.AuthScope{}
	switch {
	case c.TrustID != "":
		o.Scope.TrustID = c.TrustID
	case c.ProjectID != "":
		o.Scope.ProjectID = c.ProjectID
	default:
		o.Scope.ProjectName = c.ProjectName
		o.Scope.DomainID, o.Scope.DomainName = idOrName(c.ProjectDomainID, c.ProjectDomainName)
		if o.Scope.DomainID+o.Scope.DomainName == "" {
			o.Scope.DomainID, o.Scope.DomainName = idOrName(c.UserDomainID, c.UserDomainName)
		}
	}
	return o
}

func idOrName(id, name string) (string, string) {
	if id != "" {
		return id, ""
	}
	return "", name
}
