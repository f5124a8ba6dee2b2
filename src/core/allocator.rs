//! Takes large blocks straight from the kernel, and gives them straight back.
//!
//! glibc keeps a freed block for the thread that allocated it. A batch is copied on the I/O, CPU and disk threads in
//! turn, so each of them would come to keep as much memory as the whole budget.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

/// Chunks are smaller than this, so the path of most bytes pays no page faults.
const LARGE_BYTES: usize = 256 << 10;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

struct Allocator;

/// A mapping starts on a page, which is 4 KiB or more.
fn is_large(size: usize, align: usize) -> bool {
    size >= LARGE_BYTES && align <= 4096
}

fn or_null(mapping: *mut libc::c_void) -> *mut u8 {
    if mapping == libc::MAP_FAILED { null_mut() } else { mapping.cast() }
}

// SAFETY: a block's layout says whether it is mapped, and callers pass the layout that the block was made with.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !is_large(layout.size(), layout.align()) {
            return unsafe { System.alloc(layout) };
        }
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        or_null(unsafe { libc::mmap(null_mut(), layout.size(), access, flags, -1, 0) })
    }

    /// A new mapping is all zeros.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if is_large(layout.size(), layout.align()) { self.alloc(layout) } else { System.alloc_zeroed(layout) }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if is_large(layout.size(), layout.align()) {
            unsafe { libc::munmap(block.cast(), layout.size()) };
        } else {
            unsafe { System.dealloc(block, layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        match (is_large(layout.size(), layout.align()), is_large(size, layout.align())) {
            (false, false) => unsafe { System.realloc(block, layout, size) },
            (true, true) => or_null(unsafe { libc::mremap(block.cast(), layout.size(), size, libc::MREMAP_MAYMOVE) }),
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, layout.size().min(size));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}
