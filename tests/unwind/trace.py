#!/usr/bin/env python3
"""Steps a program under qemu-user, and writes what a sample would hold at each new address, with
the true stack, which it knows from watching calls and returns.

The trace is unsigned LEB128 numbers. First come the count of files and, for each, its load bias and
its path as a length and bytes; then an address and bytes of code that is in no file; then the top
of the stack. Each sample follows as three lists of changes, each a count and pairs of index and
value: registers in the kernel's numbering, stack words from the top down, and frames from the
outermost in (doubled, plus one for a signal trampoline). The number of frames ends it.
"""

import argparse
import os
import socket
import struct
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Arch:
    order: str
    word: int
    # The kernel's number for each register in GDB's order; 63 for one that it does not sample.
    numbers: list[int]
    sp: int
    pc: int
    link: int


# Without a signature or a mode bit.
ADDRESS_BITS = (1 << 48) - 2

ARCHES = {
    "ppc": Arch(">", 4, [*range(32), 32, 33, 38, 36], 1, 32, 36),
    "arm": Arch("<", 4, [*range(16)], 13, 15, 14),
    "s390x": Arch(">", 8, [32, 33, *range(16)], 15, 33, 14),
    "x86_64": Arch("<", 8, [*range(8), *range(16, 24), 8], 7, 8, -1),
    "aarch64": Arch("<", 8, [*range(33)], 31, 32, 30),
    "riscv64": Arch("<", 8, [63, *range(1, 32), 0], 2, 0, 1),
    "mips": Arch(">", 4, [63, *range(1, 32), *[63] * 5, 0], 29, 0, 31),
    "mipsel": Arch("<", 4, [63, *range(1, 32), *[63] * 5, 0], 29, 0, 31),
}


@dataclass
class Frame:
    address: int
    sp: int
    kind: str = "call"
    mode_bit: int = 0


