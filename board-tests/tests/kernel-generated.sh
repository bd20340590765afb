# Compiled BPF programs have their own names over all of their length, as they come and go.
emulated_only
needs_linux 5.1 'the name of a BPF program that lives briefly'
set_on_board /proc/sys/net/core/bpf_jit_enable 1
set_on_board /proc/sys/net/core/bpf_jit_kallsyms 1
cc_gcc run-filter run-filter.c
profile rows "sh -c './run-filter old 2000 400; ./run-filter new 2000 400'" --sort dso,sym
for name in old new; do mostly rows "\[bpf\] +\[k\] bpf_prog_[0-9a-f]{16}_$name\$" 10; done
in_range "the share without a name" "$(total_share rows '\[k\] \[unnamed\]$')" 0 1

# No record tells of one that was loaded earlier.
background 'exec ./run-filter earlier 2000 60000'
eventually 20 board -n 'grep -q _earlier /proc/kallsyms'
profile rows "-p $PID --duration 1" --sort dso,sym
mostly rows '\[bpf\] +\[k\] bpf_prog_[0-9a-f]{16}_earlier$' 25
in_range "the share without a name" "$(total_share rows '\[k\] \[unnamed\]$')" 0 1
