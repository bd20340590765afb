//! Which of `make dist`'s builds a board takes.

/// `machine` is what `uname -m` prints, and `features` the line of that name in `/proc/cpuinfo`. The kernel's
/// word size decides, since only that build can use BPF there.
pub fn build_for(machine: &str, is_big_endian: bool, features: &str) -> Option<&'static str> {
    let has_fpu = features.split(' ').any(|feature| feature.starts_with("vfpv3"));
    Some(match (machine, is_big_endian) {
        ("ppc" | "ppc64", true) => "e300",
        ("armv7l" | "armv8l", false) if has_fpu => "armv7",
        ("armv5tel" | "armv5tejl" | "armv6l" | "armv7l" | "armv8l", false) => "armv5",
        ("aarch64", false) => "aarch64",
        ("mips" | "mips64", true) => "mips",
        ("mips" | "mips64", false) => "mipsel",
        ("riscv64", false) => "riscv64",
        ("s390x", true) => "s390x",
        ("x86_64", false) => "x86_64",
        _ => return None,
    })
}

/// Whether the features decide which build it takes.
pub fn needs_features(machine: &str) -> bool {
    build_for(machine, false, "") != build_for(machine, false, "vfpv3")
}

#[test]
fn the_byte_order_and_the_fpu_count() {
    assert_eq!([true, false].map(|is_big| build_for("mips", is_big, "")), [Some("mips"), Some("mipsel")]);
    let on_armv7 = ["half thumb vfp vfpv3 vfpv3d16", "half thumb edsp"]
        .map(|features| build_for("armv7l", false, features));
    assert_eq!(on_armv7, [Some("armv7"), Some("armv5")]);
    assert_eq!(["armv7b", "ppc64le", "../x"].map(|machine| build_for(machine, true, "")), [None; 3]);
    assert_eq!(["armv7l", "armv8l", "armv6l", "ppc"].map(needs_features), [true, true, false, false]);
}