class Target:
    """A program under QEMU's GDB stub."""

    def __init__(self, name: str, root: str, command: list[str], folder: str) -> None:
        self.name, self.arch = name, ARCHES[name]
        self.base = 1 << 32 if self.arch.word == 4 else 0
        path = f"{folder}/gdb"
        flags = ["-B", hex(self.base)] if self.base else []
        self.process = subprocess.Popen(
            [f"qemu-{name}-static", *flags, "-L", root, "-g", path, *command],
            env={"PATH": os.environ["PATH"]},
        )
        self.socket = socket.socket(socket.AF_UNIX)
        while self.socket.connect_ex(path) != 0:
            if self.process.poll() is not None:
                raise SystemExit("QEMU did not start the program")
            time.sleep(0.02)
        self.memory = os.open(f"/proc/{self.process.pid}/mem", os.O_RDONLY)
        self.ask("qXfer:features:read:target.xml:0,ffb")

    def ask(self, request: str) -> str:
        self.socket.sendall(f"${request}#{sum(request.encode()) % 256:02x}".encode())
        reply = b""
        while reply[-3:-2] != b"#":
            part = self.socket.recv(8192)
            if not part:
                return "W"
            reply += part
        if b"$W" not in reply:
            self.socket.sendall(b"+")
        return reply[reply.index(b"$") + 1 : -3].decode()

    def words(self, data: bytes) -> tuple[int, ...]:
        count = len(data) // self.arch.word
        return struct.unpack_from(f"{self.arch.order}{count}{'I' if self.arch.word == 4 else 'Q'}", data)

    def registers(self) -> dict[int, int]:
        return dict(zip(self.arch.numbers, self.words(bytes.fromhex(self.ask("g"))))) | {63: 0}

    def pc(self, registers: dict[int, int]) -> int:
        """Without the bit that marks MIPS16."""
        return registers[self.arch.pc] & ~self.name.startswith("mips")

    def read(self, address: int, size: int) -> bytes:
        return os.pread(self.memory, size, self.base + address)

    def files(self) -> dict[str, int]:
        """The load bias of each ELF file of the guest."""
        found: dict[str, int] = {}
        for line in Path(f"/proc/{self.process.pid}/maps").read_text().splitlines():
            span, _, offset, _, _, *path = line.split()
            if path and path[0].startswith("/") and "qemu" not in path[0] and int(offset, 16) == 0:
                start = int(span.split("-")[0], 16) - self.base
                header = self.read(start, 18)
                if header.startswith(b"\x7fELF"):
                    found.setdefault(path[0], start if 3 in header[16:] else 0)
        return found

    def is_trampoline(self, address: int) -> bool:
        try:
            return self.read(address, 9) == bytes.fromhex("48c7c00f0000000f05")
        except (OSError, OverflowError):
            return False

    def finish_atomic_store(self, before: dict[int, int], after: dict[int, int]) -> None:
        """A step loses PowerPC's reservation, so that `stwcx.` would fail for ever."""
        word = self.words(self.read(before[32], 4))[0]
        if word & 0xFC0007FF == 0x7C00012D:
            base = before[word >> 16 & 31] if word >> 16 & 31 else 0
            self.ask(f"M{(base + before[word >> 11 & 31]) % 2**32:x},4:{before[word >> 21 & 31]:08x}")
            self.ask(f"P42={after[38] | 1 << 29:08x}")

    def reads_link(self, address: int) -> bool:
        """Whether MIPS code there takes the link register for its own address."""
        code = self.words(self.read(address, 12))
        return any(word >> 21 & 31 == 31 and word & 63 != 8 or word & 0xFC1F003F == 0x1F0021 for word in code)

    def finish_jump(self, before: dict[int, int], after: dict[int, int]) -> dict[int, int]:
        """A step ends in a MIPS delay slot, whose address no sample has."""
        code = self.read(self.pc(before), 4)
        word, half = self.words(code)[0], struct.unpack_from(f"{self.arch.order}H", code)[0]
        if before[0] & 1:
            has_slot = half >> 11 == 3 or half & 0xF89F == 0xE800
        else:
            is_branch = word >> 26 in (1, 2, 3, 4, 5, 6, 7, 20, 21, 22, 23, 29) or word >> 21 == 0x228
            has_slot = is_branch or word & 0xFC00003E == 8
        if has_slot and 0 < self.pc(after) - self.pc(before) <= 4:
            self.ask("s")
            return self.registers()
        return after

    def return_address(self, before: dict[int, int], after: dict[int, int]) -> int | None:
        """Where the instruction between two states will return to, if it was a call."""
        arch, at = self.arch, self.pc(before)
        if self.name == "x86_64":
            link = self.words(self.read(after[arch.sp], 8))[0] if after[arch.sp] == before[arch.sp] - 8 else 0
        else:
            link = after[arch.link] & ~1
        if not 0 < link - at <= (8 if self.name.startswith("mips") else 7):
            return None
        code = self.read(at, 4)
        word, half = struct.unpack(f"{arch.order}I", code)[0], struct.unpack_from(f"{arch.order}H", code)[0]
        if self.name.startswith("mips") and before[arch.pc] & 1:
            return link if half >> 11 == 3 or half & 0xF85F == 0xE840 else None
        if self.name.startswith("mips"):
            is_bal = word >> 16 == 0x0411 and not (0 <= self.pc(after) - link < 32 and self.reads_link(self.pc(after)))
            is_lazy_stub = any(earlier & ~4 == 0x03E07821 for earlier in self.words(self.read(at - 12, 12)))
            is_jalr = word & 0xFC00F83F == 0xF809 and not is_lazy_stub
            return link if is_bal or is_jalr or word >> 26 in (3, 29) else None
        ends_chain = self.read(at - 4, 4) == bytes.fromhex("90010000")
        reads_pc = word in (0x429F0005, 0x48000009) or word == 0x48000005 and not ends_chain
        is_call = {
            "ppc": word & 1 == 1 and word >> 26 in (16, 18, 19) and not reads_pc,
            "arm": (word & 0xC000F800 == 0xC000F000 or word & 0xFF87 == 0x4780)
            if after.get(14, 0) & 1
            else (word >> 24 & 15 == 11 or word >> 25 == 0x7D or word & 0x0FFFFFF0 == 0x012FFF30),
            "s390x": word >> 16 in (0xC0E5, 0xA7E5) or word >> 20 in (0x0DE, 0x4DE),
            "x86_64": 0xE8 in code[:2] or 0xFF in code[:2],
            "aarch64": word >> 26 == 0x25 or word >> 10 == 0x358FC0,
            "riscv64": word & 0xFF7 == 0xE7 or half & 0xF07F == 0x9002,
        }[self.name]
        return link if is_call else None


def numbers(*values: int) -> bytes:
    out = bytearray()
    for value in values:
        while value > 127:
            out.append(value & 127 | 128)
            value >>= 7
        out.append(value)
    return bytes(out)


def changes(old: dict[int, int], new: dict[int, int]) -> bytes:
    changed = [(index, value) for index, value in new.items() if old.get(index, 0) != value]
    old.update(changed)
    return numbers(len(changed), *(number for pair in changed for number in pair))


def symbol(program: str, name: str) -> int:
    table = subprocess.run(["readelf", "-sW", program], capture_output=True, text=True, check=True).stdout
    return next(
        (int(line.split()[1], 16) & ~1 for line in table.splitlines() if line.endswith(f" {name}")), -1
    )


