//! `record --keep` and `-z`: their flags, and what a flight recorder does beside recording.

use crate::capture::triggers::{Condition, Triggers};
use crate::capture::{procfs, Session};
use crate::cmd::args::{Args, Word};
use crate::cmd::capture_flags::{bytes, positive, time};
use crate::event::attr::flag;
use crate::format::blocks::{BlockLimits, Packer, LABEL_BYTES};
use crate::message::{Cause, Result};
use crate::record::{Keep, Recorder, Ring, Snapshots};
use crate::sys::{self, resident, signals, SECOND};
use crate::transport::Destination;
use argh::{ArgsInfo, FromArgs};

const SMALLEST_RING: u64 = 64 << 10;
const LARGEST_RING: u64 = 1 << 30;
/// Each block repeats its names. This keeps them a small part of it, and a damaged block a small loss.
const BLOCK_BYTES: u64 = 96 << 10;
/// After damage, a live view stands still until the next block.
const STREAM_BLOCK_TIME: u64 = 5 * SECOND;
/// What waits is locked in memory, and lost in a reset. This lasts while the functions of a large stripped
/// program are found.
const MOST_QUEUED_BYTES: usize = 4 << 20;
/// The oldest block is of no use once its start is overwritten.
const FEWEST_BLOCKS: u64 = 8;
/// For a ring that must hold a time: over twice what a sample with its stack takes, and what comes beside samples.
const BYTES_PER_SAMPLE: u64 = 64;
const OTHER_BYTES_PER_SECOND: u64 = 8 << 10;
/// An event without a rate is taken to fire so often.
const GUESSED_RATE: u64 = 500;
/// Percent of one CPU for the main thread, and for each other.
const CPU_SHARES: [u64; 2] = [40, 15];
/// A reset must find the waits that are going on in the ring.
const LONGEST_WAIT_PIECE: u64 = 3 * SECOND / 2;

/// The flight recorder.
#[derive(FromArgs, ArgsInfo)]
pub struct KeepFlags {
    /// run for ever, and keep the newest part in the file or block device: a size such as 2M, or a time such as 60s or 10min
    #[argh(option, arg_name = "AMOUNT", from_str_fn(amount))]
    keep: Option<Amount>,
    /// compress, for a slow link; `eprof convert` makes it fit for perf
    #[argh(switch, short = 'z')]
    compress: bool,
    /// write a snapshot on cpu:5s (one is busy that long), memory:2M (less is available) or delay:20ms; SIGUSR2 always does
    #[argh(option, arg_name = "WHEN", from_str_fn(condition))]
    trigger: Vec<Condition>,
    /// keep this many snapshots; 4 by default
    #[argh(option, arg_name = "N", from_str_fn(positive))]
    snapshots: Option<u64>,
    /// call them PATH.snapshot-1 and so on; by default the ring's name, or /tmp/eprof for a device
    #[argh(option, arg_name = "PATH")]
    snapshot_name: Option<Word>,
    /// keep the ring on a device that holds something else
    #[argh(switch)]
    force: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Amount {
    Bytes(u64),
    Time(u64),
}

fn amount(text: &str) -> std::result::Result<Amount, String> {
    match (time(text), bytes(text)) {
        (Ok(time), _) if (SECOND..=7 * 86_400 * SECOND).contains(&time) => Ok(Amount::Time(time)),
        _ if text.ends_with('m') => Err("write M for megabytes, or min for minutes".into()),
        (_, Ok(size)) if (SMALLEST_RING..=LARGEST_RING).contains(&size) => Ok(Amount::Bytes(size)),
        _ => Err("expected a size from 64K to 1G, or a time from 1s to 168h".into()),
    }
}

fn condition(text: &str) -> std::result::Result<Condition, String> {
    let time = |text| time(text).ok().filter(|&time| time != 0);
    let condition = (text.strip_prefix("cpu:").and_then(time).map(Condition::Busy))
        .or_else(|| bytes(text.strip_prefix("memory:")?).ok().map(Condition::LowMemory))
        .or_else(|| time(text.strip_prefix("delay:")?).map(Condition::Delay));
    condition
        .ok_or_else(|| "expected a condition with its unit, such as cpu:5s, memory:2M or delay:20ms".into())
}

impl KeepFlags {
    /// Call it before the session opens.
    pub fn prepare(&self, args: &Args, destination: &Destination) -> Result<()> {
        if self.keep.is_none() {
            return match ["--trigger", "--snapshots", "--snapshot-name", "--force"]
                .into_iter()
                .find(|flag| args.has(flag))
            {
                Some(flag) => Err(usage!("{flag} goes with --keep")),
                None => Ok(()),
            };
        }
        if args.has("--max-size") {
            return Err(usage!("--keep keeps the newest part and --max-size the oldest; give one"));
        }
        if !matches!(destination, Destination::File(_)) {
            return Err(usage!("--keep needs a file or a block device; -z compresses a stream"));
        }
        if self.trigger.iter().any(|when| matches!(when, Condition::Delay(_))) && !args.has("--off-cpu") {
            return Err(usage!("--trigger delay:TIME goes by the waits; add --off-cpu"));
        }
        if let Some(name) = &self.snapshot_name {
            Snapshots::new(name.path(), 0).check_writable()?;
        }
        signals::catch_snapshot_requests();
        sys::memory::withdraw_as_oom_victim();
        Ok(())
    }

