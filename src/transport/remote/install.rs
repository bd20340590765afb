//! Leaves a checked copy of eprof in a private folder on the board, which `$d` then names.

use super::{Link, EPROF};
use crate::message::Result;

/// Those in memory come first, to spare the flash.
const PLACES: [&str; 7] =
    ["${TMPDIR:-/tmp}", "/tmp", "/run", "/dev/shm", "/var/tmp", "/data/local/tmp", "$HOME"];
/// Anyone may have made a folder or a link of that name in `/tmp`.
const IS_OURS: &str = r#"[ -d "$d" ]&&[ ! -L "$d" ]&&[ -O "$d" ]"#;
const CLEAN_UP: &str = r#"trap 'rm -f "$d"/new.$$* "$d"/lent.$$.*' EXIT;trap exit HUP PIPE"#;
const MOST_COPIES: usize = 3;

/// It is against damage, and MD5 is the sum that boards have.
pub fn digest(bytes: &[u8]) -> String {
    format!("{:x}", md5::compute(bytes))
}

fn choose(place: &str) -> String {
    format!(r#"r=;d="{place}/.eprof-$u""#)
}

/// Sets `$r` to the file's sum, or to nothing.
fn sum_of(file: &str) -> String {
    format!("r=$({{ md5sum <{file};}} 2>/dev/null)")
}

/// Writes a file under its final name only once it is known to be whole.
pub fn copy(link: &mut dyn Link, bytes: &[u8], name: &str) -> Result<()> {
    for _ in 0..MOST_COPIES {
        link.ask(&format!(r#"{CLEAN_UP};r=;f="$d/new.$$";rm -f "$f"*"#))?;
        link.upload(bytes)?;
        if link.ask(&sum_of(r#""$f""#))?.starts_with(&digest(bytes)) {
            return link
                .ask(&format!(r#"r=;[ ! -e "$f" ]||{{ chmod 700 "$f"&&mv -f "$f" {name};}}"#))
                .map(drop);
        }
    }
    Err(failure!("what was copied to {} differs each time: its file system is full or failing", link.name()))
}

/// Why a place cannot hold so many KiB of program, or nothing.
fn try_place(link: &mut dyn Link, place: &str, kib: usize) -> Result<&'static str> {
    let steps = [
        (format!(r#"[ -d "{place}" ]"#), "is missing"),
        (r#"{ [ -e "$d" ]||mkdir -m 700 "$d";}"#.to_owned(), "is read-only or full"),
        (format!(r#"{IS_OURS}&&chmod 700 "$d""#), "has another user's folder of that name"),
        (
            r#"rm -f "$d/eprof" "$d"/checked.*&&echo '#!/bin/sh' >"$f"&&chmod 700 "$f""#.to_owned(),
            "is read-only or full",
        ),
        (r#"{ "$f";[ $? != 126 ];}"#.to_owned(), "is mounted noexec"),
        (format!(r#"dd if=/dev/zero of="$f" bs=1024 count={kib}"#), "is too full"),
    ];
    let script: Vec<String> =
        steps.iter().enumerate().map(|(index, (step, _))| format!("r={index}&&{step}")).collect();
    let reply = link.ask(&format!(
        r#"{};f="$d/new.$$";{{ {}&&r=good;{IS_OURS}&&rm -f "$f"&&[ $r != good ]&&rmdir "$d";}} 2>/dev/null"#,
        choose(place),
        script.join("&&")
    ))?;
    let failed = reply.parse().ok().and_then(|index: usize| steps.get(index));
    Ok(if reply == "good" { "" } else { failed.map_or("cannot be tried", |step| step.1) })
}

pub fn install(link: &mut dyn Link, program: &[u8], boot_digest: &str) -> Result<()> {
    // The sum costs a slow board more than ten seconds of sampling. So an empty file tells when it was taken
    // in this boot, and it is taken again only if the copy is newer.
    let wanted = digest(program);
    let mark = format!(r#""$d/checked.{wanted}.{boot_digest}""#);
    let is_checked = format!(r#"[ -e {mark} ]&&[ -x {EPROF} ]&&[ ! {EPROF} -nt {mark} ]"#);
    let runs = format!(r#"r=;{{ rm -f "$d"/checked.*;{EPROF} --relay&&r=yes&&true >{mark};}} 2>/dev/null"#);
    for place in PLACES {
        let sum =
            link.ask(&format!("{};{IS_OURS}&&{{ {is_checked}&&r=yes||{};}}", choose(place), sum_of(EPROF)))?;
        if sum == "yes" || sum.starts_with(&wanted) && link.ask(&runs)? == "yes" {
            verbose!("{} has that build already", link.name());
            return Ok(());
        }
    }
    if !link.ask(&sum_of("/dev/null"))?.starts_with(&digest(b"")) {
        return Err(failure!(
            "{} has no md5sum to check eprof's copy with\nAdd it to BusyBox, or copy and run eprof by hand.",
            link.name()
        ));
    }
    // Through a console it arrives compressed, and is unpacked beside that.
    let kib = program.len() / if link.can_lose_bytes() { 640 } else { 1000 } + 1;
    let mut reasons = Vec::new();
    for place in PLACES {
        let reason = try_place(link, place, kib)?;
        if !reason.is_empty() {
            reasons.extend((place != PLACES[0]).then(|| format!("{place} {reason}")));
            continue;
        }
        if let Some(reason) = reasons.first() {
            note!("copying eprof to {place} on {}, since {reason}", link.name());
        }
        copy(link, program, EPROF)?;
        if link.ask(&runs)? == "yes" {
            return Ok(());
        }
        link.ask(r#"r=;rm -f "$d/eprof""#)?;
        return Err(failure!(
            "eprof was copied to {}, but does not run there\nCheck that the build is for that CPU, and of this eprof's version or later.",
            link.name()
        ));
    }
    Err(failure!(
        "{} has no place for eprof's {kib} KiB: {}\nMake room, or set TMPDIR there.",
        link.name(),
        reasons.join("; ")
    ))
}
