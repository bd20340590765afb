//! The bytes of a recording: buffered, unpacked if need be, and past any login banner.

use crate::arch::Endian;
use crate::event::End;
use crate::message::{Cause, Result};
use crate::text::{find, lines, Escaped};
use std::io::{self, Read};

const MAGIC_LITTLE: &[u8] = b"PERFILE2";
const MAGIC_BIG: &[u8] = b"2ELIFREP";
const CHUNK: usize = 64 << 10;
const LONGEST_BANNER: usize = 64 << 10;
/// The most that is ever held in memory at once.
pub const MOST_BUFFERED: u64 = 1 << 30;
/// The most that a compressed recording may unpack to.
pub const MOST_UNPACKED: u64 = 64 << 30;

pub struct Input {
    source: Box<dyn Read>,
    pub name: String,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// How many bytes were consumed, a banner included.
    pub offset: u64,
    pub is_packed: bool,
    /// A decompressor must not be read again after its error.
    has_ended: bool,
    /// Set when reading failed, for another reason than an early end.
    pub failure: Option<String>,
    #[cfg(feature = "flight")]
    pub container: super::container::Container,
}

impl Input {
    pub fn new(source: Box<dyn Read>, name: String) -> Input {
        Input {
            source,
            name,
            buffer: Vec::new(),
            start: 0,
            end: 0,
            offset: 0,
            is_packed: false,
            has_ended: false,
            failure: None,
            #[cfg(feature = "flight")]
            container: Default::default(),
        }
    }

