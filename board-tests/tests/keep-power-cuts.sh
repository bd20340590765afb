# After each of twenty power cuts, the last boot's ring names the culprit.
# boards: armv7-5.10 mipsel
# timeout: 1800
. "$ROOT/board-tests/power-cuts.sh"
cut_power 20
