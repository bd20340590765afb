define HELP
make run          Build eprof and start `eprof top` on this machine
make test         Run the tests that need no board
    NO_SAMPLING=1   leave out the one that needs the right to sample
make lint         Run rustfmt, clippy and shellcheck
make dist         Write dist/BOARD/eprof for e300, armv7, s390x, aarch64, armv5, riscv64, mipsel, mips,
                  x86_64 and host
    BOARD=name      only this one
    QUICK=1         no LTO, no eprof-min, no size check
make bloat        Print the size by module and by crate, and its change (BOARD=name, e300 by default)
make baseline     Save the sizes that `make bloat` compares with (BASELINE=file, for both)
make board-test   Run board-tests/ on each of those boards, emulated, and on armv7-5.10, e300-min,
                  e300-bare, armv7-bare and mips-bare
    BOARD=name      only on this one
    T=name          only this test; also a list or a pattern, such as 'top-*'
    V=1             show each test's output
    QUICK=1         build as `make dist QUICK=1` does
    NO_BUILD=1      test what dist/ holds already
    SSH=root@host   on real hardware, of the kind that BOARD names
    KERNEL=file     boot this kernel image on the board that BOARD names
make board-shell  Open a shell on an emulated board (BOARD=name, e300 by default)
    CMD=command     run this instead
    SLOW=1          count time in instructions, 250 million a second
    MEM=MiB         the board's memory
    NO_BUILD=1      use what dist/ holds already
    KERNEL=file     boot this kernel image
make bpf          Rebuild the objects in bpf-prebuilt/; bpf-check only compares them
make subject      Rebuild the program that `eprof test` watches; subject-check only compares it
make examples     Run the examples of --help and the docs that need no board (V=1 lists them)
make portable     Build with the oldest supported Rust
make oldest-cpus  Read recordings with the e300, armv5 and mips builds, on their oldest CPUs
make packaging    Lint the Yocto layer, and hold packaging/ against Cargo.toml and Cargo.lock
make yocto-crates Write the Yocto crate list from Cargo.lock
make install      Install eprof, its man page and the boards' builds in dist/ (PREFIX=/usr/local, DESTDIR=)
make release      Write tarballs and checksums to dist/release/ (BOARD=name for one board)
make release-check  Try each way to build and install the release (BOARD=name, e300 by default)
make cross        Build in a container, with cross (BOARD=name, e300 by default)
make bench        Measure eprof beside a static perf (PERF=file, BOARD=e300 or armv7), or Debian's (BOARD=aarch64 or host)
    T=part          only top, sampling, programs or polling
make endurance    Measure growth and endurance (BOARD=e300 or armv7, T=case, V=1)
make fuzz         Fuzz the reader of rings and blocks with cargo-fuzz (SECONDS=600)
make layout       Write targets/function-order, which keeps the code that is run most together
make clean        Remove target/ and dist/

Toolchains and kernels are kept in $$EPROF_CACHE, by default ~/.cache/eprof.
endef

.PHONY: help run test lint dist bloat baseline board-test board-shell bench endurance fuzz layout clean
.PHONY: bpf bpf-check subject subject-check
.PHONY: examples portable oldest-cpus packaging yocto-crates install release release-check cross

PREFIX ?= /usr/local
BUILT = $(or $(CARGO_TARGET_DIR),target)
MACHINES = $(shell . scripts/boards.sh; echo $$MACHINES)
ONE_BOARD = $(or $(BOARD),e300)
SAMPLING_TEST = a_workload_is_recorded_and_its_status_passed_on

# cross itself looks only for Cross.toml.
export CROSS_CONFIG := $(CURDIR)/cross.toml
CROSS_TRIPLE = $(or $(shell . scripts/boards.sh; board_facts $(ONE_BOARD) 2>/dev/null; echo $$RUST_TRIPLE),$(error BOARD is one of $(MACHINES)))
# cross builds a standard library only with a nightly Rust.
CROSS_RUST ?= $(if $(filter armv7 armv5 aarch64 x86_64,$(ONE_BOARD)),stable,nightly)

# Through the environment and unexpanded, so that CMD may hold any shell text.
unexport CMD
board-shell: export BOARD_COMMAND := $(value CMD)
help: export HELP_TEXT := $(HELP)
export QUICK NO_BUILD T V SSH KERNEL SLOW MEM BASELINE

help:
	@printf '%s\n' "$$HELP_TEXT"

run:
	@scripts/cargo run --profile pc -- top

test:
ifdef NO_SAMPLING
	@scripts/cargo test -- --skip $(SAMPLING_TEST)
	@echo 'NO_SAMPLING is set, so $(SAMPLING_TEST) did not run'
else
	@scripts/cargo test
endif

lint:
	@scripts/lint

dist:
	@scripts/dist $(or $(BOARD),$(MACHINES) host)

bloat:
	@QUICK= scripts/dist $(ONE_BOARD) >&2
	@scripts/bloat $(ONE_BOARD)

baseline:
	@QUICK= scripts/dist $(ONE_BOARD) >&2
	@scripts/bloat --save $(ONE_BOARD)

board-test:
	@board-tests/run $(BOARD)

board-shell:
	@board-tests/shell $(ONE_BOARD)

bench:
	@board-tests/bench/run $(ONE_BOARD) "$(PERF)"

endurance:
	@board-tests/endurance/run $(ONE_BOARD)

fuzz:
	@scripts/fuzz $(or $(SECONDS),600)

layout:
	@board-tests/layout/run

examples:
	@scripts/cargo build --locked
	@scripts/check-examples "$(BUILT)/debug/eprof"

portable:
	@scripts/check-portable

oldest-cpus:
	@scripts/check-oldest-cpus

packaging:
	@scripts/check-packaging

yocto-crates:
	scripts/yocto-crates >packaging/meta-eprof/recipes-devtools/eprof/eprof-crates.inc

install:
	scripts/cargo build --locked --profile pc
	scripts/man "$(BUILT)/pc/eprof" >"$(BUILT)/pc/eprof.1"
	install -D -m 755 "$(BUILT)/pc/eprof" "$(DESTDIR)$(PREFIX)/bin/eprof"
	install -D -m 644 "$(BUILT)/pc/eprof.1" "$(DESTDIR)$(PREFIX)/share/man/man1/eprof.1"
	for board in $(MACHINES); do \
		[ ! -e dist/$$board/eprof ] || install -D -m 755 dist/$$board/eprof "$(DESTDIR)$(PREFIX)/share/eprof/$$board/eprof" || exit; \
	done

release: RELEASED = $(sort host $(or $(BOARD),$(MACHINES)))
release:
	@QUICK= scripts/dist $(RELEASED)
	@scripts/release $(RELEASED)

release-check: release
	@scripts/check-release $(ONE_BOARD)

cross:
	cross +$(CROSS_RUST) build --locked --release --no-default-features --features board --target $(CROSS_TRIPLE)
	scripts/check-binary $(ONE_BOARD) "$(BUILT)/$(CROSS_TRIPLE)/release/eprof"

bpf:
	@scripts/bpf

bpf-check:
	@scripts/bpf check

subject:
	@scripts/subject

subject-check:
	@scripts/subject check

clean:
	rm -rf target dist
