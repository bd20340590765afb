//! Puts the augmenter's pieces together.

use super::Content;
use crate::event::syscall::{Piece, PieceState};

/// The contents of a call whose entry is about to come.
#[derive(Default)]
pub struct Early {
    number: u32,
    contents: Vec<Content>,
}

impl Early {
    pub fn add(&mut self, piece: &Piece) {
        self.contents = self.take(piece.number);
        self.number = piece.number;
        add(&mut self.contents, piece);
    }

    /// Nothing, if they were for another call.
    pub fn take(&mut self, number: u32) -> Vec<Content> {
        let contents = std::mem::take(&mut self.contents);
        if self.number == number {
            contents
        } else {
            Vec::new()
        }
    }
}

/// A list counts as cut until its end comes, and takes only the string that is next.
pub fn add(contents: &mut Vec<Content>, piece: &Piece) {
    let &Piece { register, state, position, bytes, .. } = piece;
    if state == PieceState::BrokenOff {
        return;
    }
    if position <= 1 && !contents.iter().any(|content| content.register == register) {
        let (bytes, is_cut) = if position == 0 { (bytes, state == PieceState::Cut) } else { (&[][..], true) };
        contents.push(Content { register, bytes: bytes.to_vec(), is_cut });
    }
    let Some(list) = contents.iter_mut().find(|content| content.register == register) else { return };
    let is_last_cut = list.bytes.last().is_some_and(|&byte| byte != 0);
    if position == list.bytes.iter().filter(|&&byte| byte == 0).count() + usize::from(is_last_cut) + 1 {
        if state == PieceState::EndOfList {
            list.is_cut = false;
        } else if !is_last_cut {
            list.bytes.extend_from_slice(bytes);
            list.bytes.extend_from_slice(&[0][..usize::from(state == PieceState::Whole)]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use PieceState::*;

    fn joined(pieces: &[(usize, PieceState, &str)], number: u32) -> Option<(String, bool)> {
        let mut early = Early::default();
        for &(position, state, text) in pieces {
            early.add(&Piece {
                number: 11,
                register: 1,
                state,
                position,
                is_at_exit: false,
                bytes: text.as_bytes(),
            });
        }
        early.take(number).pop().map(|content| (String::from_utf8(content.bytes).unwrap(), content.is_cut))
    }

    #[test]
    fn a_list_is_whole_only_if_every_piece_came() {
        let is =
            |pieces: &[_], text: &str, is_cut| assert_eq!(joined(pieces, 11), Some((text.into(), is_cut)));
        is(&[(1, Whole, "a"), (2, Whole, ""), (3, EndOfList, "")], "a\0\0", false);
        is(&[(1, EndOfList, "")], "", false);
        is(&[(1, Whole, "a"), (2, BrokenOff, "")], "a\0", true);
        is(&[(1, Whole, "a"), (3, Whole, "c"), (4, EndOfList, "")], "a\0", true);
        is(&[(1, Cut, "a"), (2, EndOfList, "")], "a", false);
        is(&[(1, Cut, "a"), (2, Whole, "b"), (3, EndOfList, "")], "a", true);
        assert_eq!(joined(&[(2, Whole, "b"), (3, EndOfList, "")], 11), None);
        assert_eq!(joined(&[(1, BrokenOff, "")], 11), None);
    }

    #[test]
    fn pieces_go_only_to_their_own_call() {
        assert_eq!(joined(&[(0, Cut, "a")], 11), Some(("a".into(), true)));
        assert_eq!(joined(&[(0, Cut, "a")], 12), None);
    }
}
