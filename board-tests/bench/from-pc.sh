# shellcheck shell=sh
# shellcheck disable=SC2016 # the board's shell expands these
# Runs on the PC, with the board up, and prints lines as sampling.sh does. All times are the board's.
export EPROF_CACHE="$CACHE" XDG_CACHE_HOME="$PWD/cache"
eprof=$ROOT/dist/host/eprof

# The shell that --ssh talks to runs under `measure`. Its first samples come with the name of `split`'s leaf.
cat >measured-shell <<'END'
#!/bin/sh
exec board 'MEASURE_COPY=/proc/self/fd/3 MEASURE_INPUT=1 measure 0 sixty sh 3>&1 >over-ssh'
END
chmod +x measured-shell
# In milliseconds, of all of Dropbear's processes.
dropbear_time() { board -n 'for pid in $(pidof dropbear); do cat /proc/$pid/stat; done' | awk '{ ticks += $14 + $15 } END { print 10 * ticks }'; }

board -n 'split >/dev/null 2>&1 & dd if=/dev/zero of=/dev/null bs=1 >/dev/null 2>&1 &'
"$eprof" top --ssh-command ./measured-shell --stdio --duration 1 >/dev/null 2>&1
before=$(dropbear_time)
"$eprof" top --ssh-command ./measured-shell --stdio -F 4000 --duration 10 >screens 2>log
grep -q vfs_ screens || die "top --ssh shows no kernel name: $(cat log)"
echo "eprof-ssh $(board -n 'cat over-ssh') $(sed -n 's/.*wrote \([0-9]*\) samples, \([0-9]*\) lost.*/samples=\1 lost=\2/p' log)"
echo "dropbear cpu_ms=$(($(dropbear_time) - before)) $(board -n 'sed -n "s/^VmHWM:[^0-9]*\([0-9]*\).*/rss_kib=\1/p" /proc/$PPID/status')"

# The wire goes by the PC's clock, so this holds only while the emulator is no faster than its board.
board_facts "$BOARD"
cc -O2 -w -o serial-line "$ROOT/board-tests/programs/serial-line.c"
./serial-line "$BOARD_CONSOLE" line 115200 &
wire=$!
board -n "setsid sh -c 'exec sh -i <>/dev/$CONSOLE >&0 2>&0' >/dev/null 2>&1 &"
sleep 2
began=$(date +%s)
"$eprof" record --serial line -ag -F 299 -o serial.data --duration 20 2>log
echo "eprof-serial status=0 pc_s=$(($(date +%s) - began)) $(sed -n 's/.*wrote \([0-9]*\) samples, \([0-9]*\) lost, \([0-9]*\) bytes.*/samples=\1 lost=\2 bytes=\3/p' log)"
kill $wire
board -n 'kill $(pidof split dd)'
