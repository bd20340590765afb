# Stripped code without unwind tables has a row for each function, or else one for its file.
for compiler in gcc clang; do
	cc_$compiler full split.c -fno-asynchronous-unwind-tables -fno-unwind-tables
	"$GNU-strip" -o split full
	put split
	# Enough samples that chance cannot halve the smallest share.
	profile rows '-e cpu-clock:u ./split 6000'
	eprof report -i rows.data --sort symoff >addresses
	match addresses '%  \[\.\] 0x[0-9a-f]+$'
	if [ "$MACHINE" = x86_64 ]; then
		named rows split '\[unnamed\]' 95
		continue
	fi
	text=$(($("$GNU-readelf" -lW full | awk '$1 == "LOAD" && / R E / { print $3 " - " $2 }')))
	for function in sixty:50 thirty:22 ten:5; do
		address=$("$GNU-nm" full | sed -n "s/ [tT] ${function%:*}\$//p")
		named rows split "0x0*$(printf %x $(((0x$address & ~1) - text)))" "${function#*:}"
	done
done
