//! A self-contained flame graph.
//!
//! inferno reads folded text, in which a name can pass for a count, a separator or an annotation. So it
//! is given a number for each box, and the names are put into what it draws.

use super::tree::OMITTED_LABEL;
use crate::analysis::flame::{choose_boxes, Node};
use crate::analysis::{Filter, Profiler, Role, Shape, Stacks};
use crate::event::fact;
use crate::hash::Map;
use crate::text::is_bracket;
use inferno::flamegraph::color::{Color, PaletteMap};
use inferno::flamegraph::{from_lines, Direction, Options, TextTruncateDirection};
use std::io::{self, Write};

/// The pixels across a picture that no script has fitted to its window.
const UNFITTED_WIDTH: f64 = 1200.0;
pub(super) const GREY: Color = Color { r: 200, g: 200, b: 200 };
/// Where inferno's script gets a box's text from when it zooms, and where a shortened one is.
const TITLE_IN_SCRIPT: &str = r#"find_child(e, "title").textContent"#;
const LABEL_IN_SCRIPT: &str = r#"find_child(e, "text").getAttribute("data-label")"#;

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

pub(super) fn as_xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Without the arguments of its templates, which would leave no room for the function's own name.
fn shortened(name: &str) -> String {
    let (mut short, mut depth, mut kept_depth) = (String::new(), 0usize, 0);
    for (at, letter) in name.char_indices() {
        let is_bracket = matches!(letter, '<' | '>') && is_bracket(name.as_bytes(), at);
        if is_bracket && letter == '>' {
            let Some(outer) = depth.checked_sub(1) else { return name.to_owned() };
            (depth, kept_depth) = (outer, kept_depth.min(outer));
        }
        if depth == kept_depth {
            short.push(letter);
        }
        if is_bracket && letter == '<' {
            depth += 1;
            match at {
                // Rust's `<Type as Trait>::method`.
                0 => kept_depth = 1,
                _ if depth == kept_depth + 1 => short.push('…'),
                _ => {}
            }
        }
    }
    if depth == 0 && short.chars().count() < name.chars().count() {
        short
    } else {
        name.to_owned()
    }
}

/// How one box looks.
pub(super) struct Paint<'a> {
    pub name: &'a str,
    pub colour: Color,
    /// What follows its name on hover, in place of its count.
    pub detail: Option<String>,
}

pub(super) struct Drawing<'a> {
    pub nodes: &'a [Node],
    /// One for each node. The root's is not used.
    pub paints: Vec<Paint<'a>>,
    pub title: String,
    pub subtitle: String,
    pub count_name: String,
    pub is_inverted: bool,
}

