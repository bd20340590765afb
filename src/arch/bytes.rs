//! Reading and writing integers in either byte order.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endian {
    Little,
    Big,
}

macro_rules! integers {
    ($($int:ident)*) => {
        impl Endian {$(
            /// The value at byte `at`, if all of it is there.
            #[inline(always)]
            pub fn $int(self, bytes: &[u8], at: usize) -> Option<$int> {
                let bytes = *bytes.get(at..)?.first_chunk()?;
                Some(match self {
                    Endian::Little => $int::from_le_bytes(bytes),
                    Endian::Big => $int::from_be_bytes(bytes),
                })
            }
        )*}

        impl Cursor<'_> {$(
            pub fn $int(&mut self) -> Option<$int> {
                let value = self.endian.$int(self.rest, 0)?;
                self.rest = &self.rest[size_of::<$int>()..];
                Some(value)
            }
        )*}

        impl Writer<'_> {$(
            #[inline(never)]
            pub fn $int(&mut self, value: $int) -> &mut Self {
                self.bytes(&match self.endian {
                    Endian::Little => value.to_le_bytes(),
                    Endian::Big => value.to_be_bytes(),
                })
            }
        )*}
    };
}

integers!(u16 u32 u64);

impl Endian {
    /// An unsigned integer of one to eight bytes.
    pub fn uint(self, bytes: &[u8]) -> u64 {
        let shift_in = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
        match self {
            Endian::Little => bytes.iter().rev().fold(0, shift_in),
            Endian::Big => bytes.iter().fold(0, shift_in),
        }
    }
}

/// Reads fields in order. Each read gives `None` past the end.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a [u8],
    pub endian: Endian,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], endian: Endian) -> Self {
        Cursor { rest: bytes, endian }
    }

    pub fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(length.try_into().ok()?)?;
        self.rest = rest;
        Some(taken)
    }

    pub fn u8(&mut self) -> Option<u8> {
        Some(self.take(1)?[0])
    }

    /// An unsigned integer of `size` bytes, at most eight.
    pub fn uint(&mut self, size: usize) -> Option<u64> {
        Some(self.endian.uint(self.take(size as u64)?))
    }

    /// A string, and past its NUL.
    pub fn c_string(&mut self) -> Option<&'a [u8]> {
        let string = self.take(memchr::memchr(0, self.rest)? as u64)?;
        self.rest = &self.rest[1..];
        Some(string)
    }
}

/// Appends fields to a buffer.
pub struct Writer<'a> {
    pub out: &'a mut Vec<u8>,
    pub endian: Endian,
}

impl<'a> Writer<'a> {
    pub fn new(out: &'a mut Vec<u8>, endian: Endian) -> Self {
        Writer { out, endian }
    }

    #[inline(never)]
    #[cfg_attr(roomy, optimize(speed))]
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.out.extend_from_slice(bytes);
        self
    }

    pub fn c_string(&mut self, string: &[u8]) -> &mut Self {
        self.bytes(string).bytes(&[0])
    }
}
