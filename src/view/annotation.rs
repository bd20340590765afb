//! A function's instructions between its source lines, laid out as `perf annotate --stdio` does.

use crate::analysis::annotation::{hottest_lines, Disassembly, Hits};
use crate::text::percent;

/// Of the shares and the colon after them.
pub(super) const SHARE_WIDTH: usize = 10;
const MOST_HOT_LINES: usize = 5;

/// `total` is the event's weight. Also returns which line is that of the hottest instruction.
pub fn annotation_lines(
    hits: &Hits,
    disassembly: &Disassembly,
    event: &str,
    total: u64,
) -> (Vec<String>, usize) {
    let (weights, share) = (hits.weights(disassembly), |weight| percent(weight, hits.weight, 2));
    let Hits { name, file, samples, .. } = hits;
    let mut lines = vec![
        format!(
            " Percent | {name} in {file} ({samples} samples, {}% of {event})",
            percent(hits.weight, total, 2)
        ),
        "-".repeat(79),
    ];
    lines.extend(disassembly.remarks.iter().map(|remark| format!("# {remark}")));
    let hottest = hottest_lines(disassembly, &weights);
    for (line, weight) in hottest.iter().take(MOST_HOT_LINES) {
        lines.push(format!("# {:>6}%  {}:{}  {}", share(*weight), line.file, line.number, line.text.trim()));
    }
    let (mut last_source, mut hottest) = (None, (0, 0));
    for (instruction, &weight) in disassembly.instructions.iter().zip(&weights) {
        if let Some(source) = instruction.source.as_ref().filter(|&source| last_source != Some(source)) {
            lines.push(format!(
                "{:8} : {:19} {}",
                "",
                format!("{}:{}", source.file, source.number),
                source.text
            ));
            last_source = Some(source);
        }
        if weight > hottest.0 {
            hottest = (weight, lines.len());
        }
        lines.push(format!("{:>8} :   {:x}:   {}", share(weight), instruction.address, instruction.text));
    }
    lines.iter_mut().for_each(|line| line.truncate(line.trim_end().len()));
    (lines, hottest.1)
}
