# For any kernel recipe that merges .cfg fragments.

# nooelint: oelint.vars.noncoreoverride - this file is read only on request
FILESEXTRAPATHS:prepend := "${THISDIR}/files:"

# nooelint: oelint.vars.noncoreoverride - this file is read only on request
SRC_URI:append = " file://eprof.cfg ${@bb.utils.contains('DISTRO_FEATURES', 'eprof-tracing', 'file://eprof-tracing.cfg', '', d)}"
