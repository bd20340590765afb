use super::accounts::parse_slab;
use super::events::Role;
use super::ledger::Ledger;
use super::pagemap::{Page, Pages};
use crate::event::memory::Block;
use crate::event::{Body, Note, Record, Sample, Sink};
use crate::message::Result;
use crate::sys::perf::{Kernel, Linux};
use std::collections::BTreeMap;

/// By ID, the address of the code and the pages that it holds.
#[derive(Default)]
struct Held(BTreeMap<u32, (u64, u64)>);

impl Sink for Held {
    fn record(&mut self, record: &Record) -> Result<()> {
        let page = Linux.page_size() as u64;
        match record.body {
            Body::Sample(sample) => {
                _ = self.0.insert(Block::parse(sample.raw).unwrap().id, (sample.ip, sample.period / page))
            }
            Body::Note(Note::Released { blocks, .. }) => {
                for pair in blocks.chunks(8) {
                    let [id, bytes] =
                        [0, 4].map(|at| u32::from_le_bytes(pair[at..at + 4].try_into().unwrap()));
                    self.0.entry(id).and_modify(|block| block.1 = u64::from(bytes) / page);
                }
            }
            _ => panic!(),
        }
        Ok(())
    }
}

impl<F: Fn(u64) -> Page> Pages for F {
    fn page(&mut self, _: u32, number: u64) -> Page {
        self(number)
    }
}

fn touch(ledger: &mut Ledger, ip: u64, pages: std::ops::Range<u64>) {
    for page in pages {
        let address = page * Linux.page_size() as u64 + 5;
        ledger.add(&Role::Fault, 0, &Sample { pid: 7, tid: 7, ip, address, ..Sample::default() });
    }
}

fn check(ledger: &mut Ledger, held: &mut Held, mut pages: impl Pages) -> Vec<(u64, u64)> {
    ledger.recount(&mut pages, true);
    ledger.tell(0, false, held).unwrap();
    ledger.age();
    ledger.tell_releases(0, held).unwrap();
    held.0.values().copied().filter(|block| block.1 != 0).collect()
}

#[test]
fn a_page_is_its_last_touchers_for_as_long_as_it_stays() {
    let (ledger, held) = (&mut Ledger::new(0), &mut Held::default());
    let below = |end| move |page| if page < end { Page::Own } else { Page::Absent };
    // The first gives its pages back, and the second gets two of the same addresses.
    touch(ledger, 0xa00, 10..20);
    touch(ledger, 0xb000, 10..12);
    assert_eq!(check(ledger, held, below(12)), []);
    touch(ledger, 0xa00, 12..22);
    assert_eq!(check(ledger, held, below(22)), [(0xb000, 2)]);
    touch(ledger, 0xa00, 12..22);
    assert_eq!(check(ledger, held, below(22)), [(0xb000, 2)]);
    assert_eq!(check(ledger, held, below(11)), [(0xb000, 1)]);
    // A fork shares it, and at the process's end it stands.
    assert_eq!(check(ledger, held, |_| Page::Shared), [(0xb000, 1)]);
    assert_eq!(check(ledger, held, |_| Page::Unknown), [(0xb000, 1)]);
}

#[test]
fn pages_of_zeros_and_those_of_an_earlier_program_are_not_held() {
    let (ledger, held) = (&mut Ledger::new(0), &mut Held::default());
    let pages = |page| if page < 5 { Page::Shared } else { Page::Own };
    touch(ledger, 0xa00, 0..8);
    check(ledger, held, pages);
    assert_eq!(check(ledger, held, pages), [(0xa00, 3)]);
    ledger.forget(None);
    assert_eq!(check(ledger, held, pages), [(0xa00, 3)]);
    ledger.forget(Some(7));
    assert_eq!(check(ledger, held, pages), []);
}

#[test]
fn a_slab_cache_holds_its_slabs_pages() {
    let line = b"kmalloc-1k   410   416  1024  16  4 : tunables  0  0  0 : slabdata  25  26  0";
    assert_eq!(parse_slab(line), Some((&b"kmalloc-1k"[..], 104)));
    assert_eq!(parse_slab(b"slabinfo - version: 2.1"), None);
    assert_eq!(
        parse_slab(b"# name <active_objs> <num_objs> <objsize> <objperslab> <pagesperslab> : tunables"),
        None
    );
}

#[test]
fn a_fork_neither_hides_new_pages_nor_makes_old_ones_new() {
    let (ledger, held, size) = (&mut Ledger::new(0), &mut Held::default(), Linux.page_size());
    let mut old = |page| if page < 4 { Page::Shared } else { Page::Absent };
    ledger.see_fork(7, format!("0-{:x} rw-p 00000000 00:00 0\n", 8 * size).as_bytes(), &mut old);
    touch(ledger, 0xa00, 0..4);
    touch(ledger, 0xb000, 4..6);
    check(ledger, held, |_| Page::Shared);
    assert_eq!(check(ledger, held, |_| Page::Shared), [(0xb000, 2)]);
    touch(ledger, 0xa00, 0..6);
    check(ledger, held, |_| Page::Own);
    assert_eq!(check(ledger, held, |_| Page::Own), [(0xb000, 2)]);
}
