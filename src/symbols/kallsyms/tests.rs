use super::*;

fn read(text: &str) -> Result<Kallsyms, Unusable> {
    let mut kallsyms = Kallsyms::default();
    kallsyms.add_lines(text.as_bytes());
    kallsyms.settle().map(|()| kallsyms)
}

/// `module:function`, where the function and the extents must agree.
fn name(kallsyms: &Kallsyms, address: u64) -> Option<String> {
    let function = kallsyms.find(address);
    let by_extent = kallsyms.extents.find(address).map_or(&b""[..], |extent| kallsyms.module(extent.value));
    assert_eq!(function.as_ref().map_or(&b""[..], |function| function.module), by_extent, "{address:x}");
    let Function { addresses, name, module } = function?;
    assert!(addresses.contains(&address));
    Some(format!("{}:{}", String::from_utf8_lossy(module), String::from_utf8_lossy(&name)))
}

#[test]
fn a_function_whose_name_ends_like_a_marker_is_none() {
    for marker in ["_text", "_stext", "_sinittext", "__sched_text_start", "__lock_text_end"] {
        assert!(is_marker(marker.as_bytes()), "{marker}");
    }
    for function in ["__switch_context", "__perf_event_context_end", "core_kernel_text", "_start"] {
        assert!(!is_marker(function.as_bytes()), "{function}");
    }
}

const PPC32: &str = "c0000000 T _stext\nc0000000 T _start\nc0004000 T vfs_read\nc0400000 t last_function\n";

#[test]
fn the_kernels_extent_needs_no_marker() {
    for markers in
        ["c0400100 D _etext\n", "c0400100 T _etext\nc0500000 D _edata\n", "c0500000 D _edata\n", ""]
    {
        let kallsyms = read(&format!("{PPC32}c0004100 T vfs_write\nc0100000 T middle\n{markers}")).unwrap();
        assert_eq!(name(&kallsyms, 0xc000_0004).unwrap(), ":_start", "{markers}");
        assert_eq!(name(&kallsyms, 0xc000_40ff).unwrap(), ":vfs_read", "{markers}");
        assert_eq!(name(&kallsyms, 0xc040_00ff).unwrap(), ":last_function", "{markers}");
        assert_eq!(name(&kallsyms, 0xbfff_ffff), None);
        assert_eq!(name(&kallsyms, 0xc050_0000), None);
    }
}

#[test]
fn init_code_beyond_etext_has_names() {
    let kallsyms =
        read(&format!("{PPC32}c0400100 D _etext\nc0500000 T start_kernel\nc0500100 T _einittext\n")).unwrap();
    assert_eq!(name(&kallsyms, 0xc040_0100), None);
    assert_eq!(name(&kallsyms, 0xc050_0010).unwrap(), ":start_kernel");
    assert_eq!(name(&kallsyms, 0xc050_0100), None);
}

#[test]
fn no_symbol_stretches_into_a_neighbour() {
    let modules =
        "bf008100 t b_last\t[b]\nbf008000 t $a\t[b]\nbf008000 t b_first\t[b]\nbf00c000 d b_data\t[b]\n\
                   bf000000 t a_only\t[a]\nbf004000 d a_data\t[a]\nbf008200 t packed\t[bpf]\n";
    let kallsyms = read(&format!("{PPC32}{modules}")).unwrap();
    assert_eq!(name(&kallsyms, 0xbeff_ffff), None);
    assert_eq!(name(&kallsyms, 0xbf00_0fff).unwrap(), "a:a_only");
    assert_eq!(name(&kallsyms, 0xbf00_1000), None);
    assert_eq!(name(&kallsyms, 0xbf00_7fff), None);
    assert_eq!(name(&kallsyms, 0xbf00_8000).unwrap(), "b:b_first");
    assert_eq!(name(&kallsyms, 0xbf00_81ff).unwrap(), "b:b_last");
    assert_eq!(name(&kallsyms, 0xbf00_8200).unwrap(), "bpf:packed");
    assert_eq!(name(&kallsyms, 0xbfff_ffff), None);
}

