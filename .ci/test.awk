# Shortens the output of "go test -v" to a line for each package that passes and
# the log of each test that does not. Skipped tests go to the file in skips, each
# with a tab and its reason. Finished packages go to the file in done.

function reset() {
	n = 0
	current = ""
	skipped = 0
	split("", last)
	split("", passed)
}

function dump(i) {
	for (i = 1; i <= n; i++)
		if (!(owner[i] in passed))
			print line[i]
}

/^=== (RUN|CONT|NAME|PAUSE) / { current = $3; next }
/^ *--- PASS: / { passed[$3] = 1; current = ""; next }
/^ *--- SKIP: / { passed[$3] = 1; current = ""; skip[++skipped] = $3 "\t" last[$3]; next }
/^ *--- FAIL: / { current = "" }
/^\? .*\[no test files\]/ { next }

/^(ok  |FAIL)\t/ {
	if ($1 == "FAIL")
		dump()
	for (i = 1; i <= skipped; i++)
		print $2 " " skip[i] > skips
	print $2 > done
	fflush(done)
	print
	fflush()
	reset()
	next
}

{
	line[++n] = $0
	owner[n] = current
	reason = $0
	if (sub(/^ +[^ ]+\.go:[0-9]+: /, "", reason))
		last[current] = reason
}

END { dump() }