def trace(target: Target, program: str, most_steps: int, from_entry: bool) -> bytes:
    arch = target.arch
    bias = target.files()[program]
    if from_entry:
        entry = target.words(Path(program).read_bytes()[24:32])[0] & ~1
        if target.pc(target.registers()) != bias + entry:
            for request in (f"Z0,{bias + entry:x},2", "c", f"z0,{bias + entry:x},2"):
                target.ask(request)
    registers = target.registers()
    top, run = registers[arch.sp] + 64, bias + symbol(program, "run")
    stack: list[Frame] = []
    known: list[dict[int, int]] = [{}, {}, {}]
    seen: set[int] = set()
    samples, files, loose = bytearray(), target.files(), numbers(0, 0)
    signals, may_signal, must_sample = 0, False, False
    for step in range(most_steps):
        pc, sp = target.pc(registers), registers[arch.sp]
        is_new = pc not in seen and not (target.name == "arm" and pc >= 0xFFFF0000)
        if is_new or must_sample:
            seen.add(pc)
            if target.name == "s390x":
                registers |= {16 + n: int(target.ask(f"p{35 + n:x}"), 16) for n in range(8)}
            frames = [2 * (f.address + (f.kind != "call")) + (f.kind == "trampoline") for f in stack]
            if len(frames) and stack[-1].kind == "interrupted":
                frames.append(2 * pc + 1)
            else:
                frames.append(2 * pc)
            words = reversed(target.words(target.read(sp, top - sp)))
            for old, new in zip(known, (registers, dict(enumerate(words)), dict(enumerate(frames)))):
                samples += changes(old, new)
            samples += numbers(len(frames))
        if step % 2000 == 0 or pc == run:
            files |= target.files()
        may_signal |= pc == run
        in_handler = any(frame.kind != "call" for frame in stack)
        must_sample = may_signal and is_new and not in_handler and len(seen) % 31 == 0 and signals < 24
        # GDB numbers SIGUSR1 30 and SIGUSR2 31.
        if not target.ask(f"vCont;S{30 + signals % 2:x}" if must_sample else "s").startswith("T"):
            break
        before, registers = registers, target.registers()
        if target.name == "ppc" and not must_sample:
            target.finish_atomic_store(before, registers)
        if must_sample:
            signals += 1
            # The step has run the handler's first instruction, which may have been a push.
            link = registers.get(arch.link, 0) & ADDRESS_BITS
            if target.name == "x86_64":
                link = next(
                    w for w in target.words(target.read(registers[arch.sp], 64)) if target.is_trampoline(w)
                )
            stack += [Frame(pc, sp, "interrupted", before[arch.pc] - pc), Frame(link, 0, "trampoline")]
            if target.name not in ("arm", "x86_64"):
                loose = numbers(link & ~0xFFF, 64) + target.read(link & ~0xFFF, 64)
        elif stack and stack[-1].kind == "interrupted" and registers[arch.sp] != sp:
            # QEMU may run one more instruction with the step that returns from a handler.
            resumed = stack.pop()
            before = {**registers, arch.pc: resumed.address | resumed.mode_bit, arch.sp: resumed.sp}
        elif target.name == "arm" and pc >= 0xFFFF0000:
            # The same after a helper in the vectors page.
            resumed = stack.pop() if stack[-1].address == before[arch.link] & ~1 else Frame(before[arch.link] & ~1, sp)
            before = {**registers, arch.pc: resumed.address, arch.sp: resumed.sp}
        if target.name.startswith("mips") and not must_sample:
            registers = target.finish_jump(before, registers)
        link_now = (
            None
            if must_sample or before[arch.pc] == registers[arch.pc]
            else target.return_address(before, registers)
        )
        if link_now is not None:
            stack.append(Frame(link_now, before[arch.sp]))
        elif stack and stack[-1].address == target.pc(registers) and registers[arch.sp] >= stack[-1].sp:
            stack.pop()
    # Without a C library nothing calls the loader, and the trace then needs no file of this machine.
    outside = [path for path in files if Path(path).parent != Path(program).parent]
    if from_entry and len(outside) == 1:
        del files[outside[0]]
    header = numbers(len(files))
    for path, start in files.items():
        name = Path(path).name if Path(path).parent == Path(program).parent else path
        header += numbers(start, len(name)) + name.encode()
    return header + loose + numbers(top) + samples


def main() -> None:
    parser = argparse.ArgumentParser(description="Trace a program's stacks under qemu-user.")
    parser.add_argument("--root", default="/", help="where the program's loader and libraries are")
    parser.add_argument("--steps", type=int, default=60_000, help="stop after this many instructions")
    parser.add_argument("--loader", action="store_true", help="trace the dynamic loader's start too")
    parser.add_argument("arch", choices=ARCHES)
    parser.add_argument("output", type=Path)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    program = os.path.realpath(options.command[0])
    with tempfile.TemporaryDirectory() as folder:
        target = Target(options.arch, options.root, options.command, folder)
        try:
            recorded = trace(target, program, options.steps, not options.loader)
        finally:
            target.process.kill()
            target.process.wait()
    if Path(program).parent != options.output.resolve().parent:
        raise SystemExit("the trace must be written beside the program")
    options.output.write_bytes(recorded)


if __name__ == "__main__":
    main()
