//! `eprof latency`.

use super::args::{flags, Args};
use super::capture_flags::{pages, priority, time, TargetFlags};
use super::view_flags::InputFlags;
use super::{conclude, Command, Operands};
use crate::analysis::latency::{Latency, Settings};
use crate::analysis::Filter;
use crate::capture::event::Events;
use crate::capture::{Options, Session};
use crate::event::{self, Consumer, Demand, Sink, Source, MILLISECOND, SECOND};
use crate::machine::{Machine, Origin};
use crate::message::{Error, Result};
use crate::resolve::{Detail, Resolver};
use crate::sys::perf::Linux;
use crate::sys::{self, Watch};
use crate::transport::{Destination, Existing, Output};
use crate::view::latency::{write_delay, write_summary};
use argh::{ArgsInfo, FromArgs};
use std::io::{BufWriter, Write};

pub const COMMAND: Command = Command {
    name: "latency",
    summary: "Show how long threads waited for a CPU, and what held it",
    operands: Operands::Workload,
    flags: &[flags::<Flags>, flags::<TargetFlags>, flags::<InputFlags>],
    examples: &[
        ("Every thread of a board, for ten seconds", "ssh board /tmp/eprof latency --duration 10"),
        (
            "Each delay of one process over 2 ms, as it happens",
            "ssh board /tmp/eprof latency -p 84 --threshold 2ms",
        ),
    ],
    run,
};

/// The exit status when a delay was over the threshold.
const LATE: u8 = 3;

/// What to explain.
#[derive(FromArgs, ArgsInfo)]
struct Flags {
    /// explain each delay over this, such as 2ms or 500us, and exit with 3 if there was one
    #[argh(option, arg_name = "TIME", from_str_fn(time))]
    threshold: Option<u64>,
    /// without that, explain this many of the worst; 5 by default
    #[argh(option, arg_name = "N", default = "5")]
    worst: u16,
    /// each CPU's buffer, in pages or as a size such as 256K
    #[argh(option, short = 'm', arg_name = "PAGES", from_str_fn(pages))]
    mmap_pages: Option<usize>,
    /// run eprof, not the command, at this real-time priority
    #[argh(option, short = 'r', arg_name = "PRIO", from_str_fn(priority))]
    realtime: Option<i32>,
}

/// Writes the delays over the threshold as they come.
struct Reporting {
    latency: Latency,
    out: BufWriter<Output>,
}

impl Consumer for Reporting {
    fn sink(&mut self) -> &mut dyn Sink {
        &mut self.latency
    }

    fn next_wake(&mut self) -> (u64, Watch) {
        (sys::now() + SECOND - 100 * MILLISECOND, Watch::closing(libc::STDOUT_FILENO))
    }

    fn wake(&mut self, output: Watch) -> Demand {
        if output.is_closed() {
            Demand::Stop
        } else {
            Demand::Records
        }
    }

    fn end_round(&mut self) -> Result<()> {
        if self.latency.settings.threshold.is_some() {
            let written =
                self.latency.explained.drain(..).try_for_each(|delay| write_delay(&delay, &mut self.out));
            written.and_then(|()| self.out.flush()).map_err(Error::writing)?;
        }
        Ok(())
    }
}

fn run(args: &Args) -> Result<u8> {
    let (flags, target, input) =
        (args.group::<Flags>()?, args.group::<TargetFlags>()?, args.group::<InputFlags>()?);
    let mut settings =
        Settings { filter: input.filter(), threshold: flags.threshold, worst: flags.worst.into() };
    if let Some(flag) = ["--dsos", "--inline"].into_iter().find(|flag| args.has(flag)) {
        note!("{flag} has no effect on latency");
    }
    let (sources, targets) = (input.sources()?, target.targets());
    let (mut source, machine): (Box<dyn Source>, _) = if input.input.is_some() {
        let extra =
            ["--cpu", "--duration", "--mmap-pages", "--realtime"].into_iter().find(|flag| args.has(flag));
        if let Some(extra) = extra.or((!args.operands.is_empty()).then_some("a command")) {
            return Err(usage!("with -i the recorder chooses what is sampled; give {extra} to it instead"));
        }
        (settings.filter.pids, settings.filter.tids) = (targets.pids, targets.tids);
        let recording = input.open()?;
        let machine = Machine::new(recording.endian(), Origin::Recording);
        (Box::new(recording), machine)
    } else {
        if !targets.cpus.is_empty() {
            return Err(usage!(
                "latency follows threads from CPU to CPU, so it cannot be held to some; leave out -C"
            ));
        }
        let mut events = Events::default();
        events.add_scheduler()?;
        let options = Options {
            targets,
            events,
            ring_pages: flags.mmap_pages,
            workload: args.operands.clone(),
            realtime_priority: flags.realtime,
            duration: target.duration.map(|duration| duration.0),
            is_for_scheduler: true,
            ..Options::default()
        };
        (Box::new(Session::open(&Linux, options)?), Machine::new(sys::ENDIAN, Origin::Live))
    };
    let latency = Latency::new(Resolver::new(machine, sources, Detail::default()), settings);
    let out = BufWriter::new(Output::open(&Destination::StandardOutput, Existing::Overwrite, false)?);
    let mut reporting = Reporting { latency, out };

    let shown = event::run(&mut *source, &mut reporting).and_then(|end| {
        if input.input.is_some() && !reporting.latency.sees_switches() {
            return Err(failure!("the recording has no switches between threads\nRecord it with --sched."));
        }
        let summaries = reporting.latency.finish();
        // A gate on a mistyped name or number would always pass.
        let Filter { comms, pids, tids, .. } = &reporting.latency.settings.filter;
        if summaries.is_empty() && comms.len() + pids.len() + tids.len() != 0 {
            return Err(failure!("no thread that -p, -t or --comms chooses has waited for a CPU"));
        }
        reporting.end_round()?;
        let Reporting { latency, out } = &mut reporting;
        write_summary(latency, &summaries, out).and_then(|()| out.flush()).map_err(Error::writing)?;
        conclude(end)
    });
    match shown {
        // A reader that has left, such as `head`, must not open the gate.
        Err(error) if error.status() != 0 => Err(error),
        _ if reporting.latency.over_threshold != 0 => Ok(LATE),
        shown => shown,
    }
}

#[test]
fn a_threshold_has_its_unit() {
    assert_eq!(["2ms", "0.5 ms", "500us", "1s"].map(time), [2_000_000, 500_000, 500_000, SECOND].map(Ok));
    assert!(["2", "ms", "-1ms", "2m"].iter().all(|text| time(text).is_err()));
}
