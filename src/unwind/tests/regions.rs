//! Constants and modes are found in stripped code as its mapping symbols have them.

use crate::symbols::elf::{functions, Content, Elf, Excerpt};
use crate::testing::fixture;

#[test]
fn without_mapping_symbols_no_instruction_is_taken_for_data_or_in_the_wrong_mode() {
    let (mut data, mut missed) = (0, 0);
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/unwind/fixtures")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let Some(file) = Elf::parse(Box::new(fixture(&format!("unwind/fixtures/{name}")))) else { continue };
        let Some(symtab) = file
            .symtab()
            .filter(|symtab| symtab.iter().any(|symbol| symtab.name(&symbol).starts_with(b"$d")))
        else {
            continue;
        };
        // A linker's stubs change their mode halfway.
        let is_stub = |name: &[u8]| {
            name.ends_with(b"@plt") || name.starts_with(b"__") && crate::text::find(name, b"_from_").is_some()
        };
        for function in functions(&file, None, true).iter().filter(|function| !is_stub(function.name)) {
            let contents = |symtab| {
                let excerpt = Excerpt::of(&file, symtab, function.start..function.end, &[]).unwrap();
                assert!(Elf::parse(Box::new(excerpt.to_elf(&file)))
                    .is_some_and(|copy| copy.arch == file.arch && copy.has_symtab()));
                excerpt
                    .spans()
                    .flat_map(|(addresses, content)| addresses.map(move |_| content))
                    .collect::<Vec<_>>()
            };
            for (truth, found) in contents(Some(&symtab)).into_iter().zip(contents(None)) {
                assert!(
                    truth == found || truth == Content::Data,
                    "{name}: {}",
                    crate::text::escape(function.name)
                );
                data += usize::from(truth == Content::Data);
                missed += usize::from(truth != found);
            }
        }
    }
    assert!(data > 500 && missed * 5 < data, "{missed} of {data}");
}
