# eprof's own memcpy copies any length between any addresses, and no more.
# boards: e300 armv7
cc_clang copies copies.c "$ROOT/src/sys/memcpy/${GNU%%-*}.s"
equal 'the number of right copies' "$(board -n ./copies)" $((140 * 64))
