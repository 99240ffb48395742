//! What Purview is tested with: a reference [`model`] of `docs/rules.md`, and a [`sim`]ulation that makes the
//! same [`call`]s on the model and the engine and compares them. Only the engine's public API is used.

pub mod call;
pub mod forgery;
pub mod kit;
pub mod model;
pub mod sim;

/// Runs `work` with a rayon pool that has only this thread, so that a small tick never waits for another.
pub fn on_this_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread_local! {
        static POOL: rayon::ThreadPool = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .use_current_thread()
            .build()
            .expect("this thread is in no other pool");
    }
    POOL.with(|pool| pool.install(work))
}

/// Bytes that do not compress. The same seed gives the same bytes.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
