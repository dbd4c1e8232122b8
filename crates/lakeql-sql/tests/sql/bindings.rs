//! Binding once, under concurrency.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use lakeql_sql::Bindings;

#[test]
fn racing_threads_bind_once() {
    let (bindings, binds, start) = (Bindings::new(), AtomicUsize::new(0), Barrier::new(32));
    thread::scope(|scope| {
        for _ in 0..32 {
            scope.spawn(|| {
                start.wait();
                let bind = || Ok::<_, ()>(binds.fetch_add(1, Ordering::SeqCst));
                assert_eq!(bindings.get_or_bind(&"t", bind), Ok(0));
            });
        }
    });
    assert_eq!(binds.into_inner(), 1);
}

#[test]
fn a_slow_bind_holds_up_no_other_key() {
    let bindings = Bindings::new();
    let slow = bindings.get_or_bind(&0, || {
        thread::scope(|scope| {
            let others = || {
                (1..200)
                    .map(|key| bindings.get_or_bind(&key, || Ok::<_, ()>(1)))
                    .sum()
            };
            scope.spawn(others).join().unwrap()
        })
    });
    assert_eq!(slow, Ok(199));
}