    pub fn available(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub fn consume(&mut self, count: usize) {
        self.start += count;
        self.offset += count as u64;
    }

    /// Reads once. False at the end.
    pub fn read_more(&mut self) -> bool {
        if self.has_ended || self.failure.is_some() {
            return false;
        }
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.buffer.len() - self.end < CHUNK / 2 {
            let is_refused = self.end > CHUNK && !crate::sys::memory::has_room(CHUNK);
            if self.end as u64 > MOST_BUFFERED || is_refused || self.buffer.try_reserve(CHUNK).is_err() {
                self.failure =
                    Some("a part of it is too large to hold in memory (the limit is 1 GiB, or half of what is available)".into());
                return false;
            }
            self.buffer.resize(self.buffer.len() + CHUNK, 0);
        }
        if self.is_packed && self.offset > MOST_UNPACKED {
            self.failure = Some("it unpacks to more than 64 GiB".into());
            return false;
        }
        loop {
            match self.source.read(&mut self.buffer[self.end..]) {
                Ok(count) => {
                    self.end += count;
                    return count > 0;
                }
                Err(error) => match error.kind() {
                    io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock => continue,
                    io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => {}
                    _ => self.failure = Some(Cause(&error).to_string()),
                },
            }
            self.has_ended = true;
            return false;
        }
    }

    /// Reads until `count` bytes are available. Memory grows only with what really arrives.
    pub fn fill(&mut self, count: u64) -> bool {
        while (self.available().len() as u64) < count {
            if !self.read_more() {
                return false;
            }
        }
        true
    }

    pub fn skip(&mut self, mut count: u64) -> bool {
        while count > 0 && self.fill(1) {
            let step = count.min(self.available().len() as u64);
            self.consume(step as usize);
            count -= step;
        }
        count == 0
    }

    /// Whether nothing but zeros is left, as after a reset that came between size and data.
    pub fn ends_in_zeros(&mut self) -> bool {
        while self.fill(1) && self.available().iter().all(|&byte| byte == 0) {
            self.consume(self.available().len());
        }
        self.available().is_empty()
    }

    /// Fails if a terminal has put a CR before every LF.
    pub fn check_line_ends(&self) -> Result<()> {
        let bytes = self.available();
        let count = |ends: &dyn Fn(&[u8]) -> bool| bytes.windows(2).filter(|pair| ends(pair)).count();
        let line_ends = count(&|pair| pair[1] == b'\n');
        if line_ends < 3 || line_ends != count(&|pair| pair == b"\r\n") {
            return Ok(());
        }
        Err(failure!(
            "{} went through a terminal, which turned each LF into CR LF\n\
             Record or copy it again, with `ssh` and not `ssh -t`.",
            self.name
        ))
    }

    /// Moves to the magic word. `None` if the input ends inside it.
    pub fn find_magic(&mut self) -> Result<Option<Endian>> {
        self.fill(8);
        self.unpack()?;
        loop {
            for (magic, endian) in [(MAGIC_LITTLE, Endian::Little), (MAGIC_BIG, Endian::Big)] {
                let found = find(self.available(), magic);
                // A program that reads recordings holds the word too.
                if let Some(at) = found.filter(|&at| !self.available()[..at].contains(&0)) {
                    self.consume(at);
                    return Ok(Some(endian));
                }
            }
            #[cfg(feature = "flight")]
            if self.open_container()? {
                continue;
            }
            if self.available().len() > LONGEST_BANNER || !self.read_more() {
                break;
            }
        }
        let (name, start) = (&self.name, self.available());
        if let Some(failure) = &self.failure {
            return Err(failure!("cannot read {name}: {failure}"));
        }
        let last_line = lines(start.trim_ascii()).last().unwrap_or(b"");
        Err(match start {
            #[cfg(feature = "flight")]
            [] if self.container.is_open() => failure!(
                "{name} holds no sound block: its recorder was stopped at once, or all of it is damaged\nIf a new run has begun, the one before is in {name}.old."
            ),
            #[cfg(not(feature = "flight"))]
            [b'E', b'P', b'R', b'F' | b'Z', ..] => {
                failure!("{name} was made with --keep or -z; the full eprof reads it")
            }
            [] if self.is_packed => return Ok(None),
            [] => failure!(
                "{name} is empty: the recorder wrote nothing\nSee what it printed on standard error."
            ),
            _ if MAGIC_LITTLE.starts_with(start) || MAGIC_BIG.starts_with(start) => return Ok(None),
            [0x7f, b'E', b'L', b'F', ..] => {
                failure!("{name} is an ELF file, not a recording\nGive programs with --sysroot DIR, and a kernel with -k.")
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] => {
                failure!("{name} is packed with zstd\nUse `zstd -dc FILE | eprof report -i -`.")
            }
            _ if start.starts_with(b"PERFFILE") => {
                failure!("{name} is from a perf older than 3.4, which eprof cannot read")
            }
            [0xff, 0xfe, ..] => {
                failure!("{name} was saved as UTF-16 text, as PowerShell's `>` does\nRedirect it in cmd.exe.")
            }
            _ if !start.contains(&0) => {
                failure!(
                    "{name} is text, not a recording; it says: {}",
                    Escaped(&last_line[..last_line.len().min(200)])
                )
            }
            _ => failure!("{name} is not a recording: it does not begin as perf.data does"),
        })
    }

    /// How a recording ended whose records were all there.
    pub fn end(&self) -> End {
        #[cfg(feature = "flight")]
        if let Some(warning) = self.container.warning(&self.name) {
            return End::Cut(warning);
        }
        End::Whole
    }

    /// Gives up the source, with what was read of it and not consumed.
    #[cfg(feature = "flight")]
    pub(super) fn take_source(&mut self) -> Box<dyn Read> {
        let rest = std::mem::replace(&mut self.source, Box::new(io::empty()));
        let start = io::Cursor::new(self.available().to_vec());
        self.end = self.start;
        Box::new(start.chain(rest))
    }

    #[cfg(feature = "flight")]
    pub(super) fn read_unpacked(&mut self, source: Box<dyn Read>) {
        (self.source, self.is_packed, self.has_ended) = (source, true, false);
    }

    fn unpack(&mut self) -> Result<()> {
        let is_gzip = self.available().starts_with(b"\x1f\x8b");
        if !is_gzip && !self.available().starts_with(b"\xfd7zXZ\0") {
            return Ok(());
        }
        #[cfg(feature = "pc")]
        {
            let packed = io::BufReader::new(self.take_source());
            self.read_unpacked(match is_gzip {
                true => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
                false => Box::new(lzma_rust2::XzReader::new(packed, true)),
            });
            Ok(())
        }
        #[cfg(not(feature = "pc"))]
        Err(failure!("{} is compressed, and only the PC's build of eprof unpacks it\nUse `zcat` or `xzcat` and `-i -`.", self.name))
    }
}
