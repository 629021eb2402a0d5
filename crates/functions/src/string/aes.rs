//! AES in the modes ECB, CBC and GCM. As in Spark, the ciphertext of the last two starts with its IV.

use aes_gcm::AesGcm;
use aes_gcm::aead::consts::{U12, U16};
use aes_gcm::aead::{Aead, Payload};
use aes_gcm::aes::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, BlockSizeUser, KeyInit};
use aes_gcm::aes::{Aes128, Aes192, Aes256};
use arrow::array::ArrayRef;
use firesteel_common::DataType::{Binary, String as Text};
use firesteel_common::{Result, bail, error};

use crate::{Call, Fails, Function, Inputs, Typed};

const BLOCK: usize = 16;

pub(super) fn functions() -> Vec<Function> {
    let usage = "expr, key[, mode[, padding[, aad]]]";
    vec![
        Function::scalar("aes_encrypt", 2..=6, resolve)
            .kernel(encrypt)
            .doc("expr, key[, mode[, padding[, iv[, aad]]]]", "Encrypts with AES, by default in GCM with a random IV."),
        Function::scalar("aes_decrypt", 2..=5, resolve)
            .kernel(|inputs| inputs.map(|row| decrypt(row).map(Some)))
            .doc(usage, "Decrypts what `aes_encrypt` gave."),
        Function::scalar("try_aes_decrypt", 2..=5, resolve)
            .kernel(|inputs| inputs.map(|row| Ok(decrypt(row).ok())))
            .fails(Fails::Never)
            .doc(usage, "As `aes_decrypt`, but NULL if it cannot."),
    ]
}

fn resolve(call: Call<'_>) -> Result<Typed> {
    let defaults = ["GCM", "DEFAULT", "", ""].map(Typed::string);
    let optional = call.function.arity.end() - 2;
    call.with_defaults(&defaults[..optional]).expect(&[Binary, Binary, Text, Text, Binary])?.run_labelled(Binary)
}

#[derive(Clone, Copy, PartialEq)]
enum Chaining {
    Ecb,
    Cbc,
    Gcm,
}

impl Chaining {
    fn of(mode: &str, padding: &str, aad: &[u8]) -> Result<Self> {
        let chaining = match (mode.to_ascii_uppercase().as_str(), padding.to_ascii_uppercase().as_str()) {
            ("ECB", "PKCS" | "DEFAULT") => Self::Ecb,
            ("CBC", "PKCS" | "DEFAULT") => Self::Cbc,
            ("GCM", "NONE" | "DEFAULT") => Self::Gcm,
            _ => bail!("UNSUPPORTED_FEATURE.AES_MODE", "AES-{mode} with {padding} padding is not supported."),
        };
        if chaining != Self::Gcm && !aad.is_empty() {
            bail!("UNSUPPORTED_FEATURE.AES_MODE_AAD", "Only GCM takes additional authenticated data.");
        }
        Ok(chaining)
    }

    fn iv_length(self) -> usize {
        match self {
            Self::Ecb => 0,
            Self::Cbc => BLOCK,
            Self::Gcm => 12,
        }
    }
}

struct Message<'a> {
    chaining: Chaining,
    encrypting: bool,
    iv: &'a [u8],
    payload: Payload<'a, 'a>,
}

