//! Resolves names against programs from this machine's own compilers; nothing is probed.

use crate::arch::Isa;
use crate::probe::target::check_machine;
use crate::probe::{Listing, Target};
use crate::testing::Scratch;
use std::path::Path;
use std::process::Command;

const NAMES: &str = include_str!("../../../board-tests/programs/names.cc");

fn run(scratch: &Scratch, script: &str) {
    let output = Command::new("sh").args(["-ec", script]).current_dir(scratch.path()).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
}

fn target(scratch: &Scratch, name: &str) -> Target {
    Target::file(&scratch.path().join(name), Some(Path::new("/app")), &[]).unwrap()
}

/// The definitions, or the error.
fn resolved(target: &Target, spec: &str) -> String {
    let lines = target.resolve(spec).map(|places| places.iter().map(ToString::to_string).collect::<Vec<_>>());
    lines.map_or_else(|error| error.to_string(), |lines| lines.join("\n"))
}

fn offsets(target: &Target, spec: &str) -> Vec<String> {
    let places = target.resolve(spec).unwrap_or_else(|error| panic!("{spec}: {error}"));
    let mut offsets: Vec<String> = places.iter().map(|place| place.point.to_string()).collect();
    offsets.sort();
    offsets
}

/// Each is one event, with a name of its own that the kernel takes.
fn listed_and_added(target: &Target) -> Vec<String> {
    let (listed, mut events) = (target.functions(Listing::new("", true, false)).unwrap(), Vec::new());
    for name in listed.lines() {
        let event = target.resolve(name).unwrap_or_else(|error| panic!("{name}: {error}")).remove(0).event;
        assert!(
            event.len() < 64 && crate::probe::definition::checked_name(&event).is_ok(),
            "{name}: {event}"
        );
        assert!(!events.contains(&event), "{name}: {event}");
        events.push(event);
    }
    listed.lines().map(str::to_owned).collect()
}

#[test]
fn cpp_names_lead_to_their_symbols() {
    for (compiler, debug) in [("g++", ""), ("g++", "-g"), ("clang++", "-g")] {
        let scratch = Scratch::new();
        scratch.write("names.cc", NAMES);
        run(&scratch, &format!("{compiler} -O2 {debug} -fno-rtti -fno-exceptions names.cc -o app"));
        let app = target(&scratch, "app");
        for (name, symbols) in [
            ("radio::Link::send(int)", "_ZN5radio4Link4sendEi"),
            ("e=Link::send(const char *, unsigned) %di", "_ZN5radio4Link4sendEPKcj"),
            ("radio::Link::send", "_ZN5radio4Link4sendEi _ZN5radio4Link4sendEPKcj"),
            ("radio::Link::get() const%return $retval", "_ZNK5radio4Link3getEv"),
            ("radio::Link::get()", "_ZN5radio4Link3getEv"),
            ("radio::Link::Link", "_ZN5radio4LinkC2Ei"),
            ("~Link", "_ZN5radio4LinkD2Ev"),
            ("radio::Link::operator%%return", "_ZN5radio4LinkrmEi"),
            ("g:e=radio::Link::operator +=", "_ZN5radio4LinkpLEi"),
            ("radio::Link::operator+=", "_ZN5radio4LinkpLEi"),
            ("Link::operator unsigned long %di", "_ZNK5radio4LinkcvmEv"),
            ("radio::Ring<short, 8>::push", "_ZN5radio4RingIsLi8EE4pushEs"),
            ("int radio::twice<int>(int) %di", "_ZN5radio5twiceIiEET_S1_"),
            ("radio::twice", "_ZN5radio5twiceIiEET_S1_ _ZN5radio5twiceIsEET_S1_"),
            ("hidden", "_ZN12_GLOBAL__N_16hiddenEi"),
            ("(anonymous namespace)::hidden(int)", "_ZN12_GLOBAL__N_16hiddenEi"),
        ] {
            let mut expected: Vec<String> =
                symbols.split(' ').flat_map(|symbol| offsets(&app, symbol)).collect();
            expected.sort();
            assert_eq!(offsets(&app, name), expected, "{compiler} {debug} {name}");
        }
        let listed = listed_and_added(&app);
        for name in
            ["radio::Log::send", "radio::Link::send(int)", "radio::Link::get() const", "radio::twice<int>"]
        {
            assert!(listed.contains(&name.into()), "{name} in {listed:?}");
        }
        assert!(!listed.iter().any(|name| name.starts_with("_Z")), "{listed:?}");
        assert!(resolved(&app, "Link::send(long)").contains("it has:\n  radio::L"));
        if !debug.is_empty() {
            assert!(resolved(&app, "Link::send(const char*, unsigned) bytes").ends_with(" bytes=%dx:x32"));
            assert!(resolved(&app, "radio::Link::send(int):3").contains("/radio_Link_send_int_L3 "));
            assert!(resolved(&app, "radio::folded").starts_with("p:probe_app/radio_folded "));
        }
    }
}

