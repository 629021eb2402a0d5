//! Numbers the distinct keys of a GROUP BY. Each key is packed into a few words, which are hashed and compared at once.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, MAX_INLINE_VIEW_LEN, StringViewArray};
use arrow::array::{StringViewBuilder, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::datatypes::{DataType, Schema};
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::aggregates::group_values::GroupValues;
use foldhash::fast::RandomState;

/// A table with more slots is not in the cache.
const CACHED_SLOTS: usize = 1 << 15;

/// Fewer than an aggregate has buckets, since the keys of one bucket are that far apart.
const DENSE_PLACES_PER_KEY: usize = 24;
const MAX_DENSE_PLACES: usize = 1 << 22;

/// The bits of a slot that hold the group's number plus one. The others are the top of its hash.
const GROUP_MASK: u64 = u32::MAX as u64;

pub struct PackedKeys {
    fields: Vec<Field>,
    /// How many words a key has.
    width: usize,
    /// The keys of the groups, end to end.
    words: Vec<u64>,
    /// Open addressing. At most half are in use.
    slots: Vec<u64>,
    /// In place of `slots`, for as long as the key is one integer whose values are close together.
    dense: Option<Dense>,
    hasher: RandomState,
    /// The keys of the batch in hand.
    batch: Vec<u64>,
}

/// Group numbers plus one, by the key's distance from `first`.
#[derive(Default)]
struct Dense {
    first: i64,
    groups: Vec<u32>,
    null_group: u32,
}

/// Where a column is in a key. A NULL is zeros, and a bit that says so.
struct Field {
    data_type: DataType,
    bits: usize,
    offset: usize,
    null_offset: usize,
    /// For strings, each group's. The key has a short one whole, and a long one's length, first bytes and hash.
    strings: Option<StringViewBuilder>,
}

impl PackedKeys {
    /// `None` if a column's type cannot be packed.
    pub fn new(schema: &Schema) -> Option<Self> {
        let mut fields = Vec::new();
        for field in schema.fields() {
            let data_type = field.data_type().clone();
            let bits = match &data_type {
                DataType::Boolean | DataType::Int8 => 8,
                DataType::Int16 => 16,
                DataType::Int32 | DataType::Date32 | DataType::Float32 => 32,
                DataType::Int64 | DataType::UInt64 | DataType::Float64 | DataType::Timestamp(..) => 64,
                DataType::Decimal128(..) | DataType::Utf8View => 128,
                _ => return None,
            };
            let strings = (data_type == DataType::Utf8View).then(StringViewBuilder::new);
            fields.push(Field { data_type, bits, offset: 0, null_offset: 0, strings });
        }
        // The widest go first, so that no narrow one lies across two words.
        let mut end = 0_usize;
        for bits in [128, 64, 32, 16, 8] {
            for field in fields.iter_mut().filter(|field| field.bits == bits) {
                field.offset = end;
                end += bits;
            }
        }
        for field in &mut fields {
            field.null_offset = end;
            end += 1;
        }
        let (width, hasher) = (end.div_ceil(64), RandomState::default());
        let is_integer =
            |field: &Field| matches!(field.data_type, DataType::Int32 | DataType::Date32 | DataType::Int64);
        let dense = (fields.len() == 1 && is_integer(&fields[0])).then(Dense::default);
        let (words, slots, batch) = (Vec::new(), Vec::new(), Vec::new());
        (width > 0).then_some(Self { fields, width, words, slots, dense, hasher, batch })
    }

    /// Like [`Self::find`], unless the keys are too far apart.
    fn find_dense(&mut self, groups: &mut Vec<usize>) -> bool {
        let Self { dense: Some(dense), words, batch, width, .. } = self else { return false };
        let width = *width;
        let integer = |key: &[u64]| match width {
            1 => (key[0] >> 32 == 0).then_some(i64::from(key[0] as i32)),
            _ => (key[1] == 0).then_some(key[0].cast_signed()),
        };
        let values = batch.chunks_exact(width).filter_map(integer);
        let (min, max) = values.fold((i64::MAX, i64::MIN), |(min, max), value| (min.min(value), max.max(value)));
        if min <= max && !dense.cover(min, max, DENSE_PLACES_PER_KEY * (words.len() + batch.len()) / width) {
            return false;
        }
        let mut count = (words.len() / width) as u32;
        groups.extend(batch.chunks_exact(width).map(|key| {
            let group = match integer(key) {
                Some(value) => &mut dense.groups[value.wrapping_sub(dense.first) as usize],
                None => &mut dense.null_group,
            };
            if *group == 0 {
                words.extend_from_slice(key);
                count += 1;
                *group = count;
            }
            *group as usize - 1
        }));
        true
    }

    /// Moves the groups that `dense` has to `slots`.
    fn leave_dense(&mut self, columns: &[ArrayRef]) {
        if self.dense.take().is_some() && !self.words.is_empty() {
            self.reserve(self.len());
            let batch = std::mem::replace(&mut self.batch, std::mem::take(&mut self.words));
            self.find(self.width, columns, &mut Vec::new());
            self.batch = batch;
        }
    }

    fn reserve(&mut self, groups: usize) {
        if 2 * groups <= self.slots.len() {
            return;
        }
        let mut slots = vec![0_u64; (2 * groups).next_power_of_two()];
        let (shift, mask) = (u64::BITS - slots.len().trailing_zeros(), slots.len() - 1);
        for &slot in self.slots.iter().filter(|slot| **slot != 0) {
            let mut place = (slot >> shift) as usize;
            while slots[place] != 0 {
                place = (place + 1) & mask;
            }
            slots[place] = slot;
        }
        self.slots = slots;
    }

    /// Finds or adds the group of each key of the batch. It is inlined so that a small `width` is a constant.
    #[inline(always)]
    fn find(&mut self, width: usize, columns: &[ArrayRef], groups: &mut Vec<usize>) {
        let Self { fields, words, slots, hasher, batch, .. } = self;
        let seed = hasher.hash_one(0_u8);
        let hash = |key: &[u64]| key.iter().fold(seed, |hash, word| mix(hash ^ word)) & !GROUP_MASK;
        let hashes: Vec<u64> = batch.chunks_exact(width).map(hash).collect();
        let (shift, mask) = (u64::BITS - slots.len().trailing_zeros(), slots.len() - 1);
        let mut strings: Vec<(usize, &StringViewArray, &mut StringViewBuilder)> = Vec::new();
        for (field, column) in fields.iter_mut().zip(columns) {
            if let Some(known) = &mut field.strings {
                strings.push((field.offset / 64, column.as_string_view(), known));
            }
        }
        let has_long = strings.iter().any(|(_, column, _)| !column.data_buffers().is_empty());
        let mut count = words.len() / width;
        if count > CACHED_SLOTS / 2 {
            // These loads do not wait for each other, so their cache misses overlap.
            std::hint::black_box(hashes.iter().fold(0, |all: u64, hash| all ^ slots[(hash >> shift) as usize]));
            let likely = hashes.iter().map(|hash| (slots[(hash >> shift) as usize] & GROUP_MASK) as usize);
            let likely = likely.map(|group| group.saturating_sub(1) * width);
            std::hint::black_box(likely.fold(0, |all: u64, start| all ^ words[start] ^ words[start + width - 1]));
        }
        for (row, (key, &hash)) in batch.chunks_exact(width).zip(&hashes).enumerate() {
            let mut place = (hash >> shift) as usize;
            let group = loop {
                let slot = slots[place];
                if slot == 0 {
                    words.extend_from_slice(key);
                    for (_, column, known) in &mut strings {
                        known.append_option(column.is_valid(row).then(|| column.value(row)));
                    }
                    count += 1;
                    slots[place] = hash | count as u64;
                    break count - 1;
                }
                let group = (slot & GROUP_MASK) as usize - 1;
                if slot & !GROUP_MASK == hash
                    && words[group * width..][..width].iter().zip(key).fold(0, |all: u64, (a, b)| all | (a ^ b)) == 0
                    && (!has_long
                        || strings.iter().all(|(word, column, known)| {
                            key[*word] as u32 <= MAX_INLINE_VIEW_LEN
                                || known.get_value(group) == column.value(row).as_bytes()
                        }))
                {
                    break group;
                }
                place = (place + 1) & mask;
            };
            groups.push(group);
        }
    }
}

impl Dense {
    /// Widens it to hold `min..=max`, unless that takes more than `most` places.
    fn cover(&mut self, min: i64, max: i64, most: usize) -> bool {
        let (min, max, places) = (i128::from(min), i128::from(max), self.groups.len() as i128);
        let first = if places == 0 { min } else { i128::from(self.first) };
        if min >= first && max < first + places {
            return true;
        }
        // It at least doubles, so that keys that come in order do not have it copied for each batch.
        let start = if min < first { min.min(first - places).max(i128::from(i64::MIN)) } else { first };
        let end = if max >= first + places { (max + 1).max(first + 2 * places) } else { first + places };
        if end - start > most.min(MAX_DENSE_PLACES) as i128 {
            return false;
        }
        let mut groups = vec![0_u32; (end - start) as usize];
        groups[(first - start) as usize..][..self.groups.len()].copy_from_slice(&self.groups);
        (self.first, self.groups) = (start as i64, groups);
        true
    }
}

fn mix(word: u64) -> u64 {
    let product = u128::from(word) * 0x9E37_79B9_7F4A_7C15_u128;
    (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xD6E8_FEB8_6659_FD93)
}

impl Field {
    fn pack(&self, column: &ArrayRef, keys: &mut [u64], width: usize, hasher: &RandomState) {
        let (word, shift) = (self.offset / 64, self.offset % 64);
        if let Some(strings) = column.as_string_view_opt() {
            let views = strings.views().iter().enumerate().map(|(row, &view)| match view as u32 {
                0..=MAX_INLINE_VIEW_LEN => view,
                _ => u128::from(view as u64) | u128::from(hasher.hash_one(strings.value(row).as_bytes())) << 64,
            });
            self.put_wide(views, keys, width);
        } else if let Some(booleans) = column.as_boolean_opt() {
            self.put(booleans.values().iter().map(u64::from), keys, width);
        } else {
            let data = column.to_data();
            match self.bits {
                8 => self.put(data.buffer::<u8>(0).iter().map(|value| u64::from(*value)), keys, width),
                16 => self.put(data.buffer::<u16>(0).iter().map(|value| u64::from(*value)), keys, width),
                32 => self.put(data.buffer::<u32>(0).iter().map(|value| u64::from(*value)), keys, width),
                64 => self.put(data.buffer::<u64>(0).iter().copied(), keys, width),
                _ => self.put_wide(data.buffer::<i128>(0).iter().map(|value| value.cast_unsigned()), keys, width),
            }
        }
        let Some(valid) = column.nulls().filter(|valid| valid.null_count() > 0) else { return };
        for row in (!valid.inner()).set_indices() {
            let key = &mut keys[row * width..][..width];
            match self.bits {
                64.. => key[word..word + self.bits / 64].fill(0),
                bits => key[word] &= !(((1_u64 << bits) - 1) << shift),
            }
            key[self.null_offset / 64] |= 1_u64 << (self.null_offset % 64);
        }
    }

    fn put(&self, values: impl Iterator<Item = u64>, keys: &mut [u64], width: usize) {
        let (word, shift) = (self.offset / 64, self.offset % 64);
        keys.chunks_exact_mut(width).zip(values).for_each(|(key, value)| key[word] |= value << shift);
    }

    fn put_wide(&self, values: impl Iterator<Item = u128>, keys: &mut [u64], width: usize) {
        let word = self.offset / 64;
        for (key, value) in keys.chunks_exact_mut(width).zip(values) {
            key[word] = value as u64;
            key[word + 1] = (value >> 64) as u64;
        }
    }

    fn unpack(&mut self, keys: &[u64], width: usize) -> Result<ArrayRef> {
        if let Some(strings) = &mut self.strings {
            return Ok(Arc::new(strings.finish()));
        }
        let (word, shift, rows) = (self.offset / 64, self.offset % 64, keys.len() / width);
        let values = keys.chunks_exact(width).map(|key| key[word] >> shift);
        let buffer = match self.bits {
            _ if self.data_type == DataType::Boolean => {
                values.map(|value| value & 1 == 1).collect::<BooleanBuffer>().into_inner()
            }
            8 => Buffer::from_vec(values.map(|value| value as u8).collect::<Vec<_>>()),
            16 => Buffer::from_vec(values.map(|value| value as u16).collect::<Vec<_>>()),
            32 => Buffer::from_vec(values.map(|value| value as u32).collect::<Vec<_>>()),
            64 => Buffer::from_vec(values.collect::<Vec<_>>()),
            _ => {
                let wide = |key: &[u64]| (u128::from(key[word]) | u128::from(key[word + 1]) << 64).cast_signed();
                Buffer::from_vec(keys.chunks_exact(width).map(wide).collect::<Vec<_>>())
            }
        };
        let (word, shift) = (self.null_offset / 64, self.null_offset % 64);
        let valid = BooleanBuffer::collect_bool(rows, |row| keys[row * width + word] >> shift & 1 == 0);
        let nulls = Some(NullBuffer::new(valid)).filter(|valid| valid.null_count() > 0);
        Ok(make_array(ArrayData::builder(self.data_type.clone()).len(rows).add_buffer(buffer).nulls(nulls).build()?))
    }
}

impl GroupValues for PackedKeys {
    fn intern(&mut self, columns: &[ArrayRef], groups: &mut Vec<usize>) -> Result<()> {
        let rows = columns[0].len();
        groups.clear();
        if rows == 0 {
            return Ok(());
        }
        self.batch.clear();
        self.batch.resize(rows * self.width, 0);
        for (field, column) in self.fields.iter().zip(columns) {
            field.pack(column, &mut self.batch, self.width, &self.hasher);
        }
        if self.find_dense(groups) {
            return Ok(());
        }
        self.leave_dense(columns);
        self.reserve(self.len() + rows);
        match self.width {
            1 => self.find(1, columns, groups),
            2 => self.find(2, columns, groups),
            3 => self.find(3, columns, groups),
            4 => self.find(4, columns, groups),
            5 => self.find(5, columns, groups),
            width => self.find(width, columns, groups),
        }
        Ok(())
    }

    fn size(&self) -> usize {
        let strings = self.fields.iter().filter_map(|field| field.strings.as_ref());
        size_of::<u64>() * (self.words.capacity() + self.slots.len())
            + self.dense.as_ref().map_or(0, |dense| size_of::<u32>() * dense.groups.len())
            + strings.map(|strings| strings.allocated_size()).sum::<usize>()
    }

    fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    fn len(&self) -> usize {
        self.words.len() / self.width
    }

    fn emit(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        if !matches!(emit_to, EmitTo::All) {
            return internal_err!("the groups of an aggregate are given all at once");
        }
        let (words, width) = (std::mem::take(&mut self.words), self.width);
        (self.slots, self.dense) = (Vec::new(), None);
        self.fields.iter_mut().map(|field| field.unpack(&words, width)).collect()
    }

    fn clear_shrink(&mut self, _: usize) {
        (self.words, self.slots, self.dense) = (Vec::new(), Vec::new(), None);
        for strings in self.fields.iter_mut().filter_map(|field| field.strings.as_mut()) {
            *strings = StringViewBuilder::new();
        }
    }
}
