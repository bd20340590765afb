require eprof.inc

SRC_URI = "${@'git://${EPROF_SITE};protocol=file;usehead=1' if eprof_is_checkout(d) else '${EPROF_SITE}/eprof-${PV}-src.tar.gz;name=eprof'}"
# nooelint: oelint.vars.autorev - a checkout is built as it is committed; a release is pinned by its checksum
SRCREV = "${@d.getVar('AUTOREV') if eprof_is_checkout(d) else 'INVALID'}"

require eprof-crates.inc

inherit cargo cargo-update-recipe-crates

CARGO_BUILD_FLAGS += "--no-default-features --features board"

# nooelint: oelint.task.noanonpython - nothing else can skip a recipe on a condition
python () {
    if d.getVar('EPROF_PREBUILT') == '1':
        raise bb.parse.SkipRecipe('EPROF_PREBUILT is 1, so eprof-bin provides eprof')
}
