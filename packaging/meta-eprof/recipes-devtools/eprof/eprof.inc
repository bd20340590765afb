SUMMARY = "A small profiler and tracer for embedded Linux boards"
DESCRIPTION = "eprof samples, probes and traces a board through the kernel's perf events. \
               Its recordings carry their own names, and perf reads them."
SECTION = "devel"

# The crates that are linked in add the last two.
LICENSE = "(Apache-2.0 | MIT) & BSD-3-Clause & MIT"
LIC_FILES_CHKSUM = "\
    file://LICENSE-APACHE;md5=3b83ef96387f14655fc854ddc3c6bd57 \
    file://LICENSE-MIT;md5=2472430c27e6171e98dc7c585db1458e \
"

CVE_PRODUCT = "eprof"

# The path of an eprof checkout, or the URL of a folder with the files of `make release`.
# By default it is the checkout that holds this layer.
EPROF_SITE ?= "${@os.path.normpath(d.getVar('THISDIR') + '/../../../..')}"

EPROF_OLDEST_RUST = "1.82"

def eprof_is_checkout(d):
    return '://' not in d.getVar('EPROF_SITE')

# Yocto's Rust has no s390x target, and its PowerPC target always uses the FPU.
# On MIPS only the static binary has been run.
def eprof_rust_can_build(d):
    version = d.getVar('RUSTVERSION').rstrip('.%')
    if bb.utils.vercmp_string(version, d.getVar('EPROF_OLDEST_RUST')) < 0:
        return False
    arch = d.getVar('TARGET_ARCH')
    return arch not in ('s390x', 'mips', 'mipsel') and not (arch == 'powerpc' and d.getVar('TARGET_FPU') not in (None, '', 'hard'))

# Chooses between the two recipes, of which the other skips itself.
EPROF_PREBUILT ?= "${@'0' if eprof_rust_can_build(d) else '1'}"
