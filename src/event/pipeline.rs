//! The one loop. Every command that handles samples gives it a source and a consumer.

use super::{Body, PackedSamples, Record, Sample};
use crate::message::Result;
use crate::sys::Watch;

/// Takes records, in time order.
pub trait Sink {
    fn record(&mut self, record: &Record) -> Result<()>;

    /// The same for many samples. A sink that runs on a board does better than this.
    fn samples(&mut self, samples: PackedSamples) -> Result<()> {
        one_by_one(samples, self)
    }

    /// On the running machine, called before each batch of records.
    fn begin_batch(&mut self) {}

    /// Whether it has lately waited for its output. If not, and it is behind, it lacks CPU time.
    fn is_link_slow(&self) -> bool {
        false
    }
}

pub fn one_by_one(mut samples: PackedSamples, sink: &mut (impl Sink + ?Sized)) -> Result<()> {
    let mut sample = Sample::default();
    while let Some(encoded) = samples.next_into(&mut sample) {
        sink.record(&Record { time: sample.time, body: Body::Sample(&sample), encoded })?;
    }
    Ok(())
}

/// Why no more records come.
#[derive(Clone, Debug, PartialEq)]
pub enum End {
    /// The consumer asked for it.
    Stopped,
    Signal,
    Duration,
    /// With its exit status.
    Workload(u8),
    TargetsExited,
    /// A recording was read to its proper end.
    Whole,
    /// It stops early, as after a reset or a kill: the text is the warning.
    Cut(String),
    /// The text names the place and the fault.
    Damaged(String),
}

pub trait Source {
    /// Delivers what describes the machine, and sets the records going.
    fn start(&mut self, sink: &mut dyn Sink) -> Result<()>;

    /// Sleeps until there is something to deliver, a signal comes, `other` is ready, or the monotonic
    /// clock reaches `until`.
    fn wait(&mut self, until: u64, other: &mut Watch);

    /// Delivers what has arrived. `with_status` asks for the machine's counters too.
    fn deliver(&mut self, sink: &mut dyn Sink, with_status: bool) -> Result<Option<End>>;

    /// Ends early, and delivers what it still holds.
    fn stop(&mut self, sink: &mut dyn Sink) -> Result<()>;
}

/// What a consumer wants of its source when it wakes.
#[derive(Clone, Copy, PartialEq)]
pub enum Demand {
    Records,
    RecordsAndStatus,
    /// The records that are left, and then no more.
    Stop,
    /// Nothing more at all.
    Quit,
}

/// A sink, and when it flushes, draws or has had enough.
pub trait Consumer {
    fn sink(&mut self) -> &mut dyn Sink;

    /// Called once the source has started.
    fn begin(&mut self) -> Result<()> {
        self.end_round()
    }

    /// When it must wake at the latest, and a descriptor that wakes it sooner.
    fn next_wake(&mut self) -> (u64, Watch) {
        (u64::MAX, Watch::NONE)
    }

    /// Takes that descriptor after the wait.
    fn wake(&mut self, _: Watch) -> Demand {
        Demand::Records
    }

    /// Called after each delivery but the last.
    fn end_round(&mut self) -> Result<()> {
        Ok(())
    }
}

pub fn run(source: &mut dyn Source, consumer: &mut dyn Consumer) -> Result<End> {
    source.start(consumer.sink())?;
    consumer.begin()?;
    loop {
        let (until, mut watch) = consumer.next_wake();
        source.wait(until, &mut watch);
        let end = match consumer.wake(watch) {
            Demand::Quit => Some(End::Stopped),
            Demand::Stop => source.stop(consumer.sink()).map(|()| Some(End::Stopped))?,
            demand => source.deliver(consumer.sink(), demand == Demand::RecordsAndStatus)?,
        };
        match end {
            Some(end) => return Ok(end),
            None => consumer.end_round()?,
        }
    }
}
