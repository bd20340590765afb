//! Events that a PMU names in sysfs.

use super::mixed_cores::{count, mixed, one_thread};
use super::*;
use crate::capture::event::split_names;
use crate::capture::pmu::{event, event_names, events_called};
use crate::event::event_names::DUMMY;
use crate::event::Count;
use crate::testing::Scratch;

fn sysfs() -> Scratch {
    let sysfs = Scratch::new();
    for (file, text) in [
        ("little/type", "8"),
        ("little/cpus", "0"),
        ("little/format/event", "config:0-15"),
        ("little/events/inst_retired", "event=0x0008"),
        ("big/type", "9"),
        ("big/cpus", "1"),
        ("big/format/event", "config:0-7,32-35"),
        ("big/format/long", "config1:0"),
        ("big/format/lane", "config2:4-7"),
        ("big/format/wide", "config3:0-63"),
        ("big/events/inst_retired", "event=0x108,long"),
        ("big/events/inst_retired.scale", "1"),
        ("big/events/by_lane", "event=2,lane=?"),
    ] {
        sysfs.write(file, format!("{text}\n"));
    }
    sysfs
}

#[test]
fn terms_land_in_the_bits_that_the_format_gives() {
    let sysfs = sysfs();
    let read = |text| {
        event(sysfs.path(), text).map(|event| (event.attr.kind, event.attr.config, event.attr.more_config))
    };
    assert_eq!(read("big/inst_retired/").unwrap(), (9, 1 << 32 | 8, [1, 0]));
    assert_eq!(read("big/inst_retired,long=0/").unwrap(), (9, 1 << 32 | 8, [0, 0]));
    assert_eq!(read("big/lane=3,by_lane/").unwrap(), (9, 2, [0, 0x30]));
    assert_eq!(read("little/config=17/").unwrap(), (8, 17, [0, 0]));
    assert_eq!(event(sysfs.path(), "little/event=1/u").unwrap().attr.flags, flag::USER_ONLY);
    for (text, cause) in [
        ("big/event=0x1000/", "only 12 bits"),
        ("big/event=x/", "takes a number"),
        ("big/by_lane/", "needs a value for `lane=`"),
        ("big/wide=1/", "lies in config3"),
        ("big/nothing/", "fields are: config event lane long wide"),
        ("big/inst_retired.scale/", "no event or field"),
        ("big/inst_retired", "second `/`"),
        ("../big/type/", "it has: big little"),
        ("big/event=1/x", "not a modifier"),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn a_bare_name_is_the_event_of_each_pmu() {
    let sysfs = sysfs();
    assert_eq!(event_names(sysfs.path()), ["big/by_lane/", "big/inst_retired/", "little/inst_retired/"]);
    let events = events_called(sysfs.path(), "inst_retired", "k").unwrap();
    assert_eq!(
        events.iter().map(|event| event.name()).collect::<Vec<_>>(),
        ["big/inst_retired/k", "little/inst_retired/k"]
    );
}

#[test]
fn commas_between_slashes_do_not_end_an_event() {
    let names: Vec<_> = split_names("cs,a/b=1,c/u,dir/f.o,d/e/,/x/y.o,f/g,").collect();
    assert_eq!(names, ["cs", "a/b=1,c/u", "dir/f.o", "d/e/", "/x/y.o", "f/g", ""]);
}

#[test]
fn time_on_the_other_cluster_is_not_taken_for_multiplexing() {
    let big = event(sysfs().path(), "big/inst_retired/").unwrap();
    assert_eq!(count(mixed(&[30, 70]), big), Count { value: 7000, enabled: 700, running: 700 });
}

#[test]
fn a_cpu_without_the_pmu_still_tracks_tasks() {
    let mut events = Events::default();
    events.list.push(event(sysfs().path(), "big/inst_retired/").unwrap());
    let kernel = Fake::new(|attr, slot, _| (attr.kind == 9 && slot.cpu != 1).then_some(ENOENT)).leak();
    let sampler = Sampler::open(kernel, &events, None, one_thread()).unwrap();
    assert_eq!(
        (&sampler.events[0].name[..], sampler.events[0].attr.kind, sampler.rings.len()),
        ("big/inst_retired/", 9, 2)
    );
    let (attr, slot) = *kernel.opened.lock().unwrap().last().unwrap();
    assert!((attr.config, slot.cpu) == (DUMMY, 0) && attr.has(flag::MMAP));
    let error = Sampler::open(kernel, &events, None, whole_cpu()).err().unwrap().to_string();
    assert!(error.contains("CPU 0 does not have its PMU"), "{error}");
}
