package settings

import (
	"cmp"
	"errors"
	"strings"

	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/auth"
	"sluice.dev/sluice/internal/kube"
)

type authSettings struct {
	AuthAudience string   `split_words:"true"`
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