    /// What writes blocks, if any are wanted, and the ring that they go to.
    pub fn open(
        &self,
        session: &mut Session,
        destination: &Destination,
        syncs: bool,
    ) -> Result<(Option<Packer>, Option<Ring>)> {
        let mut keep = Keep { syncs, is_forced: self.force, ..Keep::default() };
        let mut limits = BlockLimits { bytes: BLOCK_BYTES, time: STREAM_BLOCK_TIME, alignment: 1 };
        let (Some(amount), Destination::File(path)) = (self.keep, destination) else {
            if self.compress {
                session.allow_late_start();
            }
            return Ok((self.compress.then(|| Packer::new(sys::now() as u32, limits, sys::now())), None));
        };
        session.allow_late_start();
        session.limit_queue(MOST_QUEUED_BYTES);
        session.longest_wait_piece = LONGEST_WAIT_PIECE;
        (keep.bytes, keep.time) = match amount {
            Amount::Bytes(bytes) => (bytes / LABEL_BYTES * LABEL_BYTES, 0),
            Amount::Time(time) => (bytes_for(session, time), time),
        };
        if keep.bytes > LARGEST_RING {
            return Err(usage!(
                "that time would take {} MiB, and a ring has at most 1024; lower --keep or -F",
                keep.bytes >> 20
            ));
        }
        let boot = crate::hash::crc32(0, &crate::files::read_small("/proc/sys/kernel/random/boot_id"));
        let ring = Ring::open(path, keep, boot)?;
        verbose!("keeping {} KiB in {}", keep.bytes >> 10, ring.name);
        if ring.is_device && !syncs {
            note!("without --sync, a reset may lose the last half minute of {}", ring.name);
        }
        // Storage takes whole pages, and one that has been forced there is not written again.
        if syncs && !ring.is_in_memory {
            limits.alignment = LABEL_BYTES;
        }
        (limits.bytes, limits.time) = (limits.bytes.min(keep.bytes / FEWEST_BLOCKS), keep.block_time());
        Ok((Some(Packer::new(ring.run(), limits, sys::now())), Some(ring)))
    }

    #[inline(never)]
    pub fn flight<'a>(&self, args: &Args, ring: &'a Ring, destination: &Destination) -> Flight<'a> {
        let stem = match (&self.snapshot_name, destination) {
            (Some(name), _) => name.path(),
            (None, Destination::File(path)) if !ring.is_device => path.clone(),
            _ => "/tmp/eprof".into(),
        };
        let snapshots = Snapshots::new(stem, self.snapshots.unwrap_or(4));
        let (triggers, has_own_priority) = (Triggers::new(&self.trigger), args.has("--realtime"));
        Flight { ring, snapshots, triggers, has_own_priority, reason: None }
    }
}

