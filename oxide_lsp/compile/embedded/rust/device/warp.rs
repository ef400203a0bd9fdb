//! Operations among the 32 threads of a warp.

use crate::thread::{blockDim_x, threadIdx_x};

const EVERY_LANE: u32 = !0;

stubs! {
    pub fn lane_id() -> u32;
    pub fn warpid() -> u32;
    pub fn nwarpid() -> u32;
    pub fn lanemask_lt() -> u32;
    pub fn lanemask_le() -> u32;
    pub fn lanemask_eq() -> u32;
    pub fn lanemask_ge() -> u32;
    pub fn lanemask_gt() -> u32;
    pub fn active_mask() -> u32;
    pub fn sync_mask(lanes: u32);
    pub fn all_sync(lanes: u32, vote: bool) -> bool;
    pub fn any_sync(lanes: u32, vote: bool) -> bool;
    pub fn ballot_sync(lanes: u32, vote: bool) -> u32;
    pub fn match_any_sync(lanes: u32, key: u32) -> u32;
    pub fn match_all_sync(lanes: u32, key: u32) -> u32;
    pub fn match_any_i64_sync(lanes: u32, key: u64) -> u32;
    pub fn match_all_i64_sync(lanes: u32, key: u64) -> u32;
    pub fn redux_sync_add(lanes: u32, operand: u32) -> u32;
    pub fn redux_sync_and(lanes: u32, operand: u32) -> u32;
    pub fn redux_sync_or(lanes: u32, operand: u32) -> u32;
    pub fn redux_sync_xor(lanes: u32, operand: u32) -> u32;
    pub fn redux_sync_min_u32(lanes: u32, operand: u32) -> u32;
    pub fn redux_sync_max_u32(lanes: u32, operand: u32) -> u32;
    pub fn redux_sync_min_i32(lanes: u32, operand: i32) -> i32;
    pub fn redux_sync_max_i32(lanes: u32, operand: i32) -> i32;
}

pub fn warp_id() -> u32 {
    threadIdx_x() >> 5
}

pub fn live_lanes_1d() -> u32 {
    (blockDim_x() - 32 * warp_id()).min(32)
}

pub fn all(vote: bool) -> bool {
    all_sync(EVERY_LANE, vote)
}

pub fn any(vote: bool) -> bool {
    any_sync(EVERY_LANE, vote)
}

pub fn ballot(vote: bool) -> u32 {
    ballot_sync(EVERY_LANE, vote)
}

pub fn popc(vote: bool) -> u32 {
    u32::count_ones(ballot(vote))
}

macro_rules! shuffles {
    ($value:ty: $($whole:ident $masked:ident),*) => {$(
        stubs! { pub fn $masked(lanes: u32, sent: $value, which: u32) -> $value; }

        pub fn $whole(sent: $value, which: u32) -> $value {
            $masked(EVERY_LANE, sent, which)
        }
    )*};
}

shuffles!(u32: shuffle shuffle_sync, shuffle_xor shuffle_xor_sync,
    shuffle_up shuffle_up_sync, shuffle_down shuffle_down_sync);
shuffles!(f32: shuffle_f32 shuffle_f32_sync, shuffle_xor_f32 shuffle_xor_f32_sync,
    shuffle_up_f32 shuffle_up_f32_sync, shuffle_down_f32 shuffle_down_f32_sync);
shuffles!(u64: shuffle_u64 shuffle_u64_sync, shuffle_xor_u64 shuffle_xor_u64_sync,
    shuffle_up_u64 shuffle_up_u64_sync, shuffle_down_u64 shuffle_down_u64_sync);
shuffles!(f64: shuffle_f64 shuffle_f64_sync, shuffle_xor_f64 shuffle_xor_f64_sync,
    shuffle_up_f64 shuffle_up_f64_sync, shuffle_down_f64 shuffle_down_f64_sync);

macro_rules! reductions {
    ($value:ty, $across:ident, $from:ident: $($whole:ident $partial:ident $combine:expr),*) => {$(
        pub fn $whole(own: $value) -> $value {
            (0..5).fold(own, |total, step| $combine(total, $across(total, 16 >> step)))
        }

        /// The same over the first `live` lanes, for a block whose last warp is not full.
        pub fn $partial(own: $value, live: u32) -> $value {
            let live = live.clamp(1, 32);
            let lanes = EVERY_LANE >> (32 - live);
            let folded = (0..5).fold(own, |total, step| {
                let partner = lane_id() + (16 >> step);
                let theirs = $from(lanes, total, partner.min(live - 1));
                if partner < live { $combine(total, theirs) } else { total }
            });
            $from(lanes, folded, 0)
        }
    )*};
}

reductions!(f32, shuffle_xor_f32, shuffle_f32_sync:
    reduce_sum_f32 reduce_sum_f32_partial core::ops::Add::add,
    reduce_min_f32 reduce_min_f32_partial f32::min,
    reduce_max_f32 reduce_max_f32_partial f32::max);
reductions!(f64, shuffle_xor_f64, shuffle_f64_sync:
    reduce_sum_f64 reduce_sum_f64_partial core::ops::Add::add,
    reduce_min_f64 reduce_min_f64_partial f64::min,
    reduce_max_f64 reduce_max_f64_partial f64::max);
