# `record -z` is a fraction of the size, and reads as a plain recording does, also from a pipe.
cc_gcc split split.c
background ./split
board -n "eprof record -z -g -F 499 -p $PID --duration 5 -o -" | tee packed.data | eprof report -i - --no-children -g none >rows
named rows split sixty 55
named rows split thirty 25
eprof convert -i packed.data -o plain.data
eprof report -i plain.data --no-children -g none | diff - rows
in_range "the size against the plain one's" $((100 * $(wc -c <packed.data) / $(wc -c <plain.data))) 1 30
