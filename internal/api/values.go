package api

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Decimal is a number written with or without quotes. It is kept as text and
// parsed on use, so that a bad value breaks one object and not the list it is in.
//
// +kubebuilder:validation:Type=""
// +kubebuilder:pruning:PreserveUnknownFields
type Decimal string

// UnmarshalJSON keeps any JSON value as its text.
func (d *Decimal) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		text = string(data)
	}
	*d = Decimal(text)
	return nil
}

// Value returns the number, or fallback if none is set.
func (d Decimal) Value(fallback float64) (float64, error) {
	if d == "" {
		return fallback, nil
	}
	v, err := strconv.ParseFloat(string(d), 64)
	if err != nil || v < 0 || math.IsNaN(v) || math.IsInf(v, 0) {
		return 0, fmt.Errorf("%q is not a number of at least 0, such as 0.5", string(d))
	}
	return v, nil
}

// Duration is a time span such as "10m" or "1h30m", parsed on use like a [Decimal].
//
// +kubebuilder:validation:Pattern=`^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$`
// +kubebuilder:validation:MaxLength=32
type Duration string

// Value returns the span, or fallback if none is set.
func (d Duration) Value(fallback time.Duration) (time.Duration, error) {
	if d == "" {
		return fallback, nil
	}
	v, err := time.ParseDuration(string(d))
	if err != nil || v < 0 {
		return 0, fmt.Errorf("%q is not a duration such as 90s or 10m", string(d))
	}
	return v, nil
}

// Allows returns how many of total nodes may be leaving at once.
func (b Budget) Allows(total int) (int, error) {
	text := b.Nodes.String()
	digits, percent := strings.CutSuffix(text, "%")
	n, err := strconv.Atoi(digits)
	if err != nil || n < 0 || percent && n > 100 {
		return 0, fmt.Errorf("%q is not a count or a percentage up to 100%%", text)
	}
	if percent {
		return (total*n + 99) / 100, nil
	}
	return n, nil
}
