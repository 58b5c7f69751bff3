//! The one LRU cache of plans, for all operations. Each thread has its own, so it needs no lock, and survives `fork`.

use std::any::Any;
use std::cell::RefCell;
use std::hash::{BuildHasher, Hash};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxBuildHasher;

const CAPACITY: usize = 256;

/// It is part of every hash, so a change makes all threads miss.
static GENERATION: AtomicU64 = AtomicU64::new(0);

/// The hash of a key, and the key with its plan.
type Entry = (u64, Rc<dyn Any>);

thread_local! {
    /// The most recently used comes first.
    static ENTRIES: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
}

/// A plan, which stays alive even if it leaves the cache meanwhile.
pub(crate) struct Cached<K, V>(Rc<(K, V)>);

impl<K, V> Deref for Cached<K, V> {
    type Target = V;

    fn deref(&self) -> &V {
        &self.0.1
    }
}

/// Makes every thread plan afresh.
pub(crate) fn invalidate() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
}

/// The plan of type `V` for a key, which is made unless this thread has used it lately.
pub(crate) fn cached<K: Clone + PartialEq + Hash + 'static, V: 'static, E>(
    key: &K,
    make: impl FnOnce(&K) -> Result<V, E>,
) -> Result<Cached<K, V>, E> {
    let hash = FxBuildHasher.hash_one((key, GENERATION.load(Ordering::Relaxed)));
    let is_wanted = |entry: &dyn Any| entry.downcast_ref::<(K, V)>().is_some_and(|(own, _)| own == key);
    if let Some(found) = find(hash, &is_wanted).and_then(|entry| entry.downcast().ok()) {
        return Ok(Cached(found));
    }
    let made = Rc::new((key.clone(), make(key)?));
    insert((hash, made.clone()));
    Ok(Cached(made))
}

// A thread that is shutting down has lost its cache. It then finds nothing and keeps nothing.

fn find(hash: u64, is_wanted: &dyn Fn(&dyn Any) -> bool) -> Option<Rc<dyn Any>> {
    let find_in = |entries: &RefCell<Vec<Entry>>| {
        let mut entries = entries.borrow_mut();
        let index = entries.iter().position(|(own, entry)| *own == hash && is_wanted(&**entry))?;
        if index > 0 {
            entries[..=index].rotate_right(1);
        }
        Some(Rc::clone(&entries[0].1))
    };
    ENTRIES.try_with(find_in).ok()?
}

fn insert(entry: Entry) {
    _ = ENTRIES.try_with(|entries| {
        let mut entries = entries.borrow_mut();
        entries.truncate(CAPACITY - 1);
        entries.insert(0, entry);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the cache had a plan of type `V` for the key.
    fn had<V: Default + 'static>(key: usize) -> bool {
        let mut had = true;
        let made = cached(&key, |_| {
            had = false;
            Ok::<_, ()>(V::default())
        });
        made.is_ok() && had
    }

    #[test]
    fn the_least_recently_used_plan_leaves_and_kinds_of_plan_do_not_mix() {
        assert!((0..CAPACITY).all(|key| !had::<u8>(key)));
        assert!(had::<u8>(0) && !had::<u16>(0));
        assert!(had::<u8>(0) && had::<u16>(0) && had::<u8>(2) && !had::<u8>(1));
    }
}
