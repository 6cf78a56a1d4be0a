# shellcheck shell=bash
# Installs programs from conda-forge. Like every script here, it keeps to what
# macOS has: bash 3.2 and POSIX tools.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/sluice

# conda_tool prints the first installer on the PATH.
conda_tool() {
	command -v micromamba || command -v mamba || command -v conda
}

# conda_has PREFIX NAME[=VERSION]... succeeds if each package is whole. An
# installer writes a package's record only after the last of its files.
conda_has() {
	local prefix=$1 spec pattern records
	shift
	for spec; do
		case $spec in
		*=*) pattern="${spec%%=*}-${spec#*=}-*.json" ;;
		*) pattern="$spec-[0-9]*.json" ;;
		esac
		# shellcheck disable=SC2206 # the pattern is meant to expand
		records=("$prefix"/conda-meta/$pattern)
		[ -s "${records[0]}" ] || return 1
	done
}

# conda_install NAME SPEC... replaces whatever is in $cache/NAME, and leaves
# nothing there if it fails.
conda_install() {
	local prefix=$cache/$1 tool
	shift
	if ! tool=$(conda_tool); then
		echo "There is no micromamba, mamba or conda on the PATH." >&2
		return 1
	fi
	echo "Installing $* from conda-forge into $prefix" >&2
	rm -rf "$prefix"
	if ! { mkdir -p "$cache" && "$tool" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2; }; then
		rm -rf "$prefix"
		echo "The install with $tool failed." >&2
		return 1
	fi
}
