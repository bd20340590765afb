//! A self-contained flame graph.
//!
//! inferno reads folded text, in which a name can pass for a count, a separator or an annotation. So it
//! is given a number for each box, and the names are put into what it draws.

use super::tree::OMITTED_LABEL;
use crate::analysis::flame::{choose_boxes, Node};
use crate::analysis::{Filter, Profiler, Role, Stacks};
use crate::event::fact;
use crate::hash::Map;
use inferno::flamegraph::color::{Color, PaletteMap};
use inferno::flamegraph::{from_lines, Options, TextTruncateDirection};
use std::io::{self, Write};

/// The pixels across a picture that no script has fitted to its window.
const UNFITTED_WIDTH: f64 = 1200.0;
const GREY: Color = Color { r: 200, g: 200, b: 200 };

struct Label {
    role: Role,
    name: String,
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

pub fn flame_graph(profile: &Profiler, event: usize, filter: &Filter, out: &mut dyn Write) -> io::Result<()> {
    let (mut labels, mut numbers) = (Vec::new(), Map::default());
    let stacks = Stacks::new(profile, event, filter, &mut |role, name| {
        *numbers.entry((role, name.to_owned())).or_insert_with(|| {
            labels.push(Label { role, name: name.to_owned() });
            labels.len() as u32 - 1
        })
    });
    let sizes: Vec<usize> = labels.iter().map(|label| as_xml(&label.name).len()).collect();
    let picture = Picture { nodes: choose_boxes(&stacks, &sizes), labels };
    let (lines, mut palette) = picture.fold();

    let run = profile.run();
    let mut options = Options::default();
    options.title = match run.facts.get(fact::HOSTNAME) {
        "" => run.events[event].name.clone(),
        host => format!("{} on {host}", run.events[event].name),
    };
    let mut subtitle = "Blue is user code, orange the kernel. Click to zoom, Ctrl-F to search.".to_owned();
    if picture.nodes.iter().any(|node| node.label.is_none()) {
        subtitle += &format!(" {OMITTED_LABEL} stands for calls left out as too narrow or too many.");
    }
    if !stacks.are_samples {
        options.count_name = "events".to_owned();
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
