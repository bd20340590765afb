require eprof.inc

PROVIDES = "eprof"

EPROF_BOARD = ""
EPROF_BOARD:powerpc = "${@bb.utils.contains('TUNE_FEATURES', 'spe', '', 'e300', d)}"
EPROF_BOARD:aarch64 = "aarch64"
EPROF_BOARD:riscv64 = "riscv64"
EPROF_BOARD:x86-64 = "x86_64"
EPROF_BOARD:mipsarcho32 = "${@bb.utils.contains('TUNE_FEATURES', 'mips32r2', d.getVar('TARGET_ARCH'), '', d)}"
EPROF_BOARD:armv5 = "${EPROF_ARM_BOARD}"
EPROF_BOARD:armv6 = "${EPROF_ARM_BOARD}"
EPROF_BOARD:armv7a = "${EPROF_ARM_BOARD}"
EPROF_BOARD:armv7ve = "${EPROF_ARM_BOARD}"
# nooelint: oelint.vars.specific - a BSP layer brings this architecture
EPROF_BOARD:s390x = "s390x"
EPROF_ARM_BOARD = "${@'' if d.getVar('TARGET_ARCH') != 'arm' else 'armv7' if 'armv7' in d.getVar('TUNE_FEATURES') and 'vfp' in d.getVar('TUNE_FEATURES') else 'armv5'}"

EPROF_FOLDER_URI = "${@('file://%s/dist/release' if eprof_is_checkout(d) else '%s') % d.getVar('EPROF_SITE')}"

SRC_URI = "${EPROF_FOLDER_URI}/eprof-${PV}-${EPROF_BOARD}.tar.gz;name=eprof;subdir=${BP};striplevel=1"

INHIBIT_DEFAULT_DEPS = "1"
INHIBIT_PACKAGE_DEBUG_SPLIT = "1"
INHIBIT_PACKAGE_STRIP = "1"

do_configure[noexec] = "1"
do_compile[noexec] = "1"

do_install() {
    install -D -m 0755 ${S}/eprof ${D}${bindir}/eprof
    install -D -m 0644 ${S}/eprof.1 ${D}${mandir}/man1/eprof.1
    install -d ${D}${docdir}/eprof
    install -m 0644 ${S}/THIRD-PARTY-LICENSES ${S}/COPYRIGHT-rust.html ${D}${docdir}/eprof
}

RPROVIDES:${PN} = "eprof"

# nooelint: oelint.vars.insaneskip - the released binary is stripped
INSANE_SKIP:${PN} += "already-stripped"

# nooelint: oelint.task.noanonpython - nothing else can skip a recipe on a condition
python () {
    if d.getVar('EPROF_PREBUILT') != '1':
        raise bb.parse.SkipRecipe('EPROF_PREBUILT is not 1, so eprof is built from source')
    if not d.getVar('EPROF_BOARD'):
        raise bb.parse.SkipRecipe('eprof has no static binary for this CPU')
}
