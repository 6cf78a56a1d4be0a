package settings

import (
	"cmp"
	"errors"
	"strings"

	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/auth"
	"sluice.dev/sluice/internal/kube"
)

// authSettings say who may call a replica.
//
// +settings SLUICE Serving
type authSettings struct {
	// AuthAudience makes events need a ServiceAccount token, and all tokens be for this audience rather than `sluice`.
	// Callers on loopback then need a token too.
	AuthAudience string `split_words:"true"`
	// AuthSubjects are users who may call every route without an RBAC rule, with commas between. A final `*` matches any ending.
	AuthSubjects []string `split_words:"true"`
}

// Callers says who may call a replica.
type Callers struct {
	// Guard is nil if every caller is trusted.
	Guard *auth.Guard
	// AnyoneMaySend says that events need no token.
	AnyoneMaySend bool
}

// Access returns who may call. The client reviews their tokens.
func Access(client *kube.Client) (Callers, error) {
	s, err := load[authSettings](prefix)
	if err != nil {
		return Callers{}, err
	}
	audience, subjects := strings.TrimSpace(s.AuthAudience), withoutBlanks(s.AuthSubjects)
	if audience == "" && len(subjects) > 0 {
		return Callers{}, errors.New("SLUICE_AUTH_SUBJECTS needs SLUICE_AUTH_AUDIENCE")
	}
	local, err := Private()
	if err != nil || local && audience == "" {
		return Callers{}, err
	}
	config := auth.Config{
		Client: client, Audience: cmp.Or(audience, auth.DefaultAudience), Subjects: subjects, Clock: clock.RealClock{},
	}
	return Callers{Guard: auth.NewGuard(config), AnyoneMaySend: audience == ""}, nil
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
