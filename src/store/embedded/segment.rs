//! The files that hold values, and the names of places in them.

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

/// A sequence of segments. Values that live equally long share one, so that its segments die whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stream {
    /// Every write. Calls, hashes and journals stay here.
    #[default]
    Log,
    /// States and keys, side by side, so that many can be read at once.
    States,
    /// Large notes, and whatever has outlived its neighbours in the log.
    Archive,
}

impl Stream {
    pub const ALL: [Self; 3] = [Self::Log, Self::States, Self::Archive];

    fn extension(self) -> &'static str {
        match self {
            Self::Log => "log",
            Self::States => "states",
            Self::Archive => "archive",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Segment {
    pub stream: Stream,
    pub number: u32,
}

impl Segment {
    pub fn file_name(self) -> String {
        format!("{:010}.{}", self.number, self.stream.extension())
    }

    pub fn of_file(name: &str) -> Option<Self> {
        let (number, extension) = name.split_once('.')?;
        let stream = Stream::ALL.into_iter().find(|stream| stream.extension() == extension)?;
        Some(Self { stream, number: number.parse().ok()? })
    }

    pub fn next(self) -> Self {
        Self { number: self.number + 1, ..self }
    }

    pub fn start(self) -> Position {
        Position { segment: self, offset: 0 }
    }

    /// As the index has it in its keys.
    pub fn packed(self) -> u64 {
        (self.stream as u64) << 32 | u64::from(self.number)
    }

    pub fn unpack(packed: u64) -> Option<Self> {
        Some(Self { stream: *Stream::ALL.get((packed >> 32) as usize)?, number: packed as u32 })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub segment: Segment,
    pub offset: u32,
}

impl Position {
    /// The place within its stream.
    pub fn packed(self) -> u64 {
        u64::from(self.segment.number) << 32 | u64::from(self.offset)
    }

    pub fn unpack(stream: Stream, packed: u64) -> Self {
        Self { segment: Segment { stream, number: (packed >> 32) as u32 }, offset: packed as u32 }
    }

    pub fn plus(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes as u32, ..self }
    }
}

/// How far the log has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LogEnd {
    pub position: Position,
    /// The number of its last frame.
    pub sequence: u64,
}

impl LogEnd {
    /// False for the end that a new index has until its first start is over.
    pub fn has_begun(self) -> bool {
        self.position.segment.number > 0
    }
}

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    pub position: Position,
    pub len: u32,
    #[serde(with = "postcard::fixint::le")]
    pub checksum: u32,
}

impl Pointer {
    pub fn to(value: &[u8], position: Position) -> Self {
        Self { position, len: value.len() as u32, checksum: XxHash3_64::oneshot(value) as u32 }
    }

    /// Stands for a value that could not be read when it was moved. It never passes its checksum.
    pub fn to_damage(position: Position) -> Self {
        let empty = Self::to(&[], position);
        Self { checksum: !empty.checksum, ..empty }
    }

    pub fn end(&self) -> u64 {
        u64::from(self.position.offset) + u64::from(self.len)
    }

    /// The value, if it is whole in `bytes`, which begin at `offset` of its segment.
    pub fn value_in<'a>(&self, bytes: &'a [u8], offset: u32) -> Option<&'a [u8]> {
        let start = self.position.offset.checked_sub(offset)? as usize;
        let value = bytes.get(start..start + self.len as usize)?;
        (Self::to(value, self.position) == *self).then_some(value)
    }
}
