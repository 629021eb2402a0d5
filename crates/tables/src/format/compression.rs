//! Whole-file compression of text formats, in the framings of Hadoop's codecs.

use std::io::{self, BufRead, Cursor, Read, Write};

use firesteel_common::{Result, error};

use super::{Assembler, Block};

/// Hadoop decompresses a Snappy or LZ4 chunk into a buffer of 256 KB.
const CHUNK_BYTES: usize = 128 << 10;

/// A frame that claims more than this is damaged.
const MAX_FRAME_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None,
    Bzip2,
    Deflate,
    Gzip,
    Lz4,
    Snappy,
    Zstd,
}

/// Each codec, its name, the name of Hadoop's class, and the end of a file's name.
const CODECS: &[(Codec, &str, &str, &str)] = &[
    (Codec::Bzip2, "bzip2", "BZip2Codec", ".bz2"),
    (Codec::Deflate, "deflate", "DeflateCodec", ".deflate"),
    (Codec::Deflate, "default", "DefaultCodec", ".deflate"),
    (Codec::Gzip, "gzip", "GzipCodec", ".gz"),
    (Codec::Lz4, "lz4", "Lz4Codec", ".lz4"),
    (Codec::Snappy, "snappy", "SnappyCodec", ".snappy"),
    (Codec::Zstd, "zstd", "ZStandardCodec", ".zst"),
    (Codec::None, "none", "uncompressed", ""),
];

impl Codec {
    /// Reads the value of the option `compression`: a short name, or the name of Hadoop's class.
    pub fn named(name: &str) -> Result<Self> {
        let given = name.trim_start_matches("org.apache.hadoop.io.compress.");
        let found = CODECS.iter().find(|row| row.1.eq_ignore_ascii_case(given) || row.2.eq_ignore_ascii_case(given));
        found.map(|row| row.0).ok_or_else(|| unknown_codec(name, "none, bzip2, deflate, gzip, lz4, snappy, zstd"))
    }

    /// The codec that the end of a file's name stands for.
    pub fn of_file(path: &str) -> Self {
        CODECS.iter().find(|row| path.ends_with(row.3)).map_or(Self::None, |row| row.0)
    }

    pub fn extension(self) -> &'static str {
        CODECS.iter().find(|row| row.0 == self).map_or("", |row| row.3)
    }

    /// The text in `input`. A truncated input gives an error, never a short text.
    pub fn decompress(self, input: impl BufRead + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::None => Box::new(input),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Deflate => Box::new(ZlibStreams { input, state: None }),
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            Self::Lz4 | Self::Snappy => Box::new(Frames { codec: self, input, owed: 0, chunk: Cursor::default() }),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(input)?),
        })
    }

    /// A complete stream. Every codec here reads streams that follow each other as one.
    fn compress(self, text: Vec<u8>) -> io::Result<Vec<u8>> {
        let level = flate2::Compression::default();
        let mut out = Vec::new();
        match self {
            Self::None => return Ok(text),
            Self::Bzip2 => {
                _ = bzip2::bufread::BzEncoder::new(&*text, bzip2::Compression::best()).read_to_end(&mut out)?
            }
            Self::Deflate => _ = flate2::bufread::ZlibEncoder::new(&*text, level).read_to_end(&mut out)?,
            Self::Gzip => _ = flate2::bufread::GzEncoder::new(&*text, level).read_to_end(&mut out)?,
            Self::Zstd => zstd::stream::copy_encode(&*text, &mut out, zstd::DEFAULT_COMPRESSION_LEVEL)?,
            Self::Lz4 | Self::Snappy => {
                for chunk in text.chunks(CHUNK_BYTES) {
                    let packed = match self {
                        Self::Lz4 => lz4_flex::block::compress(chunk),
                        _ => snap::raw::Encoder::new().compress_vec(chunk)?,
                    };
                    out.write_all(&(chunk.len() as u32).to_be_bytes())?;
                    out.write_all(&(packed.len() as u32).to_be_bytes())?;
                    out.write_all(&packed)?;
                }
            }
        }
        Ok(out)
    }

    /// Whole lines, as a block for the file that [`Codec::begin_file`] gives.
    pub fn block(self, lines: Vec<u8>) -> Result<Block> {
        let bytes = self.compress(lines)?;
        Ok(Block::new(bytes.len(), bytes))
    }

    /// A text file that opens with `header`, which may be empty.
    pub fn begin_file(self, header: Vec<u8>) -> Result<Box<dyn Assembler>> {
        let header = if header.is_empty() { header } else { self.compress(header)? };
        Ok(Box::new(TextFile { header }))
    }
}

