//! Makes up for lost `EXIT` records. Every sink keeps a thread until it exits, so on an overloaded
//! board their tables would grow with each one that was lost.

use crate::event::{Body, Mode, Task};
use crate::hash::Map;

/// By thread: its process, and whether it was missing at the last look.
#[derive(Default)]
pub struct LostExits(Map<u32, (u32, bool)>);

impl LostExits {
    pub fn see(&mut self, body: &Body) {
        let (pid, tid) = match *body {
            Body::Comm { pid, tid, .. } | Body::Fork { task: Task { pid, tid, .. }, .. } => (pid, tid),
            Body::Mmap(ref map) if map.mode == Mode::User && !self.0.contains_key(&map.pid) => {
                (map.pid, map.pid)
            }
            Body::Exit(task) => {
                self.0.remove(&task.tid);
                return;
            }
            _ => return,
        };
        self.0.insert(tid, (pid, false));
    }

    /// Those that were missing at the last look too. One that has only
    /// just gone may still have records in the queue.
    #[inline(never)]
    pub fn take_gone(&mut self, is_running: &dyn Fn(u32) -> bool) -> Vec<Task> {
        let mut gone = Vec::new();
        for (&tid, (pid, is_missing)) in &mut self.0 {
            if std::mem::replace(is_missing, !is_running(tid)) && *is_missing {
                gone.push(Task { pid: *pid, parent_pid: *pid, tid, parent_tid: tid });
            }
        }
        gone
    }
}

#[test]
fn a_thread_whose_exit_was_lost_is_gone_at_the_second_look() {
    let (mut tasks, task) =
        (LostExits::default(), |tid| Task { pid: 5, parent_pid: 5, tid, parent_tid: tid });
    (5..8).for_each(|tid| tasks.see(&Body::Comm { pid: 5, tid, name: b"name", is_exec: false }));
    tasks.see(&Body::Exit(task(6)));
    assert_eq!(tasks.take_gone(&|tid| tid == 5), []);
    assert_eq!(tasks.take_gone(&|tid| tid == 5), [task(7)]);
}
