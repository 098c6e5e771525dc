#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // The kernel would fill in each 2 MiB of which anything is in use, so that resident memory
    // creeps up to many times what the proxy holds.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
    backorder::cli::main()
}