impl Drawing<'_> {
    /// Folded stacks of tokens, which inferno sorts as it would their names, and the tokens' colours.
    fn fold(&self) -> (Vec<String>, PaletteMap) {
        let mut by_name: Vec<usize> = (1..self.nodes.len()).collect();
        by_name.sort_by_key(|&index| self.paints[index].name);
        let (mut tokens, mut palette) = (vec![String::new(); self.nodes.len()], PaletteMap::default());
        palette.insert("", GREY);
        for (rank, index) in by_name.into_iter().enumerate() {
            tokens[index] = format!("{rank:06}#{index}");
            palette.insert(&tokens[index], self.paints[index].colour);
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
    fn with_name(&self, drawn: &str, columns: f64, keeps_ends: bool) -> Option<String> {
        let (token, rest) = drawn.split_once(' ')?;
        let index: usize = token.split_once('#')?.1.parse().ok()?;
        let (node, Paint { name, detail, .. }) = (self.nodes.get(index)?, &self.paints[index]);
        let (count, rest) = rest.split_once("</title>")?;
        let (through_text, after) = rest.split_once("</text>")?;
        let tags = &through_text[..through_text.rfind('>')?];
        let (short, room) =
            (shortened(name), (columns * node.count as f64 / self.nodes[0].count as f64) as usize);
        let text = match room {
            0..3 => String::new(),
            _ if short.chars().count() < room => short.clone(),
            _ if keeps_ends => {
                "..".chars().chain(short.chars().skip(short.chars().count() + 2 - room)).collect()
            }
            _ => short.chars().take(room - 2).chain("..".chars()).collect(),
        };
        // The script takes what is in the last parentheses off a box's text.
        let detail = detail
            .as_ref()
            .map_or(count.to_owned(), |detail| format!("({})", as_xml(&detail.replace('(', "["))));
        let label = if short == *name {
            String::new()
        } else {
            format!(" data-label=\"{}()\"", as_xml(&short).replace('"', "&quot;"))
        };
        Some(format!("{} {detail}</title>{tags}{label}>{}</text>{after}", as_xml(name), as_xml(&text)))
    }

    pub fn write(mut self, out: &mut dyn Write) -> io::Result<()> {
        let (lines, mut palette) = self.fold();
        if self.nodes.iter().any(|node| node.label.is_none()) {
            self.subtitle +=
                &format!(" {OMITTED_LABEL} stands for calls left out as too narrow or too many.");
        }
        let mut options = Options::default();
        (options.title, options.count_name) = (self.title.clone(), self.count_name.clone());
        options.subtitle = Some(self.subtitle.clone());
        options.direction = if self.is_inverted { Direction::Inverted } else { Direction::Straight };
        // In C++ and Rust the function's own name comes last.
        let keeps_ends = self.paints.iter().any(|paint| paint.name.contains("::"));
        options.text_truncate_direction =
            if keeps_ends { TextTruncateDirection::Left } else { TextTruncateDirection::Right };
        options.min_width = 0.0;
        options.palette_map = Some(&mut palette);
        let mut svg = Vec::new();
        from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)?;

        let columns = UNFITTED_WIDTH / (options.font_size as f64 * options.font_width);
        let svg = String::from_utf8_lossy(&svg);
        let mut pieces = svg.split_inclusive("<title>");
        let mut head = pieces.next().unwrap_or("").to_owned();
        if self.paints.iter().any(|paint| shortened(paint.name) != paint.name) {
            head = head.replace(
                &format!("= {TITLE_IN_SCRIPT}."),
                &format!("= ({LABEL_IN_SCRIPT} || {TITLE_IN_SCRIPT})."),
            );
        }
        out.write_all(head.as_bytes())?;
        pieces.try_for_each(|drawn| {
            out.write_all(self.with_name(drawn, columns, keeps_ends).as_deref().unwrap_or(drawn).as_bytes())
        })
    }
}

#[derive(Clone, Copy, Default)]
pub struct FlameStyle {
    pub shape: Shape,
    /// The root is at the top.
    pub is_inverted: bool,
}

pub fn flame_graph(
    profile: &Profiler,
    event: usize,
    filter: &Filter,
    style: FlameStyle,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (mut labels, mut numbers) = (Vec::new(), Map::default());
    let stacks = Stacks::new(profile, event, filter, style.shape, &mut |role, name| {
        *numbers.entry((role, name.to_owned())).or_insert_with(|| {
            labels.push(Label { role, name: name.to_owned() });
            labels.len() as u32 - 1
        })
    });
    let sizes: Vec<usize> = labels.iter().map(|label| as_xml(&label.name).len()).collect();
    let nodes = choose_boxes(&stacks, &sizes);
    let paint = |node: &Node| match node.label.and_then(|label| labels.get(label as usize)) {
        Some(label) => Paint { name: &label.name, colour: colour(label), detail: None },
        None => Paint { name: OMITTED_LABEL, colour: GREY, detail: None },
    };
    let run = profile.run();
    Drawing {
        nodes: &nodes,
        paints: nodes.iter().map(paint).collect(),
        title: match run.facts.get(fact::HOSTNAME) {
            "" => run.events[event].name.clone(),
            host => format!("{} on {host}", run.events[event].name),
        },
        subtitle: "Blue is user code, orange the kernel. Click to zoom, Ctrl-F to search.".to_owned(),
        count_name: match stacks.are_samples {
            _ if run.has_waits(event) => "µs",
            _ if run.has_bytes(event) => "bytes",
            true => "samples",
            false => "events",
        }
        .to_owned(),
        is_inverted: style.is_inverted,
    }
    .write(out)
}

#[test]
fn only_the_arguments_of_templates_are_left_out() {
    for (name, short) in [
        ("std::map<int, std::pair<a, b> >::find<long>", "std::map<…>::find<…>"),
        ("a<bc>::operator<<", "a<…>::operator<<"),
        ("a<bc>::operator-><de>", "a<…>::operator-><…>"),
        ("operator< <int>", "operator< <…>"),
        ("<Vec<fn() -> u8> as Drop>::drop", "<Vec<…> as Drop>::drop"),
        ("f<T>", "f<T>"),
        ("a<bcd", "a<bcd"),
        ("a>b<cde>", "a>b<cde>"),
    ] {
        assert_eq!(shortened(name), short);
    }
}