#[test]
fn a_serial_capture_reads_like_a_clean_file() {
    let clean = "ffffffff81000000 T _text\nffffffff810000a0 t read_one\nffffffffc0000000 t spin\t[mod]\n";
    let captured =
        "# cat /proc/kallsyms\r\n\r\nFFFFFFFF81000000 T _text\r\n\r\nFFFFFFFF810000A0 t read_one \r\n\
                    FFFFFFFFC0000000 t spin     [mod]\r\n[root@board ~]# ";
    let (clean, captured) = (read(clean).unwrap(), read(captured).unwrap());
    assert_eq!((clean.functions, captured.functions), (3, 3));
    for (address, expected) in
        [(0x8100_0000, ":_text"), (0x8100_00a0, ":read_one"), (0xc000_0000, "mod:spin")]
    {
        assert_eq!(name(&clean, !0 << 32 | address).unwrap(), expected);
        assert_eq!(name(&captured, !0 << 32 | address).unwrap(), expected);
    }
    assert_eq!(clean.landmarks, captured.landmarks);
}

#[test]
fn zeros_give_no_names() {
    assert_eq!(read("00000000 T _stext\n00000000 t vfs_read\n").err(), Some(Unusable::Hidden));
    assert_eq!(read("no such file\n").err(), Some(Unusable::Empty));
}

#[test]
fn survives_mutation() {
    let text = format!("{PPC32}ffffffffffffffff t top\nbf000000 t a\t[a]\nbf004000 d b\t[a]\n");
    for seed in 0..3000 {
        let mutated = crate::testing::Random(seed).mutate(text.as_bytes());
        if let Ok(kallsyms) = read(&String::from_utf8_lossy(&mutated)) {
            for address in [0, 0xbf00_0000, 0xc000_0000, 0xc000_4000, 0xc040_0010, u64::MAX - 1, u64::MAX] {
                name(&kallsyms, address);
            }
        }
    }
}

#[test]
fn packing_gives_the_names_of_a_plain_search_in_any_order() {
    for seed in 0..60 {
        let mut random = crate::testing::Random(seed);
        let (mut symbols, mut address) =
            (Vec::new(), [0xc000_0000, 0xffff_ffff_8100_0000u64][seed as usize % 2]);
        for number in 0..400 {
            address += [0, 4, 4 + random.below(300), 0xffff, 0x1_0000][random.below(5) as usize];
            let long = "long".repeat(63);
            let stem = ["vfs_", "vfs_read_", "__x", "f", &long][random.below(5) as usize];
            symbols.push((address, format!("{stem}{number}")));
        }
        let mut lines: Vec<String> =
            symbols.iter().map(|(address, name)| format!("{address:x} T {name}\n")).collect();
        let is_in_order = seed % 3 != 0;
        for _ in 0..if is_in_order { 0 } else { seed } {
            lines.swap(random.below(400) as usize, random.below(400) as usize);
        }
        let mut kallsyms = Kallsyms::default();
        lines
            .chunks(1 + seed as usize)
            .for_each(|piece| assert!(kallsyms.add_lines(piece.concat().as_bytes())));
        kallsyms.settle().unwrap();
        for pair in symbols.windows(2).filter(|pair| pair[0].0 < pair[1].0) {
            let (start, end) = (pair[0].0, pair[1].0);
            let aliases: Vec<_> =
                symbols.iter().filter(|symbol| symbol.0 == start).map(|symbol| symbol.1.as_bytes()).collect();
            for address in [start, end - 1] {
                let found = kallsyms.find(address).unwrap();
                assert_eq!(found.addresses, start..end, "seed {seed}");
                assert!(aliases.contains(&&found.name[..]), "seed {seed}");
                if is_in_order && aliases.iter().all(|alias| alias.len() < 200) {
                    assert_eq!(
                        found.name,
                        *aliases.iter().find(|alias| alias[0] != b'_').unwrap_or(&aliases[0])
                    );
                }
            }
        }
    }
}

#[test]
fn the_kernels_text_has_its_names_before_the_rest_is_read() {
    let mut kallsyms = read(&format!("{PPC32}c0400100 D _etext\n")).unwrap();
    assert!(kallsyms.has_all_text && kallsyms.has_passed(0xc040_00ff));
    assert!(!kallsyms.has_passed(0xc040_0100) && !kallsyms.has_passed(0xbf00_0000));
    kallsyms.add_lines(b"c0500000 T start_kernel\nbf000000 t spin\t[a]\nc0004800 t slot\t[kprobes]\n");
    kallsyms.settle().unwrap();
    assert_eq!(kallsyms.find(0xc000_4000).unwrap().addresses, 0xc000_4000..0xc000_4800);
    for (address, expected) in
        [(0xc050_0000, ":start_kernel"), (0xbf00_0000, "a:spin"), (0xc000_4800, "kprobes:slot")]
    {
        assert_eq!(name(&kallsyms, address).unwrap(), expected);
    }
}
