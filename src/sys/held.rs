//! The board's files that eprof has open. An open file cannot be unmounted, and keeps its space
//! when it is deleted, so all are closed whenever eprof may have to wait.

use std::cell::RefCell;
use std::fs::File;
use std::rc::{Rc, Weak};

/// Leaves some of [`super::process::SPARE_DESCRIPTORS`] for `/proc` and the output.
const MOST_OPEN: usize = 8;

thread_local! {
    /// Oldest first.
    static OPEN: RefCell<Vec<Rc<File>>> = const { RefCell::new(Vec::new()) };
}

/// The file stays open until the next wait, or until others take its place.
pub fn hold(file: File) -> Weak<File> {
    OPEN.with_borrow_mut(|open| {
        if open.len() == MOST_OPEN {
            open.remove(0);
        }
        let file = Rc::new(file);
        let weak = Rc::downgrade(&file);
        open.push(file);
        weak
    })
}

pub fn close_all() {
    OPEN.with_borrow_mut(Vec::clear);
}