impl Message<'_> {
    fn run(self, key: &[u8]) -> Result<Vec<u8>> {
        let result = match key.len() {
            16 => self.run_with::<Aes128>(key),
            24 => self.run_with::<Aes192>(key),
            32 => self.run_with::<Aes256>(key),
            other => bail!("INVALID_PARAMETER_VALUE.AES_KEY_LENGTH", "An AES key has 16, 24 or 32 bytes, not {other}."),
        };
        result.ok_or_else(|| {
            error!("INVALID_PARAMETER_VALUE.AES_CRYPTO_ERROR", "The input is not a ciphertext for this key and mode.")
        })
    }

    fn run_with<C>(self, key: &[u8]) -> Option<Vec<u8>>
    where
        C: KeyInit + BlockSizeUser<BlockSize = U16> + BlockCipherEncrypt + BlockCipherDecrypt,
    {
        let cipher = C::new_from_slice(key).ok()?;
        match (self.chaining, self.encrypting) {
            (Chaining::Gcm, true) => {
                AesGcm::<C, U12>::from(cipher).encrypt(self.iv.try_into().ok()?, self.payload).ok()
            }
            (Chaining::Gcm, false) => {
                AesGcm::<C, U12>::from(cipher).decrypt(self.iv.try_into().ok()?, self.payload).ok()
            }
            (_, true) => Some(self.encrypt_blocks(|block| cipher.encrypt_block(block.into()))),
            (_, false) => self.decrypt_blocks(|block| cipher.decrypt_block(block.into())),
        }
    }

    fn encrypt_blocks(&self, encrypt: impl Fn(&mut [u8; BLOCK])) -> Vec<u8> {
        let padding = BLOCK - self.payload.msg.len() % BLOCK;
        let mut bytes = self.payload.msg.to_vec();
        bytes.resize(bytes.len() + padding, padding as u8);
        let mut previous = self.iv;
        for block in bytes.as_chunks_mut().0 {
            self.chain(block, previous);
            encrypt(block);
            previous = block;
        }
        bytes
    }

    fn decrypt_blocks(&self, decrypt: impl Fn(&mut [u8; BLOCK])) -> Option<Vec<u8>> {
        let mut bytes = self.payload.msg.to_vec();
        let (blocks, []) = bytes.as_chunks_mut() else { return None };
        for (block, previous) in blocks.iter_mut().zip([self.iv].into_iter().chain(self.payload.msg.chunks(BLOCK))) {
            decrypt(block);
            self.chain(block, previous);
        }
        let Some(&padding) = bytes.last() else { return Some(bytes) };
        let end = bytes.len().checked_sub(padding.into()).filter(|_| (1..=BLOCK).contains(&padding.into()))?;
        bytes.split_off(end).iter().all(|byte| *byte == padding).then_some(bytes)
    }

    fn chain(&self, block: &mut [u8; BLOCK], previous: &[u8]) {
        if self.chaining == Chaining::Cbc {
            block.iter_mut().zip(previous).for_each(|(byte, other)| *byte ^= other);
        }
    }
}

fn encrypt(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    type Arguments<'a> = (&'a [u8], &'a [u8], &'a str, &'a str, &'a [u8], &'a [u8]);
    inputs.map(|(msg, key, mode, padding, iv, aad): Arguments<'_>| {
        let chaining = Chaining::of(mode, padding, aad)?;
        let random: [u8; BLOCK] = rand::random();
        let iv = match (iv.len(), chaining.iv_length()) {
            (0, needed) => &random[..needed],
            (_, 0) => bail!("UNSUPPORTED_FEATURE.AES_MODE_IV", "ECB takes no IV."),
            (given, needed) if given == needed => iv,
            (given, needed) => {
                bail!("INVALID_PARAMETER_VALUE.AES_IV_LENGTH", "{mode} needs an IV of {needed} bytes, not {given}.")
            }
        };
        Ok(Some([iv, &Message { chaining, encrypting: true, iv, payload: Payload { msg, aad } }.run(key)?].concat()))
    })
}

fn decrypt((input, key, mode, padding, aad): (&[u8], &[u8], &str, &str, &[u8])) -> Result<Vec<u8>> {
    let chaining = Chaining::of(mode, padding, aad)?;
    let Some((iv, msg)) = input.split_at_checked(chaining.iv_length()) else {
        bail!("INVALID_PARAMETER_VALUE.AES_CRYPTO_ERROR", "The input is too short to hold an IV.");
    };
    Message { chaining, encrypting: false, iv, payload: Payload { msg, aad } }.run(key)
}
