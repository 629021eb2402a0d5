//! The build side's rows, chained by the codes of their keys.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use firesteel_common::error;
use firesteel_functions::external;

use super::HashJoin;
use super::codes::{Coder, NO_MATCH, spread};
use super::equality::KeyEquality;
use crate::operators::evaluate_all;

/// What the table needs for each row, beyond the row itself.
pub const BYTES_PER_ROW: usize = 32;

/// A row's position plus one, so that zeroed memory is a table of empty chains.
pub type Link = u32;
pub const END: Link = 0;

pub struct Table {
    pub rows: RecordBatch,
    keys: Vec<ArrayRef>,
    coder: Coder,
    heads: Vec<Link>,
    /// By link.
    next: Vec<Link>,
    /// By link. It is empty if the codes are few enough to index `heads` directly.
    codes: Vec<u64>,
    /// How far to shift a spread code to get its place in `heads`.
    shift: u32,
    /// Whether no two rows have the same code.
    pub is_unique: bool,
    /// By row, for a join that ends with the rows that had a match, or had none.
    matched: Vec<AtomicBool>,
    probers: AtomicUsize,
    _reservation: MemoryReservation,
}

/// One batch of probe keys, ready to be looked up.
pub struct Lookup<'a> {
    table: &'a Table,
    codes: Vec<u64>,
    comparators: Vec<KeyEquality>,
}

impl Table {
    pub fn new(join: &HashJoin, rows: RecordBatch, probers: usize, reservation: MemoryReservation) -> Result<Self> {
        let count = rows.num_rows();
        if count >= Link::MAX as usize {
            return Err(external(error!("LIMIT_EXCEEDED", "The smaller side of a join has more than 4 billion rows.")));
        }
        let keys = evaluate_all(&join.build_keys, &rows)?;
        let coder = Coder::new(&keys)?;
        let codes = coder.codes(&keys, &join.null_safe, count)?;
        let direct_slots = match coder {
            Coder::Packed { codes, .. } if codes <= 6 * count as u64 + (1 << 17) => Some(codes as usize),
            _ => None,
        };
        let slots = direct_slots.unwrap_or((count * 2).next_power_of_two().max(2));
        let mut table = Self {
            rows,
            keys,
            coder,
            heads: vec![END; slots],
            next: vec![END; count + 1],
            codes: if direct_slots.is_some() { Vec::new() } else { [&[NO_MATCH], codes.as_slice()].concat() },
            shift: u64::BITS - slots.trailing_zeros(),
            is_unique: true,
            matched: (0..if join.finishes_with_build() { count } else { 0 }).map(|_| AtomicBool::new(false)).collect(),
            probers: AtomicUsize::new(probers),
            _reservation: reservation,
        };
        // In reverse, so that each chain is in the order of the input.
        for (row, &code) in codes.iter().enumerate().rev().filter(|(_, code)| **code != NO_MATCH) {
            let slot = table.slot(code);
            let head = std::mem::replace(&mut table.heads[slot], row as Link + 1);
            if head != END {
                table.next[row + 1] = head;
                table.is_unique = table.is_unique && table.with_code(head, code) == END;
            }
        }
        Ok(table)
    }

    pub fn len(&self) -> usize {
        self.rows.num_rows()
    }

    pub fn keys(&self) -> &[ArrayRef] {
        &self.keys
    }

    fn slot(&self, code: u64) -> usize {
        (if self.codes.is_empty() { code } else { spread(code) >> self.shift }) as usize
    }

    /// The first row from `link` on that has this code.
    fn with_code(&self, mut link: Link, code: u64) -> Link {
        while link != END && self.codes.get(link as usize).is_some_and(|other| *other != code) {
            link = self.next[link as usize];
        }
        link
    }

    /// The first match of each probe row, and the means to find the others.
    pub fn lookup(&self, keys: &[ArrayRef], null_safe: &[bool], rows: usize) -> Result<(Vec<Link>, Lookup<'_>)> {
        if let (Coder::Packed { digits, .. }, [key], [false], true) =
            (&self.coder, keys, null_safe, self.codes.is_empty())
            && let Some(links) = digits[0].look_up(key, &self.heads)
        {
            return Ok((links, Lookup { table: self, codes: Vec::new(), comparators: Vec::new() }));
        }
        let compared = if matches!(self.coder, Coder::Hashed) { keys } else { &[] };
        let comparators = compared.iter().zip(&self.keys).map(|(a, b)| KeyEquality::new(a, b));
        let comparators = comparators.collect::<Result<_>>()?;
        let lookup = Lookup { table: self, codes: self.coder.codes(keys, null_safe, rows)?, comparators };
        Ok((lookup.first_matches(), lookup))
    }

    pub fn mark(&self, row: u32) {
        // Looking first keeps the threads from taking the cache line from each other.
        if !self.is_matched(row) {
            self.matched[row as usize].store(true, Ordering::Relaxed);
        }
    }

    pub fn is_matched(&self, row: u32) -> bool {
        self.matched[row as usize].load(Ordering::Relaxed)
    }

    /// Each prober asks once, when it is done. The last one sees the marks of all.
    pub fn is_last_prober(&self) -> bool {
        self.probers.fetch_sub(1, Ordering::AcqRel) == 1
    }
}

impl Lookup<'_> {
    fn first_matches(&self) -> Vec<Link> {
        let table = self.table;
        // The loads of one loop do not wait for each other, so their cache misses overlap.
        let heads = self.codes.iter().map(|code| table.heads.get(table.slot(*code)).filter(|_| *code != NO_MATCH));
        let mut links: Vec<Link> = heads.map(|head| head.copied().unwrap_or(END)).collect();
        if !table.codes.is_empty() {
            links.iter_mut().enumerate().for_each(|(row, link)| *link = self.match_from(*link, row));
        }
        links
    }

    /// The match of probe row `row` that follows `link`.
    #[inline]
    pub fn match_after(&self, link: Link, row: usize) -> Link {
        let next = self.table.next[link as usize];
        if self.table.codes.is_empty() { next } else { self.match_from(next, row) }
    }

    #[inline]
    fn match_from(&self, mut link: Link, row: usize) -> Link {
        loop {
            link = self.table.with_code(link, self.codes[row]);
            if link == END || self.comparators.iter().all(|keys| keys.holds(row, link as usize - 1)) {
                return link;
            }
            link = self.table.next[link as usize];
        }
    }
}
