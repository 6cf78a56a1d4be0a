package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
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

// maxDecimal is above any price in any currency. Sums of such numbers stay finite.
const maxDecimal = 1e12

// thousands matches a number whose comma may be a decimal one, or group digits.
var thousands = regexp.MustCompile(`^[1-9][0-9]{0,2},[0-9]{3}$`)

// Value returns the number, or fallback if none is set. It may have a decimal comma.
func (d Decimal) Value(fallback float64) (float64, error) {
	text := strings.TrimSpace(string(d))
	if text == "" {
		return fallback, nil
	}
	dotted := strings.Replace(text, ",", ".", 1)
	if thousands.MatchString(text) {
		return 0, fmt.Errorf("%q could mean %s or %s: write one of those", text, dotted, strings.Replace(text, ",", "", 1))
	}
	v, err := strconv.ParseFloat(dotted, 64)
	if err != nil || v < 0 || v > maxDecimal || math.IsNaN(v) {
		return 0, fmt.Errorf("%.40q must be a number such as 0.068, without a sign or a unit", text)
	}
	return v, nil
}

// DecimalOf writes a number that Sluice has worked out, to twelve digits.
func DecimalOf(v float64) Decimal {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 12, 64), 64)
	return Decimal(strconv.FormatFloat(rounded, 'f', -1, 64))
}

// Float reads what [DecimalOf] has written. Anything else is zero.
func (d Decimal) Float() float64 {
	v, err := strconv.ParseFloat(string(d), 64)
	if err != nil || math.IsNaN(v) || math.IsInf(v, 0) {
		return 0
	}
	return v
}

// Share is Value for a number from 0 to 1, which may also be written as a percentage.
func (d Decimal) Share(fallback float64) (float64, error) {
	number, percent := strings.CutSuffix(strings.TrimSpace(string(d)), "%")
	v, err := Decimal(number).Value(fallback)
	if percent {
		v /= 100
	}
	if err != nil || v > 1 || percent && number == "" {
		return 0, fmt.Errorf("%.40q must be a share from 0 to 1, such as 0.6 or 60%%", string(d))
	}
	return v, nil
}

// Duration is a time span such as "10m" or "1d12h", parsed on use like a [Decimal].
//
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h|d|w))+)$')",message="must be a duration with the units s, m, h, d or w, such as 10m or 1d12h"
type Duration string

// maxDuration is what a longer span is read as. It means never, and sums of it do not overflow.
const maxDuration = 50 * 365 * 24 * time.Hour

var (
	durationPart  = regexp.MustCompile(`([0-9]+(?:[.][0-9]+)?)(ms|s|m|h|d|w)`)
	durationUnits = map[string]time.Duration{
		"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour,
	}
)

// Value returns the span, or fallback if none is set. A day is 24 hours.
func (d Duration) Value(fallback time.Duration) (time.Duration, error) {
	switch {
	case d == "":
		return fallback, nil
	case d == "0":
		return 0, nil
	case durationPart.ReplaceAllString(string(d), "") != "":
		return 0, fmt.Errorf("%.40q must be a duration with the units s, m, h, d or w, such as 10m or 1d12h", string(d))
	}
	var total float64
	for _, part := range durationPart.FindAllStringSubmatch(string(d), -1) {
		amount, _ := strconv.ParseFloat(part[1], 64) // too many digits give infinity
		total += amount * float64(durationUnits[part[2]])
	}
	return time.Duration(math.Round(min(total, float64(maxDuration)))), nil
}

// Timed reports whether the budget is in force only at some times.
func (b Budget) Timed() bool { return b.Cron != "" || b.From != "" || b.Until != "" }

// Allows returns how many of total nodes may be leaving at once.
func (b Budget) Allows(total int) (int, error) {
	text := b.Nodes.String()
	digits, percent := strings.CutSuffix(text, "%")
	n, err := strconv.Atoi(strings.TrimSpace(digits))
	if err != nil || n < 0 || percent && n > 100 {
		return 0, fmt.Errorf("%.40q must be a count such as 2, or a whole percentage up to 100%%", text)
	}
	if percent {
		return (total*n + 99) / 100, nil
	}
	return n, nil
}

// ErrAmount is the sentence for a quantity that cannot be read. The CRDs have it too.
var ErrAmount = errors.New("must be an amount such as 2, 500m or 16Gi")

// maxAmountLength and the two digits of an exponent bound the cost of arithmetic on a quantity.
const maxAmountLength = 64

var longExponent = regexp.MustCompile(`[eE][-+]?[0-9]{3}`)

// ParseAmount reads a quantity that is not negative, from a JSON string or number.
func ParseAmount(value []byte) (resource.Quantity, error) {
	var amount resource.Quantity
	if len(value) > maxAmountLength || longExponent.Match(value) {
		return amount, fmt.Errorf("%w, of at most %d characters and with an exponent of at most two digits",
			ErrAmount, maxAmountLength)
	}
	if err := amount.UnmarshalJSON(value); err != nil || amount.Sign() < 0 {
		return amount, ErrAmount
	}
	return amount, nil
}
