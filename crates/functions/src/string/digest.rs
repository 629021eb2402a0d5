//! Checksums and cryptographic digests.

use arrow::array::ArrayRef;
use firesteel_common::DataType::{Binary, Int, Long, String as Text};
use firesteel_common::Result;
use md5::{Digest, Md5};
use sha1::Sha1;
use sha2::{Sha224, Sha256, Sha384, Sha512};

use super::encoding::{LOWER_HEX, write_hex};
use crate::{Fails, Function, Inputs};

pub(super) fn functions() -> Vec<Function> {
    let rows = [
        Function::simple("md5", [Binary], Text, |inputs| inputs.map_text(|(bytes,), out| write::<Md5>(bytes, out)))
            .doc("expr", "The MD5 digest, in hexadecimal."),
        Function::simple("sha1", [Binary], Text, |inputs| inputs.map_text(|(bytes,), out| write::<Sha1>(bytes, out)))
            .aliases(&["sha"])
            .doc("expr", "The SHA-1 digest, in hexadecimal."),
        Function::simple("sha2", [Binary, Int], Text, sha2)
            .doc("expr, bits", "The SHA-2 digest of 224, 256 (or 0), 384 or 512 bits, in hexadecimal; otherwise NULL."),
        Function::simple("crc32", [Binary], Long, |inputs| {
            inputs.map(|(bytes,)| Ok(Some(i64::from(crc32fast::hash(bytes)))))
        })
        .doc("expr", "The CRC-32 checksum."),
    ];
    rows.into_iter().map(|row| row.fails(Fails::Never)).collect()
}

fn write<D: Digest>(bytes: &[u8], out: &mut String) -> Result<Option<()>> {
    write_hex(&D::digest(bytes), LOWER_HEX, out);
    Ok(Some(()))
}

fn sha2(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    inputs.map_text(|(bytes, bits): (&[u8], i32), out| match bits {
        224 => write::<Sha224>(bytes, out),
        0 | 256 => write::<Sha256>(bytes, out),
        384 => write::<Sha384>(bytes, out),
        512 => write::<Sha512>(bytes, out),
        _ => Ok(None),
    })
}