fn bytes_for(session: &Session, time: u64) -> u64 {
    let rate = |attr: crate::event::Attr| match attr.period {
        frequency if attr.has(flag::FREQ) => frequency,
        period if attr.is_clock() => SECOND / period.max(1),
        _ => GUESSED_RATE,
    };
    let samples: u64 = session.events.iter().map(|event| rate(event.attr)).sum();
    let cpus = crate::capture::target::online_cpus().len().max(1) as u64;
    let each_second = samples.saturating_mul(cpus * BYTES_PER_SAMPLE).saturating_add(OTHER_BYTES_PER_SECOND);
    let bytes = each_second.saturating_mul((time + time / 4) / SECOND + 2).saturating_add(2 * BLOCK_BYTES);
    bytes / LABEL_BYTES * LABEL_BYTES
}

fn rise_above_all(tid: i32, percent: u64) {
    let Err(error) = resident::reserve_cpu(tid, percent) else { return };
    match resident::take_top_priority(tid) {
        Ok(()) => note_once!(
            "running at real-time priority 99, since SCHED_DEADLINE is not to be had: {}",
            Cause(&error)
        ),
        Err(error) => note_once!(
            "a real-time task that spins will starve eprof: cannot raise its priority: {}; that takes root",
            Cause(&error)
        ),
    }
}

pub struct Flight<'a> {
    ring: &'a Ring,
    snapshots: Snapshots,
    triggers: Triggers,
    has_own_priority: bool,
    /// For a snapshot that has not begun.
    reason: Option<String>,
}

impl Flight<'_> {
    /// Call it once all threads run.
    #[inline(never)]
    pub fn begin(&self, recorder: &mut Recorder) {
        // Otherwise the first sample in a module, perhaps of the hang itself, would hold up the ring for that long.
        recorder.read_kernel_names();
        let pid = std::process::id() as i32;
        for tid in procfs::threads(pid).into_iter().filter(|_| !self.has_own_priority) {
            rise_above_all(tid, CPU_SHARES[usize::from(tid != pid)]);
        }
        if !resident::may_lock_all() {
            note!("eprof's memory is not locked; that takes root, or `ulimit -l unlimited`");
        } else if let Err(error) = resident::lock_memory() {
            note!("cannot lock eprof's memory: {}", Cause(&error));
        }
    }

    pub fn is_copying(&self) -> bool {
        self.snapshots.is_copying()
    }

    /// Whether the ring should be brought up to date now, for a snapshot.
    pub fn is_snapshot_wanted(&mut self) -> bool {
        if signals::take_snapshot_request() {
            self.reason = Some("SIGUSR2".into());
        }
        self.reason.is_some() && !self.is_copying()
    }

    #[inline(never)]
    pub fn end_round(&mut self, recorder: &mut Recorder, has_flushed: bool) {
        if has_flushed {
            self.reason = self.triggers.check(recorder.take_longest_delay()).or(self.reason.take());
            if let Some(reason) = self.reason.take_if(|_| !self.snapshots.is_copying()) {
                self.snapshots.begin(self.ring, &reason);
            }
        }
        self.snapshots.step(self.ring);
    }

    #[inline(never)]
    pub fn finish(&mut self) {
        while self.is_copying() {
            self.snapshots.step(self.ring);
        }
    }
}

#[test]
fn amounts_and_conditions_need_their_units() {
    let amounts = ["2M", "1.5MiB", "60s", "10min", "2h"].map(|text| amount(text).unwrap());
    let [minute, ten, hours] = [60, 600, 7200].map(|seconds| Amount::Time(seconds * SECOND));
    assert_eq!(amounts, [Amount::Bytes(2 << 20), Amount::Bytes(3 << 19), minute, ten, hours]);
    assert!(["60", "2m", "10ms", "2G", "", "-1s"].iter().all(|text| amount(text).is_err()));
    assert_eq!(condition("delay:20ms"), Ok(Condition::Delay(SECOND / 50)));
    assert!(["cpu", "cpu:5", "cpu:0s", "memory:", "disk:1M"].iter().all(|text| condition(text).is_err()));
}
