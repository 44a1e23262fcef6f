//! The command's allocator. A run is short, so much of its cost is in touching fresh memory.

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Huge pages spare a large input most of its page faults. A small one goes without, since in a
/// virtual machine one such page can take longer to get than the whole run.
#[cfg(all(feature = "mimalloc", target_os = "linux"))]
pub fn expect_input_of(bytes: usize) {
    use std::sync::OnceLock;

    use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};

    const LARGE: usize = 128 << 10;
    static ARE_ALLOWED: OnceLock<bool> = OnceLock::new();
    if *ARE_ALLOWED.get_or_init(|| transparent_huge_pages_are_disabled() == Ok(false)) {
        _ = disable_transparent_huge_pages(bytes < LARGE);
    }
}

#[cfg(not(all(feature = "mimalloc", target_os = "linux")))]
pub fn expect_input_of(_bytes: usize) {}
