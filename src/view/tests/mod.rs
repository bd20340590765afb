#[cfg(feature = "explore")]
mod explore;
mod growth;
mod shares;

use super::*;
use crate::analysis::tests::profile_of as profile;
use crate::analysis::{Filter, Listing, Order, SortKey};
use crate::testing::{read_into, recordings, Random};

#[test]
fn every_view_survives_mutated_recordings_in_little_memory() {
    let originals: Vec<_> = recordings().collect();
    let layout = |tree| Layout {
        keys: SortKey::DEFAULT.to_vec(),
        filter: Filter::default(),
        shows_samples: true,
        shows_children: true,
        tree,
    };
    for seed in 0..1500 {
        let bytes = Random(seed).mutate(&originals[seed as usize % 3].1);
        crate::sys::fake::take_largest_allocation();
        let mut out = Vec::new();
        read_into(&bytes, |resolver| {
            Listing::new(resolver, Filter::default(), Script::new(Fields::default(), &mut out))
        });
        if let Some(mut profile) = profile(&bytes) {
            profile.add_unmeasured();
            report(&profile, &layout(Some([Order::Caller, Order::Callee][seed as usize % 2])), &mut out)
                .unwrap();
            out.extend(describe(profile.run()).bytes());
            folded(&profile, 0, &Filter::default(), Default::default(), &mut out).unwrap();
            #[cfg(feature = "explore")]
            report_json(&profile, &layout(None), &mut out).unwrap();
            out.extend(Top::new(SortKey::DEFAULT.to_vec(), Filter::default()).plain(&profile, 5).bytes());
        }
        #[cfg(feature = "explore")]
        if let Some(mut profile) = read_into(&bytes, |resolver| {
            let mut profile = crate::analysis::Profiler::new(resolver, Default::default());
            profile.count_by_process(Default::default());
            profile
        }) {
            profile.add_unmeasured();
            process_tree(&profile, &Filter::default(), &mut out).unwrap();
        }
        assert!(
            out.iter().all(|&byte| byte >= b' ' || b"\n\t".contains(&byte)),
            "seed {seed}: a name reached the terminal unescaped"
        );
        assert!(crate::sys::fake::take_largest_allocation() <= 2 << 20, "seed {seed}");
    }
}

#[test]
fn top_says_when_its_rows_have_decayed() {
    let mut profile = profile(&recordings().next().unwrap().1).unwrap();
    let top = Top::new(SortKey::DEFAULT.to_vec(), Filter::default());
    (0..5).for_each(|_| profile.decay());
    assert!(top.plain(&profile, 9).contains("No recent samples"));
}

#[test]
fn a_full_screen_fits_any_terminal_on_any_page() {
    let profile = profile(&recordings().next().unwrap().1).unwrap();
    let mut top = Top::new(SortKey::DEFAULT.to_vec(), Filter::default());
    let mut random = Random(1);
    for _ in 0..2000 {
        let size = (1 + random.below(100) as usize, 1 + random.below(30) as usize);
        top.press(&[b"jjjjks\r\r/hce\x1b\x7fxtda<>gG\x02\x06"[random.below(24) as usize]], 1);
        let (lines, highlighted) = top.full(&profile, size);
        assert_eq!(lines.len(), size.1);
        Screen::default().update(&lines, highlighted, size);
    }
}
