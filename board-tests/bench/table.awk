# Turns the lines of the benchmark's parts into a table of eprof against perf.
{ for (i = 2; i <= NF; i++) if (split($i, pair, "=") == 2) value[$1, pair[1]] = pair[2] }
$1 ~ /^eprof|^with|^perf-(report|trees|pc)/ && value[$1, "status"] != "0" { print $1 " failed"; failed = 1 }

function row(title, perf, eprof, key, goal,    ratio) {
	ratio = value[eprof, key] / value[perf, key]
	printf "| %s | %d | %d | %.3f | %.3f | %s |\n", title, value[perf, key], value[eprof, key], ratio, goal, \
		(ratio > 0 && ratio <= goal ? "yes" : "no")
}

function slowdown(title, watched, alone) {
	printf "%s by %.1f%% (%d ms, from %d).\n", title, \
		100 * (value[watched, "wall_ms"] / value[alone, "wall_ms"] - 1), value[watched, "wall_ms"], value[alone, "wall_ms"]
}

function kept(title, name) {
	printf "`record -ag -F 99 --keep` beside %s: %.2f%% of the CPU (goal 1), %d KiB (2560), %.1f bytes a sample (24).\n", title, \
		100 * value[name, "cpu_ms"] / value[name, "wall_ms"], value[name, "rss_kib"], (value[name, "ring_bytes"] - 4096) / value[name, "samples"]
	complete(name, 5800)
}

function check(holds, complaint) {
	if (!holds) {
		print complaint
		failed = 1
	}
}

function complete(name, fewest) {
	check(value[name, "lost"] == "0" && value[name, "samples"] >= fewest, \
		name " took " value[name, "samples"] " samples of at least " fewest ", and lost " value[name, "lost"])
}

function polling() {
	slowdown("`record -e poll -g` slows `split` (goal 2%)", "with-polling", "plain")
	printf "`top -e poll` with 100 processes: %d ms of CPU in 30 s, and BusyBox's `top` %d.\n", value["eprof-polled-top", "cpu_ms"], value["busybox-top", "cpu_ms"]
	printf "`memory` with 100 processes: %.2f%% of the CPU (goal 0.3), %d KiB.\n", \
		100 * value["eprof-accounts", "cpu_ms"] / value["eprof-accounts", "wall_ms"], value["eprof-accounts", "rss_kib"]
	slowdown("`record --memory` slows `leak` (goal 5%)", "with-memory", "leaking")
	printf "The larger of the two takes %d KiB.\n\n", value["with-memory", "rss_kib"]
	complete("with-polling", 500)
	complete("with-memory", 100)
}

function has(name) { return (name, "status") in value }

function head() { print "| Work | perf | eprof | Ratio | Goal | Met |\n|---|--:|--:|--:|--:|---|" }

function on_pc() {
	head()
	row("`report --no-children -g none`: ms", "perf-pc", "eprof-pc", "wall_ms", 0.15)
	row("`report` with callers and trees: ms", "perf-pc-trees", "eprof-pc-trees", "wall_ms", 0.06)
	row("`script`: ms", "perf-pc-script", "eprof-pc-script", "wall_ms", 1 / 3)
	printf "\nThe recording has %d samples.\n", value["recording", "samples"]
	printf "200,000 distinct stacks: trees in %d ms (goal 2,100) and %d KiB, SVG in %d ms (2,400) and %d KiB (93,750).\n", \
		value["eprof-distinct-trees", "wall_ms"], value["eprof-distinct-trees", "rss_kib"], \
		value["eprof-distinct-svg", "wall_ms"], value["eprof-distinct-svg", "rss_kib"]
	check(value["recording", "samples"] >= 1000000, "That is under a million.")
}

function top(title, name) {
	row(title ": first kernel name, ms", "perf-top", name, "first_ms", board == "aarch64" ? 1 / 7 : 0.14)
	row(title ": CPU, ms", "perf-top", name, "cpu_ms", board == "aarch64" ? 1 / 7 : 0.115)
	row(title ": peak memory, KiB", "perf-top", name, "rss_kib", board == "aarch64" ? 1 / 7 : 0.19)
	# It leaves out its own samples until its first screen, four for each millisecond.
	complete(name, 3960 * top_seconds - 4 * value[name, "cpu_ms"])
}

