//! ORC's compression: each stream is a row of chunks, and a chunk that does not shrink is kept as it is.

use std::io::{self, Read};

use firesteel_common::Result;
use orc_rust::proto::CompressionKind;

use crate::format::compression::unknown_codec;

pub const CHUNK_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Codec(pub CompressionKind);

impl Codec {
    pub fn named(name: &str) -> Result<Self> {
        match CompressionKind::from_str_name(&name.to_ascii_uppercase()) {
            Some(kind) if kind != CompressionKind::Lzo => Ok(Self(kind)),
            _ if name.eq_ignore_ascii_case("uncompressed") => Ok(Self(CompressionKind::None)),
            _ => Err(unknown_codec(name, "none, snappy, zlib, lz4, zstd")),
        }
    }

    /// What it adds to a file's name.
    pub fn extension(self) -> String {
        match self.0 {
            CompressionKind::None => String::new(),
            kind => format!(".{}", kind.as_str_name().to_ascii_lowercase()),
        }
    }

    /// Appends `stream` to `out`, and gives its length there.
    pub fn append(self, stream: &[u8], out: &mut Vec<u8>) -> io::Result<u64> {
        let start = out.len();
        for chunk in stream.chunks(CHUNK_BYTES) {
            let mut packed = Vec::new();
            match self.0 {
                CompressionKind::None | CompressionKind::Lzo => {
                    out.extend_from_slice(chunk);
                    continue;
                }
                CompressionKind::Snappy => packed = snap::raw::Encoder::new().compress_vec(chunk)?,
                CompressionKind::Lz4 => packed = lz4_flex::block::compress(chunk),
                CompressionKind::Zstd => packed = zstd::bulk::compress(chunk, zstd::DEFAULT_COMPRESSION_LEVEL)?,
                CompressionKind::Zlib => {
                    flate2::bufread::DeflateEncoder::new(chunk, flate2::Compression::new(4))
                        .read_to_end(&mut packed)?;
                }
            }
            let original = packed.len() >= chunk.len();
            push_chunk(if original { chunk } else { &packed }, original, out);
        }
        Ok((out.len() - start) as u64)
    }
}

pub fn push_chunk(bytes: &[u8], original: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(&(bytes.len() << 1 | usize::from(original)).to_le_bytes()[..3]);
    out.extend_from_slice(bytes);
}
