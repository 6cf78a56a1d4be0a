package api

import (
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Decoding is the option with which Sluice's own kinds are read. A CRD accepts more than the
// Go types do, and one value that fails to decode would fail every pass, or hide every Pool.
var Decoding = json.WithUnmarshalers(json.JoinUnmarshalers(
	json.UnmarshalFunc(func(value []byte, t *metav1.MicroTime) error { return decodeTime(value, &t.Time) }),
	json.UnmarshalFunc(func(value []byte, t *metav1.Time) error { return decodeTime(value, &t.Time) }),
	json.UnmarshalFunc(decodeInt32),
	json.UnmarshalFunc(decodeIntOrString),
	json.UnmarshalFunc(decodeQuantity),
	json.UnmarshalFunc(decodeTimeout),
))

// dateTime is the API server's reading of the format date-time, which is wider than RFC 3339.
var dateTime = regexp.MustCompile(`(?i)^(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(?:.(\d+))?(?:Z|([-+])(\d\d):(\d\d))`)

func decodeTime(value []byte, into *time.Time) error {
	var text string
	if err := json.Unmarshal(value, &text); err != nil || text == "" {
		return err
	}
	var offset time.Duration
	if part := dateTime.FindStringSubmatch(text); part != nil {
		text = part[1] + "T" + part[2] + "." + part[3] + "0Z"
		offset, _ = time.ParseDuration(part[4] + part[5] + "h" + part[6] + "m") // Z has no digits, and gives zero
	}
	t, err := time.Parse(time.RFC3339, text)
	*into = t.Add(-offset).Truncate(time.Microsecond).Local()
	return err
}

// decodeInt32 reads a number that is out of range as the nearest that is not.
func decodeInt32(value []byte, into *int32) error {
	var n int64
	err := json.Unmarshal(value, &n)
	*into = int32(min(max(n, math.MinInt32), math.MaxInt32))
	return err
}

func decodeIntOrString(value []byte, into *intstr.IntOrString) error {
	if value[0] == '"' {
		return into.UnmarshalJSON(value)
	}
	return decodeInt32(value, &into.IntVal)
}

// decodeQuantity gives -1 for one that cannot be used, so that its reader can name the field.
func decodeQuantity(value []byte, into *resource.Quantity) error {
	amount, err := ParseAmount(value)
	if err != nil {
		amount = resource.MustParse("-1")
	}
	*into = amount
	return nil
}

// decodeTimeout leaves one that cannot be read unset.
func decodeTimeout(value []byte, into *metav1.Duration) error {
	into.Duration, _ = Duration(strings.Trim(string(value), `"`)).Value(0)
	return nil
}
