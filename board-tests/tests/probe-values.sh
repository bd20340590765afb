# Narrow, wide, stacked, nested and inlined values are right with each compiler, level and DWARF version.
# needs: loader
# timeout: 400
. "$ROOT/board-tests/probe-lib.sh"
needs_uprobes

cat >probes <<END
narrow c uc:u s us counter odd=pair[1]:u
wide big low=big:s16 hex=big:x
wide%return \$retval
many h tenth
members o->tag:u o->low o->high o->port:u o->inner.depth o->next->big byte=o->inner.depth:u8
strings=members o->name:string o->label:string cell=o->grid[1][2] letter=o->name[1]:u
members%return \$retval->depth
addressed kept
countdown n
countdown:3 n
values.c:$(line_of 'SECOND TOUCH' values.c) local
inlined v
END
cat >expected <<END
narrow c=-5 uc=250 s=-1234 us=0xfde8 counter=-9 odd=200
wide big=-5000000000 low=3584 hex=0xfffffffed5fa0e00
wide__return arg1=-5000000007
many h=8 tenth=10000000000
members tag=120 low=5 high=100 port=65000 depth=-2 big=-6000000000 byte=254
strings name="named" label="label" cell=-6 letter=97
members__return depth=-300
addressed kept=40
countdown n=3
countdown_L3 n=3
countdown_L3 n=2
countdown_L3 n=1
lines local=21
inlined v=-7
inlined v=8
END

add=
while read -r probe; do add="$add --add $(quote "$probe")"; done <probes
for build in 'gcc -O0 -gdwarf-4' 'gcc -O0 -gdwarf-5 -pie' 'gcc -O2 -gdwarf-4 -pie' 'gcc -O2 -gdwarf-5' \
	'clang -O0 -gdwarf-4 -pie' 'clang -O0 -gdwarf-5' 'clang -O2 -gdwarf-4' 'clang -O2 -gdwarf-5 -pie'; do
	# shellcheck disable=SC2086 # the compiler and its flags
	cc_${build%% *} values ${build#* } -fno-unroll-loops "$PROBEABLE" values.c
	board -n "eprof probe -x values $add" >added || fail "a probe was refused for $build"
	hits ./values
	match output '^done -9$'
	# Two probes at one address fire in either order.
	sort -o hits hits
	sort expected | hits_are "$build"
	# Optimising Clang does not describe a narrow parameter on the stack.
	if [ "${build#clang -O2}" = "$build" ]; then
		board -n "eprof probe -x values 'many ninth'" >added
		hits ./values
		echo 'many ninth=-9' | hits_are "$build"
	fi
	case "$MACHINE $build" in
	'e300 clang -O0'*) refused 'prologue has not stored it' -x values 'by_value after' ;;
	*)
		board -n "eprof probe -x values 'by_value after'" >added
		hits ./values
		echo 'by_value after=11' | hits_are "$build"
		;;
	esac
	case $build in
	*-O2*) refused 'cannot fetch unused .*optimised out' -x values "values.c:$(line_of FORGOTTEN values.c) unused" ;;
	esac
done
