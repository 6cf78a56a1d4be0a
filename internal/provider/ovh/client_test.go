package ovh_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	clocktest "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func TestNewIsOfflineAndIgnoresStraySettings(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("ovh.conf", []byte("[broken"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"OVH_ENDPOINT", "OVH_APPLICATION_KEY", "OVH_CLIENT_ID", "OVH_ACCESS_TOKEN"} {
		t.Setenv(name, "stray")
	}
	for _, method := range authMethods {
		c := newCloud(t, method, ovhsim.Config{})
		c.AddGroup("workers", 1, 0, 9)
		p := c.Provider()
		if c.Calls() != 0 {
			t.Errorf("%s: New made %d calls", method, c.Calls())
		}
		c.read(p, "workers")
	}
}

func TestWriteHoldsOnlyTheSizeAndNodeIDs(t *testing.T) {
	c, p, g := newWarm(t, byKey)
	receipt, err := p.Resize(t.Context(), g, provider.ResizeRequest{From: 3, To: 4})
	if err != nil || receipt.RequestID == "" {
		t.Errorf("receipt %+v, error %v", receipt, err)
	}
	target := c.Machines("workers")[0].ID
	c.must(c.resize(p, c.read(p, "workers"), 3, target))
	for i, want := range []string{`{"desiredNodes":4}`, `{"desiredNodes":3,"nodesToRemove":["` + target + `"]}`} {
		if got := c.Sim.Writes()[i].Body; got != want {
			t.Errorf("sent %s, want %s", got, want)
		}
	}
}

func TestWriteIsSentOnceWhateverTheReply(t *testing.T) {
	for _, method := range authMethods {
		for status, refused := range map[int]bool{
			301: false, 307: false, 308: false, 400: true, 401: true, 403: true, 404: true, 408: false,
			409: true, 422: true, 429: false, 500: false, 503: false, 504: false,
		} {
			c, p, g := newWarm(t, method)
			var requests atomic.Int32
			c.intercept(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				w.Header().Set("Location", r.URL.Path)
				w.WriteHeader(status)
			})
			err := c.resize(p, g, 4)
			if err == nil || isRefused(err) != refused || requests.Load() != 1 ||
				errors.Is(err, provider.ErrUnauthorized) != (status == 401 || status == 403) {
				t.Errorf("%s, status %d: %d requests, error %v", method, status, requests.Load(), err)
			}
		}
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestTransportCannotRewindAWrite(t *testing.T) {
	c, _, g := newWarm(t, byToken)
	c.cfg.Transport = transportFunc(func(r *http.Request) (*http.Response, error) {
		return nil, fmt.Errorf("rewindable: %t", r.GetBody != nil)
	})
	wantText(t, c.resize(c.Provider(), g, 4), "rewindable: false")
}

func TestIDsStayInsideTheirPathSegment(t *testing.T) {
	c := newCloud(t, byKey, ovhsim.Config{ProjectID: "a/b?c", ClusterID: "d e#f%"})
	c.AddGroup("workers", 1, 0, 9)
	p := c.Provider()
	g := c.read(p, "workers")
	for _, id := range []string{g.ID + "?x=1", "../nodepool/" + g.ID, "..", ""} {
		g.ID = id
		if err := c.resize(p, g, 2); !isRefused(err) || c.Size("workers") != 1 {
			t.Errorf("ID %q: size %d, error %v", id, c.Size("workers"), err)
		}
	}
}

func TestRetryAfterIsReadAndBounded(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"42": 42 * time.Second, "0": time.Second, "": 10 * time.Second, "-5": 10 * time.Second, "soon": 10 * time.Second,
		"3600": 5 * time.Minute, "99999999999999999999999": 5 * time.Minute,
		"Mon, 05 Jan 2026 09:01:30 GMT": 90 * time.Second, "Mon, 05 Jan 2026 08:00:00 GMT": time.Second,
	} {
		for _, method := range authMethods { // cold, so that the 429 meets authentication too
			c := newCloud(t, method, ovhsim.Config{})
			c.intercept(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Retry-After", header)
				w.WriteHeader(http.StatusTooManyRequests)
			})
			err := c.readError(c.Provider())
			if e, ok := errors.AsType[*provider.ThrottledError](err); !ok || e.RetryAfter != want {
				t.Errorf("%s, Retry-After %q: got %v, want %s", method, header, err, want)
			}
		}
	}
}

func TestTokenIsRenewedBeforeItExpires(t *testing.T) {
	c, p, g := newWarm(t, byOAuth2)
	c.Advance(time.Hour - 30*time.Second)
	c.must(c.resize(p, g, 4))
	if n := c.CallsTo("", "/oauth2/token"); n != 2 {
		t.Errorf("%d token calls, want 2", n)
	}
}

