# Of two builds under two names, at two rates, diff finds the function whose work doubled, and no other.
# boot: slow
mkdir new
cc_gcc app-1 lines.c
cc_gcc app-2 lines.c -DFACTOR=2
"$GNU-strip" -o stripped app-2
put stripped app-2
mv app-2 new
# Without the kernel: a run in which eprof reads kallsyms is preempted more, which is a true difference.
board -n 'eprof record -ge cpu-clock:u -F 997 -o - ./app-1 200' >old.data
board -n 'eprof record -ge cpu-clock:u -F 907 -o - ./app-1 200' >again.data
board -n 'eprof record -ge cpu-clock:u -F 499 -o - ./app-2 200' >new.data

eprof diff old.data again.data --fail-above 0 >rows
match rows '^# No change beyond noise'

exits 3 eprof diff old.data new.data --new-sysroot new --fail-above 20 >rows 2>grown
match rows '^# Comparing totals, in ms: both are recordings of a command'
match rows '^# Changed beyond noise: 1 of [0-9]+ rows, and the total'
match rows ' noise  app-1 -> app-2 +\[\.\] steady$'
in_range "the growth of loops" "$(awk '$NF == "loops" { print $5 / $4 }' rows)" 1.85 2.15
match grown '\[\.\] loops grew: \+'
eprof diff old.data new.data --new-sysroot new --fail-above 80 --children --format json |
	python3 -c 'import json, sys; print(*(row["sym"] for row in json.load(sys.stdin)["rows"] if row["noise"] is False))' >changed
match changed '\<main\>'
no_match changed steady

eprof diff old.data new.data --new-sysroot new --per-second >rows
match rows '^ +-[0-9.]+ +±[0-9.]+ +-[0-9.]+% +[0-9.]+ +[0-9.]+ +app-1 -> app-2 +\[\.\] steady$'
eprof diff old.data new.data --new-sysroot new -o diff.svg
match diff.svg '<title>loops \([^<]*\+[0-9.]+ ±[^<]*total\)</title><rect [^>]*fill="rgb\(255,'
match diff.svg '<title>steady \([^<]*, noise\)</title>'
