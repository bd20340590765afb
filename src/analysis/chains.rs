//! The entries that recent call chains led to. Most samples repeat an earlier one's chain, and to compare
//! it costs a fraction of resolving its frames.

use crate::event::{EntryId, Sample, ThreadId};
use crate::machine::Context;

const SLOTS: usize = if cfg!(feature = "pc") { 1 << 14 } else { 1 << 11 };
/// When the chains take more than this, all are forgotten.
const MOST_WORDS: usize = 16 * SLOTS;

/// All that decides a sample's entry, but for its chain.
#[derive(Clone, Copy, Default, PartialEq)]
struct Origin {
    ip: u64,
    thread: u32,
    /// Zero in an empty slot.
    space: u32,
    mode: u8,
    cut_code: u8,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    origin: Origin,
    /// Where its chain lies in `words`.
    start: u32,
    end: u32,
    entry: u32,
}

#[derive(Default)]
pub struct RecentChains {
    slots: Vec<Slot>,
    words: Vec<u64>,
    /// That of the machine's frames, when the entries were found.
    generation: u32,
}

/// A sample that is not known, and where it will be kept.
pub struct Vacancy(usize, Origin);

#[inline(always)]
fn words<'a>(sample: &Sample<'a>) -> impl Iterator<Item = u64> + 'a {
    sample.chain.chunks_exact(8).map(|word| u64::from_ne_bytes(word.try_into().unwrap_or_default()))
}

impl RecentChains {
    /// The sample must have no registers or stack of the user's, which would decide its entry too.
    #[inline(always)]
    pub fn find(
        &mut self,
        sample: &Sample,
        thread: ThreadId,
        context: &Context,
        generation: u32,
    ) -> Result<EntryId, Vacancy> {
        if self.slots.is_empty() || self.generation != generation || self.words.len() > MOST_WORDS {
            self.start_over(generation);
        }
        let Sample { ip, mode, cut_code, .. } = *sample;
        let origin = Origin { ip, thread: thread.0, space: context.space, mode: mode as u8, cut_code };
        let fold = |hash: u32, word: u64| hash.rotate_left(7) ^ word as u32 ^ (word >> 32) as u32;
        let hash = words(sample).fold(fold(thread.0 ^ context.space << 12, ip), fold);
        let index = (hash.wrapping_mul(0x9e37_79b1) >> (32 - SLOTS.ilog2())) as usize;
        let slot = &self.slots[index];
        let chain = &self.words[slot.start as usize..slot.end as usize];
        let is_same = slot.origin == origin
            && 8 * chain.len() == sample.chain.len()
            && words(sample).zip(chain).all(|(word, &known)| word == known);
        is_same.then_some(EntryId(slot.entry)).ok_or(Vacancy(index, origin))
    }

    #[inline(always)]
    pub fn insert(&mut self, Vacancy(index, origin): Vacancy, sample: &Sample, entry: EntryId) {
        let start = self.words.len() as u32;
        self.words.extend(words(sample));
        self.slots[index] = Slot { origin, start, end: self.words.len() as u32, entry: entry.0 };
    }

    #[inline(never)]
    fn start_over(&mut self, generation: u32) {
        self.slots.clear();
        self.slots.resize(SLOTS, Slot::default());
        self.words.clear();
        self.generation = generation;
    }
}

#[cfg(all(test, feature = "pc"))]
mod tests {
    use crate::analysis::{Filter, Shape, Stacks};
    use crate::event::MILLISECOND;
    use crate::hash::Interner;
    use crate::testing::story::{Story, PID};

    fn folded(story: &Story) -> Vec<String> {
        let mut names = Interner::<u8>::default();
        let stacks = Stacks::new(&story.profile, 0, &Filter::default(), Shape::default(), &mut |_, name| {
            names.intern(name.as_bytes())
        });
        let name = |&label: &u32| String::from_utf8_lossy(names.get(label)).into_owned();
        let line = |(stack, count)| {
            format!("{} {count}", stacks.labels.get(stack).iter().map(name).collect::<Vec<_>>().join(";"))
        };
        let mut lines: Vec<_> = (0..).zip(&stacks.counts).map(line).collect();
        lines.sort();
        lines
    }

    #[test]
    fn the_same_addresses_are_another_stack_in_another_file_program_or_process() {
        let mut story = Story::of_command(MILLISECOND);
        story.map("/lib/first.so", 1, "main work");
        story.run("main;work", 3);
        story.fork(PID, 9);
        story.map_in_place(1, "/lib/second.so", 2, "enter parse");
        story.run("main;work", 5);
        story.run_in((9, 9), "main;work", 10);
        story.exec(PID, "app");
        story.map_in_place(1, "/bin/third", 3, "start copy");
        story.run("main;work", 7);
        assert_eq!(folded(&story), ["app;enter;parse 5", "app;main;work 13", "app;start;copy 7"]);
    }

    #[test]
    fn more_chains_than_it_holds_keep_their_own_counts() {
        let mut story = Story::of_command(MILLISECOND);
        story.map("/bin/app", 1, "even odd");
        let chains = 2 * super::SLOTS;
        let stack = |number: usize| {
            (0..16).map(|bit| ["even", "odd"][number >> bit & 1]).collect::<Vec<_>>().join(";")
        };
        (0..chains).chain(0..chains).for_each(|number| story.run(&stack(number), 1));
        let lines = folded(&story);
        assert_eq!(lines.len(), chains);
        assert!(lines.iter().all(|line| line.ends_with(" 2")));
    }
}
