//! A self-contained flame graph.

use super::folded;
use super::profile::Profile;
use super::rows::Filter;
use super::tree::CUT_LABEL;
use crate::data::fact;
use inferno::flamegraph::color::{Color, PaletteMap};
use inferno::flamegraph::{from_lines, Options, TextTruncateDirection};
use std::io::{self, Write};

/// The library takes this for an annotation, and does not show it.
const KERNEL_MARK: &str = "_[k]";

/// Kernel code is orange and user code blue, each in a shade of its own name.
fn colour(label: &str, is_thread: bool) -> Color {
    let shade =
        (label.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into())) % 50) as u8;
    match label {
        CUT_LABEL => Color::new(235, 110, 110),
        _ if is_thread => Color::new(200, 200, 200),
        _ if label.ends_with(KERNEL_MARK) => Color::new(245, 145 + shade, 60),
        _ => Color::new(110 + shade, 170 + shade, 240),
    }
}

pub fn flame_graph(profile: &Profile, event: usize, filter: &Filter, out: &mut dyn Write) -> io::Result<()> {
    let stacks = folded(profile, event, filter, KERNEL_MARK);
    let mut palette = PaletteMap::default();
    palette.insert("", colour("", true));
    // Functions come second, so that one named like a thread keeps a function's colour.
    for is_thread in [true, false] {
        for (stack, _) in stacks.lines().filter_map(|line| line.rsplit_once(' ')) {
            for (_, label) in stack.split(';').enumerate().filter(|(depth, _)| (*depth == 0) == is_thread) {
                palette.insert(label, colour(label, is_thread));
            }
        }
    }
    let model = &profile.model;
    let mut options = Options::default();
    options.title = match model.facts.get(fact::HOSTNAME) {
        "" => model.events[event].name.clone(),
        host => format!("{} on {host}", model.events[event].name),
    };
    options.subtitle =
        Some("Blue is user code, orange the kernel. Click to zoom, Ctrl-F to search.".to_owned());
    options.text_truncate_direction = TextTruncateDirection::Right;
    options.palette_map = Some(&mut palette);
    from_lines(&mut options, stacks.lines(), out)
}