func TestRejectedTokenIsRenewedOncePerRead(t *testing.T) {
	c, p, _ := newWarm(t, byOAuth2)
	c.Inject(ovhsim.Fault{Path: "/nodes", Status: http.StatusUnauthorized})
	c.read(p, "workers")
	if n := c.CallsTo("", "/oauth2/token"); n != 2 {
		t.Errorf("%d token calls, want 2", n)
	}
	before := c.CallsTo("", "/nodes")
	c.Inject(ovhsim.Fault{Path: "/nodes", Status: http.StatusUnauthorized, Count: ovhsim.Forever})
	if err := c.readError(p); !errors.Is(err, provider.ErrUnauthorized) || c.CallsTo("", "/nodes")-before != 2 {
		t.Errorf("got %v after %d tries", err, c.CallsTo("", "/nodes")-before)
	}
}

func TestMissingTokenRouteIsNotAMissingPoolOrCluster(t *testing.T) {
	c, _, _ := newWarm(t, byOAuth2)
	c.cfg.TokenURL += "/mistyped"
	err := c.readError(c.Provider())
	wantText(t, err, "OAuth2 token", "404")
	if errors.Is(err, provider.ErrNotFound) || errors.Is(err, provider.ErrWrongCluster) {
		t.Errorf("got %v", err)
	}
}

func TestClockOffsetIsMeasuredAgainAfterAJump(t *testing.T) {
	remote := clocktest.NewFakePassiveClock(time.Now().Add(-time.Hour))
	c := newCloud(t, byKey, ovhsim.Config{SignatureClock: remote})
	c.AddGroup("workers", 1, 0, 9)
	p := c.Provider()
	c.read(p, "workers")

	remote.SetTime(time.Now())
	g := c.read(p, "workers")

	remote.SetTime(time.Now().Add(time.Hour))
	if err := c.resize(p, g, 2); !isRefused(err) ||
		!errors.Is(err, provider.ErrUnauthorized) || c.CallsTo(http.MethodPut, "") != 1 {
		t.Errorf("got %v after %d writes, want one refused", err, c.CallsTo(http.MethodPut, ""))
	}
	c.must(c.resize(p, g, 2))
}

func TestSlowRouteObeysTheTimeoutAndTheContext(t *testing.T) {
	for route, method := range map[string]string{"/auth/time": byKey, "/oauth2/token": byOAuth2, "/nodes": byToken} {
		c, _, _ := newWarm(t, method)
		c.Inject(ovhsim.Fault{Path: route, Delay: time.Hour, Count: ovhsim.Forever})
		c.cfg.Timeout = time.Hour
		patient := c.Provider()
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := patient.Read(ctx, c.Ref("workers"))
		cancel()
		c.cfg.Timeout = 50 * time.Millisecond
		for _, err := range []error{err, c.readError(c.Provider())} {
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s: got %v", route, err)
			}
		}
		c.ClearFaults()
		c.read(patient, "workers")
	}
}

func TestMissingPermissionIsNamed(t *testing.T) {
	c, p, g := newWarm(t, byOAuth2)
	c.intercept(reply(http.StatusForbidden, `{"class":"Client::Forbidden","message":"`+strings.Repeat("long ", 100)+
		`","details":{"unauthorizedActionsByIAM":"publicCloudProject:apiovh:kube/nodepool/edit"}}`))
	wantText(t, c.resize(p, g, 4), "not authorized", "missing IAM permission: publicCloudProject:apiovh:kube/nodepool/edit")
}

func TestErrorsHoldNoSecretsAndOnlyShortPlainText(t *testing.T) {
	for _, method := range authMethods {
		for _, shape := range []string{"json", "text", "token error", "not HTTP"} {
			c, warm, g := newWarm(t, method)
			secrets := strings.Fields(strings.Join([]string{
				c.cfg.ApplicationSecret, c.cfg.ConsumerKey, c.cfg.ClientSecret, c.cfg.AccessToken,
			}, " "))
			var bearer atomic.Pointer[string]
			c.intercept(func(w http.ResponseWriter, r *http.Request) {
				token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
				if isBearer {
					bearer.Store(&token)
				}
				echo := "echo " + token + " " + strings.Join(secrets, " ")
				switch padding := strings.Repeat("é", 5000); shape {
				case "json":
					reply(400, `{"message":"\u001b[2J\n\u202e`+echo+padding+`"}`)(w, r)
				case "text":
					reply(502, "\x1b[2J\r\n\xff"+echo+padding)(w, r)
				case "token error":
					reply(map[bool]int{true: 200, false: 500}[r.Method == http.MethodPost], `{"error":"`+echo+`"}`)(w, r)
				case "not HTTP":
					if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
						fmt.Fprintf(conn, "%s\r\n\r\n", strings.ReplaceAll(echo, " ", "_"))
						conn.Close()
					}
				}
			})
			for _, err := range []error{c.readError(warm), c.resize(warm, g, 4), c.readError(c.Provider())} {
				if err == nil {
					t.Fatalf("%s, %s: no error", method, shape)
				}
				text := err.Error()
				leaks := len(text) > 400 || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
				for _, secret := range secrets {
					leaks = leaks || strings.Contains(text, secret)
				}
				if token := bearer.Load(); leaks || token != nil && strings.Contains(text, *token) {
					t.Errorf("%s, %s: %q", method, shape, text)
				}
				if shape != "not HTTP" { // a broken connection may come first
					wantText(t, err, "echo", "***")
				}
			}
		}
	}
}
