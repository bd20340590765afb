# shellcheck shell=sh
# Shared by the scripts that make and check packages. The caller sets ROOT and loads lib.sh.

manifest_value() { sed -n "s/^$1 = \"\(.*\)\"\$/\1/p" "$ROOT/Cargo.toml" | head -n 1; }

# shellcheck disable=SC2034 # the callers read these
VERSION=$(manifest_value version) RELEASE=$ROOT/dist/release LAYER=$ROOT/packaging/meta-eprof

# help_commands EPROF: the commands that `eprof --help` lists.
help_commands() { "$1" --help | sed -n '/^Commands:$/,/^$/s/^  \([a-z][^ ]*\) .*/\1/p'; }

# copy_checkout FOLDER: the files that git tracks, as they are now.
copy_checkout() {
	git -C "$ROOT" ls-files --error-unmatch Cargo.toml >/dev/null 2>&1 || die "$ROOT is not a git checkout"
	mkdir -p "$1"
	(cd "$ROOT" && git ls-files -z | xargs -0 cp -P --parents -t "$1")
}

# Sets SCRATCH to a folder that goes when the script ends.
make_scratch() {
	SCRATCH=$(mktemp -d)
	trap 'rm -rf "$SCRATCH"' EXIT
	trap 'exit 1' HUP INT TERM
}
