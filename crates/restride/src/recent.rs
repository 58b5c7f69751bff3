//! A small cache of plans. Each thread has its own, so it needs no lock, and survives `fork`.

use std::cell::Cell;
use std::rc::Rc;
use std::thread::LocalKey;

const CAPACITY: usize = 64;

/// The most recently used comes first.
pub(crate) struct Recent<K, V>(Vec<(K, Rc<V>)>);

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Clone + PartialEq, V> Recent<K, V> {
    pub fn get_or_make<E>(
        cache: &'static LocalKey<Cell<Self>>,
        key: &K,
        make: impl FnOnce(&K) -> Result<V, E>,
    ) -> Result<Rc<V>, E> {
        // A thread that is shutting down has lost its cache, and plans afresh.
        let Self(mut entries) = cache.try_with(Cell::take).unwrap_or_default();
        let found = match entries.iter().position(|(own, _)| own == key) {
            Some(index) => {
                entries[..=index].rotate_right(1);
                Ok(())
            }
            None => make(key).map(|value| {
                entries.truncate(CAPACITY - 1);
                entries.insert(0, (key.clone(), Rc::new(value)));
            }),
        };
        let value = found.map(|()| Rc::clone(&entries[0].1));
        _ = cache.try_with(|cache| cache.set(Self(entries)));
        value
    }
}
