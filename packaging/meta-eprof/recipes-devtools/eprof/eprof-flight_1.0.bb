SUMMARY = "Starts eprof's flight recorder at boot"
DESCRIPTION = "A service for SysV init and systemd that keeps the last minutes of the board's \
               profile, so that they can be read after a hang or a reset."
SECTION = "devel"

LICENSE = "Apache-2.0 | MIT"
# The recipe fetches nothing that could hold a licence.
# nooelint: oelint.var.licenseremotefile
LIC_FILES_CHKSUM = "file://${COMMON_LICENSE_DIR}/MIT;md5=0835ade698e0bcf8506ecda2f7b4f302"

CVE_PRODUCT = "eprof"

SRC_URI = "\
    file://eprof-flight \
    file://eprof-flight.conf \
    file://eprof-flight.service \
"

# scarthgap unpacks into the work folder itself.
S = "${@d.getVar('UNPACKDIR') or d.getVar('WORKDIR')}"

inherit allarch systemd update-rc.d

INITSCRIPT_NAME = "eprof-flight"
INITSCRIPT_PARAMS = "start 38 S . stop 30 0 6 ."
SYSTEMD_SERVICE:${PN} = "eprof-flight.service"

do_install() {
    install -D -m 0755 ${S}/eprof-flight ${D}${sysconfdir}/init.d/eprof-flight
    install -D -m 0644 ${S}/eprof-flight.conf ${D}${sysconfdir}/default/eprof-flight
    install -D -m 0644 ${S}/eprof-flight.service ${D}${systemd_system_unitdir}/eprof-flight.service
}

CONFFILES:${PN} += "${sysconfdir}/default/eprof-flight"

RDEPENDS:${PN} += "eprof"