#[test]
fn rust_paths_lead_to_their_symbols() {
    let source = "pub struct Link; pub trait Port { fn open(&self, n: u32) -> u32; }
        impl Link { #[inline(never)] pub fn send(&self, n: u32) -> u32 { n + 1 } }
        impl Port for Link { #[inline(never)] fn open(&self, n: u32) -> u32 { n + 2 } }
        #[inline(never)] fn twice<T: std::ops::Add<Output = T> + Copy>(n: T) -> T { n + n }
        #[no_mangle] pub fn run() -> u32 { (|| Link.send(1))() + Link.open(2) + twice(3u32) + twice(4u8) as u32 }";
    for mangling in ["", "-Csymbol-mangling-version=v0"] {
        let scratch = Scratch::new();
        scratch.write("app.rs", format!("#![no_std] use core as std; {source}"));
        run(&scratch, &format!("rustc -g {mangling} -Cpanic=abort --crate-type lib --emit obj app.rs; cc -shared app.o -o app"));
        let app = target(&scratch, "app");
        for (name, count) in [
            ("app::Link::send n", 1),
            ("<app::Link as app::Port>::open n", 1),
            ("Link::open%return", 1),
            ("app::twice", 2),
        ] {
            assert_eq!(offsets(&app, name).len(), count, "{mangling} {name}");
        }
        let listed = listed_and_added(&app);
        let instances: Vec<_> = listed.iter().filter(|name| name.starts_with("app::twice")).collect();
        assert!(
            instances.len() == 2 && instances.iter().all(|name| offsets(&app, name).len() == 1),
            "{listed:?}"
        );
    }
}

#[test]
fn copies_versions_and_imports_are_told_apart() {
    let scratch = Scratch::new();
    scratch.write(
        "lib.c",
        r#"int old(void) { return 1; } int new(void) { return 2; } int f(void) { return 3; }
        __asm__(".symver old, api@V1\n.symver new, api@@V2");
        int part(void) __asm__("f.part.0"), cold(void) __asm__("f.cold"), lone(void) __asm__("g.isra.0");
        int part(void) { return 4; } int cold(void) { return 5; } int lone(void) { return 6; }
        static void *pick(void) { return f; } int chosen(void) __attribute__((ifunc("pick")));"#,
    );
    scratch.write("versions", "V1 {}; V2 {};");
    scratch.write(
        "app.c",
        "int puts(const char *), api(void), f(void); int main() { return puts(\"\") + api() + f(); }",
    );
    run(
        &scratch,
        "cc -shared -fPIC lib.c -Wl,--version-script=versions -o libx.so; strip libx.so -o stripped
        cc app.c -L. -lx -Wl,-rpath,'$ORIGIN' -o app; mkdir away; cp app away",
    );
    for library in ["libx.so", "stripped"].map(|name| target(&scratch, name)) {
        assert!(!listed_and_added(&library).contains(&"chosen".into()));
        assert_eq!(offsets(&library, "api@V1"), offsets(&library, "old"));
        assert_eq!(offsets(&library, "api@@V2"), offsets(&library, "new"));
        assert_eq!(offsets(&library, "api").len(), 2);
        assert!(resolved(&library, "f.part.0").starts_with("p:probe_app/f_part_0 "));
        assert!(resolved(&library, "g.isra.0").starts_with("p:probe_app/g "));
        assert!(resolved(&library, "g").ends_with("may differ: g.isra.0"));
        assert!(resolved(&library, "f.cold%return").contains("jumped to"));
    }
    let app = target(&scratch, "app");
    for spec in ["puts", "puts@plt", "puts text", "puts%return"] {
        let error = resolved(&app, spec);
        let path = error.split_once("takes puts from a library: probe it there, with -x ").expect(&error).1;
        assert_eq!(offsets(&Target::file(path.as_ref(), None, &[]).unwrap(), "puts").len(), 1);
    }
    assert!(resolved(&app, "f").ends_with("/libx.so"));
    let away = target(&scratch, "away/app");
    assert!(resolved(&away, "api").contains("from the library libx.so:"));
    assert!(resolved(&away, "f").ends_with("linked with libx.so libc.so.6"));
}

#[test]
#[cfg(feature = "pc")]
fn split_dwarf_gives_what_plain_dwarf_gives() {
    const SPECS: [&str; 6] = [
        "members o->next->big counter",
        "inlined v",
        "lines:5 local",
        "many ninth",
        "wide%return $retval",
        "main",
    ];
    for (compiler, packer) in [
        ("gcc -gdwarf-4", "dwp"),
        ("gcc -gdwarf-5", ""),
        ("clang -gdwarf-4", "llvm-dwp"),
        ("clang -gdwarf-5", "llvm-dwp"),
    ] {
        let scratch = Scratch::new();
        scratch.write("values.c", include_str!("../../../board-tests/programs/values.c"));
        scratch.write("first.c", "volatile int n; static inline void add(int k) { while (k--) n++; } void first(int k) { add(k); }");
        let build = format!("{compiler} -O2 -g -gsplit-dwarf -c first.c values.c");
        run(&scratch, &format!("{compiler} -O2 -g first.c values.c -o plain; {build}; mkdir bin; cc first.o values.o -o bin/app"));
        let all = |app: Target| SPECS.map(|spec| resolved(&app, spec));
        let expected = all(target(&scratch, "plain"));
        assert!(expected.iter().filter(|text| text.starts_with(['p', 'r'])).count() >= 5, "{expected:?}");
        assert_eq!(all(target(&scratch, "bin/app")), expected, "{compiler}: where it was built");
        if !packer.is_empty() {
            run(&scratch, &format!("{packer} first.dwo values.dwo -o package"));
        }
        run(&scratch, "mv *.dwo bin");
        assert_eq!(all(target(&scratch, "bin/app")), expected, "{compiler}: beside the program");
        run(&scratch, "mkdir -p root/deep; mv bin/*.dwo root/deep");
        let in_root = Target::file(
            &scratch.path().join("bin/app"),
            Some("/app".as_ref()),
            &[scratch.path().join("root")],
        );
        assert_eq!(all(in_root.unwrap()), expected, "{compiler}: in the sysroot");
        for error in &all(target(&scratch, "bin/app"))[..4] {
            assert!(error.contains(".dwo, which is missing"), "{compiler}: {error}");
        }
        run(&scratch, &format!("{build} -Dcounter=other"));
        assert!(resolved(&target(&scratch, "bin/app"), SPECS[0]).contains("values.dwo is from another build"));
        if !packer.is_empty() {
            run(&scratch, "cp package bin/app.dwp");
            assert_eq!(all(target(&scratch, "bin/app")), expected, "{compiler}: in a package");
            let (whole, mut random) =
                (std::fs::read(scratch.path().join("package")).unwrap(), crate::testing::Random(3));
            for _ in 0..100 {
                scratch.write("bin/app.dwp", random.mutate(&whole));
                resolved(&target(&scratch, "bin/app"), SPECS[0]);
            }
        }
    }
}

#[test]
fn the_kernel_decides_which_programs_can_be_probed() {
    let verdict = |file: Isa, kernel: Isa| {
        check_machine("app", file.abi(), kernel.abi()).map_err(|error| error.to_string())
    };
    assert_eq!(verdict(Isa::Aarch64, Isa::Aarch64), Ok(()));
    assert!(verdict(Isa::Arm, Isa::Aarch64).unwrap_err().contains("cannot probe such code"));
    assert!(verdict(Isa::Aarch64, Isa::Arm).unwrap_err().contains("on a machine that runs it"));
}
