package display

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// HoursPerMonth is the length of an average month, by which every monthly figure goes.
const HoursPerMonth = 730

// Money gives an amount such as "0.0681 EUR" or "49.71 EUR", or the bare figure if the currency is not known.
func Money(amount float64, currency string) string {
	if math.Abs(amount) < 1 {
		return Hourly(amount, currency)
	}
	return withCurrency(strconv.FormatFloat(amount, 'f', 2, 64), currency)
}

// Hourly is Money with up to four decimals at any size. Rounded to cents, a rate would not multiply to the month beside it.
func Hourly(amount float64, currency string) string {
	figure := strconv.FormatFloat(amount, 'f', 4, 64)
	return withCurrency(strings.TrimSuffix(strings.TrimSuffix(figure, "0"), "0"), currency)
}

func withCurrency(figure, currency string) string {
	if figure == "-0.00" {
		figure = "0.00"
	}
	if currency == "" {
		return figure
	}
	return figure + " " + Escape(currency)
}

// Saving words what a replacement saves. An estimate compares node sizes, so its figure is no sum of money.
func Saving(perHour float64, currency string, estimated bool) string {
	if estimated {
		return "an unknown sum (a pool has no price, so this goes by node sizes)"
	}
	return Hourly(perHour, currency) + " an hour"
}

// Span words the hours that a sum covers.
func Span(hours float64) string {
	switch {
	case hours >= 48:
		return fmt.Sprintf("%.1f days", hours/24)
	case hours >= 1:
		return fmt.Sprintf("%.1f hours", hours)
	}
	return time.Duration(hours * float64(time.Hour)).Round(time.Second).String()
}
