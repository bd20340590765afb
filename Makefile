define HELP
make run          Build eprof and start `eprof top` on this machine
make test         Run the tests that need no board
make lint         Run rustfmt, clippy and shellcheck
make dist         Write dist/BOARD/eprof for e300, armv7, s390x and host
    BOARD=name      only this one; x86_64 is a static build for the emulated PC
    QUICK=1         no LTO, no eprof-min, no size check
make board-test   Run board-tests/ on emulated e300, armv7, s390x, x86_64 and e300-min
    BOARD=name      only on this one
    T=name          only this test; also a list or a pattern, such as 'top-*'
    V=1             show each test's output
    QUICK=1         build as `make dist QUICK=1` does
    SSH=root@host   on real hardware, of the kind that BOARD names
make board-shell  Open a shell on an emulated board (BOARD=name, e300 by default)
    CMD=command     run this instead
    SLOW=1          count time in instructions, 250 million a second
    MEM=MiB         the board's memory
make bpf          Rebuild the objects in bpf-prebuilt/; bpf-check only compares them
make clean        Remove target/ and dist/

Toolchains and kernels are kept in $$EPROF_CACHE, by default ~/.cache/eprof.
endef

.PHONY: help run test lint dist board-test board-shell bpf bpf-check clean

# Through the environment and unexpanded, so that CMD may hold any shell text.
unexport CMD
board-shell: export BOARD_COMMAND := $(value CMD)
help: export HELP_TEXT := $(HELP)
export QUICK T V SSH SLOW MEM

help:
	@printf '%s\n' "$$HELP_TEXT"

run:
	@scripts/cargo run --release -- top

test:
	@scripts/cargo test

lint:
	@scripts/lint

dist:
	@scripts/dist $(or $(BOARD),e300 armv7 s390x host)

board-test:
	@board-tests/run $(BOARD)

board-shell:
	@board-tests/shell $(or $(BOARD),e300)

bpf:
	@scripts/bpf

bpf-check:
	@scripts/bpf check

clean:
	rm -rf target dist
