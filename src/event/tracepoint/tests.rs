use super::*;
use crate::arch::Writer;
use crate::testing::Random;

const FIELDS: &str = "name: sample
ID: 42
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:short small;\toffset:2;\tsize:2;\tsigned:1;
\tfield:long state;\toffset:4;\tsize:4;\tsigned:1;
\tfield:char comm[8];\toffset:8;\tsize:8;\tsigned:0;
\tfield:unsigned long args[2];\toffset:16;\tsize:8;\tsigned:0;
\tfield:__data_loc char[] path;\toffset:24;\tsize:4;\tsigned:0;
\tfield:__rel_loc char[] tail;\toffset:28;\tsize:4;\tsigned:0;
\tfield:const char * why;\toffset:32;\tsize:4;\tsigned:0;
";
const AS_FIELDS: &str = r"small=-2 state=21 comm=sh\x1b args={4294967295,7} path=/etc tail=tc why=0xc0001000";

fn format(print: &str) -> Format {
    Format::parse(b"test", format!("{FIELDS}\nprint fmt: {print}\n").as_bytes()).unwrap()
}

fn event(endian: Endian) -> Vec<u8> {
    let mut raw = Vec::new();
    let mut out = Writer::new(&mut raw, endian);
    out.u16(42).u16(-2i16 as u16).u32(0x15).bytes(b"sh\x1b\0junk").u32(u32::MAX).u32(7);
    out.u32(5 << 16 | 36).u32(3 << 16 | 6).u32(0xc000_1000).c_string(b"/etc");
    raw
}

fn printed(format: &Format, endian: Endian) -> String {
    let mut text = String::new();
    format.print(&event(endian), endian, 4, &mut text);
    text
}

const CASES: &[(&str, &str)] = &[
    (r#""%d %hu %lx %ld", REC->small, REC->small, REC->args[0], REC->args[0]"#, "-2 65534 ffffffff -1"),
    (r#""%s \"%s\" %s", REC->comm, __get_str(path), __get_rel_str(tail)"#, r#"sh\x1b "/etc" tc"#),
    (r#""%04d|%-4x|%#o|%5.2s|%c%%", -5, 255, 8, "abc", 'z'"#, "-005|ff  |010|   ab|z%"),
    (r#""%.*s %03lu", 2, __get_str(path), ((unsigned long)(REC->args[1]))"#, "/e 007"),
    (r#""%d %d %d", 1 + 2 * 3 << 1, (u8)~0 - 10 % 4, -7 / 2"#, "14 253 -3"),
    (r#""%d %d %llu", REC->small < 0, REC->small < 0U, (u64)REC->args[0] + 1"#, "1 0 4294967296"),
    (r#""%lld", ((loff_t)REC->args[0]) << 4"#, "68719476720"),
    (r#""%s", REC->state & 2 ? "a" : REC->state & 4 ? "b" "c" : "d""#, "bc"),
    (r#""%s", __print_flags(REC->state, "|", { 1, "S" }, { (( gfp_t)(1UL << 2)), "T" }, { })"#, "S|T|0x10"),
    (r#""%s", __print_symbolic(REC->small, { HIDDEN, "no" }, { -2, "ENOENT" })"#, "ENOENT"),
    (r#""%s", __print_symbolic(REC->state, { 1, "one" }, { -1, ((void *)0) })"#, "0x15"),
    (
        r#""%s %s", __print_hex(REC->comm, 2), __print_array(REC->args, 2, sizeof(long))"#,
        "73 68 4294967295 7",
    ),
    (r#""%pI4 %p %pS", REC->comm, 0, (void *)REC->why"#, "115.104.27.0 (nil) 0xc0001000"),
    (r#""(%x) a__hi=%d a__lo=0x%x b=1", 16, REC->small, REC->args[1]"#, "(10) a=-8589934585 b=1"),
    (r#""() a__hi=0x%x a__lo=0x%x", REC->args[1], REC->args[0]"#, "() a=0x7ffffffff"),
];

#[test]
fn prints_as_the_kernel_would() {
    for (print, expected) in CASES {
        for endian in [Endian::Little, Endian::Big] {
            assert_eq!(printed(&format(print), endian), *expected, "{print}");
        }
    }
}

#[test]
fn falls_back_to_fields() {
    let deep = format!("\"%d\", {}1{}", "(".repeat(5000), ")".repeat(5000));
    let long = format!("\"%d\", 1{}", "+1".repeat(5000));
    for print in [
        r#""%d", jiffies"#,
        r#""%d", helper(REC->state)"#,
        r#""%d", 1 / 0"#,
        r#""%d %d", 1"#,
        r#""%d", REC->args[2]"#,
        r#""%p", ((struct page *)4096) + REC->state"#,
        &deep,
        &long,
    ] {
        assert_eq!(printed(&format(print), Endian::Big), AS_FIELDS);
    }
}

#[test]
fn reads_fields_by_their_stated_size_and_sign() {
    let (format, raw) = (format("\"\""), event(Endian::Big));
    let field = |name| format.field(name).unwrap();
    assert_eq!(field("small").integer(&raw, Endian::Big), Some(-2i64 as u64));
    assert_eq!(field("args").element(&raw, Endian::Big, 4, 1), Some(7));
    assert_eq!(field("path").string(&raw, Endian::Big), Some(&b"/etc"[..]));
    assert_eq!(field("path").string(&raw[..38], Endian::Big), None);
}

fn payload(endian: Endian, print: &str) -> Vec<u8> {
    let preamble = Preamble {
        header_page: b"\tfield: local_t commit;\toffset:8;\tsize:4;\tsigned:1;\n".to_vec(),
        printk_formats: b"0xc0001000 : \"a reason\"\n".to_vec(),
        ..Preamble::default()
    };
    TracingData { endian, long_size: 8, formats: vec![format(print)] }.encode(&preamble)
}

#[test]
fn formats_and_constants_travel_in_tracing_data() {
    for endian in [Endian::Little, Endian::Big] {
        let data = TracingData::parse(&payload(endian, r#""%s", REC->why"#)).unwrap();
        assert_eq!((data.endian, data.long_size), (endian, 4));
        assert_eq!(data.format(42).unwrap().full_name(), "test:sample");
        assert_eq!(printed(&data.formats[0], endian), "a reason");
    }
}

#[test]
fn damaged_formats_and_events_print_safely() {
    let mut random = Random(1);
    for round in 0..6000 {
        let payload = random.mutate(&payload(Endian::Big, CASES[round % CASES.len()].0));
        for format in TracingData::parse(&payload).map_or(Vec::new(), |data| data.formats) {
            let mut text = format.full_name();
            format.print(&random.mutate(&event(Endian::Big)), Endian::Big, 4, &mut text);
            assert!(!text.contains(['\x1b', '\n']), "{text:?}");
        }
    }
}