pub(super) fn unknown_codec(name: &str, known: &str) -> firesteel_common::Error {
    error!("CODEC_NOT_AVAILABLE.WITH_AVAILABLE_CODECS_SUGGESTION", "There is no codec '{name}'. Give one of {known}.")
}

struct TextFile {
    /// Empty once it has been given out.
    header: Vec<u8>,
}

impl Assembler for TextFile {
    fn append(&mut self, block: Block) -> Result<Vec<u8>> {
        let mut bytes: Vec<u8> = block.into_content()?;
        bytes.splice(..0, self.header.drain(..));
        Ok(bytes)
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>> {
        Ok(self.header)
    }
}

/// Reads zlib streams that follow each other.
struct ZlibStreams<R> {
    input: R,
    /// `None` between streams.
    state: Option<flate2::Decompress>,
}

impl<R: BufRead> Read for ZlibStreams<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let input = self.input.fill_buf()?;
            if out.is_empty() || (input.is_empty() && self.state.is_none()) {
                return Ok(0);
            }
            let state = self.state.get_or_insert_with(|| flate2::Decompress::new(true));
            let before = (state.total_in(), state.total_out());
            let status = state.decompress(input, out, flate2::FlushDecompress::None)?;
            let (used, made) = (state.total_in() - before.0, state.total_out() - before.1);
            self.input.consume(used as usize);
            match (status, used, made) {
                (flate2::Status::StreamEnd, ..) => self.state = None,
                (_, 0, 0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                _ => {}
            }
            if made > 0 {
                return Ok(made as usize);
            }
        }
    }
}

/// Reads Hadoop's frames: the length of a text, then chunks of it, each after its compressed length.
struct Frames<R> {
    codec: Codec,
    input: R,
    /// How much of the frame's text is in chunks to come.
    owed: usize,
    chunk: Cursor<Vec<u8>>,
}

impl<R: BufRead> Frames<R> {
    fn length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.input.read_exact(&mut bytes)?;
        match u32::from_be_bytes(bytes) as usize {
            length @ ..=MAX_FRAME_BYTES => Ok(length),
            _ => Err(io::Error::other("it is not in the framing of Hadoop's codec")),
        }
    }

    fn next_chunk(&mut self) -> io::Result<()> {
        let mut packed = vec![0; self.length()?];
        self.input.read_exact(&mut packed)?;
        let mut text = vec![0; self.owed];
        let length = match self.codec {
            Codec::Lz4 => lz4_flex::block::decompress_into(&packed, &mut text).map_err(io::Error::other)?,
            _ => snap::raw::Decoder::new().decompress(&packed, &mut text)?,
        };
        text.truncate(length);
        self.owed -= length;
        self.chunk = Cursor::new(text);
        Ok(())
    }
}

impl<R: BufRead> Read for Frames<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() {
            if self.owed > 0 {
                self.next_chunk()?;
            } else if self.input.fill_buf()?.is_empty() {
                break;
            } else {
                self.owed = self.length()?;
            }
        }
        self.chunk.read(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(codec: Codec, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        codec.decompress(Cursor::new(bytes.to_vec()))?.read_to_end(&mut text).map(|_| text)
    }

    #[test]
    fn streams_join_and_a_cut_is_noticed() {
        let text: Vec<u8> = (0..40_000).flat_map(|line| format!("{line}\n").into_bytes()).collect();
        for &(codec, ..) in CODECS.iter().filter(|row| row.0 != Codec::None) {
            let bytes = [codec.compress(b"head\n".to_vec()).unwrap(), codec.compress(text.clone()).unwrap()].concat();
            assert!(read(codec, &bytes).unwrap() == [b"head\n", &text[..]].concat(), "{codec:?}");
            assert!(read(codec, &bytes[..bytes.len() - 9]).is_err(), "{codec:?}");
        }
    }
}
