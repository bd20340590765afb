//! A self-contained flame graph.
//!
//! inferno reads folded text, in which a name can pass for a count, a separator or an annotation. So it
//! is given a number for each box, and the names are put into what it draws.

use super::folded::{Role, Stacks};
use super::profile::Profile;
use super::rows::Filter;
use super::tree::OMITTED_LABEL;
use crate::event::fact;
use crate::hash::Map;
use inferno::flamegraph::color::{Color, PaletteMap};
use inferno::flamegraph::{from_lines, Options, TextTruncateDirection};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Write};

/// With names. Each may carry one more, for what is left out above it.
pub const MOST_BOXES: usize = 20_000;
pub const MOST_LEVELS: usize = 1000;
/// Of the names of all boxes, as XML.
const MOST_NAME_BYTES: usize = 4 << 20;
/// A box below this part of the whole would be a tenth of a pixel wide.
const NARROWEST_BOX: u64 = 10_000;
/// The pixels across a picture that no script has fitted to its window.
const UNFITTED_WIDTH: f64 = 1200.0;
const GREY: Color = Color { r: 200, g: 200, b: 200 };

struct Label {
    role: Role,
    name: String,
    xml_bytes: usize,
}

/// One box. The first is the root, which inferno names itself.
#[derive(Clone, Copy, Default)]
struct Node {
    parent: usize,
    /// `None` for the calls that are left out.
    label: Option<u32>,
    count: u64,
    /// The part of `count` whose stacks end here.
    own: u64,
}

/// A box that may be drawn. The widest is the greatest, and of those the lowest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    count: u64,
    level: Reverse<usize>,
    parent: usize,
    label: u32,
    stacks: Vec<u32>,
}

/// Kernel code is orange and user code blue, each in a shade of its own name.
fn colour(label: &Label) -> Color {
    let hash = label.name.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    let shade = (hash % 50) as u8;
    match label.role {
        Role::Thread => GREY,
        Role::Cut => Color::new(235, 110, 110),
        Role::Kernel => Color::new(245, 145 + shade, 60),
        Role::User => Color::new(110 + shade, 170 + shade, 240),
    }
}

fn as_xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Takes the widest boxes that fit the limits. The rest of a box's callees become one box, so that every
/// count stays true.
fn choose_boxes(stacks: &Stacks, labels: &[Label]) -> Vec<Node> {
    let count_of = |some: &[u32]| some.iter().map(|&stack| stacks.counts[stack as usize]).sum::<u64>();
    let all: Vec<u32> = (0..stacks.counts.len() as u32).collect();
    let (total, mut name_bytes) = (count_of(&all), 0);
    let mut nodes: Vec<Node> = Vec::new();
    let mut candidates =
        BinaryHeap::from([Candidate { count: total, level: Reverse(0), parent: 0, label: 0, stacks: all }]);
    while let Some(Candidate { count, level: Reverse(level), parent, label, stacks: mut through }) =
        candidates.pop().filter(|_| nodes.len() < MOST_BOXES)
    {
        let bytes = if level == 0 { 0 } else { labels[label as usize].xml_bytes };
        if name_bytes + bytes > MOST_NAME_BYTES {
            continue;
        }
        name_bytes += bytes;
        let mut node = Node { parent, label: Some(label), count, own: 0 };
        let callee = |stack: &u32| stacks.labels.get(*stack).get(level).copied();
        through.sort_by_cached_key(callee);
        for group in through.chunk_by(|a, b| callee(a) == callee(b)) {
            let count = count_of(group);
            match callee(&group[0]) {
                None => node.own = count,
                Some(label) if level < MOST_LEVELS && count >= total.div_ceil(NARROWEST_BOX) => {
                    let (level, parent) = (Reverse(level + 1), nodes.len());
                    candidates.push(Candidate { count, level, parent, label, stacks: group.to_vec() });
                }
                Some(_) => {}
            }
        }
        nodes.push(node);
    }
    let mut omitted: Vec<u64> = nodes.iter().map(|node| node.count - node.own).collect();
    nodes[1..].iter().for_each(|node| omitted[node.parent] -= node.count);
    let omitted = omitted.into_iter().enumerate().filter(|&(_, count)| count != 0);
    nodes.extend(omitted.map(|(parent, count)| Node { parent, label: None, count, own: count }));
    nodes
}

