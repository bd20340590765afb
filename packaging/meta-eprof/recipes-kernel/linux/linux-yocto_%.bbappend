# Adding a layer must not by itself change the kernel.
require ${@bb.utils.contains_any('DISTRO_FEATURES', 'eprof eprof-tracing', 'linux-eprof.inc', '', d)}
