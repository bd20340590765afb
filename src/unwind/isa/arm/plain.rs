//! Passes over Thumb instructions that only compute, load or store, by three lookups for each.

/// An instruction needs a closer look if its high byte's bits meet those of its low byte, or those of the
/// next halfword's high byte. Each bit is one kind of doubt.
struct Doubts {
    low: [u8; 256],
    high: [u8; 256],
    next: [u8; 256],
}

const ALWAYS: u8 = 1;
const PADDING: u8 = 2;
const MOVE_TO_PC: u8 = 4;
const BRANCH_OR_ADDRESS: u8 = 8;
const WIDE_TRANSFER: u8 = 16;
const A32_POP: u8 = 32;
const A32_JUMP: u8 = 64;

static DOUBTS: Doubts = {
    let (mut doubts, mut index) = (Doubts { low: [0; 256], high: [0; 256], next: [0; 256] }, 0);
    while index < 256 {
        doubts.high[index] = match index {
            0x47..=0x4f | 0xa0..=0xa7 | 0xb5 | 0xbd | 0xd4 | 0xde | 0xe0..=0xe8 | 0xff => ALWAYS,
            0x00 | 0xbf => PADDING,
            0x46 => MOVE_TO_PC,
            0xf0..=0xf7 => BRANCH_OR_ADDRESS,
            0xe9 | 0xed | 0xf8 => WIDE_TRANSFER,
            0x80..=0x8f => A32_POP,
            _ => 0,
        } | A32_JUMP;
        doubts.low[index] = match index {
            0 => PADDING,
            0x0f => BRANCH_OR_ADDRESS,
            0x2d => WIDE_TRANSFER,
            0x9f | 0xdf => WIDE_TRANSFER | MOVE_TO_PC,
            0xc0 => MOVE_TO_PC,
            _ if index & 0x87 == 0x87 => MOVE_TO_PC,
            _ => 0,
        } | ALWAYS;
        doubts.next[index] = match index {
            0xe8 => BRANCH_OR_ADDRESS | A32_POP,
            0xea => BRANCH_OR_ADDRESS | A32_JUMP,
            0xf0.. => BRANCH_OR_ADDRESS | WIDE_TRANSFER,
            0x80.. => BRANCH_OR_ADDRESS,
            _ => 0,
        };
        index += 1;
    }
    doubts
};

/// Returns where in `code` the first other instruction from `at` on lies, or fewer than six bytes are left.
#[inline(always)]
pub fn past_plain_thumb(code: &[u8], at: usize) -> usize {
    let Some(mut rest) = code.get(at..).filter(|_| crate::arch::IS_FOR_ARM) else { return at };
    while let [low, high, _, next, _, _, ..] = *rest {
        let doubts = DOUBTS.low[usize::from(low)] | DOUBTS.next[usize::from(next)];
        if DOUBTS.high[usize::from(high)] & doubts != 0 {
            break;
        }
        rest = if high < 0xe8 { &rest[2..] } else { &rest[4..] };
    }
    code.len() - rest.len()
}
