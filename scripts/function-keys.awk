# For each function that nm lists, prints its address, its symbol and a key that is the same in every
# build: the words of a Rust name, without its hashes and back references.
function words(name,    key, size) {
	name = substr(name, 3)
	while (name != "" && length(key) < 120) {
		if (match(name, /^[sB][0-9A-Za-z]*_/)) {
			size = RLENGTH
		} else if (match(name, /^[1-9][0-9]*_?/)) {
			size = substr(name, 1, RLENGTH) + 0
			key = key ":" substr(name, RLENGTH + 1, size)
			size += RLENGTH
		} else {
			size = 1
		}
		name = substr(name, size + 1)
	}
	return substr(key, 2)
}

$2 ~ /^[tTwW]$/ && $3 !~ /^[$.]/ {
	name = $3
	sub(/\..*/, "", name)
	print $1, $3, (name ~ /^_R/ ? words(name) : name)
}
