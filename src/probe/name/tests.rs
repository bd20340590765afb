use super::*;
use crate::testing::Random;

fn fit(name: &str, symbol: &str) -> Fit {
    Name::new(name).fit_of_symbol(symbol.as_bytes())
}

#[test]
#[cfg(feature = "cpp")]
fn cpp_names_fit_as_people_write_them() {
    const TEXT: &str = "_ZN5radio4Link4sendEPKcj";
    const STRING: &str = "_Z3sayRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERSt6vectorIiSaIiEE";
    for (name, symbol, expected) in [
        ("radio::Link::send", TEXT, Fit::Literal),
        ("radio::Link::send(char const*, unsigned int)", TEXT, Fit::Literal),
        ("::radio::Link::send(const char *, const unsigned)", TEXT, Fit::Same),
        ("Link::send", TEXT, Fit::Tail),
        ("::Link::send", TEXT, Fit::No),
        ("ink::send", TEXT, Fit::No),
        ("radio::send", TEXT, Fit::No),
        ("send(char*, unsigned)", TEXT, Fit::No),
        ("send(const char*)", TEXT, Fit::No),
        ("say(const std::string &, std::vector<int> &)", STRING, Fit::Abridged),
        ("say(const std::string &, std::vector<long> &)", STRING, Fit::No),
        ("Box::get(void)", "_ZNK3BoxIiE3getEv", Fit::Abridged),
        ("Box<int>::get() const", "_ZNK3BoxIiE3getEv", Fit::Literal),
        ("Box<long>::get", "_ZNK3BoxIiE3getEv", Fit::No),
        ("Box<int>::get() const", "_ZN3BoxIiE3getEv", Fit::No),
        ("twice", "_Z5twiceIiET_S0_", Fit::Abridged),
        ("hidden", "_ZN12_GLOBAL__N_16hiddenEi", Fit::Same),
        ("name", "_Z4nameB5cxx11v", Fit::Same),
        ("A::operator <", "_ZN1AltEi", Fit::Same),
        ("A::operator<", "_ZN1AlsEi", Fit::No),
        ("operator()", "_ZN1AclEi", Fit::Tail),
        ("~A", "_ZN1AD2Ev", Fit::Tail),
        ("A", "_ZN1AD2Ev", Fit::No),
        ("A::f", "_ZN1A1fEi.isra.0", Fit::No),
        ("A::f.isra.0", "_ZN1A1fEi.isra.0", Fit::Literal),
        ("A::f(int) [clone .isra.0]", "_ZN1A1fEi.isra.0", Fit::Same),
        ("A::f(int)", "_ZN1A1fEi.cold", Fit::No),
    ] {
        assert_eq!(fit(name, symbol), expected, "{name} {symbol}");
    }
}

#[test]
fn rust_paths_fit_with_or_without_hash_and_trait() {
    const PLAIN: &str = "_ZN3app4Link4send17h0123456789abcdefE";
    const TRAIT: &str = "_ZN39_$LT$app..Link$u20$as$u20$app..Port$GT$4send17h0123456789abcdefE.llvm.12";
    for (name, symbol, expected) in [
        ("app::Link::send", PLAIN, Fit::Literal),
        ("app::Link::send::h0123456789abcdef", PLAIN, Fit::Literal),
        ("app::Link::send::h0123456789abcdee", PLAIN, Fit::No),
        ("<app::Link as app::Port>::send", TRAIT, Fit::Literal),
        ("<Link as Port>::send", TRAIT, Fit::Abridged),
        ("<Link as Sink>::send", TRAIT, Fit::No),
        ("app::Link::send", TRAIT, Fit::Abridged),
        ("Link::send", TRAIT, Fit::Tail),
        ("app::Link::send", "_RNvMCs1234_3appNtB2_4Link4send", Fit::Abridged),
        ("app::twice", "_RINvCs1234_3app5twicemEB2_", Fit::Abridged),
        ("app::twice<u32>", "_RINvCs1234_3app5twicemEB2_", Fit::Same),
    ] {
        assert_eq!(fit(name, symbol), expected, "{name} {symbol}");
    }
    assert_eq!(without_impl(b"a::<impl b::T<u8> for c::D>::f"), b"c::D::f");
}

#[test]
fn a_name_ends_where_the_rest_of_a_probe_starts() {
    for name in [
        "f",
        "a::f(int, char const*) const &",
        "<a::B as c::D<fn(u8) -> u8>>::f",
        "(anonymous namespace)::f",
        "A::operator<< <int>",
        "A::operator%",
        "A::operator=(A const&)",
        "A::operator unsigned long",
        "A::operator char const*() const",
        "operator new[](unsigned long)",
        "operator\"\" _km",
        "main::{lambda(int)#1}::operator()",
        "f(int) [clone .cold]",
    ] {
        for rest in ["", " a", " %r3", "%return", ":3", "@f.c"] {
            assert_eq!(scan(format!("{name}{rest}").as_bytes()).0, name.len(), "{name}{rest}");
        }
    }
}

#[test]
fn events_have_names_that_the_kernel_takes() {
    for (name, event) in [
        ("radio::Link::send", "radio_Link_send"),
        ("send(const char *)", "send_char_const_ptr"),
        ("A::~A()", "A_dtor_A_void"),
        ("A::operator+=", "A_operator_plus_eq"),
        ("A::operator[]", "A_operator_index"),
        ("<a::B as c::D>::f", "a_B_as_c_D_f"),
        ("__f.part.0", "__f_part_0"),
    ] {
        assert_eq!(event_stem(name), event);
    }
    let [one, other] = ["1", "2"].map(|end| event_name(&("x".repeat(70) + end), "__return"));
    assert!(one.len() == 63 && one.ends_with("__return") && one != other);
}

#[test]
fn no_text_causes_a_panic() {
    let pieces =
        ["operator", "const", "::", "<", ">", "(", ")", " ", "a", "-", "[clone ", "::<impl ", " as ", "é"];
    let mut random = Random(1);
    let mut text = || (0..random.below(9)).map(|_| pieces[random.below(14) as usize]).collect::<String>();
    for _ in 0..20_000 {
        let (name, other) = (text(), text());
        assert!(name.is_char_boundary(scan(name.as_bytes()).0));
        Name::new(&name).fit(&Spelling::plain(other));
        assert!(event_name(&event_stem(&name), "").bytes().all(is_name_byte));
    }
}
