# Varied names that are the same in every run. The generators load this first.
BEGIN {
	word_count = split("add alloc async attach bind block buffer bus cache check clock commit complete config " \
		"context copy create desc destroy device disable dma driver enable entry event find flush frame free " \
		"get group handle header index init inode insert irq link list lock lookup map match node notify open " \
		"packet page parse poll port power prepare probe put queue range register release remove request " \
		"reset resume route scan send session set show socket start state stop store stream suspend sync " \
		"table timer transfer unmap update validate wait work", words)
	seed = 1
}

# Not rand(), which differs from one awk to the next.
function below(limit) {
	seed = seed * 16807 % 2147483647
	return seed % limit
}

function word() { return words[1 + below(word_count)] }