struct Picture {
    labels: Vec<Label>,
    nodes: Vec<Node>,
}

impl Picture {
    fn label(&self, node: &Node) -> Option<&Label> {
        node.label.map(|label| &self.labels[label as usize])
    }

    fn name(&self, node: &Node) -> &str {
        self.label(node).map_or(OMITTED_LABEL, |label| &label.name)
    }

    /// Folded stacks of tokens, which inferno sorts as it would their names, and the tokens' colours.
    fn fold(&self) -> (Vec<String>, PaletteMap) {
        let mut by_name: Vec<usize> = (1..self.nodes.len()).collect();
        by_name.sort_by_key(|&index| self.name(&self.nodes[index]));
        let (mut tokens, mut palette) = (vec![String::new(); self.nodes.len()], PaletteMap::default());
        palette.insert("", GREY);
        for (rank, index) in by_name.into_iter().enumerate() {
            tokens[index] = format!("{rank:06}#{index}");
            palette.insert(&tokens[index], self.label(&self.nodes[index]).map_or(GREY, colour));
        }
        let line = |(leaf, node): (usize, &Node)| {
            let path = std::iter::successors(Some(leaf), |&index| Some(self.nodes[index].parent));
            let mut path: Vec<&str> =
                path.take_while(|&index| index != 0).map(|index| &*tokens[index]).collect();
            path.reverse();
            format!("{} {}", path.join(";"), node.own)
        };
        (self.nodes.iter().enumerate().filter(|(_, node)| node.own != 0).map(line).collect(), palette)
    }

    /// What follows a box's `<title>`, with its name for its token there and in its `<text>`. `None` for
    /// the root, which has no token.
    fn with_name(&self, drawn: &str, columns: f64) -> Option<String> {
        let (token, rest) = drawn.split_once(' ')?;
        let node = self.nodes.get(token.split_once('#')?.1.parse::<usize>().ok()?)?;
        let (through_text, after) = rest.split_once("</text>")?;
        let between = &through_text[..=through_text.rfind('>')?];
        let (name, room) =
            (self.name(node), (columns * node.count as f64 / self.nodes[0].count as f64) as usize);
        let text = match room {
            0..3 => String::new(),
            _ if name.chars().count() < room => name.to_owned(),
            _ => name.chars().take(room - 2).chain("..".chars()).collect(),
        };
        Some(format!("{} {between}{}</text>{after}", as_xml(name), as_xml(&text)))
    }
}

pub fn flame_graph(profile: &Profile, event: usize, filter: &Filter, out: &mut dyn Write) -> io::Result<()> {
    let (mut labels, mut numbers) = (Vec::new(), Map::default());
    let stacks = Stacks::new(profile, event, filter, &mut |role, name| {
        *numbers.entry((role, name.to_owned())).or_insert_with(|| {
            labels.push(Label { role, name: name.to_owned(), xml_bytes: as_xml(name).len() });
            labels.len() as u32 - 1
        })
    });
    let picture = Picture { nodes: choose_boxes(&stacks, &labels), labels };
    let (lines, mut palette) = picture.fold();

    let model = &profile.model;
    let mut options = Options::default();
    options.title = match model.facts.get(fact::HOSTNAME) {
        "" => model.events[event].name.clone(),
        host => format!("{} on {host}", model.events[event].name),
    };
    let mut subtitle = "Blue is user code, orange the kernel. Click to zoom, Ctrl-F to search.".to_owned();
    if picture.nodes.iter().any(|node| node.label.is_none()) {
        subtitle += &format!(" {OMITTED_LABEL} stands for calls left out to keep the picture small.");
    }
    options.subtitle = Some(subtitle);
    options.text_truncate_direction = TextTruncateDirection::Right;
    options.min_width = 0.0;
    options.palette_map = Some(&mut palette);
    let mut svg = Vec::new();
    from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)?;

    let columns = UNFITTED_WIDTH / (options.font_size as f64 * options.font_width);
    let svg = String::from_utf8_lossy(&svg);
    let mut pieces = svg.split_inclusive("<title>");
    out.write_all(pieces.next().unwrap_or("").as_bytes())?;
    pieces.try_for_each(|drawn| {
        out.write_all(picture.with_name(drawn, columns).as_deref().unwrap_or(drawn).as_bytes())
    })
}
