package controlplane

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
)

const (
	auditPolicyFile = "audit-policy.yaml"
	auditLogFile    = "audit.log"
)

// User is an extra identity, for telling one client's requests from the rest.
type User struct {
	// Name may be a service account's, system:serviceaccount:NAMESPACE:NAME.
	Name string
	// Restricted users may do only what RBAC grants them. Others may do anything.
	Restricted bool
}

// Account is how a [User] connects.
type Account struct {
	Name string
	// Kubeconfig is a path.
	Kubeconfig string
	// Config has no client-side rate limit.
	Config *rest.Config
}

// Request is one API request, as the API server understood it.
type Request struct {
	// Verb is Kubernetes' own: get, list, watch, create, update, patch or delete.
	Verb string
	URI  string
	// The rest is empty for a request that names no resource.
	Resource, Subresource, Namespace, Name string
}

// Names end up in a CSV file, a policy and a file name.
var userName = regexp.MustCompile(`^[a-z0-9][a-z0-9:.-]*$`)

func validateUsers(users []User) error {
	taken := map[string]bool{adminName: true}
	for _, user := range users {
		if !userName.MatchString(user.Name) {
			return fmt.Errorf("user name %q does not match %s", user.Name, userName)
		}
		if taken[user.Name] {
			return fmt.Errorf("user name %q is already taken", user.Name)
		}
		taken[user.Name] = true
	}
	return nil
}

// auditPolicy records each request on arrival, so it is in the log by the time
// its client has an answer.
func auditPolicy(users []User) []byte {
	policy := []byte("apiVersion: audit.k8s.io/v1\nkind: Policy\nomitStages: " +
		"[ResponseStarted, ResponseComplete, Panic]\nrules:\n")
	for _, user := range users {
		policy = fmt.Appendf(policy, "- {level: Metadata, users: [%q]}\n", user.Name)
	}
	return append(policy, "- {level: Metadata, userGroups: [\"system:serviceaccounts\"]}\n- {level: None}\n"...)
}

func (p *Plane) userKubeconfig(name string) string { return p.path("kubeconfig-" + name) }

// Account returns the credentials of one of [Options.Users].
func (p *Plane) Account(name string) (Account, error) {
	token, ok := p.creds.userTokens[name]
	if !ok {
		return Account{}, fmt.Errorf("user %q is not in Options.Users", name)
	}
	return Account{Name: name, Kubeconfig: p.userKubeconfig(name), Config: p.config(token)}, nil
}

// ForgetRequests has [Plane.Requests] leave out those that were made so far. None may be on its way.
func (p *Plane) ForgetRequests() error {
	log, err := os.Stat(p.path(auditLogFile))
	if err != nil {
		return fmt.Errorf("read the audit log: %w", err)
	}
	p.forgotten.Store(log.Size())
	return nil
}

// Requests returns every request that these users have made, oldest first. Each is
// one of [Options.Users] or, if there are any of those, a ServiceAccount.
func (p *Plane) Requests(users ...string) ([]Request, error) {
	for _, user := range users {
		if _, err := p.Account(user); err != nil && (len(p.opts.Users) == 0 || !strings.HasPrefix(user, serviceAccountPrefix)) {
			return nil, err
		}
	}
	log, err := os.ReadFile(p.path(auditLogFile))
	if err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	var requests []Request
	for line := range bytes.Lines(log[p.forgotten.Load():]) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // still being written
		}
		var event struct {
			Verb       string
			RequestURI string
			User       struct{ Username string }
			ObjectRef  Request
		}
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, fmt.Errorf("read the audit log: %w", err)
		}
		if slices.Contains(users, event.User.Username) {
			request := event.ObjectRef
			request.Verb, request.URI = event.Verb, event.RequestURI
			requests = append(requests, request)
		}
	}
	return requests, nil
}
