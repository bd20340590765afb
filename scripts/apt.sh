# shellcheck shell=sh
# An apt with its own state in ./apt. It needs no root, and leaves the system's apt and dpkg alone.
# The caller loads lib.sh.

# mirror ARCHIVE: where this machine already gets `debian` or `debian-security`.
mirror() {
	if [ -n "${EPROF_DEBIAN_MIRROR-}" ]; then
		echo "${EPROF_DEBIAN_MIRROR%/}${1#debian}"
	else
		# shellcheck disable=SC2016 # apt expands it
		apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Component: main' | grep -m1 "/$1/\$"
	fi
}

# private_apt apt-get|apt-cache ARG...
private_apt() {
	"$@" -q -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" \
		-o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts="$state/none" \
		-o Dir::Etc::Preferences="$state/status" -o Dir::Etc::PreferencesParts="$state/none" \
		-o APT::Architecture="${architectures%%,*}" -o APT::Architectures="$architectures" \
		-o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none -o Acquire::Retries=3
}

# read_index deb|deb-src SUITE ARCH[,ARCH]: the index is read afresh, since a mirror drops old versions.
read_index() {
	need apt-get apt
	keyring=/usr/share/keyrings/debian-archive-keyring.gpg
	[ -e $keyring ] || die "$keyring is missing: install debian-archive-keyring"
	case $2 in *-security) archive=debian-security ;; *) archive=debian ;; esac
	url=$(mirror $archive) || die "apt knows no mirror of $archive: set EPROF_DEBIAN_MIRROR"
	state=$PWD/apt architectures=$3
	rm -rf "$state" tree
	mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/none"
	: >"$state/status"
	echo "$1 [signed-by=$keyring] $url $2 main" >"$state/sources.list"
	# The system's hooks act on the system's folders; its proxy settings still apply.
	printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$state/no-hooks"
	private_apt apt-get -c "$state/no-hooks" update --error-on=any
}
