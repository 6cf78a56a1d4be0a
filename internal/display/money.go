package display

import (
	"math"
	"strconv"
	"strings"
)

// HoursPerMonth is the length of an average month, by which every monthly figure goes.
const HoursPerMonth = 730

// Money gives an amount such as "0.0681 EUR" or "49.71 EUR", or the bare figure if the currency is not known.
func Money(amount float64, currency string) string {
	figure := strconv.FormatFloat(amount, 'f', 2, 64)
	if math.Abs(amount) < 1 {
		figure = strconv.FormatFloat(amount, 'f', 4, 64)
		figure = strings.TrimSuffix(strings.TrimSuffix(figure, "0"), "0")
	}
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
	return Money(perHour, currency) + " an hour"
}