function program(title, name, goal) {
	slowdown("`record -g` slows " title " (goal " goal "%)", "with-" name, name)
	if (!has("with-named-" name)) return complete("with-" name, 2000)
	slowdown("With `-F 199`, and " value["with-named-" name, "samples"] " samples in place of " value["with-" name, "samples"] ",", "with-named-" name, name)
	complete("with-" name, 1000)
	complete("with-named-" name, 2000)
}

function sampling() {
	row("`record -a -o -` with names: CPU, ms", "perf-record", "eprof-record", "cpu_ms", 0.5)
	row("The same: bytes", "perf-record", "eprof-record", "bytes", 0.75)
	row("With `--no-symbols`: CPU, ms", "perf-record", "eprof-bare", "cpu_ms", 0.06)
	row("With `--no-symbols`: peak memory, KiB", "perf-record", "eprof-bare", "rss_kib", 1 / 4)
	row("`record -a --no-symbols -o - true`: ms", "perf-start", "eprof-start", "wall_ms", 1 / 8)
	row("`report --no-children -g none`, 35,000 stacks: ms", "perf-report", "eprof-report", "wall_ms", 1 / 3)
	row("The same: peak memory, KiB", "perf-report", "eprof-report", "rss_kib", 1 / 3)
	row("`report` with callers and trees: ms", "perf-trees", "eprof-trees", "wall_ms", 0.15)
	row("The same: peak memory, KiB", "perf-trees", "eprof-trees", "rss_kib", 1 / 3)
	row("A second `top --ssh`: first kernel name, ms", "perf-top", "eprof-ssh", "first_ms", 1 / 20)
	row("The same: CPU, ms", "perf-top", "eprof-ssh", "cpu_ms", 1 / 20)
	row("The same: peak memory of the largest process, KiB", "perf-top", "eprof-ssh", "rss_kib", 1 / 8)
	printf "\nDropbear meanwhile: %d ms of CPU, %d KiB.\n", value["dropbear", "cpu_ms"], value["dropbear", "rss_kib"]
	printf "`record --serial -ag -F 299`: %d bytes a second, and the board's 20 s took %d on the PC.\n", \
		value["eprof-serial", "bytes"] / 20, value["eprof-serial", "pc_s"]
	complete("eprof-serial", 5900)
	complete("eprof-ssh", 39500)
	printf "The floor: %d ms of CPU, %d KiB, %d bytes.\n", value["floor", "cpu_ms"], value["floor", "rss_kib"], value["floor", "bytes"]
	slowdown(sprintf("`record --off-cpu -g` slows %d switches a second", 30000000 / value["paced", "wall_ms"]), "with-waits", "paced")
	slowdown(sprintf("It slows %d a second", 600000000 / value["flood", "wall_ms"]), "with-flood", "flood")
	kept("`split`", "eprof-keep")
	if (has("eprof-keep-sqlite")) kept("`sqlite3`", "eprof-keep-sqlite")
	complete("with-waits", 1000)
	complete("with-flood", 1000)
	complete("eprof-record", 39500)
	complete("eprof-bare", 39500)
	complete("eprof-stacks", 34900)
	check(split(value["eprof-rows", "rows"], rows, ":") == 6 && value["eprof-rows", "rows"] == value["perf-rows", "rows"], \
		"eprof counts " value["eprof-rows", "rows"] " where perf counts " value["perf-rows", "rows"])
}

END {
	if (has("perf-pc")) on_pc()
	if (has("perf-top")) {
		if (value["perf-top", "first_ms"] < 0) {
			value["perf-top", "first_ms"] = 1000 * top_seconds
			print "perf showed no kernel name, so its whole run stands for that time.\n"
		}
		head()
		top("`top`", "eprof-top")
		top("`top`, reading kallsyms", "eprof-top-list")
	}
	if (has("floor")) sampling()
	if (has("split")) program("`split`", "split", 1)
	if (has("service")) program("the C++ program", "service", 2.5)
	if (has("sqlite3")) program("`sqlite3`", "sqlite3", 2.5)
	if (has("plain")) polling()
	exit failed
}
