//! What the arguments of system calls point to.

use super::Argument;

/// As much of a buffer as strace shows, and the size of `struct sockaddr_storage`.
pub const BUFFER_BYTES: u8 = 32;
pub const ADDRESS_BYTES: u8 = 128;

/// Contents that no register points to count as those of a register beyond the six.
pub mod beyond {
    /// The arguments of a call that takes them from memory.
    pub const BLOCK: usize = 6;
    /// The room for a socket address, in 32 bits. For a message, the pointer to the address comes first.
    pub const LENGTH_BEFORE: usize = 7;
    /// The same when the call returns, with the length of the whole address.
    pub const LENGTH_AFTER: usize = 8;
    pub const MESSAGE_ADDRESS: usize = 9;
}

/// A length is in the register with that index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pointee {
    /// A string that the kernel looks up as a file's name.
    Path,
    String,
    StringArray,
    Buffer {
        length: usize,
    },
    SocketAddress {
        length: usize,
    },
    ReturnedAddress,
    /// That of the returned address.
    AddressLength,
    Message {
        is_received: bool,
    },
    Time(Time),
}

/// Pairs of seconds and their fraction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Time {
    pub is_in_microseconds: bool,
    pub shape: Shape,
    pub field_bytes: u8,
    pub when: When,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    One,
    /// An interval and a value.
    Timer,
    Two,
}

/// When the memory holds a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    Given,
    /// Other operations on a futex have a number there, or nothing.
    GivenToWait,
    Returned,
    Interrupted,
}

impl Time {
    pub fn size(self) -> u8 {
        self.field_bytes * if self.shape == Shape::One { 2 } else { 4 }
    }
}

/// The letter, whether it is in microseconds, and the rest of a [`Time`].
const TIMES: [(u8, bool, Shape, When); 12] = [
    (b'1', false, Shape::One, When::Given),
    (b'2', false, Shape::One, When::Returned),
    (b'3', false, Shape::One, When::Interrupted),
    (b'4', true, Shape::One, When::Given),
    (b'5', true, Shape::One, When::Returned),
    (b'6', false, Shape::Timer, When::Given),
    (b'7', false, Shape::Timer, When::Returned),
    (b'8', true, Shape::Timer, When::Given),
    (b'9', true, Shape::Timer, When::Returned),
    (b'e', false, Shape::Two, When::Given),
    (b'i', true, Shape::Two, When::Given),
    (b'j', false, Shape::One, When::GivenToWait),
];

impl Argument {
    pub(super) fn with_pointee(self) -> Option<(usize, Pointee)> {
        Some((self.register, self.pointee()?))
    }

    #[inline(never)]
    pub fn pointee(&self) -> Option<Pointee> {
        let length = self.register + 1;
        Some(match self.letter {
            b'P' => Pointee::Path,
            b's' => Pointee::String,
            b'v' => Pointee::StringArray,
            b'b' => Pointee::Buffer { length },
            b'n' => Pointee::SocketAddress { length },
            b'A' => Pointee::ReturnedAddress,
            b'y' => Pointee::AddressLength,
            b'm' | b'Q' => Pointee::Message { is_received: self.letter == b'Q' },
            letter => {
                let &(_, is_in_microseconds, shape, when) = TIMES.iter().find(|time| time.0 == letter)?;
                Pointee::Time(Time { is_in_microseconds, shape, field_bytes: self.time_bytes, when })
            }
        })
    }
}
