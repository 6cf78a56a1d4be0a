# Adds to the spec of a generated CRD what markers cannot say of Kubernetes' own types.

# add prints a line at the indentation of the present one.
function add(text) { print indent text }

{ indent = $0; sub(/[^ ].*/, "", indent) }
/^          [a-zA-Z]+:$/ { spec = $1 == "spec:" }
/^              [a-zA-Z]+:$/ { selector = $1 == "selector:" }
/^ +(key|operator|values|matchLabels):$/ { field = $1 }

# A failed pattern is shown to the user as it is, so CEL judges a quantity instead. Before
# Kubernetes 1.34 it cannot be told that an int-or-string is short, and can then afford only
# isQuantity, on 30 of them. That hangs on a long exponent, so long values are left to the
# pattern, behind a double negation that keeps it out of the message. CEL prices == on types
# by the length of the value, hence "in".
spec && $1 == "pattern:" && /KMGTPE/ {
	add("not:")
	add("  minLength: 9")
	add("  not:")
	add("    pattern: " $2)
	add("x-kubernetes-validations:")
	add("- message: must be an amount such as 2, 500m or 16Gi")
	add("  rule: type(self) in [int] || size(self) > 8 || isQuantity(self)")
	next
}

{ print }

# CEL may not read what is unbounded. The Ledger shares the type of a template, and gets no bound.
spec && /^ +(allocatable|headroom|limits):$/ { add("  maxProperties: 30") }
selector && $1 == "matchLabels:" { add("  maxProperties: 100") }
selector && $1 == "matchExpressions:" { add("  maxItems: 100") }
selector && $1 == "values:" { add("  maxItems: 200") }
selector && /^ +type: string$/ {
	if (field == "operator:") add("enum: [In, NotIn, Exists, DoesNotExist]")
	else add("maxLength: " (field == "key:" ? 317 : 63))
}
